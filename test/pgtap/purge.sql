-- Purging history.
SELECT no_plan();

CREATE FUNCTION history() RETURNS text LANGUAGE sql AS $$
SELECT coalesce(string_agg(scope || ' ' || status, ', ' ORDER BY run_id), '') FROM winnow.runs
$$;

CALL t.feed('clean', 'id int PRIMARY KEY', $$('1')$$);
CALL t.feed('dirty', 'id int PRIMARY KEY, qty int', $$('1', 'x'), ('2', 'y')$$);
SELECT winnow.add_check('clean', 'id', 'minimum', '5', severity => 'warning');
CREATE VIEW clean_val AS SELECT FROM clean WHERE false;
SELECT winnow.add_validation('clean', 10, 'clean_val');
SELECT winnow.alter_target('clean', area => 'both'), winnow.alter_target('dirty', area => 'both');
SELECT t.run('both'), t.run('clean');
SELECT is(winnow.purge('1 hour'), 0::bigint, 'recent runs stay');
SELECT is(winnow.purge('0'), 1::bigint, 'an old run goes');
SELECT is(history(), 'both partial, clean succeeded, dirty partial', 'one with an open reject stays, with its whole area');
SELECT is(t.open_rejects('dirty') || '; ' || t.findings('dirty'), '1 open, 2 open; 1 type, 2 type', 'so do the rejects and their findings');

SELECT winnow.fix(t.reject('dirty', 1), '{"qty": "z"}', 'a guess'), winnow.fix(t.reject('dirty', 1), '{"qty": "zz"}', 'another');
SELECT t.reprocess('dirty'), t.reprocess('dirty');
SELECT is(winnow.purge('0'), 1::bigint, 'of a reject that failed again, its delivery and its last try stay');
SELECT is((SELECT count(*) FROM winnow.corrections), 2::bigint, 'with all its fixes');

SELECT winnow.fix(t.reject('dirty', 1), '{"qty": 1}', 'asked'), winnow.write_off(t.reject('dirty', 2), 'gone');
SELECT is(t.reprocess('dirty'), 'succeeded: read 1, loaded 1', 'it can still be loaded');

CREATE ROLE purge_other;
GRANT USAGE ON SCHEMA winnow TO purge_other;
SET ROLE purge_other;
SELECT is(winnow.purge('0'), 0::bigint, 'another role purges none of it');
RESET ROLE;

SELECT winnow.purge('0');
SELECT is(history(), '', 'with nothing open, every run goes');
SELECT is(t.rows(format('SELECT count(*) FROM winnow.%I', relname)), '(0)', 'and nothing of them is left in ' || relname)
FROM pg_class AS c
WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'r' AND relname NOT IN ('_correction', '_batch')
  AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname IN ('run_id', 'input_id')) ORDER BY relname;
SELECT is(t.rows('SELECT why FROM winnow.corrections'), '(asked) (gone)', 'standing corrections stay');
SELECT is(t.run('dirty'), 'succeeded: read 2, deleted 1, unchanged 1', 'and still apply');
SELECT matches(t.error($$SELECT winnow.purge('-1 day')$$), 'must not be negative', 'a time to come is refused');

-- A feed's record does not grow with its deliveries.
CREATE TABLE daily (id integer PRIMARY KEY, qty integer);
SELECT winnow.add_target('daily', 'daily', 'merge'),
       winnow.add_source('daily', 'log', columns => '{day,op,id,qty}', latest_by => 'day::integer', delete_when => $$op = 'D'$$) \gset
CREATE FUNCTION send(day integer, duplicates text = 'refuse') RETURNS bigint
RETURN winnow.add_batch('daily', day || '.csv', convert_to(format(E'day,op,id,qty\n%1$s,I,%1$s,1\n%1$s,D,%2$s,\n%1$s,U,0,x%1$s\n', day, day - 1), 'UTF8'),
                        duplicates => duplicates);
CREATE FUNCTION record_after(first integer, last integer) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM send(day), winnow.try_run('daily') FROM generate_series(first, last) AS day;
    PERFORM winnow.purge('0');
    RETURN string_agg(relname || t.rows(format('SELECT count(*) FROM winnow.%I', relname)), ' ' ORDER BY relname)
    FROM pg_class WHERE relnamespace = 'winnow'::regnamespace AND relkind = 'r';
END $$;
SELECT record_after(2, 110) AS earlier \gset
SELECT is(record_after(111, 130), :'earlier', 'after a purge, each table of the record has as many rows as twenty deliveries before');
SELECT matches(t.error('SELECT send(31)'), 'has been sent', 'the last 100 files are still known');
SELECT send(131), clock_timestamp() AS since \gset
SELECT send(31, 'skip'), winnow.purge(clock_timestamp() - :'since') \gset
SELECT matches(t.error('SELECT send(31)'), 'has been sent', 'and so is one that keeps coming');
SELECT is(t.error('SELECT send(30)'), 'no error', 'an older one is not');

SELECT * FROM finish();
