/* Reading open rejects again, from the text that the ledger keeps. */
#include "postgres.h"

#include "utils/memutils.h"

#include "intake/batch_intake.h"
#include "intake/rejected.h"
#include "ledger/kept_row.h"
#include "ledger/planning.h"
#include "pg/relation.h"
#include "value/guard.h"

typedef struct RejectIntake
{
	Intake intake;
	SqlArg ids; /* the target's lock keeps them open */
} RejectIntake;

typedef struct Gathering
{
	Spool *carried;
	int64 last_row;
	MemoryContext scratch;
} Gathering;

typedef struct RejectStream
{
	RowStream stream;
	InputRecord *record;
	Rejects *rejects;
	int from; /* the carried column with the values */
	Restorer *restorer;
	Chunk *chunk;
	int column; /* being restored */
} RejectStream;

/* Keeps a reject. It keeps its number too, unless a row of another delivery has taken that. */
static void
gather(TupleTableSlot *row, void *arg)
{
	Gathering *gathering = arg;
	MemoryContext caller = MemoryContextSwitchTo(gathering->scratch);
	Datum values[CARRIED_COLUMNS];

	for (int i = 0; i < CARRIED_COLUMNS; i++)
		values[i] = row->tts_isnull[i] || TupleDescAttr(row->tts_tupleDescriptor, i)->attbyval
		                ? row->tts_values[i]
		                : PointerGetDatum(PG_DETOAST_DATUM_PACKED(row->tts_values[i]));
	gathering->last_row = Max(gathering->last_row + 1, DatumGetInt64(values[CARRIED_ROW]));
	values[CARRIED_ROW] = Int64GetDatum(gathering->last_row);
	spool_put(gathering->carried, values, row->tts_isnull);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(gathering->scratch);
}

/* Turns a row's texts into values. */
static void
restore_row(void *arg, int row)
{
	RejectStream *stream = arg;
	Datum *values = chunk_values(stream->chunk, row);

	for (stream->column = 0; stream->column < stream->chunk->width - 1; stream->column++)
		if (!chunk_nulls(stream->chunk, row)[stream->column])
			values[stream->column] =
				restore_value(stream->restorer, stream->column, values[stream->column]);
}

/* Rejects a row again, whose column has since been given a type that cannot hold its value. */
static bool
refuse_row(void *arg, int row, const ErrorData *error)
{
	const RejectStream *stream = arg;
	const char *column = desc_name(stream->chunk->desc, stream->column);
	FindingSink *sink = &stream->rejects->sink;

	if (!error_is_about_data(error))
		return false;
	sink->add(sink, &(Finding){chunk_row_number(stream->chunk, row), SEVERITY_ERROR,
	                           psprintf("%s.type", column), column, "type", NULL, NULL,
	                           psprintf("%s: %s", column, error->message)});
	stream->record->counts.read++;
	return true;
}

/* Fills a chunk with texts. */
static void
take_texts(const RejectStream *stream, Chunk *chunk)
{
	const TupleTableSlot *row;

	while (!chunk_is_full(chunk) && (row = spool_next(stream->rejects->carried)) != NULL)
	{
		KeptRow kept;

		if (row->tts_isnull[stream->from])
			continue;
		kept = kept_row(PointerGetDatum(PG_DETOAST_DATUM_COPY(row->tts_values[stream->from])));
		Assert(kept.count == chunk->width - 1);
		memcpy(chunk_values(chunk, chunk->nrows), kept.texts, sizeof(Datum) * kept.count);
		memcpy(chunk_nulls(chunk, chunk->nrows), kept.nulls, sizeof(bool) * kept.count);
		chunk_values(chunk, chunk->nrows)[kept.count] = row->tts_values[CARRIED_ROW];
		chunk_nulls(chunk, chunk->nrows++)[kept.count] = false;
	}
}

/* Gives a chunk's texts their types, and leaves out the rows where that fails. */
static void
restore_chunk(RejectStream *stream, Chunk *chunk)
{
	int kept = 0;

	stream->chunk = chunk;
	guard_rows(&(Guarded){NULL, restore_row, refuse_row, stream}, chunk->nrows);
	for (int row = 0; row < chunk->nrows; row++)
		if (!rowset_has(stream->rejects->rejected, chunk_row_number(chunk, row)))
			chunk_copy_row(chunk, kept++, chunk, row);
	chunk->nrows = kept;
}

/* Reads a chunk. */
static bool
rejects_next(RowStream *self, Chunk *chunk)
{
	RejectStream *stream = (RejectStream *) self;
	MemoryContext caller = MemoryContextSwitchTo(chunk->memory);
	bool found;

	do
	{
		chunk_reset(chunk);
		take_texts(stream, chunk);
		found = chunk->nrows > 0;
		if (found && !stream->restorer->all_text)
			restore_chunk(stream, chunk);
	} while (found && chunk->nrows == 0);
	MemoryContextSwitchTo(caller);
	return found;
}

/* The rows stay with the rejects. */
static void
rejects_close(RowStream *self)
{
	pfree(self);
}

/* The carried rejects that have values in a column, as rows of a type. */
static RowStream *
stream_from(InputRecord *record, Rejects *rejects, int from, TupleDesc desc)
{
	RejectStream *stream = palloc(sizeof(RejectStream));

	*stream = (RejectStream){.stream = {rejects_next, rejects_close},
	                         .record = record,
	                         .rejects = rejects,
	                         .from = from,
	                         .restorer = restorer_create(desc, desc->natts - 1)};
	spool_rewind(rejects->carried);
	return &stream->stream;
}

/*
 * Gathers the rejects in today's columns. A row that a rule added cannot be given a field that has
 * been mapped since, so it stays as it is.
 */
static RowStream *
rejects_open(Intake *intake, InputRecord *record, Rejects *rejects)
{
	Gathering gathering = {
		rejects->carried, 0,
		AllocSetContextCreate(CurrentMemoryContext, "winnow gather", ALLOCSET_DEFAULT_SIZES)};
	Persona planning = planning_by_id();

	store_each(
		"SELECT row_number, reject_id, coalesce(first_reject_id, reject_id), coalesce(delivery_id, j.input_id), "
		"row_number, row_digest, winnow._rearrange(delivered, columns, $2), "
		"winnow._rearrange(original, columns, $2), "
		"CASE WHEN original IS NULL THEN winnow._rearrange(transformed, fields, $3) END "
		"FROM winnow._reject AS j" WITH_INPUT "WHERE reject_id = ANY ($1) "
		"AND (original IS NOT NULL OR fields @> $3) ORDER BY original IS NULL, row_number, reject_id",
		ARGS(((RejectIntake *) intake)->ids,
	         arg_list(list_delete_last(desc_names(record->columns))),
	         arg_list(list_delete_last(desc_names(record->fields)))),
		NIL, gather, &gathering);
	persona_leave(planning);
	MemoryContextDelete(gathering.scratch);
	return stream_from(record, rejects, CARRIED_ORIGINAL, record->columns);
}

/* The rejects that a rule had added. */
RowStream *
rejected_added_rows(InputRecord *record, Rejects *rejects)
{
	return stream_from(record, rejects, CARRIED_PUSHED, record->fields);
}

/*
 * The intakes of a source's rejects. All from the origin are one, as a group may span its
 * deliveries. A malformed record has nothing to read until it is fixed.
 */
List *
intakes_of_rejects(const Source *source)
{
	SqlResult *batches = store_run(
		"SELECT batch_id, array_agg(reject_id) AS ids FROM winnow._reject AS j" WITH_INPUT
		"WHERE (j.target, j.source, owner) = ($1, $2, $3) AND state IN ('open', 'fixed') AND NOT provisional "
		"AND (original IS NOT NULL OR transformed IS NOT NULL) GROUP BY 1 ORDER BY 1 NULLS FIRST",
		ARGS(arg_text(source->target->name), arg_text(source->name),
	         arg_role(source->target->scope->owner)));
	List *intakes = NIL;

	for (int i = 0; i < batches->nrows; i++)
	{
		RejectIntake *waiting = palloc(sizeof(RejectIntake));
		int64 batch_id = sql_int(batches, i, "batch_id");

		waiting->intake = (Intake){.source = batch_source(source, batch_id),
		                           .batch_id = batch_id,
		                           .is_origin = batch_id == 0,
		                           .open = rejects_open};
		waiting->ids.type = INT8ARRAYOID;
		waiting->ids.value = sql_datum(batches, i, "ids", &waiting->ids.isnull);
		intakes = lappend(intakes, waiting);
	}
	return intakes;
}
