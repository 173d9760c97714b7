/* The parent's side: keeping its staged rows for its children. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "ledger/batch.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pg/text.h"
#include "pipeline/handover/child_rejects.h"
#include "pipeline/handover/handover.h"
#include "pipeline/input.h"
#include "pipeline/rendering.h"
#include "value/reader.h"

/* The children, c, of a hand-over, h. */
#define CHILDREN "SELECT FROM winnow._source AS c WHERE from_source = h.target || '.' || h.source "

/* No child has yet to load it, and no undo can make one load it again. */
#define IS_DONE_WITH                                                                               \
	"NOT EXISTS (" CHILDREN "AND NOT EXISTS (SELECT FROM winnow._handover_read AS r "              \
	"  WHERE (r.target, r.source) = (c.target, c.name) AND r.input_id >= h.input_id)) "            \
	"AND NOT EXISTS (SELECT FROM winnow._handover_read AS r "                                      \
	"  JOIN winnow._journal USING (run_id, target) WHERE r.input_id = h.input_id) "

/* It is the latest, and the next snapshot of a child's target needs it beside other sources. */
#define COMPLETES_SNAPSHOT                                                                             \
	"(EXISTS (" CHILDREN "AND (SELECT mode FROM winnow._target WHERE name = c.target) "                \
	"  IN ('replace', 'sync') AND (SELECT count(*) FROM winnow._source WHERE target = c.target) > 1) " \
	"AND delivery_id = (SELECT max(delivery_id) FROM winnow._handover "                                \
	"  WHERE (target, source) = (h.target, h.source) AND extent <> 'late')) "

typedef struct Handing
{
	const Staged *staged;
	const Renderer *renderer;
	RowSet *late;   /* in reprocessing, the rows that were never handed over */
	Spool *changed; /* and the others */
	int nparts;
	int64 nrows;
} Handing;

static bool
has_children(const Source *source)
{
	return !source_is_shard(source) &&
	       store_run("SELECT FROM winnow._source WHERE from_source = $1 LIMIT 1",
	                 ARGS(arg_text(source->scope)))
	               ->nrows > 0;
}

/* Children read values by their parent's options, so a file cannot have its own. */
static void
require_source_format(const Source *source, int64 batch_id)
{
	const Batch *batch = batch_id != 0 ? batch_get(batch_id) : NULL;

	for (const char *const *key = value_format_options; batch && batch->options && *key != NULL;
	     key++)
		if (store_run("SELECT FROM winnow._source WHERE target = $1 AND name = $2 "
		              "AND $3 ? $4 AND $3 -> $4 IS DISTINCT FROM options -> $4",
		              ARGS(arg_text(source->target->name), arg_text(source->name),
		                   arg_datum(JSONBOID, JsonbPGetDatum(batch->options)), arg_text(*key)))
		        ->nrows > 0)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"file \"%s\" has its own option \"%s\", but other sources read source \"%s\"",
					batch->name, *key, source->scope),
				errhint("Set the option on the source, or discard the batch."));
}

/* The reprocessed rows that had been rejected before they reached the stage table. */
static RowSet *
find_late(const Staged *staged)
{
	RowSet *late = rowset_create();

	store_each("SELECT c.row FROM winnow_carried AS c JOIN winnow._reject AS j USING (reject_id) "
	           "WHERE EXISTS (SELECT FROM unnest(findings) "
	           "              WHERE kind IN ('malformed', 'size', 'rule') AND path IS NULL)",
	           NULL, list_make1(staged->carried), sql_collect_row_number, late);
	return late;
}

/*
 * The input that first read a row, and its number there. False for one that a rule has just added.
 */
static bool
identify(const Staged *staged, int64 row, Datum *input, Datum *number)
{
	const TupleTableSlot *carried = staged->carried ? staged->carried->slot : NULL;

	*input = Int64GetDatum(staged->record->id);
	*number = Int64GetDatum(row);
	if (carried == NULL)
		return true;
	while (!TTS_EMPTY(carried) && DatumGetInt64(carried->tts_values[CARRIED_ROW]) < row)
		spool_next(staged->carried);
	if (TTS_EMPTY(carried) || DatumGetInt64(carried->tts_values[CARRIED_ROW]) != row)
		return false;
	*input = carried->tts_values[CARRIED_DELIVERY];
	*number = carried->tts_values[CARRIED_ROW_NUMBER];
	return true;
}

static SqlArg
arg_bigints(Datum *values, int count)
{
	return arg_datum(INT8ARRAYOID,
	                 PointerGetDatum(construct_array(values, count, INT8OID, sizeof(int64),
	                                                 FLOAT8PASSBYVAL, TYPALIGN_DOUBLE)));
}

static void
hand_chunk_over(const Chunk *chunk, void *arg)
{
	Handing *handing = arg;
	const Staged *staged = handing->staged;
	int width = handing->renderer->ncolumns;
	Datum *cells = palloc(sizeof(Datum) * chunk->nrows * width);
	bool *nulls = palloc(sizeof(bool) * chunk->nrows * width);
	Datum inputs[CHUNK_ROWS];
	Datum numbers[CHUNK_ROWS];
	int count = 0;

	for (int row = 0; row < chunk->nrows; row++)
	{
		int64 number = chunk_row_number(chunk, row);
		RowImage image = chunk_image(chunk, row);

		if ((staged->withheld != NULL && rowset_has(staged->withheld, number)) ||
		    !identify(staged, number, &inputs[count], &numbers[count]))
			continue;
		if (handing->late != NULL && !rowset_has(handing->late, number))
		{
			spool_put(handing->changed,
			          (Datum[]){inputs[count], numbers[count],
			                    render_array(handing->renderer, image.values, image.nulls)},
			          (bool[]){false, false, false});
			continue;
		}
		for (int i = 0, cell = count * width; i < width; i++, cell++)
		{
			nulls[cell] = image.nulls[i];
			cells[cell] =
				nulls[cell] ? 0
							: PointerGetDatum(render_value(handing->renderer, i, image.values[i]));
		}
		count++;
	}
	handing->nrows += count;
	if (count > 0)
		store_run(
			"INSERT INTO winnow._handover_part VALUES ($1, $2, $3, $4, $5)",
			ARGS(arg_int(staged->record->id), arg_int(handing->nparts++),
		         arg_bigints(inputs, count), arg_bigints(numbers, count),
		         arg_datum(TEXTARRAYOID, PointerGetDatum(construct_md_array(
											 cells, nulls, 1, (int[]){count * width}, (int[]){1},
											 TEXTOID, -1, false, TYPALIGN_INT)))));
}

/* Keeps the latest delivery, which a child may read again, and those that one is still to read. */
static void
remove_older(const Staged *staged)
{
	store_run(
		"DELETE FROM winnow._handover WHERE input_id IN (SELECT input_id FROM winnow._handover AS h "
		"WHERE (target, source) = ($1, $2) AND delivery_id < $3 AND ($4 OR " IS_DONE_WITH
		") FOR UPDATE SKIP LOCKED)",
		ARGS(arg_text(staged->record->target), arg_text(staged->record->source),
	         arg_int(staged->first->id), arg_bool(staged->is_whole)));
}

static ParentColumns
describe_columns(TupleDesc columns)
{
	ParentColumns described = {list_delete_last(desc_names(columns)), NIL};

	for (int i = 0; i < columns->natts - 1; i++)
		if (family_is_number(type_family(TupleDescAttr(columns, i)->atttypid)))
			described.numbers = lappend(described.numbers, list_nth(described.names, i));
	return described;
}

static const char *
extent_of(const Staged *staged)
{
	if (staged->carried != NULL)
		return "late";
	return staged->is_whole ? "whole" : "new";
}

void
hand_over(const Staged *staged)
{
	const Stage *stage = staged->stage;
	Handing handing = {.staged = staged};
	ParentColumns columns;
	RowStream *rows;

	if (!has_children(stage->source))
		return;
	require_source_format(stage->source, staged->record->batch_id);
	if (staged->record->id == 0)
		record_input_reserve(staged->record);
	columns = describe_columns(stage->columns);
	handing.renderer = renderer_create(stage->columns, stage->columns->natts - 1);
	if (staged->carried != NULL)
	{
		handing.late = find_late(staged);
		handing.changed =
			spool_create("winnow_changed", desc_of("input_id", INT8OID, "number", INT8OID, "cells",
		                                           TEXTARRAYOID, NULL));
		spool_rewind(staged->carried);
		spool_next(staged->carried);
	}
	rows = stage_rows(stage);
	rendering_walk(stage->source, rows, stage->columns, hand_chunk_over, &handing);
	rows->close(rows);
	if (staged->carried != NULL)
		child_rejects_follow(stage->source, &columns, handing.changed);
	else
		remove_older(staged);
	spool_free(handing.changed);
	if (staged->carried == NULL || handing.nrows > 0)
		store_run(
			"INSERT INTO winnow._handover (input_id, delivery_id, target, source, extent, columns, numbers, rows) "
			"VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
			ARGS(arg_int(staged->record->id), arg_int(staged->first->id),
		         arg_text(staged->record->target), arg_text(staged->record->source),
		         arg_text(extent_of(staged)), arg_list(columns.names), arg_list(columns.numbers),
		         arg_int(handing.nrows)));
}

void
handovers_undo_parent(const char *target, int64 run_id)
{
	store_run("DELETE FROM winnow._handover WHERE input_id = ANY (ARRAY("
	          "SELECT input_id FROM winnow._input WHERE run_id = $2 AND target = $1))",
	          ARGS(arg_text(target), arg_int(run_id)));
}

int64
handovers_undo_child(const char *target, int64 run_id)
{
	return sql_int(
		store_run(
			"WITH unread AS (DELETE FROM winnow._handover_read WHERE target = $1 AND run_id = $2 "
			"RETURNING *) SELECT max(r.run_id) FROM unread AS u JOIN winnow._handover_read AS r "
			"USING (target, source) WHERE r.input_id > u.input_id AND r.run_id <> $2",
			ARGS(arg_text(target), arg_int(run_id))),
		0, "max");
}

void
handovers_purge(TimestampTz cutoff)
{
	store_run(
		"DELETE FROM winnow._handover WHERE input_id IN (SELECT input_id FROM winnow._handover AS h "
		"JOIN winnow._scope AS s ON s.name = h.target "
		"WHERE pg_has_role($2, s.owner, 'USAGE') AND made_at <= $1 AND " IS_DONE_WITH
		"AND NOT " COMPLETES_SNAPSHOT "FOR UPDATE OF h SKIP LOCKED)",
		ARGS(arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(cutoff)),
	         arg_datum(OIDOID, ObjectIdGetDatum(GetUserId()))));
}
