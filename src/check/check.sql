
CREATE FUNCTION winnow.add_check(
    target text, path text, kind text, value text = NULL, severity text = 'error', filter text = NULL,
    name text = NULL, code text = NULL, label text = NULL, full_path boolean = false, time_limit interval = NULL,
    message text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_check';
COMMENT ON FUNCTION winnow.add_check IS
    'Adds a check on a column, or on a path in a JSON column, to those that the target''s own definition gives.';

CREATE FUNCTION winnow.alter_check(
    target text, name text, path text = NULL, kind text = NULL, value text = NULL, severity text = NULL,
    filter text = NULL, code text = NULL, label text = NULL, full_path boolean = NULL, time_limit interval = NULL,
    message text = NULL, reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_check';
COMMENT ON FUNCTION winnow.alter_check IS 'Changes the given arguments of a check, and resets those named in reset.';

CREATE FUNCTION winnow.drop_check(target text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_check';
COMMENT ON FUNCTION winnow.drop_check IS 'Removes a check. Its findings stay.';

CREATE VIEW winnow.checks WITH (security_barrier) AS
SELECT c.target, c.name, c.path, c.kind, c.value, c.severity, c.filter, c.code, c.label, c.full_path, c.time_limit,
       c.message, c.search_path, last.last_run_id, last.last_run, found.rows, last.duration
FROM winnow._check AS c JOIN winnow._scope AS o ON o.name = c.target
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, r.started_at AS last_run, r.duration
                   FROM winnow._run AS r
                   WHERE r.owner = o.owner
                     AND run_id = (SELECT max(run_id) FROM winnow._input AS i
                                   WHERE i.target = c.target AND i.source <> '')) AS last ON true
LEFT JOIN LATERAL (SELECT coalesce(sum(findings), 0)::bigint AS rows
                   FROM winnow._input AS i JOIN winnow._reason AS f USING (input_id)
                   WHERE (i.run_id, i.target, f."check") = (last.last_run_id, c.target, c.name)) AS found
       ON last.last_run_id IS NOT NULL
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.checks IS
    'Your registered checks, each with its target''s last run and, as rows, the findings that it had in that run.';
