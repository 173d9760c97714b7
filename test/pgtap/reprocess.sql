-- Fixing, writing off and reprocessing open rejects.
SELECT no_plan();

-- The round trip.
CALL t.feed('item', 'id int PRIMARY KEY, qty int NOT NULL CHECK (qty > 0), code text',
            $$('1', '5', 'a'), ('2', 'two', '00420'), ('3', '-1', '1e3'), ('4', NULL, '+5')$$);
SELECT is(t.run('item'), 'partial: read 4, rejected 3, loaded 1', 'three rows are rejected');
SELECT t.reject('item', 2) AS two, t.reject('item', 3) AS three \gset
SELECT is(winnow.fix(:two, '{"qty": 2}', 'spelt out'), 1::bigint, 'a fix changes one reject');
SELECT is(winnow.fix(:two, '{"qty": "2", "id": "2"}', 'again'), 0::bigint, 'a fix to the same values changes none');
SELECT is(t.rows($$SELECT state, original ->> 'qty', delivered ->> 'qty' FROM winnow.rejects WHERE reject_id = $$ || :two),
          '(fixed,2,two)', 'the reject shows the row as fixed and as delivered');
SELECT is(t.rows($$SELECT action, column_name, old_value, new_value, why, made_by = current_user, made_at <= now()
                   FROM winnow.corrections$$), '(fix,qty,two,2,"spelt out",t,t)', 'who, when, why and the old value are kept');
SELECT winnow.write_off(t.reject('item', 4), 'no such item');
SELECT is(t.outcome(winnow.reprocess('item', dry_run => true)), 'partial: read 2, rejected 1, loaded 1', 'reprocessing can be rehearsed');
SELECT is(t.open_rejects('item') || t.rows('item'), '2 fixed, 3 open(1,5,a)', 'which changes nothing');
SELECT is(t.reprocess('item'), 'partial: read 2, rejected 1, loaded 1', 'reprocessing reads open and fixed rejects');
SELECT is(t.rows('item'), '(1,5,a) (2,2,00420)', 'the fixed row loads');
SELECT is(t.rows($$SELECT row_number, state FROM winnow.rejects WHERE NOT provisional$$),
          '(2,reprocessed) (3,open) (3,superseded) (4,written_off)', 'a row that fails again is one open reject');
SELECT is((SELECT first_reject_id FROM winnow.rejects WHERE state = 'open'), :three::bigint, 'which names the one it began as');
SELECT is((SELECT balance FROM winnow.reconciliation(t.last_run('item')) OFFSET 2), 0::bigint, 'the run balances');
SELECT winnow.fix(:three, '{"qty": "0"}', 'first try');
SELECT is(t.reprocess('item'), 'partial: read 1, rejected 1', 'the first id still leads to the open reject');
SELECT winnow.fix(:three, '{"qty": "3"}', 'second try');
SELECT is(t.reprocess('item'), 'succeeded: read 1, loaded 1', 'a second fix loads it');
SELECT is(t.rows('SELECT old_value, new_value, state FROM winnow.corrections WHERE first_reject_id = ' || :three),
          '(-1,0,replaced) (0,3,standing)', 'both fixes are in its history');
SELECT is(t.rows('SELECT code FROM item WHERE id > 1'), '(00420) (1e3)', 'text that looks numeric is the same after reprocessing');
SELECT is(t.reprocess('item'), 'skipped', 'no reject loads twice');
SELECT is((SELECT count(DISTINCT (winnow.reprocess('item')).run_id) FROM generate_series(1, 5)), 1::bigint, 'polling with nothing open writes no run');

-- Bad requests.
SELECT matches(t.error(format($$SELECT winnow.fix(%s, '{"qty": 1}', 'x')$$, :two)), 'no longer open: its state is reprocessed', 'a closed reject cannot be fixed');
SELECT matches(t.error(format($$SELECT winnow.write_off(%s, 'x')$$, :two)), 'no longer open', 'nor written off');
SELECT matches(t.error($$SELECT winnow.write_off(999999, 'x')$$), 'you have no reject 999999', 'an unknown reject is named');
CALL t.refill('item', $$('7', 'x', '+5'), ('8', 'x', NULL), ('9', 'y', NULL)$$);
SELECT t.run('item');
SELECT matches(t.error($$SELECT winnow.fix(t.reject('item', 1), '{"qyt": 1}', 'x')$$), 'no column "qyt".*id, qty, code', 'a misspelt column is refused');
SELECT matches(t.error($$SELECT winnow.fix(t.reject('item', 1), '[1]', 'x')$$), 'must be a JSON object', 'changes are an object');
SELECT matches(t.error($$SELECT winnow.write_off(t.reject('item', 1), ' ')$$), 'must not be blank', 'a reason is needed');
SELECT matches(t.error($$SELECT winnow.write_off('item', 'x', 'true) OR (true')$$), 'syntax error', 'a condition is one expression');
SELECT matches(t.error($$SELECT winnow.reprocess('item.scr')$$), 'scr', 'a misspelt source is named');

-- Many at once.
SELECT is(winnow.fix('item', '{"qty": "1"}', 'x means one', $$original ->> 'qty' = 'x'$$), 2::bigint, 'a condition fixes many');
SELECT is(winnow.write_off('item.src', 'unreadable', $$state = 'open'$$), 1::bigint, 'or writes them off');
SELECT is(t.reprocess('item') || t.rows('SELECT * FROM item WHERE id > 6'), 'succeeded: read 2, loaded 2(7,1,+5) (8,1,)', 'and they load');

-- Today's rules, applied once to the row as read.
CALL t.feed('price', 'id int PRIMARY KEY, cents int, unit text CHECK (unit = lower(unit))', $$('1', '2', 'kg'), ('2', '3', 'KG')$$);
SELECT winnow.add_rule('price.src', 10, 'cents', assign => 'cents = cents::int * 100');
SELECT winnow.alter_target('price', max_rejects => '50%');
SELECT t.run('price');
SELECT is(t.reprocess('price'), 'partial: read 1, rejected 1', 'max_rejects does not stop reprocessing');
SELECT winnow.add_rule('price.src', 20, 'broken', assign => 'unit = unit::int');
SELECT matches(t.reprocess('price'), '^failed.*rule "broken" .* at row 2', 'a broken rule fails it, at the row''s own number');
SELECT is(t.open_rejects('price'), '2 open', 'and leaves the reject open');
SELECT winnow.drop_rule('price.src', 'broken');
SELECT winnow.add_rule('price.src', 20, 'unit', assign => 'unit = lower(unit)');
SELECT is(t.reprocess('price') || t.rows('price'), 'succeeded: read 1, loaded 1(1,200,kg) (2,300,kg)', 'a new rule loads it, and no rule applies twice');

-- Modes.
CALL t.feed('whole', 'id int PRIMARY KEY, qty int', $$('1', '1'), ('2', 'x')$$, 'replace');
CALL t.feed('keyless', 'id int, qty int', $$('1', '1'), ('2', 'x'), ('2', 'x')$$);
SELECT t.run('whole'), t.run('keyless');
SELECT winnow.fix(reject_id, '{"qty": 2}', 'x') FROM winnow.rejects WHERE target IN ('whole', 'keyless');
SELECT is(t.reprocess('whole') || t.rows('whole'), 'succeeded: read 1, loaded 1(1,1) (2,2)', 'a replaced target is not emptied');
SELECT is(t.reprocess('keyless') || t.rows('keyless'), 'succeeded: read 2, loaded 2(1,1) (2,2) (2,2)', 'equal rows with no key load apart');

-- Rules that add rows.
CREATE TABLE kind (name text PRIMARY KEY);
INSERT INTO kind VALUES ('goods');
CALL t.feed('line', 'id int, kind text REFERENCES kind, qty int', $$('1', 'goods', '1'), ('2', 'goods', 'x')$$, 'append');
CREATE VIEW sr_line_src_010_freight_ins_sel AS SELECT id, 'freight' AS kind, '1' AS qty FROM st_line_src;
SELECT count(*) FROM winnow.discover();
SELECT winnow.add_rule('line.src', 20, 'tens', assign => $$id = id || '0'$$);
SELECT is(t.run('line'), 'partial: read 2, added 2, rejected 3, loaded 1', 'added rows can be rejected');
SELECT is(winnow.fix('line', '{"qty": 2}', 'x', $$original ->> 'qty' IS DISTINCT FROM '1'$$), 1::bigint, 'and a condition passes them over');
SELECT is(t.reprocess('line') || t.open_rejects('line'), 'partial: read 3, rejected 2, loaded 13 open, 4 open', 'an insert rule does not run again');
INSERT INTO kind VALUES ('freight');
SELECT is(t.reprocess('line') || t.rows('line'), 'succeeded: read 2, loaded 2(10,freight,1) (10,goods,1) (20,freight,1) (20,goods,2)',
          'its rejected rows load once, as they were pushed');
CALL t.feed('leg', 'id int PRIMARY KEY, doc int, qty int', $$('1', '7', 'x')$$);
CREATE VIEW sr_leg_src_010_contra_ins_sel AS SELECT '-' || id AS id, doc, '0' AS qty FROM st_leg_src;
SELECT count(*) FROM winnow.discover();
SELECT winnow.alter_target('leg', reject_together => '{doc}'), t.run('leg');
SELECT is(t.reprocess('leg'), 'partial: read 2, rejected 2', 'an added row stays back with its group');
SELECT winnow.fix(t.reject('leg', 1), '{"qty": 1}', 'x');
SELECT is(t.reprocess('leg') || t.rows('leg'), 'succeeded: read 2, loaded 2(-1,7,0) (1,7,1)', 'and loads with it');
CALL t.feed('extra', 'id int PRIMARY KEY, qty int CHECK (qty > 0)', $$('1', '0')$$);
CREATE VIEW sr_extra_src_010_copy_ins_sel AS SELECT '-' || id AS id, qty FROM st_extra_src;
SELECT count(*) FROM winnow.discover();
SELECT t.run('extra');
ALTER TABLE extra DROP CONSTRAINT extra_qty_check;
SELECT is(t.reprocess('extra') || t.rows('extra'), 'succeeded: read 2, loaded 2(-1,0) (1,0)', 'also into an empty table');

-- Groups and chains.
CALL t.feed('entry', 'doc int, n int, amount int, PRIMARY KEY (doc, n)', $$('1', '1', 'x'), ('1', '2', 'y'), ('1', '3', '3'), ('2', '1', '1')$$);
SELECT winnow.alter_target('entry', reject_together => '{doc}');
SELECT t.run('entry');
SELECT winnow.fix(t.reject('entry', 1), '{"amount": 1}', 'x');
SELECT is(t.reprocess('entry'), 'partial: read 3, rejected 3', 'a group stays back while one of its rows is bad');
CALL t.refill('entry', $$('1', '2', 'z')$$);
SELECT t.run('entry');
SELECT is(t.reprocess('entry') || t.open_rejects('entry'), 'partial: read 3, rejected 31 open, 1 open, 3 open', 'also if that row came in a later delivery');
SELECT winnow.fix('entry', '{"amount": 2}', 'y', $$original ->> 'amount' = 'z'$$);
SELECT is(t.reprocess('entry'), 'succeeded: read 3, loaded 3', 'and then loads whole');
CALL t.feed('staff', 'id int PRIMARY KEY, boss int REFERENCES staff, pay int', $$('3', '2', '1'), ('2', '1', '1'), ('1', NULL, 'x')$$);
SELECT t.run('staff');
SELECT winnow.fix(t.reject('staff', 3), '{"pay": 1}', 'x');
SELECT is(t.reprocess('staff'), 'succeeded: read 3, loaded 3', 'a chain loads with the row that it hung on');

-- An area: parents first.
CALL t.feed('parent', 'id int PRIMARY KEY, n int', $$('1', 'x'), ('2', '2')$$, 'replace');
CALL t.feed('child', 'id int PRIMARY KEY, parent int REFERENCES parent', $$('1', '1'), ('2', '2')$$, 'replace');
SELECT winnow.alter_target('child', area => 'family'), winnow.alter_target('parent', area => 'family');
SELECT t.run('family');
SELECT winnow.fix(t.reject('parent', 1), '{"n": 1}', 'x');
SELECT is(t.reprocess('family') || t.rows('child'), 'succeeded: read 2, loaded 2(1,1) (2,2)', 'an area loads a parent, then its child');

-- Newer rows are safe.
CALL t.feed('stock', 'id int PRIMARY KEY, qty int', $$('1', 'x'), ('#2', '20'), ('3', '30'), ('3', '31')$$, 'merge');
SELECT t.run('stock');
SELECT is(t.reprocess('stock') || t.rows('stock'), 'partial: read 3, rejected 3(3,30)', 'a repeated key does not overwrite the first');
SELECT winnow.fix(t.reject('stock', 1), '{"qty": 10}', 'x'), winnow.fix(t.reject('stock', 2), '{"id": 2}', 'x');
CALL t.refill('stock', $$('1', '11'), ('2', '22')$$);
SELECT t.run('stock');
SELECT is(t.open_rejects('stock'), '2 fixed, 4 open', 'a delivery supersedes a fixed reject with its key');
SELECT winnow.purge('0');
SELECT t.reprocess('stock'), t.reprocess('stock');
SELECT is(t.rows('stock'), '(1,11) (2,22) (3,30)', 'an old fix never overwrites a newer delivery, even one that changed the key');
SELECT matches((SELECT reasons FROM winnow.rejects WHERE reject_id = t.reject('stock', 2)), 'newer delivery', 'and the reject says so');
CALL t.feed('rate', 'day date PRIMARY KEY, rate int', $$('03/04/2031', '1')$$, 'merge');
SELECT t.run('rate'), winnow.alter_source('rate', 'src', options => '{"date_order": "dmy"}');
CALL t.refill('rate', $$('03/04/2031', '2')$$);
SELECT t.run('rate'), t.reprocess('rate');
SELECT is(t.rows('rate'), '(2031-04-03,2)', 'nor does a reject whose key could not be read before');
CALL t.feed('moved_on', 'id int PRIMARY KEY, qty int', $$('1', '1'), ('2', '2')$$);
SELECT t.run('moved_on');
CALL t.refill('moved_on', $$('1', '5'), ('#2', '6')$$);
SELECT t.run('moved_on'), winnow.alter_target('moved_on', mode => 'merge');
SELECT winnow.fix(t.reject('moved_on', 2), '{"id": 2}', 'x');
SELECT is(t.reprocess('moved_on') || t.rows('moved_on'), 'succeeded: read 2, loaded 2(1,5) (2,6)', 'a reject does update an older row');

-- Origins with types.
CREATE TABLE typed (id int PRIMARY KEY, at timestamptz, ratio float8, amount numeric, doc jsonb, tags text[], raw bytea, day date NOT NULL);
CREATE TABLE typed_in (LIKE typed);
ALTER TABLE typed_in ALTER day DROP NOT NULL;
INSERT INTO typed_in VALUES (1, '2031-03-04 05:06:07.123456+02', 0.1::float8 + 0.2, 1.500, '{"a": [1.0, null]}', '{"a,b",NULL}', '\x00ff', NULL);
CALL t.register('typed');
SELECT t.run('typed');
SET DateStyle = 'SQL, DMY';
SET extra_float_digits = -3;
SELECT matches(t.error($$SELECT winnow.fix(t.reject('typed', 1), '{"day": "03/04/2031"}', 'x')$$), 'day: .*could be', 'a fix guesses no date');
SELECT winnow.fix(t.reject('typed', 1), '{"day": "25/03/2031"}', 'x');
SELECT t.reprocess('typed');
RESET ALL;
UPDATE typed_in SET day = '2031-03-25';
SELECT is(t.rows('SELECT typed::text FROM typed'), t.rows('SELECT typed_in::text FROM typed_in'), 'typed values come back exactly');

-- An origin whose columns have changed.
CALL t.feed('drift', 'id int PRIMARY KEY, qty int, note text', $$('1', 'x', 'a'), ('2', 'y', 'b')$$);
SELECT t.run('drift');
SELECT winnow.fix(t.reject('drift', 1), '{"qty": 1}', 'x');
DROP TABLE drift_in;
CREATE TABLE drift_in (note text, extra text, qty int, id text);
SELECT is(t.reprocess('drift') || t.rows('drift'), 'partial: read 2, rejected 1, loaded 1(1,1,a)', 'rejects are read by column name');
SELECT is((SELECT original ->> 'qty' FROM winnow.rejects WHERE reject_id = t.reject('drift', 2)), 'y', 'a value that the new type cannot hold is kept');

-- Owners.
CREATE ROLE reprocess_ann;
CREATE ROLE reprocess_bob;
GRANT USAGE ON SCHEMA winnow TO PUBLIC;
GRANT CREATE ON SCHEMA public TO PUBLIC;
SET ROLE reprocess_ann;
CALL t.feed('hers', 'id int PRIMARY KEY, qty int', $$('1', 'x'), ('2', 'y')$$);
SELECT t.run('hers');
SELECT t.reject('hers', 1) AS hers \gset
SELECT winnow.fix(:hers, '{"qty": 1}', 'x');
SELECT max(correction_id) AS correction FROM winnow.corrections \gset
SET ROLE reprocess_bob;
SELECT is((SELECT count(*) FROM winnow.rejects) + (SELECT count(*) FROM winnow.corrections), 0::bigint, 'another role sees no reject or fix');
SELECT matches(t.error(statement), 'you have no|permission denied', 'nor may it call ' || split_part(statement, ',', 1))
FROM unnest(ARRAY[format($$SELECT winnow.fix(%s, '{"qty": 9}', 'x')$$, :hers), format($$SELECT winnow.write_off(%s, 'x')$$, :hers),
                  format($$SELECT winnow.withdraw(%s, 'x')$$, :correction), $$SELECT winnow.write_off('hers', 'x', 'true')$$,
                  $$SELECT winnow.reprocess('hers')$$]) AS statement;
SET ROLE reprocess_ann;
SELECT winnow.drop_target('hers');
DROP TABLE hers, hers_in;
SET ROLE reprocess_bob;
CALL t.feed('hers', 'id int PRIMARY KEY, qty int', $$('1', 'x')$$);
SELECT is(t.reprocess('hers') || '; ' || t.run('hers'), 'skipped; partial: read 1, rejected 1', 'a name that changes hands brings no rejects or fixes with it');
SET ROLE reprocess_ann;
SELECT is(t.open_rejects('hers'), '1 fixed, 2 open', 'and the first owner''s stay as they were');
SELECT is(winnow.write_off(:hers, 'dropped'), 1::bigint, 'to be written off');
RESET ROLE;

SELECT * FROM finish();
