-- A role that runs, or reports on, the targets of others.
SELECT no_plan();
CREATE ROLE other_owners_ann;
CREATE SCHEMA ann AUTHORIZATION other_owners_ann;
GRANT USAGE ON SCHEMA winnow TO other_owners_ann;

CALL t.feed('sale', 'id integer PRIMARY KEY', '(1), (2), (3)');
SELECT run_id AS mine FROM winnow.try_run('sale') \gset
SELECT winnow.drop_target('sale') \gset
SET ROLE other_owners_ann;
SET search_path = ann;
CALL t.feed('sale', 'id integer PRIMARY KEY, next integer REFERENCES sale INITIALLY DEFERRED', '(1, 1)');
SELECT run_id AS hers FROM winnow.try_run('sale') \gset
SELECT winnow.add_interface('night'), winnow.add_event('night', 1, 'load', 'run', 'sale') \gset
RESET ROLE;
RESET search_path;
SELECT is(ARRAY(SELECT rows FROM unnest(ARRAY[:mine, :hers]) AS run, winnow.reconciliation(run, true) WHERE step = 'read'), '{3,1}',
          'a cumulative reconciliation keeps the owners of one name apart');

CREATE TABLE parent (id integer PRIMARY KEY);
CREATE TABLE child (late integer REFERENCES parent INITIALLY DEFERRED, soon integer REFERENCES parent DEFERRABLE);
INSERT INTO ann.sale_in VALUES (2, 3), (3, 2);
BEGIN;
SELECT is(t.run('sale'), 'succeeded: read 3, unchanged 1, loaded 2', 'another role''s target runs in a transaction');
SELECT is(t.error('INSERT INTO child VALUES (1, NULL)'), 'no error', 'whose deferred constraints stay deferred');
SELECT matches(t.error('INSERT INTO child VALUES (NULL, 1)'), 'foreign key', 'and whose others stay immediate');
INSERT INTO parent VALUES (1);
SET CONSTRAINTS ALL DEFERRED;
SELECT is(t.run('night'), 'succeeded: read 3, unchanged 3', 'so does an interface');
SELECT is(t.error('INSERT INTO child VALUES (NULL, 2)'), 'no error', 'which keeps what the caller has set');
SELECT matches(t.error('SET CONSTRAINTS ALL IMMEDIATE'), 'foreign key', 'with the check still to come');
INSERT INTO parent VALUES (2);
COMMIT;

CREATE TABLE fired (n integer);
CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.fired VALUES (1); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER fire AFTER INSERT ON parent INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION fire();
BEGIN;
INSERT INTO parent VALUES (3);
SELECT matches(t.failure('sale'), '^failed.*triggers pending on public.parent', 'a trigger of the caller''s is not fired early');
COMMIT;
SELECT is(t.rows('fired'), '(1)', 'nor twice');

SELECT * FROM finish();
