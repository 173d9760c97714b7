/* Watching an input's rows as they are read: for winnow.monitor, and for a review. */
#include "postgres.h"

#include "utils/memutils.h"

#include "ledger/progress.h"
#include "pg/query.h"
#include "pg/render.h"
#include "run/unit.h"

/* How many rows an input is likely to have: by the planner, or like the source's last batch. */
static double
expected_rows(const Input *input)
{
	SqlResult *last;

	if (input->intake->is_origin)
		return query_plan(psprintf("SELECT FROM %s", input->source->origin), NULL)
		    ->planTree->plan_rows;
	last = store_run("SELECT rows_read FROM winnow._input WHERE target = $1 AND source = $2 "
	                 "ORDER BY input_id DESC LIMIT 1",
	                 ARGS(arg_text(input->record.target), arg_text(input->source->name)));
	return last->nrows > 0 ? (double) sql_int(last, 0, "rows_read") : 0;
}

/* Shows that an input is being read. */
void
input_watch_begin(Input *input)
{
	input->expected_rows = expected_rows(input);
	progress_step(input->expected_rows, "reading %s", input->source->scope);
}

/* Is the input to be hashed? A batch is known by its id. */
static bool
has_digest(const Input *input)
{
	return input->unit->run->options.digests && input->intake->is_origin;
}

/* Adds a chunk to the input's digest. A sum does not depend on the order of the rows. */
static void
add_to_digest(Input *input, const Chunk *chunk)
{
	Persona persona = rendering_enter(input->source);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow digest", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const Renderer *renderer = renderer_create(chunk->desc, chunk->width - 1);

	for (int row = 0; row < chunk->nrows; row++)
		input->digest +=
			render_digest(renderer, chunk_values(chunk, row), chunk_nulls(chunk, row), 0);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	persona_leave(persona);
}

/* Notes a chunk of rows as they were delivered. */
void
input_watch(Input *input, const Chunk *chunk)
{
	progress_add(chunk->nrows);
	if (has_digest(input))
		add_to_digest(input, chunk);
}

/* Notes that all of them have been read. */
void
input_watch_end(Input *input)
{
	input->digest_is_whole = has_digest(input);
}
