-- CSV as people, Windows and spreadsheets save it.
SELECT no_plan();
CALL t.inbox('part', 'id integer, name text', '{id,name}');

SELECT is(t.load('part', content), '(1,a) (2,b)', claim) FROM (VALUES
    (E'id,name\n1,a\n2,b\n', 'a clean file loads'),
    (E'<ef><bb><bf>"id","name"\n1,a\n2,b\n', 'a byte order mark before a quoted header is ignored'),
    (E'id,name\r\n1,a\n2,b', 'line ends may be mixed, or missing at the end'),
    (E'id,name\r1,a\r2,b\r', 'a line may end in a bare carriage return'),
    (E'id;name\n1;a\n2;b\n', 'a semicolon needs no option'),
    (E'id\tname\n1\ta\n2\tb\n', 'nor does a tab'),
    (E'id|name\n1|a\n2|b\n', 'nor a bar'),
    (E'sep=;\nid;name\n1;a\n2;b\n', 'a sep= line is skipped'),
    (E'NAME, I.D.\na, 1\n"b", 2\n', 'headers match in any order, case, spacing and punctuation'),
    (E'id, name\n1, a\n2, "b"\n', 'a space after each separator is no part of the values'),
    (E'Parts, 2031\nExported:,today\n\nid,name\n1,a\n2,b\n', 'a title as wide as the data is skipped'),
    (E'\n\nid,name\n\n1,a\n,\n  \n"",""\n2,b\n\n', 'empty rows are skipped'),
    (E',id,,name,\n,1,,a,\n,2,,b,\n', 'columns that are empty throughout are ignored')) AS files (content, claim);

SELECT is((SELECT skipped_lines FROM winnow.batches WHERE skipped_lines[2] IS NOT NULL), '{"Parts, 2031","Exported:,today"}',
          'the lines above the header are recorded with the batch');
SELECT is(count(*), 1::bigint, 'and shown in the log') FROM winnow.log WHERE message LIKE '%skipped above the header: "Parts, 2031"%';

SELECT is(t.load('part', E'id,name\n1,3" pipe\n2,ok\n3,5" pipe\n'), '(1,"3"" pipe") (2,ok) (3,"5"" pipe")', 'a stray quote is text');
SELECT is(t.load('part', E'id,name\n1,"a\r\nb, ""c"""\n'), E'(1,"a\r\nb, ""c""")', 'quotes keep line ends, separators and quotes');
SELECT is(t.load('part', E'id,name\n1, a \n'), '(1," a ")', 'spaces in a value stay');
SELECT is(t.load('part', E'id,name\n1,\n2,""\n3,NA\n4,NULL\n'), '(1,) (2,"") (3,NA) (4,NULL)',
          'only an empty field without quotes is NULL');
SELECT is(t.load('part', E'id,name\nNA,NA\n2,-\n', '{"nulls": ["NA", "-"]}'), '(2,) (,)', 'nulls names other words');
SELECT is(t.load('part', E'id,name\nNA,NA\n', '{"nulls": {"ID": ["NA"]}}'), '(,NA)', 'or those of one column');
SELECT is(t.load('part', E'1;a\n2;b\n', '{"header": false}'), '(1,a) (2,b)', 'with no header, fields go by position');
SELECT is(t.load('part', E'id,name\nid,name\n1,a\n', '{"header": 2}'), '(1,a)', 'the header''s line can be given');
SELECT is(t.load('part', E'id~name\n1~a,b\n', '{"delimiter": "~"}'), '(1,"a,b")', 'and any delimiter');

-- Records that cannot be read.
SELECT is(t.load('part', E'id,name\n1\n2,"b\nc"\n3,c,x\n4,"open\n5,e\n6,"f"g\n7,"h"\n'),
          E'(2,"b\nc") (5,e) (7,h) | line 2: 1 field, but the header has 2; if the rest are NULL, set the option short_rows to "pad"'
          ' | line 5: 3 fields, but the header has 2'
          ' | line 6: the quote that opens field 2 is never closed'
          ' | line 8: text follows the closing quote of field 2; a quote inside quotes must be doubled',
          'ragged records and broken quotes are rejects, and take no other record with them');
SELECT is(t.outcome(r), 'partial: read 7, rejected 4, loaded 3', 'they count as read') FROM winnow.runs AS r WHERE run_id = t.last_run('part');
SELECT is(t.rows($$SELECT row_number, line, convert_from(raw, 'UTF8'), original ->> '_raw' = convert_from(raw, 'UTF8')
                   FROM winnow.rejects WHERE run_id = t.last_run('part')$$),
          '(1,2,1,t) (3,5,"3,c,x",t) (4,6,"4,""open",t) (6,8,"6,""f""g",t)', 'each keeps its line and raw text');
SELECT is(t.findings('part'), '1 malformed, 3 malformed, 4 malformed, 6 malformed', 'as a finding of the kind malformed');
SELECT is(t.load('part', E'id,name\n1,a\nid,name\n2,b\n'), '(1,a) (2,b)', 'the header of a second file joined on is no row');
SELECT is(t.load('part', E'id,name\n1,"open to the end\n2,b'), '(2,b) | line 2: the quote that opens field 2 is never closed',
          'a quote left open at the end costs one line');
SELECT is(t.load('part', E'id,name\n' || repeat(E'x\n', 1000) || '1,a') LIKE '(1,a) | line 2:%line 1001: 1 field, but the header has 2;%', true,
          'a long stretch of bad records does not end the file');

SELECT matches(t.load('part', E'id,name\n1,caf<e9>\\\n2,café\n3,a<00>b\n'),
               '^\(2,café\) \| line 2: byte 0xe9 is not valid UTF-8; .*encoding \| line 4: a NUL byte.*UTF-8', 'bad bytes reject their record, naming the encoding');
SELECT is(array_agg(raw ORDER BY line), ARRAY[t.bytes(E'1,caf<e9>\\'), t.bytes('3,a<00>b')], 'and are kept exactly')
FROM winnow.rejects WHERE run_id = t.last_run('part');
SELECT is(t.load('part', E'id,name\n1,"caf<e9> ""<80>"""\n', '{"encoding": "windows-1252"}'), '(1,"café ""€""")', 'another encoding is converted');
SELECT is(t.load('part', E'id|name\n1|<83>|\n', '{"encoding": "SJIS"}'), '(1,ポ)', 'even where a character holds the separator''s byte');
SELECT matches(t.load('part', E'id,name\n1,<81>\n2,b\n', '{"encoding": "WIN1252"}'), '^\(2,b\) \| line 2: .*WIN1252', 'a byte with no character rejects its record');

-- Files that cannot be read.
SELECT alike(t.load('part', content), fault, claim) FROM (VALUES
    (E'id,name,id\n1,a,1\n', 'bad_header: %line 1, repeats the name "id"', 'a repeated name cancels the batch'),
    (E'id,name,ID\n1,a,1\n', 'bad_header: %repeats the name "ID"', 'in any case'),
    (E'id\n1\n', 'bad_header: %lacks "name"; set the option absent%', 'so does a missing column'),
    (E'id,name,colour\n1,a,red\n', 'bad_header: %has "colour", unknown to the source; set the option extra_columns%', 'and an unknown one'),
    (E'id,\n1,a\n', 'bad_header: %lacks "name", and has a blank name for column 2', 'and a blank name'),
    (E'id,name,\n1,a,\n2,b,x\n', 'bad_header: %blank name for column 3, but line 3 has a value%', 'however late its first value comes'),
    (E'1,a\n2,b\n', 'bad_header: %lacks "id", "name"%', 'a file with no header loses no first row'),
    (E'id,n<e4>me\n1,a\n', 'unreadable: the header%not valid UTF-8%', 'a header in another encoding says so'),
    ('<ff><fe>i<00>d<00>', 'unreadable: %set the option encoding to "UTF-16"', 'as does UTF-16'),
    ('<d0><cf><11><e0>', 'unreadable: %.xls workbook%save it as .xlsx%', 'an old workbook is named as one'),
    ('', 'unreadable: the file is empty%', 'an empty file is not an empty delivery')) AS files (content, fault, claim);
SELECT is(t.load('part', E'id,name\n'), '', 'a header alone is one');
SELECT alike(t.load('part', E'id,name\n1,' || repeat('x', 64 * 1024 * 1024)), 'unreadable: %line 2 is longer than 64 MB', 'a record past the limit is refused');

CALL t.inbox('price', 'id integer, amount numeric', '{id,amount}', '{"decimal_mark": ","}');
SELECT matches(t.load('price', E'id;amount\n1;7,25\n2;2.500\n3;2.500,75\n'), '^\(1,7.25\) \| amount: [^|]* \| amount: [^|]*$',
               'with a decimal comma, a point is rejected');
SELECT is(t.load('price', E'id;amount\n1;7,25\n2;2.500\n3;2.500,75\n', '{"group_mark": "."}'), '(1,7.25) (2,2500) (3,2500.75)',
          'unless it groups the digits; a batch''s options add to its source''s');

-- A placeholder has only its target's names to go by, or none.
CALL t.inbox('first', 'part_id integer, name text');
SELECT alike(t.load('first', E'name,Name\na,b\n'), 'bad_header: %repeats the name "Name"', 'a bad first header is cancelled');
SELECT ok(placeholder, 'and gives the source no columns') FROM winnow.sources WHERE target = 'first';
SELECT is(t.load('first', E'Report;;\nAs of;2031;\nPart ID;Name;Note\n1;a;x\n'), '(1,a)', 'the first good header does');
SELECT is(columns, '{Part ID,Name,Note}', 'under their own names') FROM winnow.sources WHERE target = 'first';
SELECT is(t.rows($$SELECT line, record FROM winnow.read_file(t.bytes(E'Title;;\n\nx;y;z\n1,5;2,5;3\n'))$$),
          '(4,"{""x"": ""1,5"", ""y"": ""2,5"", ""z"": ""3""}")', 'with no names known, the first wide row is the header');
SELECT is(t.rows($$SELECT record ->> 'x' FROM winnow.read_file(t.bytes(E'x\na\nb;c\n""\n'))$$), '("") (a) (b;c)',
          'one stray semicolon is no separator');

SELECT alike(t.error(format('SELECT winnow.add_source(''part'', ''other'', columns => ''{id}'', options => %L)', options)), error, 'options: ' || options)
FROM (VALUES ('{"delimeter": ";"}', 'unknown option "delimeter" The options are: format, delimiter,%'), ('{"Format": "csv"}', 'unknown option%'),
             ('{"format": "xml"}', 'unknown format "xml"%'), ('{"delimiter": ""}', '%a few characters%'),
             ('{"encoding": "klingon"}', '%the name of an encoding%'), ('{"header": "yes"}', '%true, false or%'),
             ('{"nulls": [1]}', '%a list of strings%'), ('{"nulls": {"name": ["-"]}}', '%names the column "name"%'),
             ('{"date_order": "ymd"}', 'unknown date_order%'), ('[]', 'options must be a JSON object')) AS bad (options, error);

CALL t.inbox('sorted', 'name text, qty text', '{name,qty}') \g /dev/null
SELECT alike(t.load('sorted', E'ale,1\nbock,2\nname,qty\npils,3\n'), 'bad_header: the header, at line 3, has what looks like a row above it, at line 2%',
             'rows are not skipped as titles');
SELECT is(t.load('sorted', E'ale,1\nbock,2\nname,qty\npils,3\n', '{"header": 3}'), '(pils,3)', 'unless the header''s line is given');
SELECT is(t.load('sorted', E'Shop,north\nDay,Monday\n\nname,qty\npils,3\n'), '(pils,3)', 'labels that stand apart are skipped');

CALL t.inbox('stray', 'id text, name text, day text', '{id,name,day}') \g /dev/null
SELECT alike(t.load('stray', above || E'\nid,name,day\n2,Bob,2031-01-03\n'), 'bad_header: %looks like a row above it%', 'a row: ' || to_json(above))
FROM unnest(ARRAY['1,Ann,2031-01-02', '1,,', 'x,Ann,2031-01-02', E'1,Ann,2031-01-02\n', E'Staff\n1,Ann Lee,', E'1,Ann,\nStaff',
                  '"1","Lee, Ann",soon']) AS above;
SELECT is(t.load('stray', above || E'\nid,name,day\n2,Bob,2031-01-03\n'), '(2,Bob,2031-01-03)', 'a title: ' || above)
FROM unnest(ARRAY['Staff,,', ',Staff,', 'Staff,2031,Q1', 'Staff, north, 2031', 'Exported:,by Ann,2031-01-02', 'Exported,2031-01-02,',
                  '2031', 'Who,,When']) AS above;
SELECT alike(t.load('sorted', content), 'bad_header: %looks like a row above it, at line 1%', claim) FROM (VALUES
    (E'ale,1\nname,qty\npils,3\n', 'one row of two columns is not skipped'),
    (E'ale,few\nname,qty\npils,many\n', 'nor one of words alone'),
    (E'ale,1\nname,qty\n', 'nor the only row')) AS files (content, claim);
SELECT is(t.load('sorted', E'Stock, 2031\nname,qty\npils,3\n'), '(pils,3)', 'a title with a comma is');
CALL t.inbox('lone', 'city text', '{city}') \g /dev/null
SELECT alike(t.load('lone', E'Oslo\ncity\nRome\n'), 'bad_header: %looks like a row%', 'a lone column keeps its row');
SELECT is(t.load('lone', E'Our offices\ncity\nRome\n'), '(Rome)', 'and loses its title');

CALL t.feed('spelled', 'id integer, name text', $$('1', 'NULL'), ('NULL', 'b')$$);
SELECT winnow.alter_source('spelled', 'src', options => '{"nulls": ["NULL"]}') \g /dev/null
SELECT is(t.run('spelled'), 'succeeded: read 2, loaded 2', 'nulls holds for an origin too');
SELECT is(t.rows('spelled'), '(1,) (,b)', 'in each of its text columns');
ALTER TABLE spelled_in ALTER name TYPE char(8);
DELETE FROM spelled;
SELECT winnow.alter_source('spelled', 'src') \g /dev/null
SELECT is(t.run('spelled') || t.rows('spelled'), 'succeeded: read 2, loaded 2(1,) (,b)', 'though char(n) pads the word');
SELECT * FROM finish();
