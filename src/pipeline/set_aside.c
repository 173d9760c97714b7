/* Taking rejected rows out of the chunks, and merging them back in. */
#include "postgres.h"

#include "pipeline/set_aside.h"

typedef struct MergedFeed
{
	Feed feed;
	Feed *others;
	int next_row; /* of the others' chunk; -1 once they have ended */
	bool has_begun;
	const List *spools;
	Chunk *chunk;
} MergedFeed;

bool
rows_set_aside(Chunk *chunk, const RowSet *rows, Spool *aside)
{
	int nrows = chunk->nrows;

	chunk->nrows = 0;
	for (int row = 0; row < nrows; row++)
	{
		if (rowset_has(rows, chunk_row_number(chunk, row)))
			spool_put(aside, chunk_values(chunk, row), chunk_nulls(chunk, row));
		else
			chunk_copy_row(chunk, chunk->nrows++, chunk, row);
	}
	return chunk->nrows < nrows;
}

static int64
number_of(const Spool *spool)
{
	return TTS_EMPTY(spool->slot) ? PG_INT64_MAX
	                              : DatumGetInt64(spool->slot->tts_values[spool->desc->natts - 1]);
}

/* The number of the feed's next row; past all others at its end. */
static int64
next_number(MergedFeed *self)
{
	Feed *others = self->others;

	while (self->next_row >= 0 && (!self->has_begun || self->next_row == others->rows->nrows))
	{
		self->next_row = others->next(others) ? 0 : -1;
		self->has_begun = true;
	}
	return self->next_row < 0 ? PG_INT64_MAX : chunk_row_number(others->rows, self->next_row);
}

static bool
merged_next(Feed *feed)
{
	MergedFeed *self = (MergedFeed *) feed;

	chunk_reset(self->chunk);
	while (!chunk_is_full(self->chunk))
	{
		int64 lowest = next_number(self);
		Spool *from = NULL;
		ListCell *cell;

		foreach (cell, self->spools)
			if (number_of(lfirst(cell)) < lowest)
			{
				from = lfirst(cell);
				lowest = number_of(from);
			}
		if (lowest == PG_INT64_MAX)
			break;
		chunk_add_copy(self->chunk,
		               from ? from->slot : chunk_slot(self->others->rows, self->next_row++));
		if (from != NULL)
			spool_next(from);
	}
	return self->chunk->nrows > 0;
}

static void
merged_close(Feed *feed)
{
	const MergedFeed *self = (MergedFeed *) feed;
	ListCell *cell;

	self->others->close(self->others);
	chunk_free(self->chunk);
	foreach (cell, self->spools)
		spool_free(lfirst(cell));
}

Feed *
feed_with_set_aside(Feed *feed, TupleDesc desc, const List *spools)
{
	MergedFeed *self = palloc(sizeof(MergedFeed));
	Chunk *chunk = chunk_create(desc);
	ListCell *cell;

	Assert(feed->read == NULL);
	*self = (MergedFeed){{merged_next, merged_close, .rows = chunk},
	                     .others = feed,
	                     .spools = spools,
	                     .chunk = chunk};
	foreach (cell, spools)
	{
		spool_rewind(lfirst(cell));
		spool_next(lfirst(cell));
	}
	return &self->feed;
}
