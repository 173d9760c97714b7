CREATE FUNCTION winnow.map(scope text, field text, expression text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_map';
COMMENT ON FUNCTION winnow.map IS 'Gives a source''s push view a field, computed from the stage row.';

CREATE FUNCTION winnow.drop_map(scope text, field text, if_exists boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_drop_map';
COMMENT ON FUNCTION winnow.drop_map IS 'Removes a mapped field.';

CREATE VIEW winnow.mappings WITH (security_barrier) AS
SELECT m.target, m.source, m.field, m.expression
FROM winnow._mapping AS m JOIN winnow._scope AS o ON o.name = m.target
WHERE pg_has_role(o.owner, 'USAGE');
COMMENT ON VIEW winnow.mappings IS 'Your mapped fields.';
