
CREATE FUNCTION winnow.keep_apart(scope text, source_key text, why text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_keep_apart';
COMMENT ON FUNCTION winnow.keep_apart IS 'Says that a source''s row matches no other. It stands like a fix, until it is withdrawn.';
