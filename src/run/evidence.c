/* Gathering and recording a unit's evidence. */
#include "postgres.h"

#include "pg/table.h"
#include "pg/compat.h"
#include "exec/checksum.h"
#include "report/definitions.h"
#include "correction/cross_row_values.h"
#include "report/evidence/evidence.h"
#include "report/evidence/replay.h"
#include "pipeline/capture/sighting.h"
#include "pipeline/handover/handover.h"
#include "cluster/cluster.h"

/* Notes the definitions, once for a run. */
void
evidence_begin_unit(const Unit *unit)
{
	Run *run = unit->run;

	if (run->definitions == NULL && run->record.sightings == NULL)
		run->definitions = definitions_gather(unit->target, run->memory);
}

/* Notes the target's audits, and whether it starts empty. */
void
evidence_begin_load(Unit *unit)
{
	unit->target_audits = audits_get(unit->target, NULL);
	unit->found_empty =
		unit->empties || table_is_empty(target_relation(unit->target, RowExclusiveLock));
}

/* Looks at the target as the unit leaves it. */
void
evidence_end_load(Unit *unit)
{
	if (unit->inputs == NIL)
		return;
	totals_of_target(unit);
	audits_of_target(unit);
}

/* Sets up whatever observes an input. */
void
evidence_begin(Input *input, const Workbench *bench, const RulePlan *plan)
{
	if (input->unit->replay != NULL)
	{
		replay_begin(input);
		return;
	}
	audits_begin(input, bench, plan);
	if (input->intake == NULL)
		return;
	totals_begin(input);
	if (!input->unit->run->options.reprocess && !input->unit->run->options.dry_run)
		input->evidence->cross_row_values = cross_row_values_watch(input, NULL);
}

/* Sees a chunk as it was pushed. */
void
evidence_pushed(Input *input, const Sifted *rows)
{
	totals_pushed(input, rows);
	if (input->unit->replay != NULL)
		replay_pushed(input, rows->pushed);
	else
		audits_pushed(input, rows);
}

/* Runs a barrier. */
void
evidence_run_barrier(Input *input, PlannedRule *planned, Workbench *bench)
{
	audits_before_rule(input, planned, bench);
	observer_stage_begin(planned->observer, bench);
	plan_run_barrier(planned, bench, &input->record.counts);
	observer_stage_end(planned->observer, bench);
	audits_after_rule(input, planned, bench);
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

/* Ends an input. */
void
evidence_end(Input *input)
{
	const Counts *counts = &input->record.counts;

	input->evidence->is_whole = true;
	if (source_is_shard(input->source))
		cluster_keep_unchanged(input);
	else if (counts->unchanged > 0 && counts->loaded > 0)
		input->evidence->unchanged = rowset_bits(input->fates.unchanged, input->unit->memory);
	totals_end(input);
	audits_end(input);
}

/* Writes an input's evidence. */
void
evidence_record(Input *input, bool undone)
{
	const Evidence *evidence = input->evidence;
	const Definitions *definitions = input->unit->run->definitions;
	ListCell *cell;

	if (definitions == NULL)
		return;
	store_run("INSERT INTO winnow._evidence VALUES ($1, $2, $3, "
	          "(SELECT checksum FROM winnow._batch WHERE batch_id = $4), $5, $6, $7)",
	          ARGS(arg_int(input->record.id), arg_int(definitions_store(definitions)),
	               arg_text(evidence->is_whole ? checksum_text(evidence->checksum) : NULL),
	               arg_id(input->record.batch_id),
	               arg_bool(input->unit->empties && input == linitial(input->unit->inputs)),
	               {BYTEAOID, evidence->unchanged, evidence->unchanged == 0},
	               {BYTEAOID,
	                evidence->unpushed ? rowset_bits(evidence->unpushed, CurrentMemoryContext) : 0,
	                evidence->unpushed == NULL}));
	sightings_record(input);
	if (input->intake != NULL && input->rejects != NULL)
		child_record_parents(input->intake, input->record.id, input->rejects->rejected);
	if (input->record.saved && evidence->cross_row_values != NULL)
		cross_row_values_store(evidence->cross_row_values, input->record.id,
		                       input->rejects->rejected);
	if (!undone && !input->unit->uncounted)
		totals_record(input);
	foreach (cell, evidence->samples)
		sample_record(lfirst(cell), input->record.id);
}

/* Frees the files of an input's evidence. */
void
evidence_free(const Input *input)
{
	ListCell *cell;

	spool_free(input->evidence->sightings);
	spool_free(input->evidence->cross_row_values);
	foreach (cell, input->evidence->samples)
		sample_free(lfirst(cell));
}
