/*
 * An input of open rejects. Each is closed in the unit that loads it. One that fails again is
 * superseded by a reject of the new run, which carries its history on.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "correction/feeding.h"
#include "correction/reprocess.h"
#include "ledger/corrections.h"
#include "ledger/supersession.h"
#include "pg/text.h"
#include "pipeline/capture/capture.h"
#include "pipeline/capture/key_digest.h"
#include "pipeline/input.h"
#include "pipeline/pushed_rows.h"
#include "source/rejected.h"

/* The name of the check that keeps an old row from overwriting a newer one. */
#define NEWER_CHECK "newer_delivery"

typedef struct Merging
{
	const Input *input;
	Spool *spool;
} Merging;

/* The rules that a run skips. */
List *
rules_to_skip(const InputContext *context, const List *rules)
{
	List *skip = list_copy(context->run.skip_rules);
	ListCell *cell;

	foreach (cell, context->run.reprocess ? rules : NIL)
	{
		const Rule *rule = lfirst(cell);

		if (rule->type == RULE_INSERT || (rule->source == NULL && rule->recon == RECON_ADDS))
			skip = lappend(skip, unconstify(char *, rule->name));
	}
	return skip;
}

/* Adds a stream's rows to a spool, and returns the last one's number. */
static int64
drain(RowStream *rows, Spool *spool)
{
	Chunk *chunk = chunk_create(spool->desc);
	int64 last = 0;

	for (; rows->next(rows, chunk); last = chunk_row_number(chunk, chunk->nrows - 1))
		spool_put_chunk(spool, chunk);
	rows->close(rows);
	chunk_free(chunk);
	return last;
}

/*
 * The rejects that a rule had added. They have been through the rules, and their own does not run
 * again, so they join the others after the push. NULL if there are none.
 */
Spool *
reprocess_push_added(Input *input)
{
	Spool *added = spool_create("winnow_added", input->binding->fields);
	const Spool *carried = input->result.rejects->carried;

	if (input->record.counts.read < carried->count)
		drain(rejected_added_rows(&input->record, input->result.rejects), added);
	if (added->count == 0)
	{
		spool_free(added);
		return NULL;
	}
	if (input->state.pushed == NULL)
	{
		RowStream *rows = input_pushed_rows(input, NULL);

		input->state.pushed = spool_create("winnow_pushed", input->binding->fields);
		drain(rows, input->state.pushed);
	}
	input->stage->last_row = drain(spool_stream(added), input->state.pushed);
	input->record.counts.read += added->count;
	return added;
}

/* Notes a pushed row, with its key as text and as a digest. */
static void
note_merging(const Input *input, const Chunk *pushed, int row, Spool *merging)
{
	const Datum *values = chunk_values(pushed, row);
	SqlArg digest = capture_key_digest(input->state.capture, values, chunk_nulls(pushed, row));
	List *key = NIL;
	ListCell *cell;

	if (digest.isnull)
		return;
	foreach (cell, fields_of_key(input->binding))
		if (!chunk_nulls(pushed, row)[lfirst_int(cell)])
			key = lappend(key,
			              datum_to_text(values[lfirst_int(cell)],
			                            TupleDescAttr(pushed->desc, lfirst_int(cell))->atttypid));
	spool_put(merging,
	          (Datum[]){values[pushed->width - 1], CStringGetTextDatum(strings_join(key, ", ")),
	                    digest.value},
	          (bool[]){false, false, false});
}

/* Notes those of some pushed rows that would change one of the target's. */
static void
note_changing(const Chunk *chunk, void *arg)
{
	const Merging *merging = arg;
	const Fates *fates = &merging->input->state.fates;

	for (int row = 0; row < chunk->nrows; row++)
		if (rowset_has(fates->changed, chunk_row_number(chunk, row)) &&
		    !rowset_has(fates->unchanged, chunk_row_number(chunk, row)))
			note_merging(merging->input, chunk, row, merging->spool);
}

/* Each such row. */
static Spool *
spool_merging(const Input *input)
{
	Spool *merging = spool_create(
		"winnow_merging", desc_of("row", INT8OID, "key", TEXTOID, "key_now", INT8OID, NULL));

	rendering_walk_pushed(input, input->state.fates.changed, note_changing,
	                      &(Merging){input, merging});
	return merging;
}

/* Rejects a row that must not be merged. */
static void
refuse_merge(TupleTableSlot *row, void *arg)
{
	const SetChecks *checks = arg;
	CheckLabel label = ((UniqueKey *) linitial(checks->uniques))->label;
	MemoryContext caller = MemoryContextSwitchTo(checks->scratch);
	bool repeats = DatumGetBool(row->tts_values[2]);

	label.severity = SEVERITY_ERROR;
	label.name = repeats ? label.name : NEWER_CHECK;
	set_report(
		checks, &label, DatumGetInt64(row->tts_values[0]), TextDatumGetCString(row->tts_values[1]),
		repeats ? "is also in another row"
				: "is in the table with other values, which a newer delivery may have brought; "
				  "write this row off, or deliver it again");
	MemoryContextSwitchTo(caller);
	MemoryContextReset(checks->scratch);
}

/*
 * A delivery supersedes the rejects with its keys. But a fix, a rule or an option may give a reject
 * another key, or it may have shared its key, and then any later delivery may have had that. A
 * reject with the key that it had must not overwrite the row that it repeated, nor a newer reject
 * of another source.
 */
void
reprocess_protect_newer(Input *input)
{
	Spool *merging;

	if (!mode_merges(input->source->target->mode) || input->state.fates.changed->count == 0)
		return;
	merging = spool_merging(input);
	store_each(
		"SELECT row, key, same AND repeats FROM winnow_merging "
		"JOIN winnow_carried AS c USING (row) JOIN winnow._reject AS j USING (reject_id) "
		"LEFT JOIN ("
		"  SELECT key_digest, max(coalesce(delivery_id, input_id)) AS newest FROM winnow._reject "
		"  WHERE (target, owner, state) = ($1, $2, 'reprocessed') GROUP BY 1) AS loaded USING (key_digest), "
		"LATERAL (SELECT key_now = j.key_digest AS same, "
		"  bool_or(" FINDING_IS_REPEAT " AND f.path = $3) IS TRUE AS repeats, "
		"  bool_or(f.\"check\" = '" NEWER_CHECK "') AS refused FROM unnest(findings) AS f) AS x "
		"WHERE (same AND (repeats OR refused OR newest > c.delivery)) "
		"OR ((same IS NOT TRUE OR " REJECT_REPEATS_KEY(
			"$4") ") AND c.delivery < ("
				  "  SELECT max(input_id) FROM winnow._input AS n WHERE n.target = $1 AND " INPUT_IS_DELIVERY
				  "))",
		ARGS(arg_text(input->record.target), arg_role(input->context->run.record->owner),
	         arg_text(((UniqueKey *) linitial(input->push->checks->uniques))->label.path),
	         arg_list(key_finding_names(input->binding))),
		list_make2(merging, input->result.rejects->carried), refuse_merge, input->push->checks);
	spool_free(merging);
	set_checks_spread(input->push->checks);
}

/* Closes the rejects that were read. Under an old snapshot, one that has changed since raises. */
void
reprocess_settle(const Input *input)
{
	Spool *carried = input->result.rejects->carried;
	Spool *outcome =
		spool_create("winnow_outcome", desc_of("reject_id", INT8OID, "failed", BOOLOID, NULL));

	for (spool_rewind(carried); spool_next(carried) != NULL;)
	{
		const Datum *values = carried->slot->tts_values;
		bool failed = rowset_has(input->state.fates.rejected, DatumGetInt64(values[CARRIED_ROW]));

		spool_put(outcome, (Datum[]){values[CARRIED_REJECT], BoolGetDatum(failed)},
		          (bool[]){false, false});
	}
	store_run_over(
		"UPDATE winnow._reject AS j SET state = CASE WHEN failed THEN 'superseded' ELSE 'reprocessed' END, "
		"closed_by = $1, closed_from = state FROM winnow_outcome AS o WHERE j.reject_id = o.reject_id",
		ARGS(arg_int(input->context->run.record->id)), list_make1(outcome));
	spool_free(outcome);
}
