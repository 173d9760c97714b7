-- An area empties its replaced children first, so that their parents can be replaced. None may stay empty.
SELECT no_plan();
SET client_min_messages = error;

CALL t.feed('shelf', 'id integer PRIMARY KEY', '(1), (2)', 'replace');
CREATE TABLE bin (id integer PRIMARY KEY REFERENCES shelf);
SELECT winnow.alter_target('shelf', area => 'store'), winnow.add_target('bin', 'bin', 'replace', 'store'),
       winnow.add_source('bin', 'file', columns => '{id}', on_cancel => 'continue'), winnow.add_batch('bin', 'a.csv', E'id\n1');
SELECT is(t.run('store'), 'succeeded: read 3, loaded 3', 'parent and child are replaced together');

SELECT winnow.add_batch('bin', 'b.csv', E'di\n2') AS bad \gset
SELECT alike(t.failure('store'), 'stopped: target "bin" did not load%', 'a child whose only file is cancelled stops the area');
SELECT is(t.rows('bin'), '(1)', 'and keeps its rows');
SELECT alike(t.error($$CALL winnow.run('store')$$), '%b.csv%winnow.discard_batch(' || :bad || ', why)%', 'each time, with the cure');
BEGIN;
SELECT winnow.add_batch('bin', 'good.csv', E'id\n2\n') \gset
SELECT t.run('store') || t.rows('bin') AS cured \gset
ROLLBACK;
SELECT is(:'cured'::text, 'partial: read 3, loaded 3(2)', 'a good file ends that too');
SELECT winnow.discard_batch(:bad, 'wrong header');

SELECT winnow.add_batch('bin', 'c.csv', E'id\n2', mode => 'append') AS more \gset
SELECT t.run('store') \gset
SELECT alike(t.rows('bin'), '(1)%', 'a file that only adds rows does not empty it');
SELECT winnow.discard_batch(:more, 'not now');

CREATE VIEW done_val AS SELECT;
SELECT winnow.add_batch('bin', 'd.csv', E'id\n2\n1'),
       winnow.add_validation('bin', 10, 'done_val', timing => 'pre', disposition => 'consider_complete');
SELECT alike(t.failure('store'), 'stopped: target "bin" did not load%', 'nor does a validation that considers the child complete');
SELECT winnow.add_validation('shelf', 10, 'done_val', timing => 'pre', disposition => 'consider_complete');
SELECT is(t.run('store'), 'skipped', 'where all are complete, there is nothing to do');
SELECT is(t.rows('shelf') || ' ' || t.rows('bin'), '(1) (2) (1)', 'and the tables are as they were');

SELECT * FROM finish();
