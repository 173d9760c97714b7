CREATE PROCEDURE winnow.run(
    scope text, dry_run boolean = false, rule text = NULL, skip_rules text[] = NULL,
    continue_on_error boolean = true, skip_if_no_rules boolean = true)
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_run';
COMMENT ON PROCEDURE winnow.run IS 'Runs a scope and prints its summary. On failure it commits the log, then raises.';

CREATE FUNCTION winnow.try_run(
    scope text, dry_run boolean = false, rule text = NULL, skip_rules text[] = NULL,
    continue_on_error boolean = true, skip_if_no_rules boolean = true)
RETURNS winnow.runs LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_try_run';
COMMENT ON FUNCTION winnow.try_run IS 'Runs a scope in the caller''s transaction, and returns its row of winnow.runs even if it failed.';
