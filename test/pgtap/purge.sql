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

SELECT * FROM finish();
