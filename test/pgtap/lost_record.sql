-- A unit whose record cannot be written is not saved either, and the run says why.
SELECT no_plan();

CALL t.feed('item', 'id integer PRIMARY KEY', $$(1), ('x')$$);
CREATE TABLE line (id integer);
SELECT winnow.alter_target('item', area => 'shop'), winnow.add_target('line', 'line', mode => 'append'), winnow.add_source('line', 'file'),
       winnow.add_batch('line', 'a.csv', E'id\n1\nx'), winnow.add_batch('line', 'b.csv', E'id\n2'),
       winnow.add_interface('night'), winnow.add_event('night', 10, 'load', 'run', 'shop'),
       winnow.add_event('night', 20, 'more', 'call', 'INSERT INTO line VALUES (9)') \gset
CALL t.trigger('BEFORE INSERT', 'winnow._input', $$RAISE disk_full USING MESSAGE = 'no room';$$);

\set ON_ERROR_STOP off
\set VERBOSITY sqlstate
CALL winnow.run('item');
CALL winnow.run('line');
CALL winnow.run('shop');
CALL winnow.run('shop', dry_run => true);
CALL winnow.run('night');
\set ON_ERROR_STOP on
SELECT winnow.submit('item') AS job \gset
SELECT winnow.wait(:job) \gset

SELECT matches(concat_ws(' ', status, rows_loaded, error), '^failed 0 .*no room', format('run %s of %s fails, and says why', run_id, scope))
FROM winnow.runs WHERE parent_run_id IS NULL ORDER BY run_id;
SELECT is_empty($$SELECT * FROM winnow.runs WHERE status <> 'failed'$$, 'so do the runs inside them');
SELECT alike(t.error($$SELECT winnow.try_run('item')$$), 'no room%', 'in the caller''s transaction, the error is raised');
SELECT is(t.rows('item') || t.rows('line'), '', 'no row is saved without its record');

ALTER TABLE winnow._input DISABLE TRIGGER USER;
SELECT is(t.run('line'), 'partial: read 3, rejected 1, loaded 2', 'the batches are still there to load');

-- A commit that fails frees a session's locks. A run that goes on after one must have its own again.
CALL t.feed('note', 'id integer, locks text', $$(1, NULL)$$);
CREATE SEQUENCE tries;
CREATE SEQUENCE commits;
CREATE PROCEDURE sr_note_src_010_look_man() LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('tries') = 1 THEN
        RAISE deadlock_detected;
    END IF;
    UPDATE st_note_src SET locks = (SELECT string_agg(objsubid::text, ' ' ORDER BY objsubid) FROM winnow._locks WHERE pid = pg_backend_pid());
END $$;
CREATE FUNCTION refuse_once() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('public.commits') = 1 THEN
        RAISE connection_failure;
    END IF;
    RETURN NULL;
END $$;
CREATE CONSTRAINT TRIGGER refuse AFTER INSERT ON winnow._log INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse_once();
SELECT winnow.discover(), winnow.alter_target('note', area => 'desk') \gset
CALL winnow.run('desk');
SELECT is(t.rows('note'), '(1,"0 0 1 1 50")', 'after a failed commit, the next try holds both scopes and both runs, and shows its progress');
SELECT is_empty('SELECT FROM winnow._locks WHERE pid = pg_backend_pid()', 'and lets go of them at the end');

SELECT * FROM finish();
