-- What a worker needs to know of a run that was submitted.
CREATE TABLE winnow._job (
    run_id            bigint PRIMARY KEY REFERENCES winnow._run ON DELETE CASCADE,
    submitter         regrole NOT NULL,
    login             regrole NOT NULL, -- the role to connect as, since the submitter may be unable to
    submitted_in      xid8 NOT NULL DEFAULT pg_current_xact_id(),
    rule              text,
    skip_rules        text[],
    continue_on_error boolean NOT NULL,
    skip_if_no_rules  boolean NOT NULL,
    tries             integer NOT NULL DEFAULT 0,
    server_started_at timestamptz       -- as of the last try
);

-- A run that a stop of the server interrupted is not retried: someone may have run it again since.
CREATE VIEW winnow._live_job AS
SELECT j.*, r.parent_run_id, r.scope, r.dry_run, r.status
FROM winnow._job AS j JOIN winnow._run AS r USING (run_id)
WHERE r.status = 'queued' OR r.status = 'running' AND j.server_started_at = pg_postmaster_start_time();
