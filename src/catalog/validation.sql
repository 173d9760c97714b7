CREATE FUNCTION winnow.add_validation(
    scope text, priority integer, object text, type text = 'view', purpose text = 'requirement', timing text = 'post',
    disposition text = 'abort', retry_interval interval = '1 minute', max_retries integer = 10, comment text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_validation';
COMMENT ON FUNCTION winnow.add_validation IS 'Registers a gate before or after a target, an interface or an event.';

CREATE FUNCTION winnow.alter_validation(
    scope text, object text, priority integer = NULL, type text = NULL, purpose text = NULL, timing text = NULL,
    disposition text = NULL, retry_interval interval = NULL, max_retries integer = NULL, comment text = NULL,
    reset text[] = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_alter_validation';
COMMENT ON FUNCTION winnow.alter_validation IS 'Changes the given arguments of a validation, and resets those named in reset.';

CREATE FUNCTION winnow.drop_validation(scope text, object text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_validation';
COMMENT ON FUNCTION winnow.drop_validation IS 'Removes a validation. Its object stays.';

CREATE VIEW winnow.validations WITH (security_barrier) AS
SELECT concat_ws('.', v.scope, nullif(v.event, '')) AS scope, v.priority, v.object, v.type, v.purpose, v.timing,
       v.disposition, v.retry_interval, v.max_retries, v.comment, last.*
FROM winnow._validation AS v JOIN winnow._scope AS o ON o.name = v.scope
LEFT JOIN LATERAL (SELECT run_id AS last_run_id, r.started_at AS last_run, g.passed, g.rows, g.duration
                   FROM winnow._gate AS g JOIN winnow._run AS r USING (run_id)
                   WHERE (g.scope, g.object, g.timing, r.owner)
                         = (concat_ws('.', v.scope, nullif(v.event, '')), v.object, v.timing, o.owner)
                   ORDER BY gate_id DESC LIMIT 1) AS last ON true
WHERE winnow._sees(o.owner);
COMMENT ON VIEW winnow.validations IS 'Your validations, each with its last result.';
