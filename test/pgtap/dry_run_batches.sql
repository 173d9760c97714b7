-- A dry run of many files records each one's own rejects, though they wait together for its end.
SELECT no_plan();
SET client_min_messages = error;

CALL t.inbox('feed', 'id integer PRIMARY KEY, qty integer', '{id,qty}');
SELECT winnow.add_check('feed', 'qty', 'maximum', '9', severity => 'warning'), winnow.alter_target('feed', max_rejects => '2') \gset
SELECT count(t.send('feed', replace(file, '|', E'\n')))
FROM unnest('{"id,qty|1,a|2,10", "id,qty|3,3", "wrong|4", "id,qty|5,b|6,c|7,d", "id,qty|8,11|9", "id,qty|10,e"}'::text[]) AS file \gset

CREATE FUNCTION findings() RETURNS text
RETURN (SELECT string_agg(concat_ws(' ', batch_id, row_number, severity, value), ', ' ORDER BY batch_id, row_number)
        FROM winnow.findings WHERE run_id = t.last_run('feed'));
CREATE FUNCTION reasons() RETURNS text
RETURN t.rows($$SELECT batch_id, sum(findings), sum(rejects) FROM winnow.reasons WHERE run_id = t.last_run('feed') GROUP BY 1$$);

CALL winnow.run('feed', dry_run => true);
SELECT is(findings(), '1 1 error a, 1 2 warning 10, 4 1 error b, 4 2 error c, 4 3 error d, 5 1 warning 11, 5 2 error 9, 6 1 error e',
          'each finding is under its file');
SELECT is(reasons(), '(1,2,1) (4,3,3) (5,2,1) (6,1,1)', 'and so are their sums');
SELECT is(t.rows($$SELECT state::text, count(*) FROM winnow.rejects GROUP BY 1$$), '(provisional,6)', 'the rejects are provisional');
SELECT findings() AS rehearsed \gset
CALL winnow.run('feed');
SELECT is(findings(), :'rehearsed', 'the real run finds the same');
SELECT is(count(*), 0::bigint, 'and supersedes them all') FROM winnow.rejects WHERE run_id < t.last_run('feed') AND state <> 'superseded';

-- A cancel does not wait for the rejects of the files before it.
CALL t.inbox('slow', 'id integer PRIMARY KEY, qty integer', '{id,qty}');
SELECT winnow.add_rule('slow.file', 10, 'cancel', assign => 'qty = qty',
                       filter => $$CASE WHEN id = '3' THEN pg_cancel_backend(pg_backend_pid()) AND pg_sleep(10) IS NULL END$$),
       t.send('slow', E'id,qty\n1,x\n2,2'), t.send('slow', E'id,qty\n3,3') \gset
\set ON_ERROR_STOP off
CALL winnow.run('slow', dry_run => true);
\set ON_ERROR_STOP on
SELECT is(t.rows($$SELECT status::text, rows_rejected, rows_loaded, rows_read = rows_rolled_back FROM winnow.runs WHERE scope = 'slow'$$) || t.open_rejects('slow'),
          '(cancelled,0,0,t)', 'a cancelled dry run counts its rows as rolled back');

SELECT * FROM finish();
