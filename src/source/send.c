/*
 * Sending a file to a source, whole or in parts. None of it waits for a run, once there are
 * columns.
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/read_options.h"
#include "catalog/source_options.h"
#include "pg/args.h"
#include "pg/text.h"
#include "source/archive.h"
#include "source/batch_reader.h"
#include "source/content_hash.h"
#include "source/fault.h"
#include "source/send.h"

static const char *const duplicates_names[] = {"refuse", "allow", "retry", "skip", NULL};

/* The source to send to. */
Source *
send_source(const char *scope)
{
	Source *source;
	Target *target = target_of_scope(scope, false, &source);
	List *takers = NIL;
	ListCell *cell;

	scope_require(target->scope, DUTY_OPERATOR, "send files to");
	foreach (cell, source ? list_make1(source) : target_sources(target))
		if (((Source *) lfirst(cell))->origin == NULL &&
		    ((Source *) lfirst(cell))->from_source == NULL)
			takers = lappend(takers, lfirst(cell));
	if (source != NULL && takers == NIL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("source \"%s\" reads %s, so it takes no files", scope,
		               source->origin ? source->origin : source->from_source),
		        errhint("Add a source without an origin."));
	if (list_length(takers) != 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("target \"%s\" has %d sources that take files", scope, list_length(takers)),
		        takers == NIL
		            ? errhint("Add one with winnow.add_source.")
		            : errhint("Name one, like '%s'.", ((Source *) linitial(takers))->scope));
	return linitial(takers);
}

Batch *
send_begin(const Source *source, const char *name, SqlArg metadata, SqlArg options,
           const char *mode)
{
	Batch *batch = palloc(sizeof(Batch));

	*batch = (Batch){.target = source->target->name, .source = source->name, .name = name};
	if (mode != NULL)
		scope_require(source->target->scope, DUTY_OWNER, "override the mode of");
	if (!metadata.isnull && !JB_ROOT_IS_OBJECT(DatumGetJsonbP(metadata.value)))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("metadata must be a JSON object"));
	read_options(options.isnull ? NULL : DatumGetJsonbP(options.value));
	batch->id = sql_int(
		store_run(
			"INSERT INTO winnow._batch (target, source, owner, name, state, metadata, options, "
			"mode, received_by) VALUES ($1, $2, $3, $4, 'receiving', $5, nullif($6, '{}'), $7, $8) "
			"RETURNING batch_id",
			ARGS(arg_text(source->target->name), arg_text(source->name),
	             arg_role(source->target->scope->owner), arg_text(name), metadata, options,
	             arg_text(mode ? mode_names[choice_of("mode", mode, mode_names)] : NULL),
	             arg_user())),
		0, "batch_id");
	if (mode != NULL)
		source_require_mode(batch_source(source, batch->id));
	if (!options.isnull)
	{
		const ReadOptions *merged = read_options(batch_source(source, batch->id)->options);

		if (source->columns != NIL)
			read_options_nulls(merged, source->columns);
	}
	return batch;
}

/* Seals a batch. Of two sessions with the same bytes, the second waits here for the first. */
int64
send_seal(Batch *batch, Content content)
{
	SqlArg checksum = arg_text(content_hash(content, &batch->size));

	return sql_int(
		store_run(
			"WITH sealed AS (UPDATE winnow._batch SET checksum = $4, size = $5, purged = false, "
			"state = 'pending' WHERE batch_id = $1) "
			"INSERT INTO winnow._sent AS s VALUES ($2, $3, $4, $1) ON CONFLICT (target, source, "
			"checksum) DO UPDATE SET last_at = clock_timestamp() RETURNING batch_id",
			ARGS(arg_int(batch->id), arg_text(batch->target), arg_text(batch->source), checksum,
	             arg_int(batch->size))),
		0, "batch_id");
}

/* Refuses bytes that an earlier batch had. */
void
send_refuse_duplicate(const Batch *batch, int64 first_id)
{
	const Batch *first = batch_get(first_id);

	ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
	        errmsg("\"%s\" has been sent to source \"%s.%s\" before, as batch " INT64_FORMAT
	               " (\"%s\")",
	               batch->name, batch->target, batch->source, first->id, first->name),
	        errdetail("That batch had the same bytes, and is %s.", batch_state_names[first->state]),
	        errhint("To send them all the same, pass duplicates => 'allow'."));
}

/* Removes a batch that is not to be kept. */
static void
delete_batch(int64 id)
{
	batch_drop_bytes(id);
	store_run("DELETE FROM winnow._batch WHERE batch_id = $1", ARGS(arg_int(id)));
}

/* Lets a batch stand in for an earlier one with its bytes, which keeps its id and its turn. */
static int64
retry_earlier(const Batch *batch, int64 first_id)
{
	SqlResult *loaded;

	scope_hold(target_get(batch->target)->scope);
	loaded = store_run(
		"SELECT earlier.batch_id FROM winnow._batch AS earlier, winnow._batch AS b "
		"WHERE b.batch_id = $1 AND (earlier.target, earlier.source) = (b.target, b.source) "
		"AND earlier.batch_id <> $1 AND earlier.batch_id >= $2 AND CASE earlier.batch_id "
		"WHEN $2 THEN earlier.state = 'loaded' OR earlier.checksum <> b.checksum "
		"ELSE earlier.state IN ('pending', 'loaded') AND earlier.checksum = b.checksum END "
		"ORDER BY 1 LIMIT 1",
		ARGS(arg_int(batch->id), arg_int(first_id)));
	if (loaded->nrows > 0)
		send_refuse_duplicate(batch, sql_int(loaded, 0, "batch_id"));
	store_run(
		"WITH parts AS (UPDATE winnow._batch_part SET batch_id = $2 WHERE batch_id = $1 "
		"AND (SELECT purged FROM winnow._batch WHERE batch_id = $2)) "
		"UPDATE winnow._batch AS first SET (name, state, metadata, options, mode, purged, "
		"received_at, received_by, changed_at, code, line, message, keep_until, why) = (b.name, "
		"'pending', b.metadata, b.options, b.mode, false, b.received_at, b.received_by, "
		"b.changed_at, NULL, NULL, NULL, NULL, NULL) "
		"FROM winnow._batch AS b WHERE b.batch_id = $1 AND first.batch_id = $2",
		ARGS(arg_int(batch->id), arg_int(first_id)));
	delete_batch(batch->id);
	return first_id;
}

/* Gives a placeholder the batch's columns. If the file has none to give, the run cancels it. */
static void
fill_placeholder(const Batch *batch)
{
	const char *scope = psprintf("%s.%s", batch->target, batch->source);
	Source *source = send_source(scope);
	ErrorData *error = NULL;

	if (source->stage == NULL)
		source = source_get_for_edit(scope);
	if (source->stage == NULL)
		error = batch_give_columns(source, batch_get(batch->id));
	if (error != NULL && fault_of_error(error) == NULL)
		ReThrowError(error);
}

/* A batch that is still being sent. */
static Batch *
receiving_batch(int64 id)
{
	Batch *batch = batch_get(id);

	duty_require(batch->owner, DUTY_OPERATOR, "change a batch");
	if (batch->state != BATCH_RECEIVING)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("batch " INT64_FORMAT " is %s, and takes no more bytes", id,
		               batch_state_names[batch->state]));
	return batch;
}

/*
 * Is a batch a snapshot whose bytes are those of an earlier one, but not of the last? A loaded part
 * of a snapshot counts as such too, since the next snapshot would lack its rows without it.
 */
static bool
returns_to_older_snapshot(const Batch *batch)
{
	const Source *source =
		batch_source(target_source(target_get(batch->target), batch->source), batch->id);

	return mode_takes_snapshots(source->target->mode) &&
	       store_run(
			   "WITH sent AS (SELECT b.*, b.checksum = own.checksum AS is_same FROM winnow._batch AS b JOIN winnow._batch AS own USING (target, source) "
			   "  WHERE own.batch_id = $1 AND b.batch_id <> $1 AND b.state IN ('pending', 'blocked', 'loaded')) "
			   "SELECT FROM (SELECT * FROM sent WHERE is_same ORDER BY batch_id DESC LIMIT 1) AS same, sent AS other "
			   "WHERE NOT other.is_same AND (same.state = 'loaded' OR $2) "
			   "AND (other.batch_id > same.batch_id OR NOT $2 AND other.run_id = same.run_id) LIMIT 1",
			   ARGS(arg_int(batch->id),
	                arg_bool(read_options(source->options)->parts == PARTS_FALSE)))
	               ->nrows > 0;
}

Batch *
send_end_as_is(Batch *batch, Content content, Duplicates duplicates)
{
	int64 first_id = send_seal(batch, content);

	if (first_id != batch->id && returns_to_older_snapshot(batch))
	{
		store_run(
			"UPDATE winnow._sent SET batch_id = $4 WHERE (target, source, batch_id) = ($1, $2, $3)",
			ARGS(arg_text(batch->target), arg_text(batch->source), arg_int(first_id),
		         arg_int(batch->id)));
		first_id = batch->id;
	}
	batch->first_id = first_id;
	if (first_id != batch->id && duplicates == DUPLICATES_REFUSE)
		send_refuse_duplicate(batch, first_id);
	if (first_id != batch->id && duplicates == DUPLICATES_SKIP)
	{
		delete_batch(batch->id);
		batch->id = 0;
		return batch;
	}
	if (first_id != batch->id && duplicates == DUPLICATES_RETRY)
		batch->id = retry_earlier(batch, first_id);
	fill_placeholder(batch);
	return batch;
}

/*
 * Copies an archive's current file into a new batch, which is like the archive's but for its name.
 */
static Batch *
unpack_file(const Batch *packed, Archive *archive, const char *name, bool is_zip)
{
	ByteStream *stream = archive_stream(archive);
	Batch *batch = palloc(sizeof(Batch));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow unpack", ALLOCSET_DEFAULT_SIZES);
	StringInfoData part;

	*batch = (Batch){.target = packed->target, .source = packed->source, .name = name};
	batch->id = sql_int(
		store_run(
			"INSERT INTO winnow._batch (target, source, owner, name, state, metadata, options, "
			"mode, received_at, received_by) SELECT target, source, owner, $2, state, "
			"CASE WHEN $3 THEN jsonb_build_object('archive', name) || coalesce(metadata, '{}') "
			"ELSE metadata END, options, mode, received_at, received_by FROM winnow._batch "
			"WHERE batch_id = $1 RETURNING batch_id",
			ARGS(arg_int(packed->id), arg_text(name), arg_bool(is_zip))),
		0, "batch_id");
	initStringInfo(&part);
	for (bool has_more = true; has_more; resetStringInfo(&part), MemoryContextReset(scratch))
	{
		MemoryContext caller;

		while (has_more && part.len < BATCH_PART_BYTES)
			has_more = stream->read(stream, &part);
		caller = MemoryContextSwitchTo(scratch);
		batch_append(batch->id, (Span){part.data, part.len});
		MemoryContextSwitchTo(caller);
	}
	pfree(part.data);
	MemoryContextDelete(scratch);
	return batch;
}

/*
 * An archive is not kept: its files are, so their checksums do not depend on how they were packed.
 */
List *
send_end(Batch *batch, Content content, Duplicates duplicates)
{
	Packing packing = archive_packing(content, content_start(content));
	Archive *archive;
	List *batches = NIL;

	if (packing == PACKING_NONE)
		return list_make1(send_end_as_is(batch, content, duplicates));
	archive = archive_open(content, packing, batch->name);
	for (const char *name; (name = archive_next_file(archive)) != NULL;)
	{
		Batch *file = unpack_file(batch, archive, name, packing == PACKING_ZIP);

		batches =
			lappend(batches, send_end_as_is(file, (Content){.batch_id = file->id}, duplicates));
	}
	delete_batch(batch->id);
	return batches;
}

/* Starts a batch from the scope and the name, which come first, and three arguments in a row. */
static Batch *
begin_from_call(FunctionCallInfo fcinfo, int metadata)
{
	return send_begin(send_source(call_required_text(fcinfo, 0)), call_required_text(fcinfo, 1),
	                  arg_passed(fcinfo, metadata, JSONBOID),
	                  arg_passed(fcinfo, metadata + 1, JSONBOID), call_text(fcinfo, metadata + 2));
}

static Duplicates
call_duplicates(FunctionCallInfo fcinfo, int n)
{
	return call_choice(fcinfo, n, duplicates_names, DUPLICATES_REFUSE);
}

/* Ends the batch of the first argument, under the second. */
static List *
end_from_call(FunctionCallInfo fcinfo)
{
	Batch *batch;

	call_require(fcinfo, 0);
	batch = receiving_batch(PG_GETARG_INT64(0));
	return send_end(batch, (Content){.batch_id = batch->id}, call_duplicates(fcinfo, 1));
}

/* Returns the id of the first batch that was not skipped, or NULL. */
static Datum
return_first(FunctionCallInfo fcinfo, const List *batches)
{
	ListCell *cell;

	foreach (cell, batches)
		if (((const Batch *) lfirst(cell))->id != 0)
			PG_RETURN_INT64(((const Batch *) lfirst(cell))->id);
	PG_RETURN_NULL();
}

/* winnow.add_batch(scope, name, content, metadata, options, mode, duplicates) */
SQL_FUNCTION(winnow_add_batch)
{
	Batch *batch = begin_from_call(fcinfo, 3);
	Content content;

	call_require(fcinfo, 2);
	content = content_of_bytes(span_of_datum(PG_GETARG_DATUM(2)));
	batch_append(batch->id, content.bytes);
	return return_first(fcinfo, send_end(batch, content, call_duplicates(fcinfo, 6)));
}

/* winnow.begin_batch(scope, name, metadata, options, mode) */
SQL_FUNCTION(winnow_begin_batch)
{
	PG_RETURN_INT64(begin_from_call(fcinfo, 2)->id);
}

/* winnow.append_batch(batch_id, content) */
SQL_FUNCTION(winnow_append_batch)
{
	call_require(fcinfo, 0);
	call_require(fcinfo, 1);
	batch_append(receiving_batch(PG_GETARG_INT64(0))->id, span_of_datum(PG_GETARG_DATUM(1)));
	PG_RETURN_VOID();
}

/* winnow.end_batch(batch_id, duplicates) */
SQL_FUNCTION(winnow_end_batch)
{
	return return_first(fcinfo, end_from_call(fcinfo));
}

/* winnow.end_batches(batch_id, duplicates) */
SQL_FUNCTION(winnow_end_batches)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach (cell, end_from_call(fcinfo))
	{
		const Batch *batch = lfirst(cell);

		if (batch->id != 0)
			call_return_row(fcinfo, ARGS(arg_int(batch->id), arg_text(batch->name)));
	}
	PG_RETURN_VOID();
}
