/* Gathering and recording a unit's evidence. */
#include "postgres.h"

#include "cluster/cluster.h"
#include "correction/cross_row_values.h"
#include "exec/checksum.h"
#include "pg/compat.h"
#include "pg/table.h"
#include "pipeline/capture/seen_rows.h"
#include "pipeline/handover/handover.h"
#include "report/definitions.h"
#include "report/evidence/evidence.h"
#include "report/evidence/replay.h"
#include "run/evidence.h"

/* Notes the definitions, once for a run. */
void
evidence_begin_unit(const InputContext *context)
{
	RunNotes *notes = context->run.notes;

	if (notes->definitions == NULL && !run_is_on_shard(context->run.record))
		notes->definitions = definitions_gather(context->target, context->run.memory);
}

/* Notes the target's audits, and whether it starts empty. */
void
evidence_begin_load(InputContext *context)
{
	context->state.target_audits = audits_get(context->target, NULL);
	context->state.found_empty =
		context->empties || table_is_empty(target_relation(context->target, RowExclusiveLock));
}

/* Looks at the target as the unit leaves it. */
void
evidence_end_load(InputContext *context)
{
	if (context->inputs == NIL)
		return;
	totals_of_target(context);
	audits_of_target(context);
}

/* Sets up whatever observes an input. */
void
evidence_begin(Input *input, const Stage *stage, const RulePlan *plan)
{
	if (input->context->replay != NULL)
	{
		replay_begin(input);
		return;
	}
	audits_begin(input, stage, plan);
	if (input->reader == NULL)
		return;
	totals_begin(input);
	if (!input->context->run.reprocess && !input->context->run.dry_run)
		input->result.evidence->cross_row_values = cross_row_values_watch(input, NULL);
}

/* Sees a chunk as it was pushed. */
void
evidence_pushed(Input *input, const RoutedRows *rows)
{
	totals_pushed(input, rows);
	if (input->context->replay != NULL)
		replay_pushed(input, rows->pushed);
	else
		audits_pushed(input, rows);
}

/* Runs a barrier. */
void
evidence_run_barrier(Input *input, PlannedRule *planned, Stage *stage)
{
	audits_before_rule(input, planned, stage);
	observer_stage_begin(planned->observer, stage);
	plan_run_barrier(planned, stage, &input->record.counts);
	observer_stage_end(planned->observer, stage);
	audits_after_rule(input, planned, stage);
}

/* A set of rows as a bytea that get_bit can read. */
static Datum
rowset_bits(const RowSet *rows, MemoryContext memory)
{
	Size size = VARHDRSZ + (rows->first + rows->nwords) * sizeof(uint64);
	bytea *bits = MemoryContextAllocZero(memory, size);

	SET_VARSIZE(bits, size);
	for (int64 row = 0; (row = rowset_next(rows, row)) > 0;)
		((uint8 *) VARDATA(bits))[row / BITS_PER_BYTE] |= 1 << row % BITS_PER_BYTE;
	return PointerGetDatum(bits);
}

static Datum
bits_if_any(const Input *input, const RowSet *rows)
{
	return rows != NULL && rows->count > 0 ? rowset_bits(rows, input->context->memory) : 0;
}

/* Ends an input. */
void
evidence_end(Input *input)
{
	const Counts *counts = &input->record.counts;

	input->result.evidence->is_whole = true;
	if (source_is_shard(input->source))
		cluster_keep_unchanged(input);
	else if (counts->unchanged > 0 && counts->loaded > 0)
		input->result.evidence->unchanged =
			rowset_bits(input->state.fates.unchanged, input->context->memory);
	input->result.evidence->merged = bits_if_any(input, input->state.load.merged_rows);
	input->result.evidence->deletes = bits_if_any(input, input->state.load.delete_rows);
	totals_end(input);
	audits_end(input);
}

/* Writes an input's evidence. */
void
evidence_record(Input *input, bool keeps_amounts)
{
	const Evidence *evidence = input->result.evidence;
	const RowSet *unpushed = input->result.seen_rows.unpushed;
	const Definitions *definitions = input->context->run.notes->definitions;
	ListCell *cell;

	if (definitions == NULL)
		return;
	store_run("INSERT INTO winnow._evidence VALUES ($1, $2, $3, "
	          "(SELECT checksum FROM winnow._batch WHERE batch_id = $4), $5, $6, $7, $8, $9)",
	          ARGS(arg_int(input->record.id), arg_int(definitions_store(definitions)),
	               arg_text(evidence->is_whole ? checksum_text(evidence->checksum) : NULL),
	               arg_id(input->record.batch_id),
	               arg_bool(input->context->empties && input == linitial(input->context->inputs)),
	               {BYTEAOID, evidence->unchanged, evidence->unchanged == 0},
	               {BYTEAOID, unpushed ? rowset_bits(unpushed, CurrentMemoryContext) : 0,
	                unpushed == NULL},
	               {BYTEAOID, evidence->merged, evidence->merged == 0},
	               {BYTEAOID, evidence->deletes, evidence->deletes == 0}));
	seen_rows_record(input);
	if (input->reader != NULL && input->result.rejects != NULL)
		child_record_parents(input->reader, input->record.id, input->result.rejects->rejected);
	if (input->record.saved && evidence->cross_row_values != NULL)
		cross_row_values_store(evidence->cross_row_values, input->record.id,
		                       input->result.rejects->rejected);
	if (keeps_amounts)
		totals_record(input);
	foreach (cell, evidence->samples)
		sample_record(lfirst(cell), input->record.id);
}

/* Frees the files of an input's evidence. */
void
evidence_free(const Input *input)
{
	ListCell *cell;

	spool_free(input->result.seen_rows.digests);
	spool_free(input->result.evidence->cross_row_values);
	foreach (cell, input->result.evidence->samples)
		sample_free(lfirst(cell));
}
