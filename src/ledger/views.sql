-- Stable, so that conditions on the view can reach its indexes.
CREATE FUNCTION winnow._interrupted(run_id bigint) RETURNS boolean
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'winnow_interrupted';

CREATE VIEW winnow.runs WITH (security_barrier) AS
SELECT run_id, parent_run_id, scope,
       CASE WHEN status IN ('queued', 'running') AND winnow._interrupted(run_id) THEN 'interrupted' ELSE status END AS status,
       started_at, duration, rows_read, rows_added, rows_deleted, rows_moved, rows_rejected, rows_unchanged,
       rows_loaded, unexplained, rows_rolled_back, error, sqlstate, kind, dry_run, owner, started_by,
       rows_merged, rows_inserted, rows_updated, rows_removed, undone_by
FROM winnow._run WHERE winnow._sees(owner);
COMMENT ON VIEW winnow.runs IS 'Every run of yours, with its status and counts. An area''s run sums its targets'' runs.';

CREATE VIEW winnow.inputs WITH (security_barrier) AS
SELECT input_id, run_id, target, nullif(source, '') AS source, batch_id, saved, i.duration, checks, i.rows_read,
       i.rows_added, i.rows_deleted, i.rows_moved, i.rows_rejected, i.rows_unchanged, i.rows_loaded, i.unexplained,
       i.rows_rolled_back, i.rows_merged, i.rows_inserted, i.rows_updated, i.rows_removed, strategy, workers, found_empty
FROM winnow._input AS i JOIN winnow._run AS r USING (run_id) WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.inputs IS 'The counts of each origin or batch that a run read. Target rules have a row with no source.';

CREATE VIEW winnow.steps WITH (security_barrier) AS
SELECT run_id, target, nullif(source, '') AS source, priority, name, type, recon, s.status, rows, s.duration,
       round(extract(epoch FROM s.duration))::integer AS duration_seconds, s.error, change, pass, batch_id, input_id,
       position
FROM winnow._step AS s JOIN winnow._input USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.steps IS 'Each rule of each run, with the rows that it changed and the time that it took.';

-- The line of a malformed record, with which its finding's message starts.
CREATE FUNCTION winnow._line(message text) RETURNS bigint LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN substring(message FROM '^line ([0-9]+)')::bigint;

CREATE VIEW winnow.rejects WITH (security_barrier) AS
SELECT reject_id, run_id, j.target, j.source, batch_id, row_number, state,
       coalesce(winnow._row_json(columns, column_forms, original),
                (SELECT jsonb_build_object('_line', winnow._line(message), '_raw', value) FROM unnest(findings)
                 WHERE kind = 'malformed' LIMIT 1)) AS original,
       winnow._row_json(fields, field_forms,
                        winnow._transformed(transformed, untouched, fields, coalesce(delivered, original), columns)) AS transformed,
       (SELECT string_agg(message, '; ') FROM unnest(findings) WHERE severity = 'error') AS reasons, input_id,
       winnow._row_json(columns, column_forms, coalesce(delivered, original)) AS delivered,
       coalesce(first_reject_id, reject_id) AS first_reject_id, provisional,
       (SELECT winnow._line(message) FROM unnest(findings) WHERE kind = 'malformed' LIMIT 1) AS line,
       (SELECT CASE code WHEN 'bad_bytes' THEN decode(value, 'escape')
               ELSE convert_to(value, CASE getdatabaseencoding() WHEN 'SQL_ASCII' THEN 'SQL_ASCII' ELSE 'UTF8' END) END
        FROM unnest(findings) WHERE kind = 'malformed' LIMIT 1) AS raw,
       (SELECT "check" FROM unnest(findings) WHERE severity = 'error' LIMIT 1) AS first_check, caused_by, waits_for
FROM winnow._reject AS j JOIN winnow._input USING (input_id) WHERE winnow._sees(j.owner);
COMMENT ON VIEW winnow.rejects IS 'Rows that did not load: as read, as the rules left them, and why. A malformed record has its line and raw bytes.';

CREATE VIEW winnow.findings WITH (security_barrier) AS
SELECT run_id, reject_id, i.target, row_number, f.severity, f.path, f.kind, f.code, f.value, f.message,
       f."check" AS check_name, i.source, batch_id, input_id
FROM (SELECT input_id, reject_id, row_number, findings FROM winnow._reject
      UNION ALL SELECT input_id, NULL, row_number, findings FROM winnow._warning) AS judged
JOIN winnow._input AS i USING (input_id) JOIN winnow._run AS r USING (run_id), unnest(findings) AS f
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.findings IS 'Each failed check on each row. A row that only has warnings has no reject.';

CREATE VIEW winnow.reasons WITH (security_barrier) AS
SELECT run_id, target, source, batch_id, severity, n."check" AS check_name, path, n.kind, code, findings, rejects,
       examples, example_rows, input_id
FROM winnow._reason AS n JOIN winnow._input USING (input_id) JOIN winnow._run AS r USING (run_id)
WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.reasons IS 'Findings summed by check. rejects counts each reject once, under its first error.';

CREATE VIEW winnow.gates WITH (security_barrier) AS
SELECT run_id, g.scope, object, timing, passed, rows, g.duration, sample, gate_id, disposition
FROM winnow._gate AS g JOIN winnow._run AS r USING (run_id) WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.gates IS 'The result of each validation in each run, with a sample of its rows.';

CREATE VIEW winnow.log WITH (security_barrier) AS
SELECT log_id, run_id, logged_at, level, target, source, batch_id, step, row_number, l.sqlstate, message, detail, hint
FROM winnow._log AS l JOIN winnow._run AS r USING (run_id) WHERE winnow._sees(r.owner);
COMMENT ON VIEW winnow.log IS 'What went wrong in your runs, or is worth a look, and where.';

-- The ids of a run of yours and of all the runs inside it.
CREATE FUNCTION winnow._family(run_id bigint) RETURNS bigint[] LANGUAGE sql STABLE STRICT
BEGIN ATOMIC
    WITH RECURSIVE family AS (
        SELECT r.run_id FROM winnow.runs AS r WHERE r.run_id = _family.run_id
        UNION ALL SELECT r.run_id FROM winnow.runs AS r JOIN family ON r.parent_run_id = family.run_id)
    SELECT array_agg(family.run_id) FROM family;
END;
