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
    tries             integer NOT NULL DEFAULT 0
);

-- No worker outlasts a stop of the server, so no job does: by the time that one came, someone might have run it again.
CREATE VIEW winnow._live_job AS
SELECT j.*, r.parent_run_id, r.scope, r.dry_run, r.status
FROM winnow._job AS j JOIN winnow._run AS r USING (run_id)
WHERE r.status IN ('queued', 'running') AND r.server_life = pg_postmaster_start_time();
