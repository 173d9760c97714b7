-- The exports of other databases, of pandas and of banks: each loads rightly, or names the option that reads it.
SELECT no_plan();
CALL t.inbox('part', 'id integer, name text', '{id,name}');
CALL t.inbox('film', 'id integer, title text, year integer', '{id,title,year}');

SELECT is(t.load('part', content), result, claim) FROM (VALUES
    (E'id,name\n1, "Ann"\n2,  "Lee, Bo"\n', '(1,Ann) (2,"Lee, Bo")', 'spaces may come before a quote'),
    (E'id,name\n1, "Bud" Lee\n', '(1," ""Bud"" Lee")', 'unless text follows it'),
    (E'id,name\n1,="00123"\n2,"=""0,4"""\n3,="a"&"b"\n', '(1,00123) (2,"0,4") (3,"=""a""&""b""")', '="..." gives its text'),
    (E'id,name\n--,----\n1,a\n', '(1,a)', 'a row of dashes below the header is skipped'),
    (E'id,name\r\n2,b<1a>', '(2,b)', 'and so is an end-of-file mark'),
    (E'id\tname\r\n1\t<00>\r\n2\t\r\n', '(1,"") (2,)', 'a NUL alone is the empty string'),
    (E',name,id\n0,a,1\n', '(1,a)', 'a first column without a name is left out'),
    (E'id,name,\n1,a\n2,\n', '(1,a) (2,)', 'the header alone may end in a separator'),
    (E'id,name\n1,"Main St\nOslo, Norway"\n', E'(1,"Main St\nOslo, Norway")', 'an address of two lines is one value'),
    (E'id,name\n1,C:\\dir\\\n2,b\n', '(1,"C:\\dir\\") (2,b)', 'a backslash is text'),
    (E'id,name\n1,''tis\n2,''quoted''\n3,plain\n', '(1,''tis) (2,''quoted'') (3,plain)', 'and so is an apostrophe')) AS files (content, result, claim);
SELECT is(count(*), 1::bigint, 'skipped dashes are told') FROM winnow.log WHERE message LIKE '%skipped below the header: "--,----"';

-- Each of these loads nothing wrong, and names the option under which it loads.
CREATE TABLE named (target text, content text, message text, options jsonb, result text, claim text);
INSERT INTO named VALUES
    ('film', E'id\ttitle\tyear\n2\t"Open end\t2000\n3\tOther\t2001\n4\tThe 12"\t2002\n', 'line 2: %option quote to ""%', '{"quote": ""}',
     '(2,"""Open end",2000) (3,Other,2001) (4,"The 12""",2002)', 'a quote that swallows rows'),
    ('film', E'id,title,year\n2,"Open,2000\n4,12",2002\n', 'line 2: %option quote%', '{"quote": "\""}', E'(2,"Open,2000\n4,12",2002)', 'in CSV too'),
    ('part', E'id\tname\n1\t\\N\n2\tone\\ntwo\n3\tC:\\\\tmp\\101\n4\t\n\\.\n', 'unreadable: line 2 %format to "text"%', '{"format": "text"}',
     E'(1,) (2,"one\ntwo") (3,"C:\\\\tmpA") (4,"")', 'COPY''s text'),
    ('part', E'id\tname\n1\tfirst\\\nsecond\n', 'unreadable: line 2 %format to "text"%', '{"format": "text"}', E'(1,"first\nsecond")', 'MySQL''s line ends'),
    ('part', E'id\tname\n1\ta\\\tb\n', 'unreadable: line 2 %format to "text"%', '{"format": "text"}', E'(1,"a\tb")', 'and its tabs'),
    ('part', E'id,name\n1,\\N\n2,"a\\"b\\n"\n', 'unreadable: %format%', '{"format": "text", "quote": "\""}', E'(1,) (2,"a""b\n")', 'and its quotes'),
    ('part', E'id,name\n1,\\N\n', 'unreadable: %"csv"', '{"format": "csv"}', '(1,"\\N")', '\N as text'),
    ('part', E'id~|~name\n1~|~a|b~\n', 'bad_header: %', '{"delimiter": "~|~"}', '(1,a|b~)', 'a longer delimiter'),
    ('part', E'id~|~name\n1~|~a\n', 'bad_header: %delimiter to "~|~"%', '{"delimiter": "~|~"}', '(1,a)', 'which is spelt out'),
    ('part', E'id¦name\n1¦"é¦"\n', 'bad_header: %option delimiter%', '{"delimiter": "¦"}', '(1,é¦)', 'one that is not ASCII'),
    ('part', E'''id'',''name''\n1,''O''''Neil, Ann''\n', 'unreadable: %quote to "''"%', '{"quote": "''"}', '(1,"O''Neil, Ann")', 'single quotes'),
    ('part', E'id,name\n1,''Ann''\n', 'unreadable: %quote to "''"%', '{"quote": "''"}', '(1,Ann)', 'round the values alone'),
    ('part', E'id,name\n1,"a 2\\" seam, \\\\ \\x"\n', 'line 2: %escape to "\\"', '{"escape": "\\"}', '(1,"a 2"" seam, \\ \\x")', 'an escaped quote'),
    ('film', E'id,title,year\n1,a\n2,b,2001\n', '(2,b,2001) | line 2: %short_rows to "pad"', '{"short_rows": "pad"}', '(1,a,) (2,b,2001)', 'a short row'),
    ('part', E'name,id\nAnn,1\n\nSource: HR\n(1 row)\n\n', '(1,Ann) | line 4: %skip_footer to 2%', '{"skip_footer": 2}', '(1,Ann)', 'a footer'),
    ('part', E'name,id\nAnn,1\n,\nSource: HR,\n', '(1,Ann) | line 4: %skip_footer to 1%', '{"skip_footer": 0}', '(1,Ann) (,"Source: HR")', 'one as wide as the rows'),
    ('part', E'id,name\nno.,text\n1,a\n', '(1,a) | id: %', '{"skip_after_header": 1}', '(1,a)', 'a line of units'),
    ('part', E'id,name,colour\n1,a,red\n', 'bad_header: %extra_columns%', '{"extra_columns": "ignore"}', '(1,a)', 'an unknown column'),
    ('part', '[{"id": 1, "colour": "red"}]', 'bad_header: %extra_columns%', '{"extra_columns": "ignore"}', '(1,)', 'or key'),
    ('part', E'id\n1\n', 'bad_header: %absent%', '{"absent": "null"}', '(1,)', 'a missing column'),
    ('part', E'<ff><fe>i<00>d<00>,<00>n<00>a<00>m<00>e<00>\n<00>1<00>,<00>\n\n=<d8><00><de>', 'unreadable: %encoding to "UTF-16"', '{"encoding": "UTF-16"}',
     U&'(1,\0A0A\+01F600)', 'UTF-16'),
    ('part', E'<00>i<00>d<00>,<00>n<00>a<00>m<00>e<00>\n<00>1<00>,<00><e9>', 'unreadable: %encoding to "UTF-16BE"', '{"encoding": "UTF-16BE"}', '(1,é)', 'without a mark'),
    ('part', E'id|name\n1|caf<8e>\n', 'line 2: %option encoding', '{"encoding": "MACINTOSH"}', '(1,café)', 'an encoding that only iconv knows'),
    ('part', E'id  name\n   1Zoë    \n0002Bo\n3   \n', 'bad_header: %option widths', '{"widths": [["id", 4], ["name", 6]]}', '(1,Zoë) (2,Bo) (3,)', 'fixed width');
SELECT alike(t.load(target, content), message, claim || ': named') FROM named;
SELECT is(t.load(target, content, options), result, claim || ': loaded') FROM named;

SELECT is(t.load('film', E'1é..2001\n2b..2002  \n', '{"format": "fixed", "widths": [["id", 1], ["title", 1], [null, 2], ["year", 4]]}'),
          '(1,é,2001) (2,b,2002)', 'fixed widths count characters, and may have fillers');
SELECT is(t.load('film', E'1<a0>a<a0>b<a0> 2001<a0>\n2<a0><a0><a0><a0><a0><a0>2002\n', '{"encoding": "LATIN1", "widths": [["id", 1], ["title", 6], ["year", 4]]}'),
          U&'(1,a\00A0b,2001) (2,,2002)', 'no-break spaces may be the padding');
SELECT matches(t.load('film', E'1a\n2bc2002x\n3cd2003\n', '{"widths": [["id", 1], ["title", 2], ["year", 4]]}'),
               '^\(3,cd,2003\) \| line 1: the line ends in field 2 of 3.* \| line 2: the line is longer', 'a line of another length is a reject');
SELECT is(t.rows($$SELECT record FROM winnow.read_file(convert_to(E'a|b\nポ"y|"l1\nl2"\n', 'SJIS'), '{"encoding": "SJIS"}')$$),
          t.rows($$SELECT jsonb_build_object('a', 'ポ"y', 'b', E'l1\nl2')$$), 'the second byte of a character is no delimiter');
SELECT is(t.rows($$SELECT record ->> 'a', problem ~ 'byte 0x00 is not valid UTF-16LE'
                   FROM winnow.read_file(t.bytes(E'a<00>\n<00><00><d8>\n<00>b<00>'), '{"encoding": "UTF-16LE"}')$$),
          '(b,) (,t)', 'half a pair in UTF-16 costs its own record');
SELECT alike(t.error($$SELECT winnow.read_file('a', '{"encoding": "LATIN2//IGNORE"}')$$), '%the name of an encoding%', 'iconv cannot be told to drop characters');

SELECT is(t.load('part', E'id,name\n1,NULL\n2,"NULL"\n', '{"nulls": ["NULL"]}'), '(1,) (2,NULL)', 'a word for NULL is text in quotes');
SELECT is(t.load('part', E'"id","name"\n"1","NULL"\n', '{"nulls": ["NULL"]}'), '(1,)', 'unless every field has them');
SELECT is(t.load('part', E'id,name\n1,""\n', '{"nulls": [""]}'), '(1,)', 'the empty word needs them');
SELECT is(t.load('part', E'1, "Ann"\n', '{"header": false}'), '(1,Ann)', 'a file with no header may have spaces too');
SELECT is(record, '{"column_1": "1", "column_2": "a"}', 'and with no names its columns are numbered') FROM winnow.read_file('1;a', '{"header": false}');
SELECT is(t.load('part', E'id,name\n' || repeat(E'1,a\n', 300000) || E'2,b\nend\n', '{"skip_footer": 1}') ~ '^[^|]*\(2,b\)$', true,
          'a footer is found in a file of several parts');

CALL t.inbox('bank', 'day date, amount numeric, balance numeric');
SELECT is(t.load('bank', E'day,amount,balance\n2031-01-02,-4.50,120.10,\n2031-01-03,-5.25,114.85,\n'),
          '(2031-01-02,-4.50,120.10) (2031-01-03,-5.25,114.85)', 'a separator at the end of each row is ignored');
CALL t.inbox('grouped', 'id integer, amount numeric');
SELECT matches(t.load('grouped', E'id;amount\n1;25.000\n2;1.250\n3;900\n'), '^\(3,900\) \| .*set group_mark', 'among semicolons, 25.000 is in doubt');
SELECT is(t.load('grouped', E'id;amount\n1;25.000\n2;0.125\n'), '(1,25.000) (2,0.125)', 'unless another number has a sure decimal point');
SELECT is(t.load('grouped', E'id,amount\n1,25.000\n'), '(1,25.000)', 'among commas it is not');

-- Names.
CALL t.inbox('person', 'name text, age integer');
SELECT is(t.load('person', format(E',name,note,age,Note,%s\n0,Ann,x,3,y,z\n', repeat('long ', 20))), '(Ann,3)', 'unused names may be blank, repeated or long');
SELECT is(columns, ARRAY['column_1', 'name', 'note', 'age', 'Note_2', left(repeat('long ', 20), 63)], 'each gets a name of its own')
FROM winnow.sources WHERE target = 'person';
SELECT is(t.load('person', E'name,age\nBo,4\n'), '(Bo,4)', 'a later file may lack the columns that nothing uses');
SELECT winnow.map('person.file', 'age', 'length(note)::text') \g /dev/null
SELECT alike(t.load('person', E'name,age\nBo,4\n'), 'bad_header: %lacks "note"%', 'but not one that a mapping reads');
SELECT winnow.add_rule('person.file', 10, 'labelled', assign => 'name = column_1') \g /dev/null
SELECT alike(t.load('person', E'name,age,note\nBo,4,x\n'), 'bad_header: %lacks "column_1"%', 'or a rule');
CALL t.inbox('invoice', 'id integer, tax numeric');
SELECT is(t.load('invoice', E'ID,Tax %,Tax\n1,19,2.50\n'), '(1,2.50)', 'the closest spelling wins');
CALL t.inbox('tied', 'id integer, tax numeric');
SELECT matches(t.load('tied', E'ID,Tax %,Tax $\n1,19,2.50\n'), '^[^(]*"tax"', 'and a tie is an error');
CALL t.inbox('growing', 'id integer, name text, colour text', '{id}', '{"extra_columns": "add"}');
SELECT is(t.load('growing', E'id,Name\n1,a\n'), '(1,a,)', 'extra_columns adds a header''s new column');
SELECT is(t.load('growing', '[{"id": 1}, {"id": 2, "name": "b", "colour": "red"}]'), '(1,,) (2,b,red)', 'and a new key');
SELECT is(t.rows($$SELECT line, record ->> 'qty' FROM winnow.read_file(E'some,notes,\n\nitem,qty,unit\nale,5,l\n')$$), '(4,5)',
          'with no names expected, a full row of words above numbers is the header');

CALL t.inbox('dated', 'hired date, seen timestamp', '{hired,seen}', '{"first_year": 1950}');
SELECT is(t.load('dated', format(E'hired,seen\n"%s",\n', input), jsonb_build_object('formats', jsonb_build_object('Hired', pattern))), result, input || ' as ' || pattern)
FROM (VALUES ('17-DEC-80', 'DD-MON-YY', '(1980-12-17,)'), ('310304', 'YYMMDD', '(2031-03-04,)'), ('3/4/2031', 'FMMM/DD/YYYY', '(2031-03-04,)'),
             ('March 2031', 'Month YYYY', '(2031-03-01,)'), ('2031-03-04', 'DD.MM.YYYY', '(2031-03-04,)'),
             ('3104', 'YYMMDD', 'hired: "3104" does not fit YYMMDD, its pattern in the option formats'),
             ('30.02.2031', 'DD.MM.YYYY', 'hired: "30.02.2031" is not a day of the calendar')) AS dates (input, pattern, result);
SELECT is(t.load('dated', E'hired,seen\n25/3/2031,04-MAR-31 02.30.00.250000 PM\n', '{"formats": {"seen": "DD-MON-RR HH.MI.SS.FF6 AM"}}'),
          '(2031-03-25,"2031-03-04 14:30:00.25")', 'a pattern is for its own column, and may have a time');
SELECT alike(t.error($$SELECT t.send('dated', 'x', '{"formats": {"fired": "YYMMDD"}}')$$), '%names the column "fired"%', 'which must exist');

-- JSON.
CALL t.inbox('frame', 'name text, city text');
SELECT is(t.load('frame', E'{"name": {"0": "Ann", "1": "Bö"},\n "city": {"0": "Oslo", "1": null}}'), '(Ann,Oslo) (Bö,)', 'pandas'' columns give rows');
SELECT alike(t.load('frame', '{"name": ["Ann", "Bo"], "city": ["Oslo", "Rome"]}'), 'bad_header: %for each column%', 'other columns are not one row of JSON text');
SELECT is(t.load('part', '[{"id": 25.000}]'), '(25,)', 'a JSON number has no group mark');
SELECT * FROM finish();
