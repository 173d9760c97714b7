CREATE FUNCTION winnow.fix(reject_id bigint, changes jsonb, why text) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_fix';
COMMENT ON FUNCTION winnow.fix(bigint, jsonb, text) IS 'Edits a reject''s row as read, or as a rule added it, and remembers that for later deliveries. Returns 1, or 0 if no value differs.';

CREATE FUNCTION winnow.fix(scope text, changes jsonb, why text, condition text) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_fix_where';
COMMENT ON FUNCTION winnow.fix(text, jsonb, text, text) IS 'Fixes the open rejects of a scope that meet a condition on winnow.rejects, and returns how many changed.';

CREATE FUNCTION winnow.write_off(reject_id bigint, why text, cascade boolean = false) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_write_off';
COMMENT ON FUNCTION winnow.write_off(bigint, text, boolean) IS 'Gives a reject up, and drops its row from later deliveries too. With cascade, so it does with the rejects that wait for it. Returns how many.';

CREATE FUNCTION winnow.write_off(scope text, why text, condition text, cascade boolean = false) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_write_off_where';
COMMENT ON FUNCTION winnow.write_off(text, text, text, boolean) IS 'Writes off the open rejects of a scope that meet a condition on winnow.rejects, and returns how many.';

CREATE FUNCTION winnow.withdraw(correction_id bigint, why text) RETURNS void
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_withdraw';
COMMENT ON FUNCTION winnow.withdraw IS 'Takes back a fix or a write-off that winnow.corrections lists.';

CREATE FUNCTION winnow.reprocess(scope text, dry_run boolean = false) RETURNS winnow.runs
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_reprocess';
COMMENT ON FUNCTION winnow.reprocess IS 'Takes a scope''s open and fixed rejects through today''s rules, and returns its row of winnow.runs.';

CREATE FUNCTION winnow.purge(older_than interval) RETURNS bigint
LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_purge';
COMMENT ON FUNCTION winnow.purge IS 'Removes your old history, but for whatever is still open. Returns how many runs went.';
