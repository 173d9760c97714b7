-- Undo, in each mode, and what it does to the ledger.
SELECT no_plan();

-- insert
CALL t.feed('part', 'id integer PRIMARY KEY, name text NOT NULL', $$(1, 'nut'), (2, NULL), (3, 'bolt')$$);
INSERT INTO part VALUES (9, 'there before');
SELECT is(t.run('part'), 'partial: read 3, rejected 1, loaded 2', 'a load');
SELECT t.last_run('part') AS loaded \gset
INSERT INTO part VALUES (10, 'added since');
SELECT is(t.undo('part'), 'removed 2, updated 0, inserted 0', 'undo removes the inserted rows');
SELECT is(t.rows('part'), '(9,"there before") (10,"added since")', 'and no others');
SELECT is(t.rows($$SELECT state FROM winnow.rejects$$), '(undone)', 'its rejects close');
SELECT is(t.rows($$SELECT kind, status, rows_read, unexplained FROM winnow.runs WHERE run_id = t.last_run('part')$$),
          '(undo,succeeded,0,0)', 'it is a run of its own');
SELECT is((SELECT undone_by FROM winnow.runs WHERE run_id = :loaded), t.last_run('part'), 'which the undone run names');
SELECT is(t.rows($$SELECT step, rows, balance FROM winnow.reconciliation(t.last_run('part'))$$),
          '("changed in the table",2,2) (removed,-2,0)', 'its reconciliation balances');
SELECT is(t.run('part'), 'partial: read 3, rejected 1, loaded 2', 'the next run loads them again');
SELECT is((SELECT sum(rows)::int FROM winnow.reconciliation(t.last_run('part'), cumulative => true) WHERE step = 'read'), 3,
          'and the cumulative reconciliation leaves the undone run out');

-- merge
CALL t.feed('price', 'id integer PRIMARY KEY, amount numeric NOT NULL', NULL, 'merge');
ALTER TABLE price ADD doubled numeric GENERATED ALWAYS AS (amount * 2) STORED;
CALL t.refill('price', $$(1, '1.0'), (2, 'x'), (3, '3')$$);
SELECT is(t.run('price'), 'partial: read 3, rejected 1, loaded 2', 'a first delivery');
CALL t.refill('price', $$(1, '1.5'), (2, '2'), (3, '3'), (4, 'y')$$);
SELECT is(t.run('price'), 'partial: read 4, rejected 1, unchanged 1, loaded 2', 'a second one');
SELECT is(t.undo('price'), 'removed 1, updated 1, inserted 0', 'undo of a merge');
SELECT is(t.rows('price'), '(1,1.0,2.0) (3,3,6)', 'gives changed rows their old values');
SELECT is(t.open_rejects('price'), '2 open', 'and opens the reject that the run had closed');
SELECT is(t.undo('price'), 'removed 2, updated 0, inserted 0', 'then the run before can be undone');
SELECT is(t.open_rejects('price'), '', 'and nothing is open');

-- A changed row may have given its unique value to another.
CALL t.feed('seat', 'id integer PRIMARY KEY, place text UNIQUE', $$(1, 'b'), (2, 'c')$$, 'merge');
INSERT INTO seat VALUES (1, 'a');
SELECT winnow.add_rule('seat', 10, 'shift', assign => $$place = 'a'$$, filter => 'id = 2') \g /dev/null
INSERT INTO seat VALUES (2, 'z');
SELECT is(t.run('seat'), 'succeeded: read 2, loaded 2', 'a row takes the value that another had');
SELECT is(t.undo('seat') || ' ' || t.rows('seat'), 'removed 0, updated 2, inserted 0 (1,a) (2,z)', 'and gives it back');

-- replace
CALL t.feed('rate', 'id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code text UNIQUE', $$(1, 'a'), (2, 'b')$$, 'replace');
INSERT INTO rate (code) VALUES ('b'), ('a'), ('c');
SELECT is(t.run('rate'), 'succeeded: read 2, loaded 2', 'a replacement');
SELECT is(t.undo('rate') || ' ' || t.rows('rate'), 'removed 2, updated 0, inserted 3 (1,b) (2,a) (3,c)', 'removed rows return');
SELECT winnow.alter_target('rate', exclusive => true) \g /dev/null
SELECT is(t.run('rate'), 'succeeded: read 2, loaded 2', 'a replacement that truncates');
SELECT is(t.undo('rate') || ' ' || t.rows('rate'), 'removed 2, updated 0, inserted 3 (1,b) (2,a) (3,c)', 'is undone alike');

-- append, with no key
CALL t.feed('reading', 'v integer, note text', $$(1, NULL), (1, NULL), (2, 'x')$$, 'append');
SELECT t.run('reading'), t.run('reading') \g /dev/null
SELECT is(t.undo('reading') || ' ' || t.rows('reading'), 'removed 3, updated 0, inserted 0 (1,) (1,) (2,x)',
          'of equal rows, as many go as the run added');
SELECT is(t.undo('reading') || t.rows('reading'), 'removed 3, updated 0, inserted 0', 'and then the rest');
SELECT winnow.alter_target('reading', mode => 'insert') \g /dev/null
INSERT INTO reading VALUES (5);
SELECT t.run('reading'), t.undo('reading') \g /dev/null
SELECT is(t.run('reading'), 'succeeded: read 3, loaded 3', 'an origin with no key can be loaded again');

-- Values of every kind come back exactly.
CREATE TYPE mood AS ENUM ('sad', 'ok');
CREATE TYPE pair AS (m mood, at timestamptz);
CREATE DOMAIN positive AS smallint CHECK (VALUE > 0);
CREATE TABLE sample (id bigint PRIMARY KEY, gone text, a positive, b float8, c mood[], d pair, e jsonb, f bytea, g interval,
                     h uuid, i char(4), j text, k point, l boolean, m real, n timetz);
ALTER TABLE sample DROP gone;
INSERT INTO sample VALUES
    (-9223372036854775808, 3, '-0', '{ok,NULL}', '(sad,2024-02-29 12:00+03)', '{"a": 1.50}', '\x00ff', '1 mon -3 s',
     gen_random_uuid(), 'ab', (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 2000) AS i), '(0.1,2)', true, -1.5, '10:00+02'),
    (9223372036854775807, NULL, 'NaN', '{}', '(,)', 'null', '', NULL, NULL, '', repeat('x', 100000), NULL, false, NULL, NULL);
CREATE TABLE sample_before AS SELECT s::text FROM sample AS s;
CREATE TABLE sample_in AS SELECT 1 AS id, repeat('long ', 5000) AS j, '(ok,2024-01-01)' AS d, '0.30' AS b;
CALL t.register('sample', 'replace');
SELECT t.run('sample') \g /dev/null
SET TimeZone = 'Asia/Tokyo';
SELECT is(t.undo('sample'), 'removed 1, updated 0, inserted 2', 'a table of many types');
RESET TimeZone;
SELECT bag_eq('SELECT s::text FROM sample AS s', 'TABLE sample_before', 'is as it was');

-- Target rules
CALL t.feed('item', 'id integer PRIMARY KEY, qty integer', $$(1, 10), (2, 0), (3, 30), (4, -1), (5, 0)$$, 'merge');
CREATE TABLE odd_item (id integer, qty integer);
INSERT INTO item VALUES (1, 1), (2, 2);
SELECT winnow.add_rule('item', 10, 'double', assign => 'qty = qty * 2'),
       winnow.add_rule('item', 20, 'more', assign => 'qty = qty + 1', filter => 'qty > 0'),
       winnow.add_rule('item', 30, 'none', type => 'delete', filter => 'qty = 0'),
       winnow.add_rule('item', 40, 'odd', type => 'move', filter => 'qty < 0', move_to => 'odd_item') \g /dev/null
CREATE VIEW tr_item_050_spare_ins_sel AS SELECT 99 AS id, 0 AS qty;
SELECT winnow.discover() \g /dev/null
SELECT t.run('item') \g /dev/null
SELECT is(t.rows('item') || ' / ' || t.rows('odd_item'), '(1,21) (3,61) (99,0) / (4,-2)', 'target rules change the rows');
SELECT is(t.undo('item'), 'removed 2, updated 1, inserted 1', 'undo follows them');
SELECT is(t.rows('item') || ' / ' || t.rows('odd_item'), '(1,1) (2,2) / ', 'to the table as it was');
SELECT t.run('item') \g /dev/null
SELECT is(t.rows('odd_item'), '(4,-2)', 'and the next run moves its row once');

-- Moved rows
CALL t.feed('post', 'id integer PRIMARY KEY, kind text', $$(1, 'a'), (2, 'spam')$$);
CREATE TABLE spam (n serial, id integer);
SELECT winnow.add_rule('post.src', 10, 'spam', type => 'move', filter => $$kind = 'spam'$$, move_to => 'spam'), t.run('post') \g /dev/null
INSERT INTO post_in VALUES (3, 'spam');
SELECT t.run('post'), t.undo('post') \g /dev/null
SELECT is(t.rows('SELECT id FROM spam'), '(2)', 'undo takes back the rows that its run moved');
SELECT t.run('post') \g /dev/null
SELECT is(t.rows('SELECT id FROM spam'), '(2) (3)', 'which the next run neither loses nor doubles');

-- Triggers
CALL t.feed('stamped', 'id integer PRIMARY KEY, v text', NULL, 'merge');
ALTER TABLE stamped ADD version integer;
CALL t.trigger('BEFORE INSERT OR UPDATE', 'stamped', 'NEW.version := coalesce(OLD.version, 0) + 1; RETURN NEW;');
CALL t.refill('stamped', $$(1, 'a')$$);
SELECT t.run('stamped') \g /dev/null
CALL t.refill('stamped', $$(1, 'b')$$);
SELECT t.run('stamped'), t.undo('stamped') \g /dev/null
SELECT is(t.rows('stamped'), '(1,a,3)', 'triggers fire');
SELECT t.run('stamped'), t.undo('stamped') \g /dev/null
SELECT is(t.undo('stamped'), 'removed 1, updated 0, inserted 0', 'which does not keep an earlier run from being undone');

CALL t.feed('tagged', 'id integer PRIMARY KEY, tag text', $$(1, NULL)$$);
CALL t.trigger('AFTER INSERT', 'tagged', $$UPDATE tagged SET tag = 'T' || id WHERE id = NEW.id; RETURN NULL;$$);
SELECT t.run('tagged') \g /dev/null
SELECT is(t.undo('tagged'), 'removed 1, updated 0, inserted 0', 'a row that an AFTER trigger completed is known');

-- Partitions
CREATE TABLE event (id integer, day integer) PARTITION BY RANGE (day);
CREATE TABLE event_1 PARTITION OF event FOR VALUES FROM (0) TO (10);
CREATE TABLE event_2 (day integer, id integer);
ALTER TABLE event ATTACH PARTITION event_2 FOR VALUES FROM (10) TO (20);
INSERT INTO event VALUES (1, 5);
CREATE TABLE event_in (id, day) AS VALUES (1, 15), (2, 3), (3, 12);
SELECT winnow.add_target('event', 'event', mode => 'merge', key => '{id}'), winnow.add_source('event', 'src', origin => 'event_in'),
       t.run('event') \g /dev/null
SELECT is(t.undo('event') || ' ' || t.rows('event_1'), 'removed 2, updated 1, inserted 0 (1,5)', 'a row returns to its partition');

-- An area
CALL t.feed('team', 'id integer PRIMARY KEY, boss integer REFERENCES team', '(2, 1), (1, NULL)');
CALL t.feed('player', 'id integer PRIMARY KEY, team integer NOT NULL REFERENCES team ON DELETE CASCADE', '(1, 1), (2, 2)');
SELECT winnow.alter_target('player', area => 'league'), winnow.alter_target('team', area => 'league'), t.run('league') \g /dev/null
SELECT is(t.undo('league') || t.rows('team'), 'removed 4, updated 0, inserted 0', 'an area is undone, children first');
SELECT is(t.rows($$SELECT scope, rows_removed FROM winnow.runs WHERE parent_run_id = t.last_run('league')$$), '(player,2) (team,2)',
          'with a run for each target');
SELECT t.run('league'), t.undo('player') \g /dev/null
SELECT is(t.undo('league'), 'removed 2, updated 0, inserted 0', 'a target that was undone alone is left out');
SELECT t.run('league'), winnow.alter_target('team', mode => 'replace'), winnow.alter_target('player', mode => 'replace') \g /dev/null
CALL t.refill('team', '(7, NULL)');
CALL t.refill('player', '(7, 7)');
SELECT is(t.run('league'), 'succeeded: read 2, loaded 2', 'tables that are replaced together');
SELECT is(t.undo('league'), 'removed 2, updated 0, inserted 4', 'are undone together');
SELECT is(t.rows('team') || ' / ' || t.rows('player'), '(1,) (2,1) / (1,1) (2,2)', 'and have their old rows');

-- An interface
CALL t.feed('shift', 'id integer PRIMARY KEY', '(1), (2)');
SELECT winnow.add_interface('night'), winnow.add_event('night', 10, 'load', 'run', 'shift'), t.run('night') \g /dev/null
SELECT is(t.undo('night') || t.rows('shift'), 'removed 2, updated 0, inserted 0', 'an interface is undone as a whole');
SELECT is(t.run('night'), 'succeeded: read 2, loaded 2', 'and runs again');

-- Batches
CALL t.inbox('stock', 'id integer PRIMARY KEY, qty integer');
SELECT winnow.alter_target('stock', mode => 'merge'), t.send('stock', E'id,qty\n1,1\n2,2\n') AS first,
       t.send('stock', E'id,qty\n1,5\n3,x\n'), t.run('stock') \gset
SELECT is(t.undo('stock') || t.rows('stock'), 'removed 2, updated 1, inserted 0', 'a run of two files');
SELECT is(t.states('stock'), 'discarded discarded', 'they are discarded');
SELECT winnow.add_batch('stock.file', 'again', t.bytes(E'id,qty\n1,5\n3,x\n')) \g /dev/null
SELECT is(t.run('stock'), 'partial: read 2, rejected 1, loaded 1', 'and can be sent again');
SELECT winnow.requeue_batch(:first) \g /dev/null
SELECT is(t.run('stock'), 'succeeded: read 2, loaded 2', 'or queued again');

-- Fixes and reprocessing
CALL t.feed('person', 'id integer PRIMARY KEY, age integer, height integer', $$(1, 'x', 1), (2, 'y', 'z'), (3, 3, 3)$$);
SELECT t.run('person'), winnow.fix(t.reject('person', 1), '{"age": "1"}', 'asked') \g /dev/null
SELECT t.last_run('person') AS delivery \gset
SELECT is(t.reprocess('person'), 'partial: read 2, rejected 1, loaded 1', 'a fixed reject loads');
SELECT is(t.refusal(:delivery), 'run N has reprocessed its rejects Nothing was changed. Undo that run first.',
          'a delivery is not undone before its reprocessing');
SELECT winnow.fix(t.reject('person', 2), '{"age": "2", "height": "2"}', 'asked too') \g /dev/null
SELECT is(t.undo('person'), 'removed 1, updated 0, inserted 0', 'undo of the reprocessing');
SELECT is(t.open_rejects('person'), '1 fixed, 2 fixed', 'leaves the rejects open, with all their fixes');
SELECT is(t.reprocess('person'), 'succeeded: read 2, loaded 2', 'so that they load');
SELECT t.undo('person'), t.undo('person') \g /dev/null
SELECT is(t.run('person'), 'succeeded: read 3, loaded 3', 'fixes outlast the undo of their delivery');

-- Runs that changed no row, and runs out of turn
CALL t.feed('note', 'id integer PRIMARY KEY, v integer', $$(1, 'x')$$);
SELECT t.run('note'), t.run('note') \g /dev/null
SELECT t.last_run('note') AS middle \gset
SELECT t.run('note'), winnow.undo(:middle) \g /dev/null
SELECT is(t.open_rejects('note'), '1 open', 'undo of a run in the middle opens no reject that a later one has replaced');
SELECT t.undo('note') \g /dev/null
SELECT is(t.rows($$SELECT run_id < t.last_run('note') - 3 FROM winnow.rejects WHERE target = 'note' AND state = 'open'$$), '(t)',
          'the first is open once the last is undone too');

-- A watermark
CREATE TABLE tick (seq integer);
CREATE TABLE tick_in AS SELECT 1 AS seq;
SELECT winnow.add_target('tick', 'tick', mode => 'append'), winnow.add_source('tick', 'src', origin => 'tick_in', watermark => 'seq') \g /dev/null
CALL winnow.run('tick');
SELECT t.last_run('tick') AS first_tick \gset
INSERT INTO tick_in VALUES (2);
CALL winnow.run('tick');
SELECT isnt(t.refusal(:first_tick), 'no error', 'a watermark cannot go back past rows that stay');
SELECT t.undo('tick') \g /dev/null
CALL winnow.run('tick');
SELECT is(t.rows('tick'), '(1) (2)', 'it goes back with the last run, whose rows then load once');

SELECT * FROM finish();
