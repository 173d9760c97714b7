/* Recording a unit once its fate is known. */
#include "postgres.h"

#include "utils/memutils.h"

#include "correction/causes.h"
#include "ledger/matches.h"
#include "ledger/supersession.h"
#include "pg/subtransaction.h"
#include "pipeline/handover/handover.h"
#include "pipeline/rendering.h"
#include "report/evidence/evidence.h"
#include "run/evidence.h"
#include "run/unit_record.h"

typedef struct Recording
{
	Unit *unit;
	const Run *run;
	UnitFate fate;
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

static void
write_rejects(const Run *run, const Input *input)
{
	SavedUserContext saved_user = rendering_enter(input->source);
	/* Reprocessing that is not saved leaves its rejects open, and its copies only show why. */
	const char *unsaved = run->options.reprocess ? "superseded" : "provisional";

	if (!run->options.reprocess)
		supersede_provisional(&run->record, &input->record);
	rejects_write(input->result.rejects, &run->record, &input->record,
	              input->record.saved ? "open" : unsaved);
	user_context_leave(saved_user);
}

/* Records an input, with its rejects if they mean anything. */
static void
write_input(const Recording *recording, Input *input)
{
	const Unit *unit = recording->unit;
	InputRecord *record = &input->record;
	bool undone = unit->result.error != NULL || recording->fate != UNIT_AS_IT_ENDED;
	bool keeps_rejects =
		recording->fate != UNIT_ABANDONED &&
		(unit->result.error == NULL || unit->result.error->sqlerrcode == ERRCODE_RUN_STOPPED);

	record->saved = !undone && !recording->run->options.dry_run;
	record->found_empty =
		unit->context.state.found_empty && input == linitial(unit->context.inputs);
	if (input->result.rejects != NULL)
		record->counts.rejected = input->result.rejects->rejected->count;
	if (undone)
		take_back(&record->counts, keeps_rejects);
	record->has_rejects = record->counts.rejected > 0;
	if (unit->result.uncounted)
		record->counts = (Counts){0};
	record_input(&recording->run->record, record);
	evidence_record(input, !undone && !unit->result.uncounted);
	added_record_parents(record->id, input->result.lineage);
	if (!undone)
		matches_write(record->id, input->state.matches);
	if (input->result.rejects != NULL && keeps_rejects)
		write_rejects(recording->run, input);
}

static bool
write_unit(void *arg)
{
	const Recording *recording = arg;
	Unit *unit = recording->unit;
	const Input *first = unit->context.inputs ? linitial(unit->context.inputs) : NULL;
	bool closed_all = false;
	ListCell *cell;

	foreach (cell, unit->context.inputs)
		write_input(recording, lfirst(cell));
	if (context_is_snapshot(&unit->context) && first != NULL && first->record.saved)
		closed_all = supersede_by_snapshot(&recording->run->record, &first->record);
	foreach (cell, unit->context.inputs)
	{
		InputRecord *record = &((Input *) lfirst(cell))->record;

		record->has_superseded = record->saved && (record->has_superseded || closed_all ||
		                                           recording->run->options.reprocess);
		if (record->has_rejects)
			causes_find(&recording->run->record, record);
	}
	gates_record(&unit->result.gates, unit->run);
	return true;
}

void
unit_write_record(Unit *unit, UnitFate fate)
{
	Run *run = unit->run;
	MemoryContext caller = MemoryContextSwitchTo(unit->context.memory);
	ErrorData *error = subtransaction_try(write_unit, &(Recording){unit, run, fate});
	ListCell *cell;

	if (error != NULL)
		run_lose_record(run, error);
	foreach (cell, unit->context.inputs)
		counts_add(&run->record.counts, &((Input *) lfirst(cell))->record.counts);
	MemoryContextSwitchTo(caller);
}

void
unit_free(Unit *unit)
{
	unit_forget_try(unit);
	MemoryContextDelete(unit->context.memory);
}

void
unit_end(Unit *unit)
{
	Run *run = unit->run;

	if (unit->result.error == NULL && !unit->result.skipped)
	{
		run->result.worked = true;
		run->result.flawed = run->result.flawed || unit->result.counts.rejected > 0;
	}
	if (run->group != NULL)
		run->group->units = lappend(run->group->units, unit);
	else
	{
		unit_write_record(unit, UNIT_AS_IT_ENDED);
		unit_free(unit);
	}
}

/* Executes and ends a unit whose error is the run's. */
void
unit_run(Unit *unit)
{
	unit_execute(unit);
	if (unit->result.error != NULL)
		run_fail(unit->run, &unit->result.place, unit->result.error);
	unit_end(unit);
}
