CREATE FUNCTION winnow.add_batch(
    scope text, name text, content bytea, metadata jsonb = NULL, options jsonb = NULL, mode text = NULL,
    duplicates text = 'refuse')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_add_batch';
COMMENT ON FUNCTION winnow.add_batch IS 'Sends a file to a source, for its next run, and returns the batch_id; of a zip, that of its first file.';

CREATE FUNCTION winnow.begin_batch(scope text, name text, metadata jsonb = NULL, options jsonb = NULL, mode text = NULL)
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_begin_batch';
COMMENT ON FUNCTION winnow.begin_batch IS 'Starts a batch that is sent in parts, with append_batch and end_batch.';

CREATE FUNCTION winnow.append_batch(batch_id bigint, content bytea)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_append_batch';
COMMENT ON FUNCTION winnow.append_batch IS 'Adds bytes to a batch that was begun. A part may end anywhere.';

CREATE FUNCTION winnow.end_batch(batch_id bigint, duplicates text = 'refuse')
RETURNS bigint LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_end_batch';
COMMENT ON FUNCTION winnow.end_batch IS 'Queues a batch that was sent in parts, and returns its batch_id as add_batch does.';

CREATE FUNCTION winnow.end_batches(batch_id bigint, duplicates text = 'refuse')
RETURNS TABLE (batch_id bigint, name text) LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_end_batches';
COMMENT ON FUNCTION winnow.end_batches IS 'The same as end_batch, but with a row for each batch: a zip makes one of each file.';

CREATE FUNCTION winnow.collect(scope text, folder text, pattern text = '*', settle interval = NULL)
RETURNS TABLE (batch_id bigint, name text) LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_collect';
COMMENT ON FUNCTION winnow.collect IS 'Sends the new files of a folder on the server to a source. Needs pg_read_server_files.';

CREATE FUNCTION winnow.discard_batch(batch_id bigint, why text, forget boolean = false)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_discard_batch';
COMMENT ON FUNCTION winnow.discard_batch IS 'Gives up a batch that has not loaded. With forget, its bytes go and may be sent again.';

CREATE FUNCTION winnow.requeue_batch(batch_id bigint, content bytea = NULL, options jsonb = NULL, why text = NULL)
RETURNS void LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_requeue_batch';
COMMENT ON FUNCTION winnow.requeue_batch IS 'Queues a batch again, in its old turn, with corrected bytes or other options if given.';

CREATE FUNCTION winnow.batch_content(batch_id bigint)
RETURNS bytea LANGUAGE c STRICT AS 'MODULE_PATHNAME', 'winnow_batch_content';
COMMENT ON FUNCTION winnow.batch_content IS 'A batch''s bytes as they were sent, or NULL once they are purged.';

CREATE FUNCTION winnow.read_file(content bytea, options jsonb = NULL, likely text[] = NULL)
RETURNS TABLE (row_number bigint, line bigint, record jsonb, problem text, raw text)
LANGUAGE c STABLE AS 'MODULE_PATHNAME', 'winnow_read_file';
COMMENT ON FUNCTION winnow.read_file IS 'Shows the records of a file as a batch would read them. The likely column names help to find its header.';

CREATE FUNCTION winnow.sheets(content bytea)
RETURNS TABLE (number integer, name text, hidden boolean)
LANGUAGE c STABLE STRICT AS 'MODULE_PATHNAME', 'winnow_sheets';
COMMENT ON FUNCTION winnow.sheets IS 'Lists the sheets of an .xlsx workbook. Any other file has none.';
