-- Validating without loading: its settings, its results, and what makes it fail.
SELECT plan(19);
SET client_min_messages = error;

CALL t.feed('claim', 'id integer PRIMARY KEY, amount integer, note text',
            $$('1', '10', 'ok'), ('2', '900', 'ok'), ('3', 'x', 'ok'), ('4', '5', NULL)$$);
SELECT winnow.add_check('claim', 'amount', 'maximum', '100', code => 'too_much') \g /dev/null
SELECT winnow.add_check('claim', 'note', 'required', severity => 'warning') \g /dev/null

SELECT run_id AS first FROM winnow.try_run('claim', dry_run => true) \gset
SELECT winnow.validation_results(:first) AS results \gset
SELECT is(:'results'::jsonb ->> 'overall_status', 'errors', 'errors outrank warnings');
SELECT is(jsonb_path_query_array(:'results', '$.document_results[*].row_number'), '[2, 3, 4]', 'each row with a finding is a result');
SELECT is(jsonb_path_query_array(:'results', '$.document_results[*].status'), '["errors", "errors", "warnings"]', 'with its verdict');
SELECT is(:'results'::jsonb #>> '{document_results,0,findings,0,code}', 'too_much', 'and its findings');
SELECT ok(:'results'::jsonb -> 'stats' @> '{"rows": 4, "rows_rejected": 2, "errors": 2, "warnings": 1}', 'the stats count them');
SELECT is(jsonb_path_query_array(winnow.validation_results(:first, 1), '$.document_results[*].row_number'), '[2]',
          'max_documents keeps the first results');

CALL t.refill('claim', $$('2', '900', 'ok'), ('4', '5', NULL)$$);
SELECT is(winnow.validation_results(run_id) ->> 'overall_status', 'warnings', 'a skipped check finds nothing')
FROM winnow.try_run('claim', dry_run => true, skip_rules => '{amount.maximum}');
SELECT is(winnow.validation_results(run_id) ->> 'overall_status', 'passed', 'with no finding, it passes')
FROM winnow.try_run('claim', dry_run => true, skip_rules => '{amount.maximum,note.required}');

SELECT run_id AS stopped, status FROM winnow.try_run('claim', continue_on_error => false) \gset
SELECT is(:'status'::text, 'stopped', 'without continue_on_error, an error stops the run');
SELECT is(t.findings('claim') || ';' || t.rows('claim'), '1 maximum, 2 required;', 'the findings are kept, and the target untouched');

CALL t.feed('loose', 'a text', $$('x')$$);
SELECT is(winnow.validation_results(run_id) ->> 'overall_status', 'skipped', 'with nothing to validate with, it is skipped')
FROM winnow.try_run('loose', dry_run => true);
SELECT is(status, 'succeeded', 'unless that is turned off') FROM winnow.try_run('loose', dry_run => true, skip_if_no_rules => false);

-- Errors that may pass are tried again. A sequence counts the tries, as no rollback takes it back.
CREATE SEQUENCE tries;
CREATE FUNCTION flaky(code text, failures integer) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF nextval('tries') <= failures THEN
        RAISE 'not now' USING ERRCODE = code;
    END IF;
    RETURN false;
END $$;
CREATE FUNCTION tried(code text, failures integer) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    run winnow.runs;
BEGIN
    PERFORM setval('tries', 1, false), winnow.alter_target('loose', mode => 'append');
    PERFORM winnow.add_rule('loose.src', 10, 'flaky', type => 'delete', filter => format('flaky(%L, %s)', code, failures));
    run := winnow.try_run('loose');
    RETURN format('%s after %s tries, %s logged', run.status, currval('tries'),
                  (SELECT count(*) FROM winnow.log WHERE run_id = run.run_id AND step = 'flaky'));
END $$;
SELECT is(tried('40P01', 2), 'succeeded after 3 tries, 2 logged', 'a deadlock is tried again');
SELECT is(tried('40001', 1), 'succeeded after 2 tries, 1 logged', 'so is a serialization failure');
SELECT is(tried('08006', 9), 'failed after 3 tries, 3 logged', 'a lost connection, but only so often');
SELECT is(tried('22012', 9), 'failed after 1 tries, 1 logged', 'other errors fail at once');
SELECT is(t.rows('loose'), '(x) (x)', 'and no try loads twice');

SELECT winnow.add_rule('claim.src', 10, 'slow', type => 'delete', filter => 'pg_sleep(5) IS NULL', time_limit => '20 ms') \g /dev/null
SELECT alike(t.failure('claim'), 'failed: rule "slow" of source "claim.src" failed: it ran past its time limit%',
             'a rule past its time limit fails the run');
SELECT is(winnow.validation_results(:stopped) #>> '{stats,errors}', '1', 'and earlier results stay as they were');

SELECT * FROM finish();
