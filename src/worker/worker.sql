CREATE FUNCTION winnow.submit(
    scope text, dry_run boolean = false, rule text = NULL, skip_rules text[] = NULL,
    continue_on_error boolean = true, skip_if_no_rules boolean = true)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_submit';
COMMENT ON FUNCTION winnow.submit IS 'Queues a run for a background worker, which starts it when this transaction commits. Returns its run_id.';

CREATE FUNCTION winnow.wait(run_id bigint, timeout interval = NULL)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_wait';
COMMENT ON FUNCTION winnow.wait IS 'Waits until a run ends or pauses, or the timeout passes, and returns its row of winnow.runs.';

CREATE FUNCTION winnow.cancel(run_id bigint)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_cancel';
COMMENT ON FUNCTION winnow.cancel IS 'Cancels a run that is queued, running or waiting. Returns false if it had ended.';

CREATE FUNCTION winnow.start_queued()
RETURNS integer LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_start_queued';
COMMENT ON FUNCTION winnow.start_queued IS 'Starts workers for the queued runs that have none, and returns how many it could.';

CREATE FUNCTION winnow.resume(run_id bigint, background boolean = false)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_resume';
COMMENT ON FUNCTION winnow.resume IS 'Goes on with an interface''s run from the event that stopped, and returns its row of winnow.runs.';

CREATE FUNCTION winnow.accept(run_id bigint, why text, background boolean = false)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_accept';
COMMENT ON FUNCTION winnow.accept IS 'Accepts the review that a run is waiting for, goes on with the run, and returns its row of winnow.runs.';

CREATE FUNCTION winnow.decline(run_id bigint, why text)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_decline';
COMMENT ON FUNCTION winnow.decline IS 'Declines the review that a run is waiting for, which stops the run.';

CREATE FUNCTION winnow.schedule(scope text, cron text)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_schedule';
COMMENT ON FUNCTION winnow.schedule IS 'Has pg_cron run a scope as you, in place of any earlier schedule. Returns the job''s id.';

CREATE FUNCTION winnow.unschedule(scope text)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_unschedule';
COMMENT ON FUNCTION winnow.unschedule IS 'Removes the pg_cron job that schedule made.';

-- Will some worker look at the queue again?
CREATE FUNCTION winnow._has_worker() RETURNS boolean LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'winnow_has_worker';

CREATE VIEW winnow.monitor WITH (security_barrier) AS
WITH live AS (SELECT * FROM winnow._progress())
SELECT run_id, parent_run_id, scope, 'running' AS status, pid, step, rows, rows_expected, round(rate) AS rate, time_left,
       started_at, clock_timestamp() - started_at AS elapsed
FROM live
UNION ALL
SELECT run_id, parent_run_id, scope, status, NULL,
       CASE WHEN status = 'waiting'
            THEN (SELECT 'review ' || event FROM winnow._event_run AS e WHERE e.run_id = r.run_id AND e.status = 'waiting' LIMIT 1)
            WHEN NOT winnow._has_worker() THEN 'no worker; winnow.start_queued() starts one' END,
       NULL, NULL, NULL, NULL, started_at, clock_timestamp() - started_at
FROM winnow._run AS r
WHERE status IN ('queued', 'waiting') AND winnow._sees(owner) AND run_id NOT IN (SELECT run_id FROM live)
  AND NOT winnow._interrupted(run_id);
COMMENT ON VIEW winnow.monitor IS 'Your runs that have not ended. rows, rate (a second) and time_left are those of the present step.';

CREATE INDEX ON winnow._run (run_id) WHERE status IN ('queued', 'waiting');
