/* Reading an input's rows from its source. */
#include "postgres.h"

#include "exec/chunk_store.h"
#include "ledger/progress.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pipeline/reading.h"

typedef struct Reading
{
	RowStream stream;
	Input *input;
	ReadFunction observe;
	RowStream *rows;
	ChunkStore *copy; /* where the source would not give the same rows again */
} Reading;

void
input_note_row(Input *input, int64 row)
{
	input->stage->last_row = Max(input->stage->last_row, row);
	input->result.rejects->last_read = input->stage->last_row;
}

static bool
reading_next(RowStream *stream, Chunk *chunk)
{
	const Reading *reading = (Reading *) stream;
	Input *input = reading->input;

	if (!reading->rows->next(reading->rows, chunk))
		return false;
	progress_add(chunk->nrows);
	input->record.counts.read += chunk->nrows;
	if (reading->observe != NULL)
		reading->observe(input, chunk);
	input_note_row(input, chunk_row_number(chunk, chunk->nrows - 1));
	if (reading->copy != NULL)
		chunk_store_put(reading->copy, chunk);
	return true;
}

/* The last records may have been rejected before they became rows. */
static void
reading_close(RowStream *stream)
{
	const Reading *reading = (Reading *) stream;
	Input *input = reading->input;

	reading->rows->close(reading->rows);
	input->result.digest_is_whole = input->reader->is_origin;
	for (int64 row = input->stage->last_row;
	     (row = rowset_next(input->state.fates.rejected, row)) > 0;)
		input_note_row(input, row);
}

/* The rows of the source's last input. A file is likely to have about as many. */
static double
rows_last_read(const Input *input)
{
	SqlResult *last =
		store_run("SELECT rows_read FROM winnow._input WHERE target = $1 AND source = $2 "
	              "ORDER BY input_id DESC LIMIT 1",
	              ARGS(arg_text(input->record.target), arg_text(input->source->name)));

	return last->nrows > 0 ? (double) sql_int(last, 0, "rows_read") : 0;
}

/* Might a user's procedure, or a trigger of the target, truncate the origin during the run? */
static bool
origin_may_go(const Input *input)
{
	return input->reader->is_origin &&
	       (input->plan->has_own_procedures || table_has_triggers_or_rules(input->binding->relid));
}

RowStream *
reading_open(Input *input, ReadFunction observe)
{
	SourceReader *reader = input->reader;
	Reading *reading = palloc(sizeof(Reading));

	reader->again = NULL;
	*reading = (Reading){{reading_next, reading_close},
	                     input,
	                     observe,
	                     reader->open(reader, &input->record, input->result.rejects),
	                     NULL};
	input->state.again = reader->again;
	if (input->state.again == NULL || origin_may_go(input))
	{
		if (input->state.again != NULL)
			input->state.again->close(input->state.again);
		reading->copy = chunk_store_create(CurrentResourceOwner);
		input->state.again = chunk_store_stream(reading->copy);
	}
	input->state.expected_rows = reader->is_origin ? reader->expected_rows : rows_last_read(input);
	progress_step(input->state.expected_rows, "reading %s", input->source->scope);
	return &reading->stream;
}
