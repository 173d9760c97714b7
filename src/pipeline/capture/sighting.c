/* What an input shows of the rows that earlier ones rejected, for winnow.compare. */
#include "postgres.h"

#include "pipeline/capture/sighting.h"

/* Starts following an input. The numbers of a shard's rows, or of rejects, would say nothing. */
void
sightings_begin(Input *input, bool watches)
{
	Sightings *seen = &input->result.sightings;
	MemoryContext caller;

	if (source_is_shard(input->source) || input->context->reprocess ||
	    input->context->replay != NULL)
		return;
	caller = MemoryContextSwitchTo(input->context->memory);
	seen->unpushed = rowset_create();
	if (watches)
		seen->digests =
			spool_create_for(input->context->keeper, "winnow_sightings",
		                     desc_of("digest", INT8OID, "is_left_out", BOOLOID, NULL));
	MemoryContextSwitchTo(caller);
}

/* Notes that no row was pushed between the last one and this. */
static void
skip_to(Sightings *seen, int64 row)
{
	while (++seen->last_pushed < row)
		rowset_add(seen->unpushed, seen->last_pushed);
}

/* Notes the rows that a chunk leaves out. Its numbers rise. */
void
sightings_pushed(Input *input, const Chunk *pushed)
{
	Sightings *seen = &input->result.sightings;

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
sightings_add(const Input *input, uint64 digest, int64 row)
{
	const Sightings *seen = &input->result.sightings;
	bool is_left_out = seen->digests != NULL &&
	                   (row > seen->last_pushed || rowset_has(seen->unpushed, row));

	if (seen->digests != NULL && !rowset_has(input->state.fates.rejected, row))
		spool_put(seen->digests, (Datum[]){UInt64GetDatum(digest), BoolGetDatum(is_left_out)},
		          (bool[]){false, false});
}

/* Notes the rows that were removed after the last pushed one. */
void
sightings_end(Input *input)
{
	if (input->result.sightings.unpushed != NULL)
		skip_to(&input->result.sightings, input->result.rejects->last_read + 1);
}

/* Writes the sightings. */
void
sightings_record(const Input *input)
{
	Spool *sightings = input->result.sightings.digests;

	if (sightings != NULL && sightings->count > 0)
		store_run_over(
			"INSERT INTO winnow._sighting SELECT $1, array_agg(DISTINCT digest), is_left_out "
			"FROM winnow_sightings GROUP BY is_left_out, digest % (1 + $2 / 10000)",
			ARGS(arg_int(input->record.id), arg_int(sightings->count)), list_make1(sightings));
}
