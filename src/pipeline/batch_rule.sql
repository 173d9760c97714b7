CREATE FUNCTION winnow.cancel_batch(code text, message text)
RETURNS boolean LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_cancel_batch';
COMMENT ON FUNCTION winnow.cancel_batch IS 'From inside a rule: gives up the batch being loaded. It never returns.';

CREATE FUNCTION winnow.batch_metadata()
RETURNS jsonb LANGUAGE c STABLE PARALLEL RESTRICTED AS 'MODULE_PATHNAME', 'winnow_batch_metadata';
COMMENT ON FUNCTION winnow.batch_metadata IS 'From inside a rule: the file_name, size and own metadata of the batch being loaded or reprocessed.';
