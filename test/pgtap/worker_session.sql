-- What only the run's own session can see is not left to a worker.
SELECT plan(14);
SET client_min_messages = error;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off; -- or the leader would be done before a worker starts

-- Users call such a function immutable to get it into an index or a constraint.
CREATE FUNCTION least_id() RETURNS integer IMMUTABLE LANGUAGE plpgsql
AS $$ BEGIN RETURN coalesce(current_setting('app.least', true), '3')::integer; END $$;
CREATE FUNCTION is_high(id integer) RETURNS boolean IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN id >= least_id(); END';
CREATE DOMAIN high AS integer CHECK (is_high(VALUE));
SET app.least = 2;

\set three '$$(''1''), (''2''), (''3'')$$'
CALL t.feed('constrained', 'id integer CHECK (id >= least_id())', :three);
CALL winnow.run('constrained');
SELECT is(t.rows('constrained'), '(2) (3)', 'a function in a constraint sees the session''s settings');

CALL t.feed('domained', 'id high', :three);
CALL winnow.run('domained');
SELECT is(t.rows('domained'), '(2) (3)', 'so does one in a domain');

CALL t.feed('checked', 'id integer', :three);
SELECT winnow.add_check('checked', 'id', 'expression', 'id >= least_id()', name => 'high') \g /dev/null
CALL winnow.run('checked');
SELECT is(t.rows('checked'), '(2) (3)', 'in a check');

CALL t.feed('ruled', 'id integer', :three);
SELECT winnow.add_rule('ruled.src', 10, 'first', type => 'delete', filter => '_row < least_id()') \g /dev/null
CALL winnow.run('ruled');
SELECT is(t.rows('ruled'), '(2) (3)', 'in a rule');

CREATE TABLE viewed (id integer);
CREATE VIEW viewed_in AS SELECT id FROM ruled_in WHERE length(id) + ascii(id) - ascii('1') >= least_id();
CALL t.register('viewed');
CALL winnow.run('viewed');
SELECT is(t.rows('viewed'), '(2) (3)', 'and in an origin');

CALL t.feed('inherited', 'id integer', :three);
CREATE TEMP TABLE more () INHERITS (inherited_in);
INSERT INTO more VALUES ('4');
CALL winnow.run('inherited');
SELECT is(t.rows('inherited'), '(1) (2) (3) (4)', 'an origin''s temporary child is read');

CREATE TABLE fleeting (id integer);
CREATE TEMP TABLE fleeting_in AS TABLE ruled_in;
CALL t.register('fleeting');
CALL winnow.run('fleeting');
SELECT is(t.rows('fleeting'), '(1) (2) (3)', 'and so is a temporary origin');

CALL t.feed('prepared', 'id integer', :three);
DO $$ BEGIN INSERT INTO prepared_in VALUES ('4'); CALL winnow.run('prepared'); END $$;
SELECT is(t.rows('prepared'), '(1) (2) (3) (4)', 'rows that the caller has just written are read');

-- A row that is rejected late is kept as it was read, though the origin has lost it by then.
CALL t.feed('swept', 'id integer PRIMARY KEY', $$('1'), ('01')$$);
CREATE FUNCTION sweep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN TRUNCATE swept_in; RETURN NULL; END';
CREATE TRIGGER sweep AFTER INSERT ON swept EXECUTE FUNCTION sweep();
CALL winnow.run('swept');
SELECT is(t.rows($$SELECT original FROM winnow.rejects WHERE target = 'swept'$$), '("{""id"": ""01""}")',
          'a trigger may truncate the origin');
TRUNCATE swept;
CALL t.refill('swept', $$('2'), ('02')$$);
SET max_parallel_workers_per_gather = 0;
CALL winnow.run('swept');
SELECT is((SELECT original ->> 'id' FROM winnow.rejects WHERE run_id = t.last_run('swept')), '02', 'also without workers');

CALL t.feed('moved', 'id integer PRIMARY KEY', $$('1'), ('01'), ('x')$$);
CREATE TABLE aside (id text);
CALL t.trigger('AFTER INSERT', 'aside', 'TRUNCATE moved_in; RETURN NULL;');
SELECT winnow.add_rule('moved.src', 10, 'odd', type => 'move', move_to => 'aside', filter => $$id IN ('x', 'y')$$) \g /dev/null
CALL winnow.run('moved');
SELECT is((SELECT original ->> 'id' FROM winnow.rejects WHERE target = 'moved'), '01', 'so may other code, where few rows were in doubt');
INSERT INTO moved_in SELECT '2' FROM generate_series(1, 3000) UNION ALL SELECT 'y';
SELECT alike(t.failure('moved'), 'failed: the origin of source "moved.src" was emptied%', 'where they must be read again, the run fails');
SELECT is((SELECT count(*) FROM moved_in), 3001::bigint, 'and loses nothing');

SELECT winnow.add_value_map('codes', '{"a": "old"}') \g /dev/null
CREATE FUNCTION decoded(code text) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN winnow.look_up('vm_codes', code); END $$;
BEGIN;
SELECT decoded('a'), winnow.alter_value_map('codes', '{"a": "new"}') \g /dev/null
SELECT is(decoded('a'), 'new', 'a look-up that PL/pgSQL keeps sees the transaction''s later edits');
COMMIT;

SELECT * FROM finish();
