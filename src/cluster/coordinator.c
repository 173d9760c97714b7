/* The coordinator's part: it numbers the shards' rows, starts them, and adds up what they send. */
#include "postgres.h"

#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/stage_spread.h"
#include "cluster/cluster.h"
#include "correction/standing.h"
#include "ledger/corrections.h"
#include "ledger/kept_row.h"
#include "ledger/place.h"
#include "ledger/supersession.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/capture/key_digest.h"
#include "pipeline/marks.h"
#include "pipeline/pushed_rows.h"
#include "pipeline/rendering.h"
#include "report/evidence/evidence.h"

/* The shards' results, as they are read. */
typedef struct Harvest
{
	Input *input;
	Spool *items;
	Spool *lapsed;
	Supersession *supersession; /* NULL if no reject is open */
	TupleDesc columns[REPLY_PARTS];
	Restorer *restorers[REPLY_PARTS];
	MemoryContext scratch;
} Harvest;

/*
 * Leaves one row in each shard of the stage whose origin has any, to call the engine on. Its _row
 * counts the rows of the shards before it. Being a write, it also makes Citus commit on those
 * connections in two phases, and use no others for the target's shards. Returns the shards' sizes.
 */
static char *
mark_shards(const Input *input)
{
	const Source *source = input->source;
	const char *column = quote_identifier(table_spread(input->stage->relid).column);
	Spool *marks;
	char *sizes;

	stage_clear(input->stage);
	marks =
		sql_spool("winnow_marks",
	              psprintf("SELECT pg_catalog.any_value(%s) AS value, pg_catalog.count(*) AS size, "
	                       "winnow._shard_id(tableoid) AS shard FROM %s GROUP BY 3",
	                       column, source->origin),
	              NIL);
	sql_into(NULL,
	         psprintf("INSERT INTO %s (%s, _row) SELECT value, COALESCE(pg_catalog.sum(size) OVER "
	                  "(ORDER BY shard ROWS UNBOUNDED PRECEDING EXCLUDE CURRENT ROW), 0) "
	                  "FROM winnow_marks",
	                  source->stage, column),
	         list_make1(marks));
	sizes = sql_text(sql_run_over("SELECT pg_catalog.jsonb_object_agg(shard, size) AS sizes "
	                              "FROM winnow_marks",
	                              NULL, list_make1(marks)),
	                 0, "sizes");
	spool_free(marks);
	return sizes;
}

/* What a shard needs of the catalog and the ledger, as one JSON document. */
static SqlArg
write_loan(const Input *input, const char *sizes)
{
	const InputContext *context = input->context;
	bool isnull;

	return arg_datum(
		JSONBOID,
		sql_datum(
			store_run(
				"SELECT jsonb_build_object('scope', $1 || '.' || $2, 'skip', $3, 'sizes', $4::jsonb, "
				"'_scope', ARRAY(SELECT t FROM winnow._scope AS t WHERE name = $1), "
				"'_target', ARRAY(SELECT t FROM winnow._target AS t WHERE name = $1), "
				"'_source', ARRAY(SELECT t FROM winnow._source AS t WHERE target = $1 AND name = $2), "
				"'_rule', ARRAY(SELECT t FROM winnow._rule AS t WHERE target = $1 AND source = $2), "
				"'_mapping', ARRAY(SELECT t FROM winnow._mapping AS t WHERE target = $1 AND source = $2), "
				"'_value_map', ARRAY(SELECT t FROM winnow._value_map AS t WHERE name IN "
				"  (SELECT value_map FROM winnow._mapping WHERE target = $1 AND source = $2)), "
				"'_correction', ARRAY(SELECT t FROM winnow._correction AS t "
				"  WHERE target = $1 AND source = $2 AND state = 'standing'), "
				"'_check', ARRAY(SELECT t FROM winnow._check AS t WHERE target = $1)) AS loan",
				ARGS(arg_text(input->record.target), arg_text(input->record.source),
	                 arg_list(context->run.skip_rules), arg_text(sizes))),
			0, "loan", &isnull));
}

/* Runs the shards, and returns what they send, one shard after another. */
static Spool *
call_shards(const Input *input, SqlArg loan, const SqlArg *digests)
{
	Spool *sent =
		spool_create("winnow_sent", desc_of("before", INT8OID, "item", TEXTARRAYOID, NULL));
	Spool *items;

	sql_into_with(sent,
	              psprintf("SELECT _row, winnow._run_shard($1, $2, $3, tableoid, _row) FROM %s",
	                       input->source->stage),
	              ARGS(loan, digests[0], digests[1]));
	items = sql_spool("winnow_items",
	                  "SELECT item FROM (SELECT *, pg_catalog.row_number() OVER () AS n "
	                  "FROM winnow_sent) AS sent ORDER BY before, n",
	                  list_make1(sent));
	spool_free(sent);
	return items;
}

/* A text among some values, or NULL. */
static char *
text_at(const Datum *values, const bool *nulls, int n)
{
	return nulls[n] ? NULL : TextDatumGetCString(values[n]);
}

/* Raises a shard's error as our own, at its place. */
static void
take_failure(const Input *input, const Datum *values, const bool *nulls)
{
	if (!nulls[1])
		current_place =
			(Place){MemoryContextStrdup(input->context->memory, text_at(values, nulls, 6)),
		            MemoryContextStrdup(input->context->memory, text_at(values, nulls, 1)),
		            DatumGetInt64(values[5])};
	ereport(ERROR, errcode((int) DatumGetInt64(values[0])),
	        errmsg_internal("%s", text_at(values, nulls, 2)),
	        nulls[3] ? 0 : errdetail_internal("%s", text_at(values, nulls, 3)),
	        nulls[4] ? 0 : errhint("%s", text_at(values, nulls, 4)));
}

/*
 * Adds a shard's counts. With more rows than it was counted to have, it took the next one's
 * numbers.
 */
static void
take_counts(Input *input, const Datum *values)
{
	if (DatumGetInt64(values[0]) > DatumGetInt64(values[4]))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("rows were added to %s while its shards were being numbered",
		               input->source->origin));
	input->result.evidence->checksum += DatumGetUInt64(values[5]);
	input->result.digest += DatumGetUInt64(values[6]);
	counts_add(&input->record.counts, &(Counts){.read = DatumGetInt64(values[0]),
	                                            .deleted = DatumGetInt64(values[1]),
	                                            .unchanged = DatumGetInt64(values[2]),
	                                            .loaded = DatumGetInt64(values[3])});
}

/* Adds a shard's part in a step. Shards run at once, so the slowest gives the time. */
static void
take_step(const Input *input, const Datum *values)
{
	Step *step = list_nth(input->record.steps, (int) DatumGetInt64(values[0]));

	step->rows += DatumGetInt64(values[1]);
	step->change += DatumGetInt64(values[2]);
	step->seconds = Max(step->seconds, DatumGetFloat8(values[3]));
}

/* Adds a shard's part in a line of the totals. It may be the first to have a group's line. */
static void
take_total(const Input *input, const Datum *values, const bool *nulls)
{
	const char *name = text_at(values, nulls, 0);
	const char *fate = text_at(values, nulls, 1);
	MemoryContext caller;
	ListCell *cell;

	foreach (cell, input->result.evidence->total_lines)
	{
		TotalLine *line = lfirst(cell);

		if (strcmp(line->name, name) != 0 || strcmp(line->fate, fate) != 0)
			continue;
		line->unreadable += DatumGetInt64(values[3]);
		caller = MemoryContextSwitchTo(input->context->memory);
		if (!nulls[2] && !line->amount.isnull)
			line->amount.value = DirectFunctionCall2(numeric_add, line->amount.value, values[2]);
		MemoryContextSwitchTo(caller);
		return;
	}
	totals_add_line(input, name, MemoryContextStrdup(input->context->memory, fate),
	                nulls[2] ? 0 : values[2], DatumGetInt64(values[3]));
}

/* Adds a word of a shard's set of unchanged rows. */
static void
take_unchanged(const Input *input, const Datum *values)
{
	for (uint64 bits = DatumGetUInt64(values[1]); bits != 0; bits &= bits - 1)
		rowset_add(input->state.fates.unchanged,
		           DatumGetInt64(values[0]) * 64 + pg_rightmost_one_pos64(bits));
}

/* Takes one row of a shard's reply. */
static void
take_row(const Harvest *harvest, ReplyPart part, const Datum *values, const bool *nulls)
{
	Input *input = harvest->input;

	if (part == REPLY_FAILURE)
		take_failure(input, values, nulls);
	else if (part == REPLY_COUNTS)
		take_counts(input, values);
	else if (part == REPLY_STEPS)
		take_step(input, values);
	else if (part == REPLY_TOTALS)
		take_total(input, values, nulls);
	else if (part == REPLY_LAPSED)
		spool_put(harvest->lapsed, values, nulls);
	else if (part == REPLY_CARRIED)
		spool_put(input->result.rejects->carried, values, nulls);
	else if (part == REPLY_UNCHANGED)
		take_unchanged(input, values);
	else if (part == REPLY_READ)
		spool_put(input->result.rejects->as_read, values, nulls);
	else if (part == REPLY_PUSHED)
		spool_put(input->result.rejects->as_pushed, values, nulls);
	else if (part == REPLY_SEEN_ROWS)
		supersession_note(harvest->supersession, DatumGetUInt64(values[0]),
		                  (Redelivery) DatumGetInt32(values[1]));
	else
		input->state.fates.sink->add(
			input->state.fates.sink,
			&(Finding){DatumGetInt64(values[0]), (Severity) DatumGetInt64(values[1]),
		               text_at(values, nulls, 2), text_at(values, nulls, 3),
		               text_at(values, nulls, 4), text_at(values, nulls, 5),
		               text_at(values, nulls, 6), text_at(values, nulls, 7)});
}

/* The next item, which must have so many values. */
static KeptRow
next_item(const Harvest *harvest, int width)
{
	const TupleTableSlot *item = spool_next(harvest->items);
	KeptRow row = item ? kept_row(item->tts_values[0]) : (KeptRow){0};

	if (row.count != width)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
		        errmsg("a shard's result cannot be read"),
		        errhint("Every node needs the same version of pg_winnow."));
	return row;
}

/* Takes a part of a reply, and returns how many items it was. */
static int64
take_part(const Harvest *harvest, ReplyPart part)
{
	MemoryContext caller = MemoryContextSwitchTo(harvest->scratch);
	int64 count = pg_strtoint64(TextDatumGetCString(next_item(harvest, 1).texts[0]));

	for (int64 n = 0; n < count; n++, MemoryContextReset(harvest->scratch))
	{
		KeptRow row = next_item(harvest, harvest->columns[part]->natts);

		for (int i = 0; i < row.count; i++)
			if (!row.nulls[i])
				row.texts[i] = restore_value(harvest->restorers[part], i, row.texts[i]);
		take_row(harvest, part, row.texts, row.nulls);
	}
	MemoryContextSwitchTo(caller);
	return count + 1;
}

/* Takes all that the shards sent. */
static void
take_items(Harvest *harvest)
{
	SavedUserContext saved_user = rendering_enter(harvest->input->source);

	harvest->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow harvest", ALLOCSET_DEFAULT_SIZES);
	for (ReplyPart part = 0; part < REPLY_PARTS; part++)
	{
		harvest->columns[part] = reply_columns(part, harvest->input);
		harvest->restorers[part] =
			restorer_create(harvest->columns[part], harvest->columns[part]->natts);
	}
	for (int64 taken = 0; taken < harvest->items->count;)
		for (ReplyPart part = 0; part < REPLY_PARTS; part++)
			taken += take_part(harvest, part);
	spool_free(harvest->items);
	user_context_leave(saved_user);
}

static void
ignore_finding(FindingSink *sink pg_attribute_unused(),
               const Finding *finding pg_attribute_unused())
{
}

/*
 * Converts the rejected rows once more, since a replacement must know whether the table had their
 * keys.
 */
static void
fetch_rejected(const Input *input)
{
	Chunk *pushed = chunk_create(input->binding->fields);
	Chunk *typed = chunk_create(input->push->checks->typed);
	RowStream *rows = input_pushed_rows(input, input->state.fates.rejected);

	while (rows->next(rows, pushed))
	{
		push_check(input->push, pushed, typed, &(FindingSink){ignore_finding});
		spool_put_chunk(input->state.typed, typed);
	}
	place_leave();
	rows->close(rows);
	chunk_free(typed);
	chunk_free(pushed);
}

/* Runs an input on the workers. Each has balanced its own counts; the sum must balance too. */
void
cluster_run(Input *input)
{
	const InputContext *context = input->context;
	Counts *counts = &input->record.counts;
	Harvest harvest = {.input = input,
	                   .lapsed = spool_create("winnow_lapsed", reply_columns(REPLY_LAPSED, input))};
	SqlArg digests[2] = {{INT8ARRAYOID, 0, true}, {INT8ARRAYOID, 0, true}};
	SqlArg loan = write_loan(input, mark_shards(input));
	ListCell *cell;

	if (!context->run.dry_run)
		harvest.supersession = supersession_begin(context->run.record, input->record.target,
		                                          key_finding_names(input->binding));
	if (harvest.supersession != NULL)
		supersession_digests(context->run.record, &input->record, &digests[0], &digests[1]);
	/*
	 * These give the steps of the corrections, and lines of totals at zero, for the shards to add
	 * to.
	 */
	corrections_begin(input);
	totals_end(input);
	input->result.evidence->totals = NIL;
	harvest.items = call_shards(input, loan, digests);
	take_items(&harvest);
	marks_check(input);
	if (input->context->state.emptied != NULL && input->context->state.emptied->keys != NULL &&
	    input->state.fates.rejected->count > 0)
		fetch_rejected(input);
	validator_finish(input->push->validator);
	if (harvest.supersession != NULL)
	{
		supersession_apply(harvest.supersession, context->run.record, &input->record);
		supersession_end(harvest.supersession);
	}
	corrections_lapse(harvest.lapsed);
	spool_free(harvest.lapsed);
	foreach (cell, input->record.steps)
		if (strcmp(((Step *) lfirst(cell))->status, "skipped") != 0)
			((Step *) lfirst(cell))->status = "succeeded";
	input->result.digest_is_whole = true;
	input->result.rejects->last_read = PG_INT64_MAX;
	counts->rejected = input->state.fates.rejected->count;
	if (counts_without_fate(counts) != 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg("rows are unexplained: the shards' counts are off by " INT64_FORMAT,
		               counts_without_fate(counts)));
	if (!context->run.dry_run && counts->loaded > 0)
		sequences_pass_table(input->binding);
}
