/*
 * Standing corrections of rows that a rule adds. No source delivers those, so they are known as
 * pushed.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "correction/standing.h"
#include "pg/compat.h"
#include "pipeline/pushed_rows.h"
#include "pipeline/rendering.h"
#include "report/evidence/evidence.h"
#include "report/evidence/replay.h"

/* The columns of a correction that has met its row. */
enum
{
	MET_ROW,
	MET_DIGEST,
	MET_FIRST_REJECT,
	MET_FIELD,
	MET_VALUE,
	MET_WRITTEN_OFF
};

typedef struct Meetings
{
	Spool *dropped;
	Spool *fixes;
} Meetings;

typedef struct Added
{
	int64 last_read;
	Renderer *renderer;
	Spool *digests;
} Added;

/* Notes those of some pushed rows that a rule added. */
static void
note_added(const Chunk *chunk, void *arg)
{
	const Added *added = arg;

	for (int i = 0; i < chunk->nrows; i++)
	{
		const Datum *values = chunk_values(chunk, i);
		uint64 digest;

		if (chunk_row_number(chunk, i) <= added->last_read)
			continue;
		digest = render_digest(added->renderer, values, chunk_nulls(chunk, i), 0);
		spool_put(added->digests, (Datum[]){values[chunk->width - 1], UInt64GetDatum(digest)},
		          (bool[]){false, false});
	}
}

/* Each row that a rule has added, with the digest that a reject of it would have. */
static Spool *
spool_added(const Input *input)
{
	TupleDesc fields = input->binding->fields;
	Added added = {input->result.rejects->last_read, renderer_create(fields, fields->natts - 1),
	               spool_create("winnow_added", desc_of("row", INT8OID, "digest", INT8OID, NULL))};

	rendering_walk_pushed(input, NULL, note_added, &added);
	return added.digests;
}

/* Keeps a row to be removed, or a fix of one that stays. */
static void
keep_meeting(TupleTableSlot *row, void *arg)
{
	const Meetings *meetings = arg;

	spool_put(DatumGetBool(row->tts_values[MET_WRITTEN_OFF]) ? meetings->dropped : meetings->fixes,
	          row->tts_values, row->tts_isnull);
}

/*
 * Removes the written-off rows from the stage table, and finds the fixes of the others. Equal rows
 * pair off with their corrections from the last.
 */
void
corrections_drop_added(Corrections *corrections)
{
	Input *input = corrections->input;
	Spool *added = spool_added(input);
	Meetings meetings = {
		spool_create("winnow_dropped", desc_of("number", INT8OID, NULL)),
		spool_create("winnow_fixes", desc_of("row", INT8OID, "digest", INT8OID, "first_reject_id",
	                                         INT8OID, "field", TEXTOID, "value", TEXTOID, NULL))};

	store_each(
		"SELECT row, digest, first_reject_id, column_name, new_value, "
		"bool_or(column_name IS NULL) OVER (PARTITION BY row) FROM ("
		"  SELECT *, row_number() OVER (PARTITION BY digest ORDER BY row DESC) AS n FROM winnow_added"
		") AS a JOIN (SELECT *, added_digest AS digest, dense_rank() OVER (PARTITION BY added_digest "
		"  ORDER BY row_number DESC) AS n FROM winnow._correction WHERE " STANDING ") AS c "
		"USING (digest, n) ORDER BY row, correction_id",
		ARGS(STANDING_FOR(input)), list_make1(added), keep_meeting, &meetings);
	if (meetings.dropped->count > 0)
		corrections_count_written_off(
			corrections,
			sql_into(
				NULL,
				psprintf(
					"DELETE FROM %s WHERE _row OPERATOR(pg_catalog.=) ANY (TABLE winnow_dropped)",
					input->source->stage),
				list_make1(meetings.dropped)));
	if (meetings.fixes->count > 0)
		corrections->added_fixes = meetings.fixes;
	else
		spool_free(meetings.fixes);
	spool_free(meetings.dropped);
	spool_free(added);
}

/* Is the fix in hand one of this row's? */
static bool
fix_is_for(const Spool *fixes, Datum row)
{
	return !TTS_EMPTY(fixes->slot) &&
	       DatumGetInt64(fixes->slot->tts_values[MET_ROW]) == DatumGetInt64(row);
}

/* Applies a pushed row's fixes. It may yet be rejected, with its history. */
static void
fix_row(const Corrections *corrections, const Restorer *restorer, TupleTableSlot *row)
{
	TupleDesc fields = corrections->input->binding->fields;
	Datum number = row->tts_values[fields->natts - 1];
	const TupleTableSlot *fix = corrections->added_fixes->slot;
	Size count = fields->natts;
	Change change = {DatumGetInt64(number),
	                 {memcpy(palloc(count * sizeof(Datum)), row->tts_values, count * sizeof(Datum)),
	                  memcpy(palloc(count), row->tts_isnull, count)},
	                 {row->tts_values, row->tts_isnull},
	                 false};

	corrections->fixes->rows++;
	spool_put(corrections->input->result.rejects->carried,
	          (Datum[]){number, 0, fix->tts_values[MET_FIRST_REJECT], 0, number,
	                    fix->tts_values[MET_DIGEST], 0, 0, 0},
	          (bool[]){false, true, false, true, false, false, true, true, true});
	for (; fix_is_for(corrections->added_fixes, number); spool_next(corrections->added_fixes))
	{
		int field = desc_find(fields, TextDatumGetCString(fix->tts_values[MET_FIELD]));

		if (field < 0)
			continue;
		row->tts_isnull[field] = fix->tts_isnull[MET_VALUE];
		if (!row->tts_isnull[field])
			row->tts_values[field] =
				restore_value(restorer, field,
			                  PointerGetDatum(PG_DETOAST_DATUM_COPY(fix->tts_values[MET_VALUE])));
	}
	totals_fixed(corrections->input, change.before, change.after);
	replay_fixed(corrections->input, &change);
}

/*
 * Fixes the pushed rows. They are no longer as their open rejects began, so it closes those itself.
 */
void
corrections_fix_added(Corrections *corrections)
{
	Input *input = corrections->input;
	Spool *fixes = corrections->added_fixes;
	Spool *fixed = spool_create(input->state.pushed->name, input->state.pushed->desc);
	const Restorer *restorer = restorer_create(fixed->desc, fixed->desc->natts - 1);
	SavedUserContext saved_user = rendering_enter(input->source);
	MemoryContext caller = MemoryContextSwitchTo(corrections->scratch);
	TupleTableSlot *row;

	spool_next(fixes);
	for (; (row = spool_next(input->state.pushed)) != NULL;
	     MemoryContextReset(corrections->scratch))
	{
		if (fix_is_for(fixes, row->tts_values[fixed->desc->natts - 1]))
			fix_row(corrections, restorer, row);
		spool_put(fixed, row->tts_values, row->tts_isnull);
	}
	MemoryContextSwitchTo(caller);
	user_context_leave(saved_user);
	store_run_over(
		"UPDATE winnow._reject SET state = 'superseded', closed_by = $5, closed_from = state "
		"WHERE (target, source, owner) = "
		"($1, $2, $3) AND state IN ('open', 'fixed') AND NOT provisional AND "
		"coalesce(first_reject_id, reject_id) IN (SELECT first_reject_id FROM winnow_fixes)",
		ARGS(STANDING_FOR(input), arg_int(input->context->run.record->id)), list_make1(fixes));
	spool_free(fixes);
	spool_free(input->state.pushed);
	input->state.pushed = fixed;
}
