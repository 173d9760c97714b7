-- A session keeps the definitions that it has gathered. Each kind of change must still show in the next run's record.
SELECT no_plan();
SET client_min_messages = error;

CALL t.feed('item', 'id integer PRIMARY KEY, name text', $$('1', 'a')$$, 'merge');
CREATE FUNCTION tidy(text) RETURNS text IMMUTABLE RETURN trim($1);
CREATE FUNCTION "Bare"(text) RETURNS text IMMUTABLE RETURN $1;
CREATE VIEW tv_item_some_sel AS SELECT tidy(name) FROM item;
CREATE VIEW none_val AS SELECT WHERE false;
CREATE PROCEDURE sr_item_src_020_own_man() LANGUAGE sql AS 'SELECT 1';
SELECT winnow.add_rule('item.src', 10, 'trim', assign => 'name = trim(name)'), winnow.add_value_map('name', '{"a": "A"}'),
       winnow.map('item.src', 'name', value_map => 'name'), winnow.add_check('item', 'id', 'minimum', '0'), winnow.discover();

CREATE FUNCTION hash_after(change text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    run bigint;
BEGIN
    EXECUTE change;
    run := (winnow.try_run('item')).run_id;
    RETURN (SELECT DISTINCT definitions_hash FROM winnow.checksums WHERE run_id = run);
END $$;

SELECT is(hash_after('SELECT'), hash_after('SELECT'), 'with no change, the hash stays');
SELECT ok(hash_after('SELECT') <> hash_after(change), change) FROM unnest(ARRAY[
    $$SELECT winnow.alter_target('item', description => 'Items')$$,
    $$SELECT winnow.alter_source('item', 'src', description => 'Old')$$,
    $$SELECT winnow.set_status('item', 'development')$$,
    $$SELECT winnow.set_status('item.src', 'development', 'trim')$$,
    $$SELECT winnow.alter_check('item', 'id.minimum', value => '1')$$,
    $$SELECT winnow.drop_check('item', 'id.minimum')$$,
    $$SELECT winnow.alter_audit('item', 'some', sample => '3')$$,
    $$SELECT winnow.add_validation('item', 10, 'none_val')$$,
    $$SELECT winnow.map('item.src', 'name', value_map => 'name', comment => 'Codes')$$,
    $$SELECT winnow.alter_value_map('name', description => 'Names')$$,
    $$INSERT INTO vm_name VALUES ('b', 'B')$$,
    $$ALTER TABLE item ALTER name SET DEFAULT 'x'$$,
    $$ALTER TABLE item ALTER name SET DEFAULT 'y'$$,
    $$ALTER TABLE item ADD CHECK (id > 0)$$,
    $$CREATE OR REPLACE VIEW none_val AS SELECT WHERE 1 = 2$$,
    $$ALTER VIEW none_val SET (security_barrier)$$,
    $$CREATE OR REPLACE FUNCTION tidy(text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN public."Bare" ($1); END'$$,
    $$CREATE OR REPLACE FUNCTION "Bare"(text) RETURNS text IMMUTABLE RETURN ltrim($1)$$,
    $$ALTER FUNCTION tidy RENAME TO neat$$,
    $$CREATE OR REPLACE PROCEDURE sr_item_src_020_own_man() LANGUAGE sql AS 'SELECT 2'$$]) AS change;

SELECT is(hash_after('SELECT'), hash_after('CREATE FUNCTION unused() RETURNS integer RETURN 1'), 'a function that nothing calls does not count');
SELECT is(t.rows($$SELECT name FROM winnow.run_definitions WHERE run_id = t.last_run('item') AND kind = 'function' ORDER BY name COLLATE "C"$$),
          '("public.""Bare""(text)") ("public.neat(text)")', 'the record names those that are called');

SELECT hash_after('SELECT') AS before \gset
BEGIN;
SELECT hash_after('ALTER TABLE item ADD size integer') \gset
ROLLBACK;
SELECT is(hash_after('SELECT'), :'before', 'a change that is rolled back leaves no trace');

SELECT * FROM finish();
