-- The rejects of batches: malformed records, metadata, and corrections that meet later files.
SELECT no_plan();

CREATE FUNCTION send(scope text, name text, content text) RETURNS bigint LANGUAGE sql AS $$
SELECT winnow.add_batch(scope, name, convert_to(replace(content, '|', E'\n'), 'UTF8'), jsonb_build_object('shop', name))
$$;

CREATE TABLE sale (id int PRIMARY KEY, qty int NOT NULL, code text, shop text);
SELECT winnow.add_target('sale', 'sale'), winnow.add_source('sale', 'files', columns => '{id,qty,code}');
SELECT winnow.map('sale.files', 'shop', $$winnow.batch_metadata() ->> 'shop'$$);
SELECT send('sale.files', 'north', 'id,qty,code|1,1,a|2,x,00420|3,3,c,extra|4,4'), send('sale.files', 'south', 'id,qty,code|5,x,1e3|6,6,f');
SELECT is(t.run('sale'), 'partial: read 6, rejected 4, loaded 2', 'bad values and malformed records are rejects');
SELECT is(winnow.fix('sale', '{"qty": 9}', 'asked', $$original ->> 'qty' IS DISTINCT FROM '1'$$), 2::bigint, 'a fix by a condition passes over malformed records');
SELECT is(t.reprocess('sale'), 'succeeded: read 2, loaded 2', 'and so does reprocessing');
SELECT is(t.rows('SELECT * FROM sale WHERE qty = 9'), '(2,9,00420,north) (5,9,1e3,south)', 'each row has its own batch''s metadata');
SELECT is(t.rows('SELECT DISTINCT state FROM winnow.batches'), '(loaded)', 'the batches stay loaded');
SELECT is(t.open_rejects('sale'), '3 open, 4 open', 'the malformed records stay open');

SELECT winnow.fix(t.reject('sale', 3), '{"id": 33}', 'a slip');
SELECT winnow.withdraw(max(correction_id), 'a slip') FROM winnow.corrections;
SELECT is(t.reprocess('sale'), 'skipped', 'also once a fix has been withdrawn');
SELECT winnow.fix(t.reject('sale', 3), '{"id": 3, "qty": "three", "code": "c,extra"}', 'a comma in the code');
SELECT is(t.reprocess('sale'), 'partial: read 1, rejected 1', 'a fix gives a malformed record its values');
SELECT is((SELECT b.name FROM winnow.rejects JOIN winnow.batches AS b USING (batch_id) WHERE reject_id = t.reject('sale', 3)), 'north',
          'if it fails again, it is still its batch''s');
SELECT winnow.fix(t.reject('sale', 3), '{"qty": 3}', 'in digits'), winnow.purge('0');
SELECT is(t.reprocess('sale') || t.rows('SELECT * FROM sale WHERE id = 3'), 'succeeded: read 1, loaded 1(3,3,"c,extra",north)',
          'it loads after its batch''s bytes have been purged');
SELECT is(t.rows('SELECT DISTINCT purged FROM winnow.batches'), '(t)', 'as they have');

-- Later files.
TRUNCATE sale;
SELECT send('sale.files', 'east', 'id,qty,code|4,4|2,x,new|3,3,c,extra');
SELECT is(t.run('sale') || t.rows('sale'), 'partial: read 3, rejected 1, loaded 2(2,9,new,east) (3,3,"c,extra",east)',
          'fixes apply to a later batch, that of a malformed record too');
SELECT is(t.open_rejects('sale'), '1 open, 4 open', 'a malformed record that comes in another file is another reject');
SELECT winnow.write_off(t.reject('sale', 1), 'a footer');
SELECT send('sale.files', 'west', 'id,qty,code|7,7,g|4,4|8,8');
SELECT is(t.run('sale'), 'partial: read 3, deleted 1, rejected 1, loaded 1', 'and its write-off applies');

-- A batch that max_rejects has blocked.
CREATE TABLE strict (id int PRIMARY KEY, qty int);
SELECT winnow.add_target('strict', 'strict', max_rejects => '0'), winnow.add_source('strict', 'files');
SELECT send('strict.files', 'one', 'id,qty|1,1|2,x|3') AS batch \gset
SELECT matches(t.run('strict'), '^stopped', 'a batch is blocked');
SELECT winnow.fix(t.reject('strict', 2), '{"qty": 2}', 'asked'), winnow.write_off(t.reject('strict', 3), 'cut off');
SELECT is(t.reprocess('strict'), 'skipped', 'no part of it can be reprocessed');
SELECT winnow.requeue_batch(:batch);
SELECT is(t.run('strict') || t.rows('strict'), 'succeeded: read 3, deleted 1, loaded 2(1,1) (2,2)', 'requeued, it loads with its corrections');
SELECT send('strict.files', 'two', 'id,qty|4,y') AS batch \gset
SELECT t.run('strict'), winnow.discard_batch(:batch, 'wrong file'), send('strict.files', 'three', 'id,qty|5,5');
SELECT t.run('strict');
SELECT is(t.open_rejects('strict'), '', 'the provisional rejects of a discarded batch are superseded');

-- A run looks its open rejects and corrections up once, however many batches it has.
CALL t.inbox('series', 'id integer PRIMARY KEY, n integer');
SELECT t.send('series', E'id,n\n1,x\n2,x\n3,x\n4'), t.run('series') \gset
SELECT count(winnow.fix(reject_id, CASE row_number WHEN 2 THEN '{"n": "20"}' ELSE '{"id": "4", "n": "40"}' END::jsonb, 'known'))
FROM winnow.rejects WHERE target = 'series' AND row_number IN (2, 4) \gset
SELECT count(t.send('series', E'id,n\n' || lines))
FROM unnest(ARRAY['5,x', '1,10', '5,50', E'6,x\n7,x\n8,x\n9,x\n10,x', '11,x', '2,x', '4', E'6,60\n11,110']) AS lines \gset
SELECT is(t.run('series'), 'partial: read 13, rejected 7, loaded 6', 'later batches of a run meet its corrections');
SELECT is(t.rows('series'), '(1,10) (2,20) (4,40) (5,50) (6,60) (11,110)', 'and have them applied');
SELECT is(t.rows($$SELECT (original ->> 'id')::integer FROM winnow.rejects WHERE target = 'series' AND state IN ('open', 'fixed')$$),
          '(3) (4) (7) (8) (9) (10)', 'they supersede older rejects, and those of the same run');

SELECT * FROM finish();
