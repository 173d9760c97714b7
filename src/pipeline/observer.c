/*
 * Seeing what a rule does, by comparing the rows before and after it. Rules know nothing of this.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"

#include "pg/deadline.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/observer.h"

typedef struct Listener
{
	ChangeFunction function;
	void *arg;
} Listener;

/* Adds a listener. */
void
observer_add(Observer **observer, const Stage *stage, const Bitmapset *columns,
             ChangeFunction function, void *arg)
{
	Listener *listener = palloc(sizeof(Listener));

	*listener = (Listener){function, arg};
	if (*observer == NULL)
	{
		*observer = palloc0(sizeof(Observer));
		(*observer)->before = chunk_create(stage->columns);
	}
	(*observer)->listeners = lappend((*observer)->listeners, listener);
	(*observer)->columns = columns
	                           ? bms_add_members((*observer)->columns, columns)
	                           : bms_add_range((*observer)->columns, 0, stage->columns->natts - 1);
}

/* Tells each listener of a change. */
static void
tell(const Observer *observer, const Change *change)
{
	ListCell *cell;

	foreach (cell, observer->listeners)
		((Listener *) lfirst(cell))->function(change, ((Listener *) lfirst(cell))->arg);
}

/* Does a column differ between two rows? */
bool
images_differ(TupleDesc desc, int column, RowImage a, RowImage b)
{
	if (a.nulls[column] || b.nulls[column] || a.values[column] == b.values[column])
		return a.nulls[column] != b.nulls[column];
	return !datum_image_eq(a.values[column], b.values[column],
	                       TupleDescAttr(desc, column)->attbyval,
	                       TupleDescAttr(desc, column)->attlen);
}

/* Has a row come, gone or changed? In a pass, most still point at the same values. */
static bool
is_news(TupleDesc desc, const Change *change)
{
	if (change->before.values == NULL || change->after.values == NULL)
		return true;
	if (memcmp(change->before.values, change->after.values, sizeof(Datum) * desc->natts) == 0 &&
	    memcmp(change->before.nulls, change->after.nulls, desc->natts) == 0)
		return false;
	for (int column = 0; column < desc->natts - 1; column++)
		if (images_differ(desc, column, change->before, change->after))
			return true;
	return false;
}

/* Keeps a chunk as it is. Its values stay in its memory, whatever the rule puts in their place. */
void
observer_chunk_begin(Observer *observer, const Chunk *chunk)
{
	if (observer != NULL)
		chunk_share(observer->before, chunk);
}

/* Tells what became of a chunk's rows. A pass adds none, and keeps their order. */
void
observer_chunk_end(Observer *observer, const Chunk *chunk)
{
	double started;
	int next = 0;

	if (observer == NULL)
		return;
	started = clock_seconds();
	for (int row = 0; row < observer->before->nrows; row++)
	{
		Change change = {chunk_row_number(observer->before, row),
		                 .before = chunk_image(observer->before, row)};

		if (next < chunk->nrows && chunk_row_number(chunk, next) == change.row)
			change.after = chunk_image(chunk, next++);
		if (is_news(chunk->desc, &change))
			tell(observer, &change);
	}
	observer->seconds += clock_seconds() - started;
}

/* The stage's rows by number, with NULL in the columns that nobody looks at. */
static Spool *
spool_stage(const Observer *observer, const Stage *stage)
{
	Spool *spool = spool_create("winnow_observed", stage->columns);
	StringInfo columns = makeStringInfo();
	RowStream *rows;

	for (int column = 0; column < stage->columns->natts - 1; column++)
		appendStringInfo(columns, "CASE WHEN %s THEN %s END, ",
		                 bms_is_member(column, observer->columns) ? "true" : "false",
		                 quote_identifier(desc_name(stage->columns, column)));
	rows = query_stream(psprintf("SELECT %s_row FROM %s%s", columns->data, stage->source->stage,
	                             stage->in_order ? "" : " ORDER BY _row"),
	                    NULL);
	while (rows->next(rows, observer->before))
		spool_put_chunk(spool, observer->before);
	rows->close(rows);
	spool_rewind(spool);
	return spool;
}

/* Keeps the stage as it is. */
void
observer_stage_begin(Observer *observer, const Stage *stage)
{
	double started = clock_seconds();

	if (observer == NULL)
		return;
	observer->stage_before = spool_stage(observer, stage);
	observer->seconds += clock_seconds() - started;
}

/* The number of a spool's current row; past all others at its end. */
static int64
current_number(const Spool *spool)
{
	return TTS_EMPTY(spool->slot) ? PG_INT64_MAX
	                              : DatumGetInt64(spool->slot->tts_values[spool->desc->natts - 1]);
}

/* A spool's current row, if it has this number. */
static RowImage
image_if(const Spool *spool, int64 row)
{
	if (current_number(spool) != row)
		return (RowImage){0};
	return (RowImage){spool->slot->tts_values, spool->slot->tts_isnull};
}

/* Tells what became of the stage's rows. */
void
observer_stage_end(Observer *observer, const Stage *stage)
{
	double started = clock_seconds();
	Spool *before;
	Spool *after;
	int64 row;

	if (observer == NULL)
		return;
	before = observer->stage_before;
	after = spool_stage(observer, stage);
	spool_next(before);
	spool_next(after);
	while ((row = Min(current_number(before), current_number(after))) != PG_INT64_MAX)
	{
		Change change = {row, image_if(before, row), image_if(after, row), false};

		change.is_same = !is_news(stage->columns, &change);
		if (observer->sees_all || !change.is_same)
			tell(observer, &change);
		if (change.before.values != NULL)
			spool_next(before);
		if (change.after.values != NULL)
			spool_next(after);
	}
	spool_free(after);
	spool_free(before);
	observer->seconds += clock_seconds() - started;
}
