CREATE FUNCTION winnow._sweeps(hash bigint) RETURNS boolean LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'winnow_sweeps';

CREATE FUNCTION winnow.undo(run_id bigint) RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_undo';
COMMENT ON FUNCTION winnow.undo IS
    'Takes a run back, as a run of its own, and returns that one''s row of winnow.runs. If it cannot, it changes nothing and raises.';
