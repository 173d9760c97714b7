/* Applying standing corrections to the rows that they have met. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "ledger/corrections.h"
#include "ledger/place.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "run/correction/feeding.h"
#include "run/correction/remembered.h"
#include "run/evidence/evidence.h"

/* One row while its corrections are applied. */
typedef struct Mending
{
	Datum *values;
	bool *nulls;
	bool malformed;
	KeptRow delivered;
	int64 first_reject_id; /* 0 until one applies */
	bool written_off;
} Mending;

/* Accounts for rows that write-offs have removed. */
void
remembered_count_written_off(const Remembered *remembered, int64 rows)
{
	remembered->write_offs->rows += rows;
	remembered->write_offs->change -= rows;
	remembered->input->record.counts.deleted += rows;
}

/* The row that the next match is for. */
static int64
next_matched(const Remembered *remembered)
{
	const TupleTableSlot *match = remembered->matches ? remembered->matches->slot : NULL;

	return match == NULL || TTS_EMPTY(match) ? PG_INT64_MAX
	                                         : DatumGetInt64(match->tts_values[MATCH_ROW]);
}

/* The columns that feed the fields of some paths. */
static Bitmapset *
columns_of_paths(const Remembered *remembered, Datum paths)
{
	Bitmapset *fields = NULL;
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, strings_from_array(paths))
		if (!fields_of_path(remembered->input->binding, lfirst(cell), &fields))
			return columns_all(remembered->input);
	for (int field = -1; (field = bms_next_member(fields, field)) >= 0;)
	{
		if (remembered->feeding[field] == NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(remembered->memory);

			remembered->feeding[field] = columns_feeding(remembered->input, field);
			MemoryContextSwitchTo(caller);
		}
		columns = bms_add_members(columns, remembered->feeding[field]);
	}
	return columns ? columns : columns_all(remembered->input);
}

/*
 * The columns that must be as they were for a correction to hold: the one that it fixed, or those
 * that it was written off for. A key that was itself at fault may stand for other rows too.
 */
static Bitmapset *
corrected_columns(const Remembered *remembered, const TupleTableSlot *match, int column)
{
	bool has_paths = !match->tts_isnull[MATCH_PATHS];

	if (has_paths && remembered_about_key(remembered, match->tts_values[MATCH_PATHS]))
		return columns_all(remembered->input);
	if (column >= 0 && !bms_is_member(column, remembered->key_columns))
		return bms_make_singleton(column);
	if (column < 0 && has_paths && DatumGetBool(match->tts_values[MATCH_PATHS_SUFFICE]))
		return columns_of_paths(remembered, match->tts_values[MATCH_PATHS]);
	return columns_all(remembered->input);
}

/* Has the source delivered the values that a correction was made for? */
static bool
still_holds(const Remembered *remembered, const Mending *mending, const TupleTableSlot *match,
            int column)
{
	const KeptRow *now = &mending->delivered;
	const Bitmapset *columns;
	KeptRow then;

	if (mending->malformed)
		return true;
	if (DatumGetBool(match->tts_values[MATCH_REPEAT_GONE]))
		return false;
	then = kept_row(match->tts_values[MATCH_DELIVERED]);
	columns = corrected_columns(remembered, match, column);
	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		if (then.nulls[i] != now->nulls[i] ||
		    (!now->nulls[i] && !datum_image_eq(then.texts[i], now->texts[i], false, -1)))
			return false;
	return true;
}

/* Applies one correction, or notes that it has lapsed. New values go in the chunk's memory. */
static void
apply_match(const Remembered *remembered, Mending *mending, const TupleTableSlot *match,
            const Chunk *chunk)
{
	bool is_fix = !match->tts_isnull[MATCH_COLUMN];
	int column =
		is_fix ? desc_find(chunk->desc, TextDatumGetCString(match->tts_values[MATCH_COLUMN])) : -1;
	MemoryContext caller;

	if ((is_fix && column < 0) || !still_holds(remembered, mending, match, column))
	{
		spool_put(remembered->lapsed, &match->tts_values[MATCH_CORRECTION], (bool[]){false});
		return;
	}
	mending->first_reject_id = DatumGetInt64(match->tts_values[MATCH_FIRST_REJECT]);
	mending->written_off = mending->written_off || !is_fix;
	if (!is_fix)
		return;
	mending->nulls[column] = match->tts_isnull[MATCH_VALUE];
	if (mending->nulls[column])
		return;
	caller = MemoryContextSwitchTo(chunk->memory);
	mending->values[column] =
		restore_value(remembered->restorer, column,
	                  PointerGetDatum(PG_DETOAST_DATUM_COPY(match->tts_values[MATCH_VALUE])));
	MemoryContextSwitchTo(caller);
}

/*
 * Applies the corrections of the chunk's last row. A fixed one may yet be rejected, with its
 * history.
 */
static void
mend_last_row(Remembered *remembered, Chunk *chunk, bool malformed)
{
	Input *input = remembered->input;
	int64 row = chunk_row_number(chunk, chunk->nrows - 1);
	MemoryContext caller = MemoryContextSwitchTo(remembered->scratch);
	Mending mending = {.values = chunk_values(chunk, chunk->nrows - 1),
	                   .nulls = chunk_nulls(chunk, chunk->nrows - 1),
	                   .malformed = malformed};
	Datum delivered = render_array(remembered->renderer, mending.values, mending.nulls);
	uint64 digest = render_digest(remembered->renderer, mending.values, mending.nulls, 0);

	current_place.row = row;
	observer_row_begin(input->evidence->corrections, chunk);
	mending.delivered = kept_row(delivered);
	for (; next_matched(remembered) == row; spool_next(remembered->matches))
		apply_match(remembered, &mending, remembered->matches->slot, chunk);
	if (mending.written_off)
	{
		chunk->nrows--;
		remembered_count_written_off(remembered, 1);
	}
	else if (mending.first_reject_id != 0)
	{
		remembered->fixes->rows++;
		spool_put(input->rejects->carried,
		          (Datum[]){Int64GetDatum(row), 0, Int64GetDatum(mending.first_reject_id), 0,
		                    Int64GetDatum(row), UInt64GetDatum(digest), delivered,
		                    render_array(remembered->renderer, mending.values, mending.nulls), 0},
		          (bool[]){false, true, false, true, false, malformed, false, false, true});
	}
	observer_row_end(input->evidence->corrections, chunk, mending.written_off);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(remembered->scratch);
}

/* Adds the next row to a chunk: one that was read, or nulls for a corrected malformed record. */
static bool
take_row(Remembered *remembered, Chunk *chunk)
{
	Spool *read = remembered->input->rejects->as_read;
	int64 matched = next_matched(remembered);
	int64 row = TTS_EMPTY(read->slot) ? PG_INT64_MAX
	                                  : DatumGetInt64(read->slot->tts_values[chunk->width - 1]);

	if (Min(row, matched) == PG_INT64_MAX)
		return false;
	if (matched < row)
	{
		memset(chunk_nulls(chunk, chunk->nrows), true, chunk->width - 1);
		chunk_nulls(chunk, chunk->nrows)[chunk->width - 1] = false;
		chunk_values(chunk, chunk->nrows++)[chunk->width - 1] = Int64GetDatum(matched);
	}
	else
	{
		chunk_add_copy(chunk, read->slot);
		spool_next(read);
	}
	if (matched <= row)
		mend_last_row(remembered, chunk, matched < row);
	return true;
}

/* Fills a chunk with corrected rows. */
static bool
remembered_next(RowStream *self, Chunk *chunk)
{
	Remembered *remembered = (Remembered *) self;
	Persona persona = rendering_enter(remembered->input->source);

	place_enter("step", "fixes");
	chunk_reset(chunk);
	while (!chunk_is_full(chunk) && take_row(remembered, chunk))
		continue;
	place_leave();
	persona_leave(persona);
	return chunk->nrows > 0;
}

/* Ends the steps, and the corrections that have lapsed. */
static void
remembered_close(RowStream *self)
{
	Remembered *remembered = (Remembered *) self;

	if (remembered->fixes != NULL)
		remembered->fixes->status = "succeeded";
	if (remembered->write_offs != NULL)
		remembered->write_offs->status = "succeeded";
	corrections_lapse(remembered->lapsed);
	spool_free(remembered->lapsed);
	spool_free(remembered->matches);
}

/* The delivery's rows, corrected. */
RowStream *
remembered_rows(Remembered *remembered)
{
	const Input *input = remembered->input;
	double started = clock_seconds();

	remembered_match(remembered);
	(remembered->fixes ? remembered->fixes : remembered->write_offs)->seconds =
		clock_seconds() - started;
	remembered->stream = (RowStream){remembered_next, remembered_close};
	remembered->lapsed = spool_create("winnow_lapsed", desc_of("correction_id", INT8OID, NULL));
	remembered->restorer = restorer_create(input->record.columns, remembered->renderer->ncolumns);
	remembered->feeding = palloc0(sizeof(Bitmapset *) * input->binding->fields->natts);
	spool_rewind(input->rejects->as_read);
	spool_next(input->rejects->as_read);
	if (remembered->matches != NULL)
	{
		spool_rewind(remembered->matches);
		spool_next(remembered->matches);
	}
	return &remembered->stream;
}
