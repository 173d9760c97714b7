CREATE FUNCTION winnow.add_rule(
    scope text, priority integer, name text, type text = NULL, assign text = NULL, filter text = NULL,
    move_to regclass = NULL, view regclass = NULL, procedure text = NULL, recon text = NULL, status text = 'active',
    time_limit interval = NULL, description text = NULL, comment text = NULL, on_error text = 'fail')
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_rule';
COMMENT ON FUNCTION winnow.add_rule IS 'Registers a rule of a source or a target, and generates the view and procedure that it lacks.';

CREATE FUNCTION winnow.alter_rule(
    scope text, name text, priority integer = NULL, type text = NULL, assign text = NULL, filter text = NULL,
    move_to regclass = NULL, view regclass = NULL, procedure text = NULL, recon text = NULL, status text = NULL,
    time_limit interval = NULL, description text = NULL, comment text = NULL, reset text[] = NULL, on_error text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_rule';
COMMENT ON FUNCTION winnow.alter_rule IS 'Changes the given arguments of a rule, and resets those named in reset.';

CREATE FUNCTION winnow.drop_rule(scope text, name text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_rule';
COMMENT ON FUNCTION winnow.drop_rule IS 'Removes a rule and what was generated for it. What you wrote stays.';

CREATE VIEW winnow.rules WITH (security_barrier) AS
SELECT concat_ws('.', u.target, nullif(u.source, '')) AS scope, u.target, nullif(u.source, '') AS source, u.priority,
       u.name, u.type, u.assign, u.filter, winnow._relation(u.move_to) AS move_to, winnow._relation(u.view) AS view,
       u.procedure, u.autogen, u.recon, u.status, u.time_limit, u.description, u.comment, last.*, u.on_error
FROM winnow._rule AS u JOIN winnow._scope AS o ON o.name = u.target
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, r.started_at AS last_run, p.rows, p.duration
                   FROM winnow._input AS i JOIN winnow._run AS r USING (run_id)
                   JOIN winnow._step AS p USING (input_id)
                   WHERE (i.target, i.source, r.owner, p.name) = (u.target, u.source, o.owner, u.name)
                   ORDER BY input_id DESC LIMIT 1) AS last ON true
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.rules IS 'Your rules, each with the rows that it changed when it last ran.';
