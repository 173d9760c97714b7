-- After ALTER SCHEMA ... RENAME, definitions follow and runs go on.
SELECT no_plan();

CREATE SCHEMA app;
SET search_path = app, public;
CREATE TABLE land (code text PRIMARY KEY);
INSERT INTO land VALUES ('IE');
CREATE TABLE person (id integer PRIMARY KEY, name text, land text);
CREATE TABLE legacy (id, name, land) AS VALUES ('1', ' ann', 'Eire'), ('2', 'test', 'Eire');
CREATE TABLE attic (LIKE legacy);
CREATE FUNCTION is_name(name text) RETURNS boolean LANGUAGE sql IMMUTABLE RETURN name ~ '^[a-z]+$';
CREATE VIEW tv_person_010_named_val AS SELECT FROM person WHERE name IS NULL;
SELECT FROM winnow.add_target('person', 'person', mode => 'merge'), winnow.add_value_map('lands', '{"Eire": "IE"}');
SELECT FROM winnow.add_source('person', 'old', origin => 'legacy');
SELECT FROM winnow.map('person.old', 'land', value_map => 'lands');
SELECT FROM winnow.add_rule('person.old', 10, 'trim', assign => 'name = btrim(name)');
SELECT FROM winnow.add_rule('person.old', 20, 'tests', type => 'move', move_to => 'attic', filter => $$name = 'test'$$);
SELECT FROM winnow.add_check('person', 'name', 'expression', 'is_name(name)', name => 'plain');
SELECT FROM winnow.add_check('person', 'land', 'references', 'app.land(code)');
SELECT FROM winnow.discover();
SELECT FROM winnow.add_interface('night');
SELECT FROM winnow.add_event('night', 10, 'load', 'run', 'person', condition => 'EXISTS (SELECT FROM legacy)');

-- Delivers one more row, and says how the run ended, and how many rows the target and the attic then have.
CREATE FUNCTION public.deliver(schema text, id integer, scope text = 'person') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    run record;
BEGIN
    EXECUTE format($q$INSERT INTO %I.legacy VALUES (%s, 'bob ', 'Eire')$q$, schema, id);
    run := winnow.try_run(scope);
    RETURN concat_ws(' ', run.status, run.error,
                     t.rows(format($q$SELECT count(*) FROM %I.person WHERE name IN ('ann', 'bob') AND land = 'IE'$q$, schema)),
                     t.rows(format('SELECT count(*) FROM %I.attic', schema)));
END $$;
SELECT is(deliver('app', 3), 'succeeded (2) (1)', 'the definitions work before the rename');
RESET search_path;

ALTER SCHEMA app RENAME TO "New, ""app""";
SELECT is((SELECT status FROM winnow.try_run('person')), 'failed', 'a run fails after it');
SELECT matches((SELECT hint FROM winnow.log ORDER BY log_id DESC LIMIT 1), 'winnow\.rename_schema', 'and names the cure');
SELECT matches(t.error($$SELECT winnow.rename_schema('app', 'typo')$$), '"typo" does not exist', 'the new name must exist');
CREATE ROLE renamed_schema_stranger;
GRANT USAGE ON SCHEMA winnow TO renamed_schema_stranger;
SET ROLE renamed_schema_stranger;
SELECT FROM winnow.rename_schema('app', 'public');
RESET ROLE;
SELECT is((SELECT schema_name FROM winnow.targets), 'app', 'a role changes only its own definitions');
SELECT FROM winnow.rename_schema('app', 'New, "app"');
SELECT is(deliver('New, "app"', 4, 'night'), 'succeeded (3) (1)', 'rename_schema mends every kind of definition, and no row moves twice');

ALTER SCHEMA "New, ""app""" RENAME TO app2;
SELECT FROM winnow.alter_target('person', relation => 'app2.person');
SELECT is(deliver('app2', 5), 'succeeded (4) (1)', 'alter_target mends a target');

ALTER SCHEMA app2 RENAME TO app3;
SELECT FROM winnow.alter_source('person', 'old', origin => 'app3.legacy');
SELECT is(deliver('app3', 6), 'succeeded (5) (1)', 'so does alter_source');

ALTER SCHEMA app3 RENAME TO app4;
SET search_path = app4, public;
SELECT FROM winnow.add_value_map('lands');
SELECT FROM winnow.add_target('person', 'person', mode => 'merge');
SELECT FROM winnow.add_source('person', 'old', origin => 'legacy');
SELECT is(deliver('app4', 7), 'succeeded (6) (1)', 'so does the set-up script, and the value map keeps its entries');

CREATE SCHEMA gone;
CREATE SCHEMA other;
SET search_path = gone;
CREATE TABLE item (id integer PRIMARY KEY);
CREATE TABLE item_in (id) AS VALUES ('1');
SELECT FROM winnow.add_target('item', 'item'), winnow.add_value_map('kinds');
SELECT FROM winnow.add_source('item', 'old', origin => 'item_in');
DROP SCHEMA gone CASCADE;
SET search_path = other, public;
CREATE TABLE item (id integer PRIMARY KEY);
CREATE TABLE item_in (id) AS VALUES ('2');
SELECT FROM winnow.alter_target('item', relation => 'item'), winnow.add_value_map('kinds');
SELECT is((SELECT origin FROM winnow.sources WHERE target = 'item'), NULL, 'a dropped schema is not taken for a renamed one');
SELECT FROM winnow.alter_source('item', 'old', origin => 'item_in');
SELECT is((SELECT rows_loaded FROM winnow.try_run('item')), 1::bigint, 'its target works once it is given new tables');
SELECT is((SELECT relation::text FROM winnow.value_maps WHERE name = 'kinds'), 'vm_kinds', 'and its value map gets a table in the current schema');

SELECT * FROM finish();
