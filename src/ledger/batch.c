/* Batches as they are kept: their state and their bytes. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "ledger/batch.h"
#include "ledger/duty.h"
#include "pg/text.h"

#define BATCH_COLUMNS                                                                              \
	"batch_id, target, source, owner, name, state, options, mode, size, purged, received_at, message"

#define BATCHES_KEPT 100

typedef struct PartReader
{
	BatchPartFunction function;
	void *arg;
	bool found;
} PartReader;

const char *const batch_state_names[] = {"receiving", "pending",   "loaded", "blocked",
                                         "cancelled", "discarded", NULL};

/* A batch from its row. */
static Batch *
batch_of_row(const SqlResult *rows, int row)
{
	Batch *batch = palloc0(sizeof(Batch));
	bool isnull;
	Datum options = sql_datum(rows, row, "options", &isnull);

	batch->options = isnull ? NULL : DatumGetJsonbP(options);
	batch->id = sql_int(rows, row, "batch_id");
	batch->target = sql_text(rows, row, "target");
	batch->source = sql_text(rows, row, "source");
	batch->owner = (Oid) sql_int(rows, row, "owner");
	batch->name = sql_text(rows, row, "name");
	batch->state = choice_of("state", sql_text(rows, row, "state"), batch_state_names);
	batch->mode = sql_text(rows, row, "mode");
	batch->size = sql_int(rows, row, "size");
	batch->purged = sql_bool(rows, row, "purged");
	batch->received_at = DatumGetTimestampTz(sql_datum(rows, row, "received_at", &isnull));
	batch->message = sql_text(rows, row, "message");
	return batch;
}

/* One of the current user's batches. */
Batch *
batch_get(int64 id)
{
	SqlResult *row = store_run("SELECT " BATCH_COLUMNS " FROM winnow._batch WHERE batch_id = $1",
	                           ARGS(arg_int(id)));

	if (row->nrows == 0 || !duty_held((Oid) sql_int(row, 0, "owner"), DUTY_ANY))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("you have no batch " INT64_FORMAT, id),
		        errhint("winnow.batches lists yours."));
	return batch_of_row(row, 0);
}

/* A target's pending and blocked batches, in arrival order. */
List *
batches_waiting(const char *target)
{
	SqlResult *rows = store_run("SELECT " BATCH_COLUMNS " FROM winnow._batch WHERE target = $1 "
	                            "AND state IN ('pending', 'blocked') ORDER BY batch_id",
	                            ARGS(arg_text(target)));
	List *batches = NIL;

	for (int i = 0; i < rows->nrows; i++)
		batches = lappend(batches, batch_of_row(rows, i));
	return batches;
}

/* The newest is sought, as a run of many batches leaves dead index entries for the oldest. */
bool
batch_other_waits(const char *target, int64 batch_id)
{
	return store_run(
			   "SELECT FROM winnow._batch WHERE target = $1 AND state IN ('pending', 'blocked') "
			   "AND batch_id <> $2 ORDER BY batch_id DESC LIMIT 1",
			   ARGS(arg_text(target), arg_int(batch_id)))
	           ->nrows > 0;
}

/* What is known of a batch, as jsonb. */
SqlArg
batch_facts(int64 id)
{
	SqlResult *row = store_run(
		"SELECT jsonb_strip_nulls(jsonb_build_object('batch_id', batch_id, 'file_name', name, "
		"'size', size, 'checksum', checksum, 'received_at', received_at, 'line', line, "
		"'cancelled_at', CASE state WHEN 'cancelled' THEN changed_at END)) "
		"|| coalesce(metadata, '{}') AS facts FROM winnow._batch WHERE batch_id = $1",
		ARGS(arg_int(id)));
	SqlArg facts = {JSONBOID, 0, true};

	if (row->nrows > 0)
		facts.value = sql_datum(row, 0, "facts", &facts.isnull);
	return facts;
}

/* Adds bytes to a batch's. */
void
batch_append(int64 id, Span bytes)
{
	bytea *part = palloc(VARHDRSZ + Min(bytes.length, BATCH_PART_BYTES));

	for (int done = 0; done < bytes.length; done += BATCH_PART_BYTES)
	{
		int length = Min(bytes.length - done, BATCH_PART_BYTES);

		SET_VARSIZE(part, VARHDRSZ + length);
		memcpy(VARDATA(part), bytes.data + done, length);
		store_run(
			"INSERT INTO winnow._batch_part SELECT $1, coalesce((SELECT position + 1 "
			"FROM winnow._batch_part WHERE batch_id = $1 ORDER BY position DESC LIMIT 1), 0), $2",
			ARGS(arg_int(id), arg_datum(BYTEAOID, PointerGetDatum(part))));
	}
	pfree(part);
}

/* Removes a batch's bytes. */
void
batch_drop_bytes(int64 id)
{
	store_run("DELETE FROM winnow._batch_part WHERE batch_id = $1", ARGS(arg_int(id)));
}

/* Hands on a part. */
static void
take_part(TupleTableSlot *row, void *arg)
{
	PartReader *reader = arg;

	reader->found = true;
	reader->function(span_of_datum(row->tts_values[0]), reader->arg);
}

/* Reads one part of a batch's bytes. */
bool
batch_read_part(int64 id, int position, BatchPartFunction function, void *arg)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow part", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	PartReader reader = {function, arg, false};

	store_each("SELECT content FROM winnow._batch_part WHERE batch_id = $1 AND position = $2",
	           ARGS(arg_int(id), arg_datum(INT4OID, Int32GetDatum(position))), NIL, take_part,
	           &reader);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return reader.found;
}

/* Lets go of a dropped source's batches. */
void
batches_abandon(const char *target, const char *source)
{
	store_run("WITH sent AS (DELETE FROM winnow._sent WHERE (target, source) = ($1, $2)), "
	          "seen AS (DELETE FROM winnow._collected WHERE (target, source) = ($1, $2)), "
	          "cancels AS (DELETE FROM winnow._cancels WHERE (target, source) = ($1, $2)) "
	          "UPDATE winnow._batch SET state = 'discarded', why = 'its source was dropped', "
	          "changed_at = clock_timestamp(), changed_by = $3 "
	          "WHERE (target, source) = ($1, $2) AND state IN ('pending', 'blocked')",
	          ARGS(arg_text(target), arg_text(source), arg_user()));
}

/* Frees bytes. A cancelled batch is still open, unless its error profile's retention has passed. */
int64
batches_purge(TimestampTz cutoff)
{
	SqlResult *purged = store_run(
		"WITH done AS (UPDATE winnow._batch SET purged = true, "
		"  state = CASE state WHEN 'receiving' THEN 'discarded' ELSE state END "
		"  WHERE NOT purged AND pg_has_role($2::oid, owner, 'USAGE') AND CASE state "
		"    WHEN 'cancelled' THEN keep_until <= clock_timestamp() "
		"    ELSE state NOT IN ('pending', 'blocked') AND changed_at <= $1 END RETURNING batch_id), "
		"parts AS (DELETE FROM winnow._batch_part WHERE batch_id IN (TABLE done)) "
		"SELECT count(*) FROM done",
		ARGS(arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(cutoff)), arg_role(GetUserId())));

	return sql_int(purged, 0, "count");
}

void
batches_forget(TimestampTz cutoff)
{
	store_run(
		"WITH gone AS (DELETE FROM winnow._batch WHERE batch_id IN ("
		"  SELECT batch_id FROM winnow._batch WHERE batch_id IN ("
		"    SELECT batch_id FROM (SELECT batch_id, row_number() OVER (PARTITION BY target, source "
		"      ORDER BY batch_id DESC) AS nth FROM winnow._batch) AS b WHERE nth > $3 "
		"    EXCEPT SELECT batch_id FROM winnow._input "
		"    EXCEPT SELECT batch_id FROM winnow._sent WHERE last_at > $1 "
		"    EXCEPT SELECT unnest(batch_ids) FROM winnow._collected) "
		"  AND purged AND changed_at <= $1 AND pg_has_role($2::oid, owner, 'USAGE') "
		"  FOR UPDATE SKIP LOCKED) RETURNING batch_id) "
		"DELETE FROM winnow._sent WHERE batch_id IN (TABLE gone)",
		ARGS(arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(cutoff)), arg_role(GetUserId()),
	         arg_int(BATCHES_KEPT)));
}

static void
append_part(Span bytes, void *out)
{
	appendBinaryStringInfo(out, bytes.data, bytes.length);
}

bool
batch_copy_part(int64 id, int position, StringInfo out)
{
	return batch_read_part(id, position, append_part, out);
}
