CREATE FUNCTION winnow.explain(scope text)
RETURNS TABLE (target text, source text, priority integer, name text, type text, pass integer, runs_as text, reason text,
               strategy text)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_explain';
COMMENT ON FUNCTION winnow.explain IS 'Shows which rules would share a pass, why the others are barriers, and where each would run.';
