-- The locks by which processes show what they are doing in this database.
CREATE VIEW winnow._locks AS
SELECT pid, objid, objsubid, mode FROM pg_locks
WHERE locktype = 'object' AND granted AND pid IS NOT NULL
  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
  AND classid = (SELECT oid FROM pg_namespace WHERE nspname = 'winnow');

CREATE FUNCTION winnow._progress()
RETURNS TABLE (run_id bigint, parent_run_id bigint, scope text, pid integer, step text, rows bigint,
               rows_expected bigint, rate double precision, time_left interval, started_at timestamptz)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_progress';
