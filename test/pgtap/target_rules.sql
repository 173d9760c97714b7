-- Rules on the target, after all its sources.
SELECT no_plan();

CALL t.feed('account', 'id integer PRIMARY KEY, kind text, balance integer',
            $$(1, 'live', 5), (2, 'test', 6), (3, 'shut', 7), (4, 'live', 0)$$);
INSERT INTO account VALUES (91, 'live', 1), (92, 'test', 2), (93, 'shut', 3);
CREATE TABLE shut_account (id integer, kind text, balance integer);
SELECT winnow.add_rule('account', 10, 'cents', assign => 'balance = balance * 100', filter => $$kind = 'live'$$),
       winnow.add_rule('account', 20, 'tests', type => 'delete', filter => $$kind = 'test'$$),
       winnow.add_rule('account', 30, 'shut', type => 'move', move_to => 'shut_account', filter => $$kind = 'shut'$$) \gset
SELECT has_view('tr_account_010_cents_upd_sel', 'a target rule is a view under the naming convention');
SELECT is(t.run('account'), 'succeeded: read 4, deleted 1, moved 1, loaded 2', 'a row that a target rule removes is not loaded');
SELECT is(t.rows('account'), '(1,live,500) (4,live,0) (91,live,1) (92,test,2) (93,shut,3)',
          'generated procedures change only the rows that this run loaded');
SELECT is(t.rows('shut_account'), '(3,shut,7)', 'the moved row is in move_to');
SELECT is(t.steps('account'), 'cents 1, tests 1, shut 1', 'each rule has its count');
SELECT is(t.run('account'), 'succeeded: read 4, deleted 1, moved 1, unchanged 2',
          'rows are compared as they were pushed, before any target rule');
SELECT is(t.rows('SELECT balance FROM account WHERE id = 1'), '(500)', 'so the update is not applied twice');
SELECT is(t.rows('shut_account'), '(3,shut,7)', 'and the move is not repeated');

CALL t.feed('fee', 'id integer PRIMARY KEY, amount integer', '(1, 5), (2, 6)', 'merge');
SELECT winnow.add_rule('fee', 10, 'cents', assign => 'amount = amount * 100') \gset
CALL winnow.run('fee');
CALL t.refill('fee', '(1, 5), (2, 7)');
SELECT is(t.run('fee'), 'succeeded: read 2, unchanged 1, loaded 1', 'merge also compares rows as they were pushed');
SELECT is(t.rows('fee'), '(1,500) (2,700)', 'and the rule works on the row that changed');
CALL t.refill('fee', '(1, 500), (2, 7)');
SELECT is(t.run('fee'), 'succeeded: read 2, unchanged 1, loaded 1', 'a new value that equals the rule''s result is still new');
SELECT is(t.rows('fee'), '(1,50000) (2,700)', 'and goes through the rule');

CALL t.feed('line', 'doc text, n integer, share numeric, PRIMARY KEY (doc, n)', $$('a', 1, 1), ('b', 1, 2)$$);
INSERT INTO line VALUES ('a', 2, 3);
CREATE VIEW tr_line_010_share_upd_sel AS
SELECT doc, n, round(share / sum(share) OVER (PARTITION BY doc), 2) AS share_new FROM line;
CREATE VIEW tr_line_020_header_ins_sel AS SELECT DISTINCT doc, 0 AS n FROM line WHERE doc NOT IN (SELECT doc FROM line WHERE n = 0);
SELECT winnow.add_rule('line', 10, 'share', view => 'tr_line_010_share_upd_sel'),
       winnow.add_rule('line', 20, 'header', type => 'insert', view => 'tr_line_020_header_ins_sel') \gset
SELECT is(t.run('line'), 'succeeded: read 2, added 2, loaded 4', 'rows that a target rule inserts are added and loaded');
SELECT is(t.rows('line'), '(a,0,) (a,1,0.25) (a,2,3) (b,0,) (b,1,1.00)', 'a view names rows by key, and may read the whole target');

CALL t.feed('fan', 'id integer PRIMARY KEY, v integer', '(1, 1)');
CREATE VIEW tr_fan_010_out_upd_sel AS SELECT id, n AS v_new FROM fan, generate_series(2, 3) AS n;
SELECT winnow.add_rule('fan', 10, 'out', view => 'tr_fan_010_out_upd_sel') \gset
SELECT matches(t.failure('fan'), '^failed: .*"out"', 'two new values for one key fail the run');
SELECT is(t.rows('fan'), '', 'a failed target rule takes the load with it');

CALL t.feed('rate', 'id integer PRIMARY KEY, v numeric(4, 2)', '(1, 1)');
SELECT winnow.add_rule('rate', 10, 'third', assign => 'v = v / 3') \gset
SELECT matches(t.failure('rate'), '^failed: .*"third"', 'a target rule does not round a value silently');

CALL t.feed('memo', 'id integer PRIMARY KEY, v text', $$(1, 'a'), (2, 'b'), (3, 'c')$$);
CREATE PROCEDURE tr_memo_010_prune_man() LANGUAGE sql AS 'DELETE FROM memo WHERE id = 2';
SELECT winnow.add_rule('memo', 10, 'prune', type => 'manual', procedure => 'tr_memo_010_prune_man') \gset
SELECT matches(t.failure('memo'), '^failed', 'an informational manual rule may not delete from the target');
SELECT winnow.add_rule('memo', 10, 'prune', type => 'manual', procedure => 'tr_memo_010_prune_man', recon => 'deletes') \gset
SELECT is(t.run('memo'), 'succeeded: read 3, deleted 1, loaded 2', 'one that declares it may');

CALL t.feed('both_sources', 'id integer PRIMARY KEY, total integer', '(1, 0)');
CREATE VIEW other_in AS SELECT 2 AS id;
SELECT winnow.add_source('both_sources', 'other', origin => 'other_in'),
       winnow.add_rule('both_sources', 10, 'total', assign => 'total = (SELECT count(*) FROM both_sources)') \gset
CALL winnow.run('both_sources');
SELECT is(t.rows('both_sources'), '(1,2) (2,2)', 'target rules run once, after all sources');

CREATE TABLE ticket (id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY, title text);
CREATE TABLE ticket_in AS SELECT 'new' AS title;
INSERT INTO ticket (title) VALUES ('old');
CALL t.register('ticket', 'append');
SELECT winnow.add_rule('ticket', 10, 'shout', assign => 'title = upper(title)') \gset
CALL winnow.run('ticket');
SELECT is(t.rows('ticket'), '(1,old) (2,NEW)', 'a loaded row is known by a key that the target generated');

CALL t.feed('keyless', 'v text', $$('a')$$);
SELECT matches(t.error($$SELECT winnow.add_rule('keyless', 10, 'x', assign => 'v = upper(v)')$$), 'key',
               'a target without a key takes no generated rule');

-- Rules that name few of the loaded rows, by either key.
CALL t.feed('few', 'id integer PRIMARY KEY, code text NOT NULL UNIQUE, v integer');
INSERT INTO few VALUES (0, 'c0', 3);
INSERT INTO few_in SELECT n, 'c' || n, n FROM generate_series(1, 40) AS n;
CREATE VIEW tr_few_020_by_code_upd_sel AS SELECT code, -v AS v_new FROM few WHERE v IN (3, 5);
SELECT winnow.add_rule('few', 10, 'by_id', assign => 'v = v + 100', filter => 'v IN (2, 4) OR id = 0'),
       winnow.add_rule('few', 20, 'by_code', view => 'tr_few_020_by_code_upd_sel'),
       winnow.add_rule('few', 30, 'drop', type => 'delete', filter => 'id IN (0, 40)') \gset
SELECT is(t.run('few'), 'succeeded: read 40, deleted 1, loaded 39', 'rules may name few of many rows');
SELECT is(t.rows('SELECT id, v FROM few WHERE v <> id'), '(0,3) (2,102) (3,-3) (4,104) (5,-5)', 'they change those that were loaded');
SELECT is(t.run('few'), 'succeeded: read 40, deleted 1, unchanged 39', 'which are known again');

-- Added rows that are changed afterwards
CREATE TABLE dimension (id serial PRIMARY KEY, name text);
CREATE TABLE dimension_in AS SELECT 'Red' AS name;
CALL t.register('dimension');
SELECT winnow.add_rule('dimension', 10, 'unknown', type => 'insert', assign => $$name = 'Unknown'$$),
       winnow.add_rule('dimension', 20, 'up', assign => 'name = upper(name)') \gset
CALL winnow.run('dimension');
SELECT winnow.add_source('dimension', 'files'), winnow.set_status('dimension.src', 'inactive'),
       winnow.add_batch('dimension.files', 'a.csv', E'name\nBlue\n') \gset
SELECT is(t.run('dimension') || t.rows('dimension'), 'succeeded: read 1, loaded 1(1,RED) (2,UNKNOWN) (3,BLUE)',
          'a row that the table gave its key is added once, though a later rule changes it');
DELETE FROM dimension WHERE id = 2;
SELECT winnow.add_batch('dimension.files', 'b.csv', E'name\nPink\n') \gset
SELECT is(t.run('dimension'), 'succeeded: read 1, added 1, loaded 2', 'and again once it has been deleted');
TRUNCATE dimension RESTART IDENTITY;
SELECT winnow.add_batch('dimension.files', 'c.csv', E'name\na\nb\nc\nd\ne\n') \gset
SELECT is(t.run('dimension'), 'succeeded: read 5, added 1, loaded 6', 'or the table emptied, though another row then gets its key');

CALL t.feed('numbered', 'id integer PRIMARY KEY, v text', $$(1, 'a')$$);
CREATE SEQUENCE numbers START 101;
CALL t.trigger('BEFORE INSERT', 'numbered', $$NEW.id := nextval('numbers'); RETURN NEW;$$);
SELECT winnow.add_rule('numbered', 10, 'extra', type => 'insert', assign => $$id = 0, v = 'extra'$$) \gset
CALL winnow.run('numbered');
SELECT is(t.run('numbered') || t.rows('numbered'), 'succeeded: read 1, unchanged 1(101,a) (102,extra)', 'so is one whose key a trigger rewrites');
SELECT winnow.alter_rule('numbered', 'extra', assign => $$id = 0, v = 'other'$$) \gset
SELECT is(t.run('numbered'), 'succeeded: read 1, unchanged 1', 'which goes on being known by the key that the view gives');

CALL t.feed('blank', 'code text UNIQUE, n integer', $$('a', 1)$$);
SELECT winnow.add_rule('blank', 10, 'extra', type => 'insert', assign => 'code = NULL, n = 2'),
       winnow.add_rule('blank', 20, 'tens', assign => 'n = n * 10') \gset
CALL winnow.run('blank');
SELECT is(t.run('blank') || t.rows('blank'), 'succeeded: read 1, unchanged 1(a,10) (,20)', 'and one whose key is null');

CALL t.feed('sent_on', 'id integer PRIMARY KEY, n integer', '(1, 1), (2, 2)');
CREATE TABLE sent_on_child () INHERITS (sent_on);
INSERT INTO sent_on VALUES (9, 9);
CALL t.trigger('BEFORE INSERT', 'sent_on', 'IF NEW.id = 1 THEN RETURN NEW; END IF;
               INSERT INTO sent_on_child VALUES (NEW.*); UPDATE sent_on SET n = 8 WHERE id = 9; RETURN NULL;');
SELECT winnow.add_rule('sent_on', 10, 'tens', assign => 'n = n * 10'), winnow.alter_target('sent_on', totals => '{n}') \gset
SELECT is(t.run('sent_on') || t.rows('sent_on'), 'succeeded: read 2, loaded 2(1,10) (2,20) (9,8)', 'a rule reaches the rows that a trigger sent to a child');
SELECT is(in_target, 30::numeric, 'and so does a total') FROM winnow.control_totals(t.last_run('sent_on'));

SELECT * FROM finish();
