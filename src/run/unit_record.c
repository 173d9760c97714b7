/* Recording a unit once its fate is known, and keeping a dry run's stage tables. */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/stage.h"
#include "ledger/supersession.h"
#include "pg/attempt.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "run/evidence/evidence.h"
#include "run/verdict.h"

typedef struct Recording
{
	Unit *unit;
	bool taken_back;
} Recording;

/* Turns an input's counts into those of one that was not saved. */
static void
take_back(Counts *counts, bool keeps_rejects)
{
	*counts = (Counts){.read = counts->read,
	                   .added = counts->added,
	                   .rejected = keeps_rejects ? counts->rejected : 0,
	                   .unexplained = counts->unexplained};
	counts->rolled_back = counts_without_fate(counts);
}

/* Puts a dry run's rows back in the stage table, so that they can be looked at. */
static void
refill_stage(const Input *input)
{
	Persona persona = unit_enter_source(input->unit->target, input->source);
	Workbench *bench;

	if (input->source->origin != NULL)
		stage_follow_origin(input->source);
	bench = workbench_for_source(input->source, ExclusiveLock);
	if (desc_matches(bench->columns, input->stage_copy->desc))
		workbench_refill(bench, input->stage_copy);
	persona_leave(persona);
}

/* Records an input, with its rejects if they mean anything. */
static void
record_one(Input *input, bool undone, bool keeps_rejects)
{
	const Run *run = input->unit->run;

	input->record.saved = !undone && !run->options.dry_run;
	input->record.found_empty = input->unit->found_empty && input == linitial(input->unit->inputs);
	if (input->rejects != NULL)
		input->record.counts.rejected = input->rejects->rejected->count;
	if (undone)
		take_back(&input->record.counts, keeps_rejects);
	input->record.has_rejects = input->record.counts.rejected > 0;
	if (input->unit->uncounted)
		input->record.counts = (Counts){0};
	record_input(&run->record, &input->record);
	evidence_record(input, undone);
	if (input->rejects != NULL && keeps_rejects)
	{
		Persona persona = rendering_enter(input->source);
		/* Reprocessing that is not saved leaves its rejects open, and its copies only show why. */
		const char *unsaved = run->options.reprocess ? "superseded" : "provisional";

		if (!run->options.reprocess)
			supersede_provisional(&run->record, &input->record);
		rejects_write(input->rejects, &run->record, &input->record,
		              input->record.saved ? "open" : unsaved);
		persona_leave(persona);
	}
	if (input->stage_copy != NULL)
		refill_stage(input);
}

/* Writes a unit's inputs and gates. */
static bool
write_unit(void *arg)
{
	const Recording *recording = arg;
	Unit *unit = recording->unit;
	bool stopped = unit->error != NULL && unit->error->sqlerrcode == ERRCODE_RUN_STOPPED;
	ListCell *cell;

	foreach (cell, unit->inputs)
		record_one(lfirst(cell), unit->error != NULL || recording->taken_back,
		           unit->error == NULL || stopped);
	if (unit->empties && unit->inputs != NIL && ((Input *) linitial(unit->inputs))->record.saved)
		supersede_by_snapshot(&unit->run->record, &((Input *) linitial(unit->inputs))->record);
	gates_record(&unit->gates, unit->run);
	if (recording->taken_back && unit->blocking != NULL)
		verdict_block_again(unit->run, unit->blocking);
	return true;
}

/* Records a unit, whose changes an enclosure may have taken back, and frees it. */
void
unit_record(Unit *unit, bool taken_back)
{
	MemoryContext caller = MemoryContextSwitchTo(unit->memory);
	ErrorData *error = attempt(write_unit, &(Recording){unit, taken_back});
	ListCell *cell;

	if (error != NULL)
		run_lose_record(unit->run, error);
	foreach (cell, unit->inputs)
		counts_add(&unit->run->record.counts, &((Input *) lfirst(cell))->record.counts);
	unit_forget_try(unit);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(unit->memory);
}

/* Keeps the rows of each stage table that some units filled, for after their rollback. */
void
units_copy_stages(const List *units, ResourceOwner keeper)
{
	List *copied = NIL;

	for (int i = list_length(units) - 1; i >= 0; i--)
	{
		const Unit *unit = list_nth(units, i);
		ListCell *cell;

		foreach (cell, unit->error == NULL ? unit->inputs : NIL)
		{
			Input *input = lfirst(cell);
			Workbench *bench;
			Persona persona;

			if (input->intake == NULL || input->on_shards ||
			    strings_find(copied, input->source->scope) >= 0)
				continue;
			copied = lappend(copied, unconstify(char *, input->source->scope));
			persona = unit_enter_source(unit->target, input->source);
			bench = workbench_for_source(input->source, ExclusiveLock);
			bench->in_order = true; /* any order will do */
			input->stage_copy = workbench_copy(bench, keeper);
			persona_leave(persona);
		}
	}
}
