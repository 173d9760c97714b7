/* What an input shows of the rows that earlier ones rejected, for winnow.compare. */
#include "postgres.h"

#include "exec/checksum.h"
#include "report/evidence/evidence.h"
#include "pipeline/capture/sighting.h"

/* Starts following an input. The numbers of a shard's rows, or of rejects, would say nothing. */
void
sightings_begin(const Input *input, bool watches)
{
	Evidence *evidence = input->evidence;
	MemoryContext caller;

	if (source_is_shard(input->source) || input->unit->run->options.reprocess ||
	    input->unit->replay != NULL)
		return;
	caller = MemoryContextSwitchTo(input->unit->memory);
	evidence->unpushed = rowset_create();
	if (watches)
		evidence->sightings =
			spool_create_for(input->unit->keeper, "winnow_sightings",
		                     desc_of("digest", INT8OID, "is_left_out", BOOLOID, NULL));
	MemoryContextSwitchTo(caller);
}

/* Notes that no row was pushed between the last one and this. */
static void
skip_to(Evidence *evidence, int64 row)
{
	while (++evidence->last_pushed < row)
		rowset_add(evidence->unpushed, evidence->last_pushed);
}

/* Notes the rows that a chunk leaves out. Its numbers rise. */
void
sightings_pushed(const Input *input, const Chunk *pushed)
{
	Evidence *evidence = input->evidence;

	if (evidence->unpushed == NULL)
		return;
	if (chunk_row_number(pushed, pushed->nrows - 1) == evidence->last_pushed + pushed->nrows)
		evidence->last_pushed += pushed->nrows;
	else
		for (int i = 0; i < pushed->nrows; i++)
			skip_to(evidence, chunk_row_number(pushed, i));
}

/* Notes a hash, unless its row is rejected again. */
void
sightings_add(const Input *input, uint64 digest, int64 row)
{
	const Evidence *evidence = input->evidence;
	bool is_left_out = evidence->sightings != NULL &&
	                   (row > evidence->last_pushed || rowset_has(evidence->unpushed, row));

	if (evidence->sightings != NULL && !rowset_has(input->fates.rejected, row))
		spool_put(evidence->sightings, (Datum[]){UInt64GetDatum(digest), BoolGetDatum(is_left_out)},
		          (bool[]){false, false});
}

/* Notes the rows that were removed after the last pushed one. */
void
sightings_end(const Input *input)
{
	if (input->evidence->unpushed != NULL)
		skip_to(input->evidence, input->rejects->last_read + 1);
}

/* Writes the sightings. */
void
sightings_record(const Input *input)
{
	Spool *sightings = input->evidence->sightings;

	if (sightings != NULL && sightings->count > 0)
		store_run_over(
			"INSERT INTO winnow._sighting SELECT $1, array_agg(DISTINCT digest), is_left_out "
			"FROM winnow_sightings GROUP BY is_left_out, digest % (1 + $2 / 10000)",
			ARGS(arg_int(input->record.id), arg_int(sightings->count)), list_make1(sightings));
}
