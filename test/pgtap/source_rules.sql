-- Source rules of each type, generated from assign and filter.
SELECT no_plan();

-- Update
CALL t.feed('price', 'id integer PRIMARY KEY, amount numeric', $$(1, '1.5'), (2, '0'), (3, NULL)$$);
SELECT winnow.add_rule('price.src', 10, 'cents', assign => 'amount = amount::numeric * 100') \gset
SELECT has_view('sr_price_src_010_cents_upd_sel', 'a rule is a view under the naming convention');
SELECT is(t.rows($$SELECT prokind FROM pg_proc WHERE proname = 'sr_price_src_010_cents_upd'$$), '(p)', 'and a procedure');
SELECT is(t.run('price'), 'succeeded: read 3, loaded 3', 'an update rule adds and removes no row');
SELECT is(t.rows('price'), '(1,150.0) (2,0) (3,)', 'the target has the new values');
SELECT is(t.steps('price'), 'cents 1', 'an update counts the rows whose values changed');
SELECT is(t.rows('SELECT _row, amount FROM st_price_src'), '(1,150.0) (2,0) (3,)',
          'the stage table holds the rows as the rules left them');
SELECT is(t.run('price'), 'succeeded: read 3, unchanged 3', 'a second run does not apply the rule twice');
SELECT is(t.rows('price_in'), '(1,1.5) (2,0) (3,)', 'the origin is untouched');
SELECT is(t.rows('SELECT _row, amount_new FROM sr_price_src_010_cents_upd_sel WHERE _row = 1'), '(1,15000.0)',
          'the view previews the rule on the stage as it stands');

CALL t.feed('pair', 'a text, b text', $$('x', 'y'), ('p', NULL), (NULL, 'q')$$);
SELECT winnow.add_rule('pair.src', 10, 'swap', assign => 'a = b, b = a', filter => $$a <> 'none'$$) \gset
SELECT is(t.run('pair'), 'succeeded: read 3, loaded 3', 'a rule sets several columns');
SELECT is(t.rows('pair'), '(y,x) (,p) (,q)', 'each sees the old values, and a NULL filter selects nothing');

CALL t.feed('word', 'w text', $$('-')$$);
SELECT winnow.add_rule('word.src', priority, name, assign => format('w = w || %L', name))
FROM (VALUES (1000, 'e'), (20, 'c'), (100, 'd'), (20, 'b'), (3, 'a')) AS rules (priority, name) \g /dev/null
SELECT winnow.add_rule('word.src', 30, 'x', assign => $$w = w || 'x'$$, status => 'inactive'),
       winnow.add_rule('word.src', 31, 'y', assign => $$w = w || 'y'$$, status => 'documentation'),
       winnow.add_rule('word.src', 2000, 'z', assign => $$w = w || 'z'$$, status => 'development') \gset
CALL winnow.run('word');
SELECT is(t.rows('word'), '(-abcdez)', 'active and development rules run, by priority and then by name');

CALL t.feed('guard', 'n text', $$('4'), ('four'), ('0')$$);
SELECT winnow.add_rule('guard.src', 10, 'halve', assign => 'n = 8 / n::integer', filter => $$n ~ '^[1-9]$'$$) \gset
SELECT is(t.run('guard'), 'succeeded: read 3, loaded 3', 'the assignment is not evaluated outside the filter');

CALL t.feed('punctuation', 'a text, b text', $$('1', '2')$$);
SELECT winnow.add_rule('punctuation.src', 10, 'odd', assign => $$a = concat_ws(', b = ', a, '%s'), b = 'it''s' -- why$$,
                       filter => $$b IN ('1', '2') -- why not$$) \gset
CALL winnow.run('punctuation');
SELECT is(t.rows('punctuation'), $$("1, b = %s",it's)$$, 'commas, quotes and comments in a rule are read as SQL reads them');

-- Delete
CALL t.feed('item', 'id integer PRIMARY KEY, kind text', $$(1, 'real'), ('oops', 'test'), (3, NULL), (4, 'test')$$);
SELECT winnow.add_rule('item.src', 10, 'tests', type => 'delete', filter => $$kind = 'test'$$),
       winnow.add_rule('item.src', 20, 'shout', assign => 'kind = upper(kind)') \gset
SELECT is(t.run('item'), 'succeeded: read 4, deleted 2, loaded 2', 'deleted rows are counted, and never checked');
SELECT is(t.steps('item'), 'tests 2, shout 1', 'a later rule does not see them');
SELECT is(t.rows('SELECT _row FROM st_item_src'), '(1) (3)', 'the other rows keep their numbers');

-- Insert
CALL t.feed('unit', 'code text PRIMARY KEY, size integer', $$('kg', 1000), ('g', 1)$$);
CREATE VIEW sr_unit_src_010_plurals_ins_sel AS SELECT size, code || 's' AS code FROM st_unit_src;
SELECT winnow.add_rule('unit.src', 10, 'plurals', type => 'insert', view => 'sr_unit_src_010_plurals_ins_sel'),
       winnow.add_rule('unit.src', 20, 'spoil', assign => $$size = 'big'$$, filter => $$code = 'kgs'$$) \gset
SELECT is(t.run('unit'), 'partial: read 2, added 2, rejected 1, loaded 3', 'added rows meet later rules and the checks');
SELECT is(t.rows('unit'), '(g,1) (gs,1) (kg,1000)', 'an insert view fills columns by name');
SELECT is(t.rows('SELECT count(DISTINCT _row) FROM st_unit_src'), '(4)', 'added rows get numbers of their own');
SELECT is(t.run('unit'), 'partial: read 2, added 2, rejected 1, unchanged 3', 'a second run adds them to the target once');

-- Move
CALL t.feed('stock', 'id integer PRIMARY KEY, state text', $$(1, 'new'), (2, 'scrap'), (2, 'scrap'), (3, 'scrap')$$);
CREATE TABLE scrap (state text, id text, moved_on date DEFAULT '2030-01-01');
SELECT winnow.add_rule('stock.src', 10, 'scrap', type => 'move', move_to => 'scrap', filter => $$state = 'scrap'$$) \gset
SELECT is(t.run('stock'), 'succeeded: read 4, moved 3, loaded 1', 'moved rows are counted');
SELECT is(t.rows('scrap'), '(scrap,2,2030-01-01) (scrap,2,2030-01-01) (scrap,3,2030-01-01)',
          'they arrive by column name, equal rows too');
SELECT is(t.run('stock'), 'succeeded: read 4, moved 3, unchanged 1', 'a second run counts them again');
SELECT is(t.rows('SELECT id FROM scrap'), '(2) (2) (3)', 'but does not repeat them in move_to');
INSERT INTO stock_in VALUES (2, 'scrap'), (5, 'scrap');
CALL winnow.run('stock');
SELECT is(t.rows('SELECT id FROM scrap'), '(2) (2) (2) (3) (5)', 'new rows of the origin are moved, even one equal to an old one');

CALL t.feed('queue', 'id integer PRIMARY KEY', '(1), (2), (3)');
CREATE TABLE moved (id text);
INSERT INTO moved VALUES (2);
SELECT winnow.add_rule('queue.src', 10, 'away', type => 'move', move_to => 'moved',
                       filter => 'id NOT IN (SELECT id FROM moved)') \gset
SELECT is(t.run('queue'), 'succeeded: read 3, moved 2, loaded 1', 'a move whose view reads move_to reads it once');
SELECT is(t.rows('moved') || ' / ' || t.rows('queue'), '(1) (2) (3) / (2)', 'no row is only copied or only deleted');

CALL t.feed('coin', 'id integer PRIMARY KEY');
INSERT INTO coin_in SELECT generate_series(1, 200);
CREATE TABLE tails (id text);
SELECT winnow.add_rule('coin.src', 10, 'toss', type => 'move', move_to => 'tails', filter => 'random() < 0.5') \gset
CALL winnow.run('coin');
SELECT bag_eq('SELECT id::text FROM coin UNION ALL TABLE tails', 'TABLE coin_in', 'a volatile filter gives each row one fate');

CALL t.feed('note', 'id integer PRIMARY KEY, body text', $$(1, 'abcdef')$$);
CREATE TABLE short_note (id text, body varchar(3));
SELECT winnow.add_rule('note.src', 10, 'away', type => 'move', move_to => 'short_note', filter => 'true') \gset
SELECT matches(t.failure('note'), '^failed: .*away', 'a move does not cut a value to fit');
SELECT is(t.rows('short_note'), '', 'and then moves nothing');

-- Manual
CALL t.feed('task', 'id integer PRIMARY KEY, done text', $$(1, 'no'), (2, 'no'), (3, 'no')$$);
CREATE PROCEDURE sr_task_src_010_finish_man() LANGUAGE sql AS $$UPDATE st_task_src SET done = 'yes' WHERE id <> '2'$$;
CREATE PROCEDURE sr_task_src_020_prune_man() LANGUAGE sql AS $$DELETE FROM st_task_src WHERE id = '3'$$;
CREATE PROCEDURE sr_task_src_030_extra_man() LANGUAGE sql AS $$INSERT INTO st_task_src (id, done) VALUES (8, 'no'), (9, 'no')$$;
SELECT winnow.add_rule('task.src', 10, 'finish', type => 'manual', procedure => 'sr_task_src_010_finish_man'),
       winnow.add_rule('task.src', 20, 'prune', type => 'manual', procedure => 'sr_task_src_020_prune_man', recon => 'deletes'),
       winnow.add_rule('task.src', 30, 'extra', type => 'manual', procedure => 'sr_task_src_030_extra_man', recon => 'adds') \gset
SELECT is(t.run('task'), 'succeeded: read 3, added 2, deleted 1, loaded 4', 'manual rules count as their recon type says');
SELECT is(t.rows('task'), '(1,yes) (2,no) (8,no) (9,no)', 'and their changes load');

SELECT is(t.rows($$SELECT DISTINCT type::text, recon::text FROM winnow.rules
                   WHERE name IN ('cents', 'tests', 'plurals', 'scrap', 'finish')$$),
          '(delete,deletes) (insert,adds) (manual,informational) (move,deletes) (update,informational)',
          'each type has its default recon type');

-- Push
CREATE TABLE person (id integer PRIMARY KEY, full_name text, birth_year integer, city text DEFAULT 'unknown');
CREATE TABLE person_in ("ID" text, first text, last text, "BirthYear" text, full_name text);
INSERT INTO person_in VALUES (1, 'Ann', 'Lee', 1980, 'ignored');
CALL t.register('person');
SELECT winnow.map('person.src', 'full_name', $$first || ' ' || last$$) \gset
SELECT is(t.run('person'), 'succeeded: read 1, loaded 1', 'a source with other column names loads');
SELECT is(t.rows('person'), '(1,"Ann Lee",1980,unknown)',
          'a mapped field wins, case and underscores are ignored, and other columns keep their defaults');

SELECT * FROM finish();
