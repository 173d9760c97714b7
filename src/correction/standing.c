/* Applying standing corrections to the rows that they are for. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "correction/feeding.h"
#include "correction/standing.h"
#include "ledger/corrections.h"
#include "ledger/place.h"
#include "pg/compat.h"
#include "pg/text.h"
#include "pipeline/reading.h"
#include "pipeline/rendering.h"
#include "report/evidence/evidence.h"

/* The columns of the corrections that a chunk's rows have matched, in the order of the rows. */
enum
{
	MATCH_ROW,
	MATCH_CORRECTION,
	MATCH_FIRST_REJECT,
	MATCH_COLUMN,
	MATCH_VALUE,
	MATCH_DELIVERED,
	MATCH_PATHS,
	MATCH_PATHS_SUFFICE
};

typedef struct CorrectedFeed
{
	Feed feed;
	const Corrections *corrections;
	Probe *probe;
	Chunk *read;
	Chunk *corrected;
	Spool *lapsed;
	Restorer *restorer;
	Bitmapset **feeding; /* by field, once asked for */
	MemoryContext memory;
} CorrectedFeed;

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

void
corrections_count_written_off(const Corrections *corrections, int64 rows)
{
	corrections->write_offs->rows += rows;
	corrections->write_offs->change -= rows;
	corrections->input->record.counts.deleted += rows;
}

/* The columns that feed the fields of some paths. */
static Bitmapset *
columns_of_paths(const CorrectedFeed *self, Datum paths)
{
	Bitmapset *fields = NULL;
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, strings_from_array(paths))
		if (!fields_of_path(self->corrections->input->binding, lfirst(cell), &fields))
			return columns_all(self->corrections->input);
	for (int field = -1; (field = bms_next_member(fields, field)) >= 0;)
	{
		if (self->feeding[field] == NULL)
		{
			MemoryContext caller = MemoryContextSwitchTo(self->memory);

			self->feeding[field] = columns_feeding(self->corrections->input, field);
			MemoryContextSwitchTo(caller);
		}
		columns = bms_add_members(columns, self->feeding[field]);
	}
	return columns ? columns : columns_all(self->corrections->input);
}

/*
 * The columns that must be as they were for a correction to hold: the one that it fixed, or those
 * that it was written off for. A key that was itself at fault may stand for other rows too.
 */
static Bitmapset *
corrected_columns(const CorrectedFeed *self, const TupleTableSlot *match, int column)
{
	bool has_paths = !match->tts_isnull[MATCH_PATHS];

	if (has_paths && corrections_are_about_key(self->corrections, match->tts_values[MATCH_PATHS]))
		return columns_all(self->corrections->input);
	if (column >= 0 && !bms_is_member(column, self->corrections->key_columns))
		return bms_make_singleton(column);
	if (column < 0 && has_paths && DatumGetBool(match->tts_values[MATCH_PATHS_SUFFICE]))
		return columns_of_paths(self, match->tts_values[MATCH_PATHS]);
	return columns_all(self->corrections->input);
}

/* Has the source delivered the values that a correction was made for? */
static bool
still_holds(const CorrectedFeed *self, const Mending *mending, const TupleTableSlot *match,
            int column)
{
	const KeptRow *now = &mending->delivered;
	const Bitmapset *columns;
	KeptRow then;

	if (mending->malformed)
		return true;
	then = kept_row(match->tts_values[MATCH_DELIVERED]);
	columns = corrected_columns(self, match, column);
	for (int i = -1; (i = bms_next_member(columns, i)) >= 0;)
		if (then.nulls[i] != now->nulls[i] ||
		    (!now->nulls[i] && !datum_image_eq(then.texts[i], now->texts[i], false, -1)))
			return false;
	return true;
}

/* Applies one correction, or notes that it has lapsed. New values go in the chunk's memory. */
static void
apply_match(const CorrectedFeed *self, Mending *mending, const TupleTableSlot *match)
{
	const Chunk *chunk = self->corrected;
	bool is_fix = !match->tts_isnull[MATCH_COLUMN];
	int column =
		is_fix ? desc_find(chunk->desc, TextDatumGetCString(match->tts_values[MATCH_COLUMN])) : -1;
	MemoryContext caller;

	if ((is_fix && column < 0) || !still_holds(self, mending, match, column))
	{
		spool_put(self->lapsed, &match->tts_values[MATCH_CORRECTION], (bool[]){false});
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
		restore_value(self->restorer, column,
	                  PointerGetDatum(PG_DETOAST_DATUM_COPY(match->tts_values[MATCH_VALUE])));
	MemoryContextSwitchTo(caller);
}

static bool
is_for_row(const Spool *matches, int64 row)
{
	return !TTS_EMPTY(matches->slot) && DatumGetInt64(matches->slot->tts_values[MATCH_ROW]) == row;
}

/* A correction from another database has a negative id, and no reject here, so it counts as 0. */
static void
note_written_off(const CorrectedFeed *self, int64 first_reject_id)
{
	Input *input = self->corrections->input;
	MemoryContext caller = MemoryContextSwitchTo(self->memory);

	corrections_count_written_off(self->corrections, 1);
	if (input->state.written_off == NULL)
		input->state.written_off = rowset_create();
	rowset_add(input->state.written_off, Max(first_reject_id, 0));
	MemoryContextSwitchTo(caller);
}

/*
 * Applies a row's corrections, and returns whether it stays. A fixed row may yet be rejected, so
 * its history is kept.
 */
static bool
mend_row(const CorrectedFeed *self, int n, Spool *matches)
{
	const Corrections *corrections = self->corrections;
	const Renderer *renderer = corrections->renderer;
	int64 row = chunk_row_number(self->corrected, n);
	MemoryContext caller = MemoryContextSwitchTo(corrections->scratch);
	Mending mending = {.values = chunk_values(self->corrected, n),
	                   .nulls = chunk_nulls(self->corrected, n),
	                   .malformed = self->read->nrows == 0};
	Datum delivered = render_array(renderer, mending.values, mending.nulls);
	uint64 digest = render_digest(renderer, mending.values, mending.nulls, 0);

	current_place.row = row;
	mending.delivered = kept_row(delivered);
	for (; is_for_row(matches, row); spool_next(matches))
		apply_match(self, &mending, matches->slot);
	if (mending.written_off)
		note_written_off(self, mending.first_reject_id);
	else if (mending.first_reject_id != 0)
	{
		corrections->fixes->rows++;
		spool_put(corrections->input->result.rejects->carried,
		          (Datum[]){Int64GetDatum(row), 0, Int64GetDatum(mending.first_reject_id), 0,
		                    Int64GetDatum(row), UInt64GetDatum(digest), delivered,
		                    render_array(renderer, mending.values, mending.nulls), 0},
		          (bool[]){false, true, false, true, false, mending.malformed, false, false, true});
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(corrections->scratch);
	return !mending.written_off;
}

/* A bigint[] of the numbers at some offset in each of a list's members. */
static SqlArg
arg_numbers(const List *members, Size offset)
{
	ArrayBuildState *numbers = initArrayResult(INT8OID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach (cell, members)
		accumArrayResult(numbers, Int64GetDatum(*(int64 *) ((char *) lfirst(cell) + offset)), false,
		                 INT8OID, CurrentMemoryContext);
	return arg_datum(INT8ARRAYOID, makeArrayResult(numbers, CurrentMemoryContext));
}

/* The standing corrections of each match, m. OFFSET 0 makes the plan look each one up by its id. */
#define OF_MATCH                                                                                   \
	"LATERAL (SELECT * FROM winnow._correction WHERE first_reject_id = m.first_reject OFFSET 0) "  \
	"AS c WHERE " STANDING

static Spool *
read_matches(const Input *input, const List *matches)
{
	return store_spool("winnow_matches",
	                   "SELECT row, correction_id, first_reject_id, column_name, new_value, "
	                   "winnow._rearrange(delivered, columns, $4), paths, paths_suffice "
	                   "FROM unnest($5, $6) AS m (row, first_reject), " OF_MATCH
	                   " ORDER BY row, correction_id",
	                   ARGS(STANDING_FOR(input), arg_numbers(matches, offsetof(Match, row)),
	                        arg_numbers(matches, offsetof(Match, first_reject_id))),
	                   NIL);
}

/* A malformed record has no values until its fix gives them. */
static void
add_empty_row(Chunk *chunk, int64 number)
{
	memset(chunk->nulls, true, chunk->width - 1);
	chunk->nulls[chunk->width - 1] = false;
	chunk->values[chunk->width - 1] = Int64GetDatum(number);
	chunk->nrows = 1;
}

/* Fills the corrected chunk, from the one that was read. */
static void
correct_chunk(const CorrectedFeed *self, const List *found)
{
	Input *input = self->corrections->input;
	Chunk *chunk = self->corrected;
	SavedUserContext saved_user = rendering_enter(input->source);
	MemoryContext caller = MemoryContextSwitchTo(self->read->memory);
	Spool *matches = read_matches(input, found);
	int kept = 0;

	chunk_reset(chunk);
	chunk_share(chunk, self->read);
	if (chunk->nrows == 0)
		add_empty_row(chunk, ((const Match *) linitial(found))->row);
	input_note_row(input, chunk_row_number(chunk, chunk->nrows - 1));
	observer_chunk_begin(input->result.evidence->corrections, chunk);
	spool_next(matches);
	for (int row = 0; row < chunk->nrows; row++)
		if (!is_for_row(matches, chunk_row_number(chunk, row)) || mend_row(self, row, matches))
			chunk_copy_row(chunk, kept++, chunk, row);
	chunk->nrows = kept;
	spool_free(matches);
	MemoryContextSwitchTo(caller);
	observer_chunk_end(input->result.evidence->corrections, chunk);
	user_context_leave(saved_user);
}

static bool
corrected_next(Feed *feed)
{
	const CorrectedFeed *self = (CorrectedFeed *) feed;
	const Corrections *corrections = self->corrections;
	List *matches;
	double started;

	if (!probe_next(self->probe, self->read, &matches))
		return false;
	feed->rows = matches ? self->corrected : self->read;
	if (matches == NIL)
		return true;
	started = clock_seconds();
	place_enter("step", "fixes");
	correct_chunk(self, matches);
	place_leave();
	(corrections->fixes ? corrections->fixes : corrections->write_offs)->seconds +=
		clock_seconds() - started;
	return true;
}

static void
note_lapsed(TupleTableSlot *row, void *lapsed)
{
	spool_put(lapsed, row->tts_values, row->tts_isnull);
}

/* A shard has no ledger, so it leaves the lapsed corrections to its coordinator. */
static void
keep_lapsed(Spool *lapsed, Spool *kept)
{
	for (spool_rewind(lapsed); spool_next(lapsed) != NULL;)
		spool_put(kept, lapsed->slot->tts_values, lapsed->slot->tts_isnull);
}

/* Ends the steps, and the corrections that have lapsed. */
static void
corrected_close(Feed *feed)
{
	const CorrectedFeed *self = (CorrectedFeed *) feed;
	const Corrections *corrections = self->corrections;
	const List *gone = probe_end(self->probe);

	if (gone != NIL)
		store_each("SELECT correction_id FROM unnest($5) AS m (first_reject), " OF_MATCH,
		           ARGS(STANDING_FOR(corrections->input), arg_numbers(gone, 0)), NIL, note_lapsed,
		           self->lapsed);
	if (source_is_shard(corrections->input->source))
		keep_lapsed(self->lapsed, corrections->input->context->lapsed);
	else
		corrections_lapse(self->lapsed);
	spool_free(self->lapsed);
	chunk_free(self->read);
	chunk_free(self->corrected);
	if (corrections->fixes != NULL)
		corrections->fixes->status = "succeeded";
	if (corrections->write_offs != NULL)
		corrections->write_offs->status = "succeeded";
}

Feed *
corrections_feed(Corrections *corrections, RowStream *rows)
{
	const Input *input = corrections->input;
	CorrectedFeed *self = palloc(sizeof(CorrectedFeed));
	Chunk *read = chunk_create(input->stage->columns);

	*self = (CorrectedFeed){
		.feed = {corrected_next, corrected_close, .read = read},
		.corrections = corrections,
		.probe = probe_begin(corrections, rows),
		.read = read,
		.corrected = chunk_create(read->desc),
		.lapsed = spool_create("winnow_lapsed", desc_of("correction_id", INT8OID, NULL)),
		.restorer = restorer_create(input->record.columns, corrections->renderer->ncolumns),
		.feeding = palloc0(sizeof(Bitmapset *) * input->binding->fields->natts),
		.memory = CurrentMemoryContext};
	return &self->feed;
}
