
CREATE VIEW winnow.mappings WITH (security_barrier) AS
SELECT s.target, s.name AS source, m.field, m.action, m.expression, m.value_map, m.comment, m.column_number,
       s.target || '.' || s.name AS scope, s.last_run_id, s.last_run, s.rows, s.duration, m.key_of, m.on_error
FROM winnow.sources AS s JOIN LATERAL winnow._mappings(s.target) AS m ON m.source = s.name;
COMMENT ON VIEW winnow.mappings IS
    'Each target field of each source, with the action that fills it: copy, default, expression, value_map, '
    'expression_value_map, not_used or none.';
