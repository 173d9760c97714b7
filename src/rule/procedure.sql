CREATE FUNCTION winnow.apply_rule(scope text, name text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_apply_rule';
COMMENT ON FUNCTION winnow.apply_rule IS 'Applies a rule''s view to its table. It is the body of a generated procedure.';
