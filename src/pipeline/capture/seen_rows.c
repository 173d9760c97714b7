/* What an input shows of the rows that earlier ones rejected, for winnow.compare. */
#include "postgres.h"

#include "pipeline/capture/seen_rows.h"

/* Starts following an input. The numbers of a shard's rows, or of rejects, would say nothing. */
void
seen_rows_begin(Input *input, bool watches)
{
	SeenRows *seen = &input->result.seen_rows;
	MemoryContext caller;

	if (source_is_shard(input->source) || input->context->run.reprocess ||
	    input->context->replay != NULL)
		return;
	caller = MemoryContextSwitchTo(input->context->memory);
	seen->unpushed = rowset_create();
	if (watches)
		seen->digests = spool_create_for(input->context->keeper, "winnow_seen_rows",
		                                 desc_of("digest", INT8OID, "is_left_out", BOOLOID, NULL));
	MemoryContextSwitchTo(caller);
}

/* Notes that no row was pushed between the last one and this. */
static void
skip_to(SeenRows *seen, int64 row)
{
	while (++seen->last_pushed < row)
		rowset_add(seen->unpushed, seen->last_pushed);
}

/* Notes the rows that a chunk leaves out. Its numbers rise. */
void
seen_rows_pushed(Input *input, const Chunk *pushed)
{
	SeenRows *seen = &input->result.seen_rows;

	if (seen->unpushed == NULL)
		return;
	if (chunk_row_number(pushed, pushed->nrows - 1) == seen->last_pushed + pushed->nrows)
		seen->last_pushed += pushed->nrows;
	else
		for (int i = 0; i < pushed->nrows; i++)
			skip_to(seen, chunk_row_number(pushed, i));
}

/* Notes a hash, unless its row is rejected again. */
void
seen_rows_add(const Input *input, uint64 digest, int64 row)
{
	const SeenRows *seen = &input->result.seen_rows;
	bool is_left_out =
		seen->digests != NULL && (row > seen->last_pushed || rowset_has(seen->unpushed, row));

	if (seen->digests != NULL && !rowset_has(input->state.fates.rejected, row))
		spool_put(seen->digests, (Datum[]){UInt64GetDatum(digest), BoolGetDatum(is_left_out)},
		          (bool[]){false, false});
}

/* Notes the rows that were removed after the last pushed one. */
void
seen_rows_end(Input *input)
{
	if (input->result.seen_rows.unpushed != NULL)
		skip_to(&input->result.seen_rows, input->result.rejects->last_read + 1);
}

/* Writes the seen rows. */
void
seen_rows_record(const Input *input)
{
	Spool *seen_rows = input->result.seen_rows.digests;

	if (seen_rows != NULL && seen_rows->count > 0)
		store_run_over(
			"INSERT INTO winnow._sighting SELECT $1, array_agg(DISTINCT digest), is_left_out "
			"FROM winnow_seen_rows GROUP BY is_left_out, digest % (1 + $2 / 10000)",
			ARGS(arg_int(input->record.id), arg_int(seen_rows->count)), list_make1(seen_rows));
}
