-- Fixes and write-offs that apply again at later deliveries and rehearsals.
SELECT no_plan();

CREATE FUNCTION corrected(of_target text) RETURNS text LANGUAGE sql AS $$
SELECT string_agg(name || ' ' || rows, ', ' ORDER BY position) FROM winnow.steps
WHERE run_id = t.last_run(of_target) AND type IN ('fix', 'write_off')
$$;
CREATE FUNCTION standing(of_target text) RETURNS text LANGUAGE sql AS $$
SELECT string_agg(coalesce(column_name, action) || ' ' || state, ', ' ORDER BY correction_id)
FROM winnow.corrections WHERE target = of_target
$$;

CALL t.feed('item', 'id int PRIMARY KEY, qty int, size int, note text',
            $$('1', '1', '1', 'a'), ('2', 'x', 'big', 'b'), ('3', '?', '3', 'c')$$, 'replace');
SELECT winnow.alter_target('item', max_rejects => '100%') \gset
SELECT t.run('item');
SELECT is(corrected('item'), NULL, 'a source with no corrections has no steps for them');
SELECT winnow.fix(t.reject('item', 2), '{"qty": 2, "size": 9}', 'asked'), winnow.write_off(t.reject('item', 3), 'a test row');
SELECT is(t.run('item') || t.rows('item'), 'succeeded: read 3, deleted 1, loaded 2(1,1,1,a) (2,2,9,b)', 'the next run applies both');
SELECT is(corrected('item'), 'fixes 1, write_offs 1', 'and shows them in its steps');
SELECT is(t.open_rejects('item') || t.reprocess('item'), 'skipped', 'the fixed reject is superseded');
SELECT is((SELECT qty FROM item_in WHERE id = '2'), 'x', 'the origin is untouched');
CALL t.refill('item', $$('3', '?', '3', 'changed'), ('4', 'x', 'big', 'b'), ('2', 'x', 'big', 'changed')$$);
SELECT is(t.run('item') || t.rows('item'), 'partial: read 3, deleted 1, rejected 1, loaded 1(2,2,9,changed)',
          'they follow the key, whatever the order and the other columns');
SELECT is(t.rows($$SELECT step, rows FROM winnow.reconciliation(t.last_run('item')) WHERE step = 'write_offs'$$), '(write_offs,-1)',
          'the reconciliation has the write-off');
SET winnow.fuse = off;
SELECT is(t.run('item'), 'partial: read 3, deleted 1, rejected 1, loaded 1', 'the same without fusing');
RESET winnow.fuse;
CALL t.refill('item', $$('2', '7', 'big', 'b'), ('3', '3', '3', 'c')$$);
SELECT winnow.try_run('item', dry_run => true);
SELECT is(standing('item'), 'qty standing, size standing, write_off standing', 'a rehearsal lets none lapse');
SELECT is(t.run('item') || t.rows('item'), 'succeeded: read 2, loaded 2(2,7,9,b) (3,3,3,c)', 'a changed value is taken from the source');
SELECT is(standing('item'), 'qty lapsed, size standing, write_off lapsed', 'and its correction has lapsed');
CALL t.refill('item', $$('1', '1', '1', 'a'), ('2', 'x', 'big', 'b')$$);
SELECT is(t.run('item'), 'partial: read 2, rejected 1, loaded 1', 'for good');
SELECT is(t.rows($$SELECT original ->> 'size', delivered ->> 'size', first_reject_id < reject_id FROM winnow.rejects
                   WHERE run_id = t.last_run('item')$$), '(9,big,t)', 'a fixed row that is rejected anew keeps its history');
SELECT t.run('item');
SELECT is((SELECT count(*) FROM winnow.rejects WHERE state = 'open' AND original ->> 'id' = '2'), 1::bigint, 'and is superseded like any other');

-- Withdrawing.
SELECT winnow.withdraw(correction_id, 'wrong size') FROM winnow.corrections WHERE state = 'standing';
SELECT is(t.rows($$SELECT state, ended_why, ended_by = current_user FROM winnow.corrections WHERE column_name = 'size'$$),
          '(withdrawn,"wrong size",t)', 'a withdrawal is recorded');
SELECT is(t.rows($$SELECT state, original ->> 'size' FROM winnow.rejects WHERE run_id = t.last_run('item')$$), '(open,big)', 'and undone in the open reject');
SELECT matches(t.error($$SELECT winnow.withdraw(min(correction_id), 'x') FROM winnow.corrections$$), 'already ended', 'only once');
SELECT winnow.write_off('item', 'by mistake', $$original ->> 'id' = '2'$$);
SELECT winnow.withdraw(max(correction_id), 'a mistake') FROM winnow.corrections;
SELECT is(t.rows($$SELECT state FROM winnow.rejects WHERE run_id = t.last_run('item')$$), '(open)', 'withdrawing a write-off opens its reject');
SELECT is(t.run('item'), 'partial: read 2, rejected 1, loaded 1', 'and it no longer applies');

-- Rehearsals.
CALL t.feed('trial', 'id int PRIMARY KEY, qty int', $$('1', 'x'), ('2', 'y'), ('3', '3')$$);
SELECT winnow.try_run('trial', dry_run => true);
SELECT winnow.fix(t.reject('trial', 1), '{"qty": 1}', 'x'), winnow.write_off(t.reject('trial', 2), 'y');
SELECT is(t.reprocess('trial') || t.rows('trial'), 'skipped', 'a rehearsal''s rejects are never reprocessed');
SELECT is(t.outcome(winnow.try_run('trial', dry_run => true)), 'succeeded: read 3, deleted 1, loaded 2', 'the next rehearsal applies their corrections');
SELECT is(t.rows($$SELECT state FROM winnow.rejects WHERE target = 'trial'$$), '(superseded) (superseded)', 'and supersedes them');
SELECT is(t.run('trial') || t.rows('trial'), 'succeeded: read 3, deleted 1, loaded 2(1,1) (3,3)', 'so does the run');

-- One correction is for one row.
CALL t.feed('twin', 'id int PRIMARY KEY, name text', $$('1', 'a'), ('1', 'a'), ('2', 'b'), ('2', 'c'), (NULL, 'd'), ('n/a', 'e')$$, 'replace');
SELECT winnow.alter_target('twin', max_rejects => '100%') \gset
SELECT t.run('twin');
SELECT winnow.write_off(t.reject('twin', 2), 'twice'), winnow.fix(t.reject('twin', 4), '{"id": 3}', 'typo'),
       winnow.fix(t.reject('twin', 5), '{"id": 4}', 'missing'), winnow.fix(t.reject('twin', 6), '{"id": 5}', 'missing');
SELECT is(t.run('twin') || t.rows('twin'), 'succeeded: read 6, deleted 1, loaded 5(1,a) (2,b) (3,c) (4,d) (5,e)', 'correcting a repeat spares the first row');
CALL t.refill('twin', $$('1', 'a'), ('2', 'b'), (NULL, 'other'), ('n/a', 'another')$$);
SELECT is(t.run('twin') || t.rows('twin'), 'partial: read 4, rejected 2, loaded 2(1,a) (2,b)',
          'also once the repeat is gone; and a bad key is not fixed in other rows');
CALL t.feed('bare', 'id int, qty int', $$('1', 'x'), ('1', 'x'), ('2', 'x')$$, 'replace');
SELECT winnow.alter_target('bare', max_rejects => '100%') \gset
SELECT winnow.try_run('bare', dry_run => true);
SELECT winnow.fix(t.reject('bare', 1), '{"qty": 1}', 'x');
SELECT is(t.run('bare') || t.rows('bare'), 'partial: read 3, rejected 2, loaded 1(1,1)', 'with no key, a row is known by all its values');

-- Keys and values that rules compute.
CREATE TABLE code (id text PRIMARY KEY, qty int NOT NULL);
CREATE TABLE code_in (region text, number text, qty text, spare text, stamp text);
INSERT INTO code_in VALUES ('N', '1', 'x', NULL, 'mon'), ('N', '2', NULL, NULL, 'mon'), ('N', '3', '3', NULL, 'mon');
CALL t.register('code', 'replace');
SELECT winnow.alter_target('code', max_rejects => '100%') \gset
SELECT winnow.map('code.src', 'id', 'number');
SELECT winnow.add_rule('code.src', 10, 'prefix', assign => 'number = region || number');
SELECT winnow.add_rule('code.src', 20, 'spare', assign => 'qty = spare', filter => 'qty IS NULL');
SELECT t.run('code');
SELECT winnow.fix(t.reject('code', 1), '{"qty": 1}', 'x'), winnow.write_off(t.reject('code', 2), 'no quantity');
UPDATE code_in SET stamp = 'tue';
SELECT is(t.run('code') || t.rows('code'), 'succeeded: read 3, deleted 1, loaded 2(N1,1) (N3,3)', 'a computed key is followed');
CALL t.refill('code', $$('S', '1', 'x', NULL, 'mon'), ('N', '2', NULL, '2', 'mon')$$);
SELECT is(t.run('code') || t.rows('code'), 'partial: read 2, rejected 1, loaded 1(N2,2)',
          'through every column that feeds it, as is the value that was written off');

-- Rows that a rule adds.
CALL t.feed('split', 'id int PRIMARY KEY, qty int CHECK (qty > 0)', $$('1', '1'), ('2', '2')$$, 'replace');
SELECT winnow.alter_target('split', max_rejects => '100%') \gset
CREATE VIEW sr_split_src_010_less_ins_sel AS SELECT '-' || id AS id, (qty::int - 1)::text AS qty FROM st_split_src;
SELECT count(*) FROM winnow.discover();
SELECT winnow.add_rule('split.src', 20, 'tens', assign => $$id = id || '0'$$);
SELECT winnow.try_run('split', dry_run => true);
SELECT winnow.write_off('split', 'nothing left', 'true');
SELECT is(t.run('split') || t.rows('split'), 'succeeded: read 2, added 2, deleted 1, loaded 3(-20,1) (10,1) (20,2)',
          'the write-off of an added row applies when the rule adds it again');

-- Past one chunk, in a seeded mix, the next run gives what reprocessing gave.
CALL t.feed('many', 'id int PRIMARY KEY, qty int', NULL, 'replace');
SELECT winnow.alter_target('many', max_rejects => '100%') \gset
INSERT INTO many_in SELECT n, CASE abs(hashint4(n)) % 3 WHEN 0 THEN 'x' WHEN 1 THEN 'y' ELSE '0' END FROM generate_series(1, 3000) AS n;
SET work_mem = '64kB';
SELECT t.run('many');
SELECT winnow.fix('many', '{"qty": 1}', 'x', $$original ->> 'qty' = 'x'$$), winnow.write_off('many', 'y', $$original ->> 'qty' = 'y'$$);
SELECT t.reprocess('many');
PREPARE expected AS SELECT id::int, (qty = 'x')::int FROM many_in WHERE qty <> 'y';
SELECT bag_eq('SELECT * FROM many', 'expected', 'reprocessing loads every fixed row');
SELECT matches(t.run('many'), '^succeeded: read 3000', 'the next run rejects none');
SELECT bag_eq('SELECT * FROM many', 'expected', 'and loads the same');

SELECT * FROM finish();
