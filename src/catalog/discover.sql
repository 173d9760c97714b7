CREATE FUNCTION winnow.discover(schema text = NULL) RETURNS TABLE (object text, action text, reason text)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_discover';
COMMENT ON FUNCTION winnow.discover IS 'Registers rules, validations and audits by their names, and says why it ignored a near miss.';

CREATE FUNCTION winnow._candidates()
RETURNS TABLE (object text, kind text, scope text, priority bigint, name text, type text, registered boolean)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_candidates';

CREATE VIEW winnow.candidates AS SELECT * FROM winnow._candidates();
COMMENT ON VIEW winnow.candidates IS 'The views, procedures and functions whose names follow the naming convention.';
