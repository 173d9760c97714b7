-- What banks, spreadsheets and APIs put round their rows, and numbers that only their column explains.
SELECT no_plan();
SET client_min_messages = error;
CALL t.inbox('sale', 'name text, amount numeric(8, 2)', '{name,amount}');
\set clean '(a,5.00) (b,6.50)'

SELECT is(t.load('sale', content), :'clean', claim) FROM (VALUES
    (E'sep=^\nname^amount\na^5\nb^6.5\n', 'a sep= line gives any delimiter'),
    (E'<ef><bb><bf>"SEP=~"\r\nname~amount\r\na~5\r\nb~6.5\r\n', 'also in quotes'),
    (E'sep=;;\nname,amount\na,5\nb,6.5\n', 'one that is out of date yields to the names'),
    (E'name,amount\na,5,\nb,6.5,\n', 'every row may end in a separator that the header lacks'),
    (E'name,amount\na,5\n<ef><bb><bf>"name","amount"\nb,6.5\n', 'a joined file''s header is skipped, however it is marked and quoted'),
    (E'_row,name,amount\n7,a,5\n8,b,6.5\n', 'a copy of the stage table loads into its source'),
    (E'name,amount\na,5\nb,6.5\nTotal,11.5\n', 'a line of totals is no row'),
    (E'name;amount\ra;5\rb;6.5\r;\r"GRAND TOTAL:";"$11.50"\r\r', 'however it is dressed'),
    (E'name,amount\na,5,\nb,6.5,\nSum,11.5,', 'or ended')) AS files (content, claim);
SELECT is(t.rows($$SELECT skipped_lines FROM winnow.batches WHERE skipped_lines[1] ~ '^(sep|Total)'$$), '("{""Total,11.5""}")',
          'the totals are kept with the batch, and a sep= line is not');
SELECT is(count(*), 1::bigint, 'and shown in the log') FROM winnow.log WHERE message LIKE '%skipped as a line of totals: "Total,11.5"';
SELECT is(count(*), 1::bigint, 'as is a joined header') FROM winnow.log WHERE message LIKE '%skipped 1 line that repeats the header';
SET min_parallel_table_scan_size = 0;
SELECT t.send('sale', repeat(E'name,amount\na,5\n', 3)) \g /dev/null
CALL winnow.run('sale');
RESET min_parallel_table_scan_size;
SELECT is(count(*), 1::bigint, 'whichever process reads') FROM winnow.log WHERE message LIKE '%skipped 2 lines that repeat the header';
SELECT alike(t.load('sale', E'name,amount\na,5\nName,AMOUNT\n'), '(a,5.00) | line 3: it may be the header again%', 'in another case it could be a row');
SELECT is(t.load('sale', E'name;amount\na;1.000,50\nb;-0,25\nSumme;1.000,25\n', '{"group_mark": "."}'), '(a,1000.50) (b,-0.25)',
          'totals may have a decimal comma');
SELECT is(t.load('sale', E'name,amount\na,5\nb,6.5\nTotal,9\n'), '(Total,9.00) ' || :'clean', 'Total with no sum is a name');
SELECT is(t.load('sale', E'name,amount\na,5\nTotal,5\n', '{"keep_total": true}'), '(Total,5.00) (a,5.00)', 'keep_total keeps it');

SELECT is(t.load('sale', E'name,amount\n' || replace(lines, '/', E'\n')), expected, claim) FROM (VALUES
    ('a,1/b,2/Subtotal,3/c,4/Subtotal,4/Total,7', '(a,1.00) (b,2.00) (c,4.00)', 'subtotals are no rows'),
    ('a,1/b,2/Oslo Total,3/c,4/d,5/Total Bergen,9/Norway Total,12/Grand Total,12', '(a,1.00) (b,2.00) (c,4.00) (d,5.00)', 'nor are groups'' totals'),
    ('a,1/b,2/Total Recall,9/c,4', '("Total Recall",9.00) (a,1.00) (b,2.00) (c,4.00)', 'a name with that word is one'),
    ('a,1/Subtotal,8/c,4', '(a,1.00) (c,4.00) | line 3: it may be a line of totals; write it off or, if it is a row, set the option keep_total',
     'a subtotal that is no sum is in doubt')) AS files (lines, expected, claim);
SELECT is(count(*), 1::bigint, 'they are told together') FROM winnow.log WHERE message LIKE '%skipped 3 lines of totals: "Subtotal,3", %';

-- A firm may be called Total.
CALL t.inbox('firm', 'name text, city text, staff text', '{name,city,staff}');
SELECT is(regexp_replace(t.load('firm', E'name,city,staff\n' || replace(lines, ' ', E'\n')), ';.*', ''), expected, claim) FROM (VALUES
    ('A,,5 Total,,5 B,,7', '(A,,5) (B,,7) (Total,,5)', 'one value again, with rows below, is a row'),
    ('A,x,2031-01-02 Total,y,2031-01-03', '(A,x,2031-01-02) (Total,y,2031-01-03)', 'dates are not summed'),
    ('A,,5 Total,,5', '(A,,5) | line 3: it may be a line of totals', 'one value again, at the end, is in doubt'),
    ('A,,1 B,,2 Total,,3 C,,4', '(A,,1) (B,,2) (C,,4) | line 4: it may be a line of totals', 'so is a sum with rows below'),
    ('A,x,1 B,y,2 Total,Paris,3', '(A,x,1) (B,y,2) | line 4: it may be a line of totals', 'or beside another value'),
    ('A,,1 B,,2 ,,3', '(A,,1) (B,,2) | line 4: it may be a line of totals', 'and a last row with nothing but sums'),
    ('A,,1 B,,2 ,,4', '(A,,1) (B,,2) (,,4)', 'though not one with another amount'),
    ('Total,x,1 B,y,2 Total,,3', '(B,y,2) (Total,x,1)', 'such a firm does not hide the totals'),
    ('A,0,1 B,0,2 Total,0.00,3', '(A,0,1) (B,0,2)', 'but not beside a zero')) AS files (lines, expected, claim);

SELECT winnow.begin_batch('sale.file', 'parts') AS batch \gset
SELECT winnow.append_batch(:batch, t.bytes(part))
FROM unnest(ARRAY[E'name,amount\n', repeat(E'a,1\n', 2000), repeat(E'a,1\n', 1000) || 'To', 'tal,30', E'00\n']) AS part \g /dev/null
SELECT winnow.end_batch(:batch) \g /dev/null
SELECT is(t.run('sale'), 'succeeded: read 3000, loaded 3000', 'totals are found across a file''s parts');

SELECT alike(t.load('sale', E'name,amount\nLee, Ann,\nb,6.5\n'),
          '(b,6.50) | line 2: 3 fields, but the header has 2; a value with a separator may lack its quotes%extra_columns%',
          'one row with a spare field may have slipped');
SELECT alike(t.load('sale', E'name,amount\nLee, Ann,\nRoy, Bo,\n'), 'line 2: 3 fields%line 3: 3 fields%', 'so may all, after a comma and a space');
SELECT is(t.load('sale', E'name,amount\na,5,\nc,7,x\nb,6.5,\n'), :'clean' || ' | line 3: 3 fields, but the header has 2', 'a spare field takes no value');
SELECT alike(t.load('sale', E'name,amount\na,5\namount,name\n6,7\n'), 'bad_header: line 3 is the header again, with its columns in another order',
             'joined files must agree on their order');
SELECT alike(t.load('sale', E'_reject_id,name,amount,_write_off\n1,a,5,\n'), 'bad_header: %sheet of rejects', 'a sheet of rejects is named as one');

CALL t.inbox('wide', 'id integer, name text, amount numeric, day date', '{id,name,amount,day}');
SELECT alike(t.load('wide', above || E'\nid,name,amount,day\n2,Bo,6,2031-01-03\n'), 'bad_header: %looks like a row above it%', 'a ragged row is no title: ' || above)
FROM unnest(ARRAY['1,Ann,5', '1,Ann,5,2031-01-02,x']) AS above;

CALL t.inbox('statement', 'day date, amount numeric');
SELECT is(t.load('statement', E'"Account:";"12"\n"From:";"May"\n"To:";"June"\n\n"Day";"Payee";"Text";"Amount"\n"2031-05-02";"Al";"Rent";"5"\n'),
          '(2031-05-02,5)', 'a statement may have more labels than rows, and more columns than its table');

CALL t.inbox('numbered', 'id integer, _row integer');
SELECT is(t.load('numbered', E'_row,id\n7,1\n'), '(1,7)', 'a file''s own _row fills a column of that name');
SELECT is(t.rows('SELECT _row, _row_ FROM st_numbered_file'), '(1,7)', 'and is _row_ in the stage');
SELECT is(t.load('numbered', '[{"id": 2, "_row": 9}]'), '(2,9)', 'in JSON too');
CREATE TABLE again (id integer, "row" integer);
SELECT winnow.add_target('again', 'again'), winnow.add_source('again', 'stage', 'st_numbered_file') \g /dev/null
SELECT winnow.map('again.stage', 'row', '_row_') \g /dev/null
SELECT is(t.run('again') || t.rows('again'), 'succeeded: read 1, loaded 1(2,9)', 'a stage table can be an origin');

-- JSON from an API.
CALL t.inbox('user_list', 'id integer, name text, meta jsonb');
SELECT alike(t.load('user_list', content), 'bad_header: the records seem to be in the array "' || path || '"; set the option records%', 'a wrapper is no row: ' || path)
FROM (VALUES ('{"page": 1, "errors": [], "next": null, "data": [ {"id": 1, "name": "a"}, {"id": 2}]}', 'data'),
             ('{"name": "users", "result": {"items": [{"id": 1, "name": "a"}]}}', 'result.items')) AS files (content, path);
SELECT is(t.load('user_list', E'{"data": [{"id": 1, "name": "a"}], "n": 1}\n{"data": []}\n{"n": 3, "data": [{"id": 2}]}', '{"records": "data"}'),
          '(1,a,) (2,,)', 'pages may follow each other');
SELECT is(t.load('user_list', '[{"id": 1}][][{"id": 2}]'), '(1,,) (2,,)', 'as may bare arrays');
SELECT alike(t.load('user_list', '{"data": [{"id": 1}]} {"error": "rate limit"}', '{"records": "data"}'), 'unreadable: %no array at "data"',
             'a page that failed cancels the batch');
CALL t.inbox('paper', 'id integer, body jsonb');
SELECT is(t.load('paper', '{"lines": [{"id": 4}]}'), '(,"{""lines"": [{""id"": 4}]}")', 'a document with parts stays whole');

SELECT is((SELECT count(problem) FROM winnow.read_file(convert_to(content, 'UTF8'))), 2::bigint, 'an amount that a comma splits in every row is no spare field')
FROM unnest(ARRAY[E'name,amount,note\na,2,50,\nb,13,99,\n', E'name,amount,note\na,1,250.00,\nb,12,000,\n']) AS content;

-- Numbers among their neighbours.
SELECT alike(t.load('sale', E'name;amount\na;2.500\nb;-4,50\nc;12\n'),
             '(c,12.00) | amount: "2.500" has a point that may group thousands%set group_mark "." on the source% | amount: "-4,50"%',
             '2.500 beside a decimal comma is not two and a half');
SELECT winnow.alter_source('sale', 'file', options => '{"group_mark": "."}') \g /dev/null
SELECT winnow.reprocess('sale') \g /dev/null
SELECT is(t.rows($$SELECT * FROM sale WHERE name < 'd'$$), '(a,2500.00) (b,-4.50) (c,12.00)', 'and loads once the mark is set');
SELECT winnow.alter_source('sale', 'file', reset => '{options}') \g /dev/null
SELECT alike(t.load('sale', E'name;amount\na;2.500\nb;-4,50\nc;0.75\n'), '(a,2.50) (c,0.75) | %', 'beside a decimal point it is');
SELECT alike(t.load('sale', E'name;amount\na;2.500\nb;-4,50\n', '{"decimal_mark": "."}'), '(a,2.50) | %', 'and where the source says so');
SELECT alike(t.load('sale', E'name;amount\na;2.500\nb;4,5\nc;0.75\nd;1,5'), '(c,0.75) | %', 'but not where the point is the stray one');
SELECT t.load('sale', E'name;amount\n' || repeat(E'a;2.500\n', 9) || repeat(E'c;1\n', 600) || 'b;4,5') \g /dev/null
SELECT is(t.rows('SELECT DISTINCT * FROM sale'), '(c,1.00)', 'a comma in the last row tells of the first');

CALL t.feed('fee', 'id integer PRIMARY KEY, amount numeric', $$('1', '2.500'), ('2', '7,25'), ('3', '4'), ('4', '1.200')$$);
SELECT is(t.run('fee'), 'partial: read 4, rejected 3, loaded 1', 'an origin is judged so too');
SELECT winnow.fix(t.reject('fee', 2), '{"amount": "7.25"}', 'a comma'), winnow.fix(t.reject('fee', 4), '{"amount": "1200"}', 'a point') \g /dev/null
SELECT is(t.reprocess('fee') || t.rows('fee'), 'partial: read 3, rejected 1, loaded 2(2,7.25) (3,4) (4,1200)', 'fixing its neighbours does not load 2.500');
SELECT is(t.run('fee'), 'partial: read 4, rejected 1, unchanged 3', 'nor does reading the origin under those fixes');
CALL t.feed('stock', 'qty integer', $$('1.000'), ('250'), ('2.500')$$);
SELECT is(t.run('stock') || t.rows('stock'), 'partial: read 3, rejected 2, loaded 1(250)', 'among whole numbers, 1.000 beside 2.500 is not one');

-- Each reason names its cure.
CALL t.inbox('cell', 'n numeric(3, -1), big bigint, day date', '{n,big,day}');
SELECT alike(t.load('cell', E'n,big,day\n' || line), reason, line) FROM (VALUES
    ('12%,,', '%but a percentage;%divide by 100%'), ('N/A,,', '%is not a number; if it means no value, add it to the option nulls'),
    (',,0000-00-00', '%add it to the option nulls'), ('#DIV/0!,,', '%is not a number'), ('125,,', '%"125" would be rounded, as cell.n holds multiples of 10%'),
    (',4.00638E+12,', '%how a spreadsheet shortens%'), (',,1932215400', '%may count seconds since 1970%'),
    (',,25. Okt 2031', '%English name%'), (',,25 März 2031', '%English name%')) AS cells (line, reason);
SELECT * FROM finish();
