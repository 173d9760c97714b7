CREATE FUNCTION winnow.explain(scope text)
RETURNS TABLE (target text, source text, priority integer, name text, type text, pass integer, runs_as text, reason text)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_explain';
COMMENT ON FUNCTION winnow.explain IS 'Shows which rules would share a pass, and why the others are barriers.';
