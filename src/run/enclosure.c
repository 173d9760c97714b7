/* Work that stands or falls as one. It is recorded at its end, after any rollback. */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/stage.h"
#include "exec/chunk_store.h"
#include "pg/attempt.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/rendering.h"
#include "run/enclosure.h"
#include "run/unit_record.h"
#include "run/verdict.h"

typedef struct EnclosedWork
{
	Run *run;
	void (*work)(Run *run);
} EnclosedWork;

typedef struct Restoring
{
	const Unit *unit;
	UnitFate fate;
} Restoring;

void
enclosure_shelve(Enclosure *enclosure)
{
	const Unit *unit = enclosure->units ? llast(enclosure->units) : NULL;
	ListCell *cell;

	if (unit == NULL || (unit->result.error != NULL && unit->result.error->sqlerrcode != ERRCODE_RUN_STOPPED))
		return;
	if (enclosure->shelf == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(enclosure->memory);

		enclosure->shelf = reject_shelf_create(enclosure->keeper);
		MemoryContextSwitchTo(caller);
	}
	foreach (cell, unit->context.inputs)
	{
		const Input *input = lfirst(cell);
		Persona persona;

		if (input->result.rejects == NULL)
			continue;
		persona = rendering_enter(input->source);
		rejects_shelve(input->result.rejects, enclosure->shelf, unit->run->record.owner, &input->record);
		persona_leave(persona);
	}
}

/* Keeps the rows of an input's stage table, for after the rollback. */
static void
copy_stage(const Unit *unit, Input *input, ResourceOwner keeper)
{
	Persona persona = unit_enter_source(unit->target, input->source);
	Workbench *bench = workbench_for_source(input->source, ExclusiveLock);

	bench->in_order = true; /* any order will do */
	input->result.stage_copy = chunk_store_create(keeper);
	chunk_store_drain(input->result.stage_copy, workbench_rows(bench), bench->columns);
	persona_leave(persona);
}

/* Does so for the last input of each source. */
static void
copy_stages(const Enclosure *enclosure)
{
	List *copied = NIL;

	for (int i = list_length(enclosure->units) - 1; i >= 0; i--)
	{
		const Unit *unit = list_nth(enclosure->units, i);
		ListCell *cell;

		foreach (cell, unit->result.error == NULL ? unit->context.inputs : NIL)
		{
			Input *input = lfirst(cell);

			if (input->intake == NULL || input->on_shards ||
			    strings_find(copied, input->source->scope) >= 0)
			{
				chunk_store_free(input->result.stage_copy);
				input->result.stage_copy = NULL;
				continue;
			}
			copied = lappend(copied, unconstify(char *, input->source->scope));
			if (input->result.stage_copy == NULL)
				copy_stage(unit, input, enclosure->keeper);
		}
	}
}

/* Puts a dry run's rows back in the stage table, so that they can be looked at. */
static void
refill_stage(const Target *target, const Input *input)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow refill", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Persona persona = unit_enter_source(target, input->source);
	Workbench *bench;

	if (input->source->origin != NULL)
		stage_follow_origin(input->source);
	bench = workbench_for_source(input->source, ExclusiveLock);
	if (desc_matches(bench->columns, input->record.columns))
		workbench_refill_from(bench, chunk_store_stream(input->result.stage_copy));
	persona_leave(persona);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* Brings back what is to outlast the rollback: a dry run's stage tables, and a batch's block. */
static bool
restore_unit(void *arg)
{
	const Restoring *restoring = arg;
	const Unit *unit = restoring->unit;
	ListCell *cell;

	foreach (cell, unit->result.error == NULL ? unit->context.inputs : NIL)
		if (((const Input *) lfirst(cell))->result.stage_copy != NULL)
			refill_stage(unit->target, lfirst(cell));
	if (restoring->fate != UNIT_AS_IT_ENDED && !unit->run->options.dry_run &&
	    unit->result.blocking != NULL)
		verdict_block_again(unit->run, unit->result.blocking);
	return true;
}

/* Records a unit that ended inside an enclosure, and frees it. */
static void
record_enclosed_unit(Unit *unit, UnitFate fate)
{
	ErrorData *error;

	unit_write_record(unit, fate);
	error = attempt(restore_unit, &(Restoring){unit, fate});
	if (error != NULL)
		run_lose_record(unit->run, error);
	unit_free(unit);
}

/* What became of the units of a run's enclosure. A dry run keeps the counts that it would have had.
 */
static UnitFate
fate_of_units(const Run *run)
{
	if (run->record.status == RUN_CANCELLED)
		return UNIT_ABANDONED;
	return run_is_going(run) || run->options.dry_run ? UNIT_AS_IT_ENDED : UNIT_TAKEN_BACK;
}

/* Does the work, and says whether to keep it. */
static bool
work_enclosed(void *arg)
{
	const EnclosedWork *enclosed = arg;
	Run *run = enclosed->run;

	enclosed->work(run);
	if (run->options.dry_run && run_is_going(run))
		copy_stages(run->enclosure);
	return run_is_going(run) && !run->options.dry_run;
}

/* Records a run that ended inside an enclosure, which may have taken its changes back. */
static void
record_enclosed_run(Run *inner, const Run *outer)
{
	inner->enclosure = NULL;
	inner->options.may_commit = false;
	if (inner->state.claimed)
		run_note_as_last(inner);
	if (!run_is_going(outer) && !inner->options.dry_run && inner->result.worked &&
	    inner->record.error == NULL)
		run_fail(inner, &(LogPlace){0},
		         message_create(ERRCODE_RUN_STOPPED,
		                        "nothing was saved, because the run of \"%s\" did not end well",
		                        outer->scope->text));
	counts_add(&inner->parent->record.counts, &inner->record.counts);
	run_checkpoint(inner);
}

/* Does work inside an enclosure, or inside the one that the run is in already. */
void
run_enclosed(Run *run, void (*work)(Run *run))
{
	Enclosure enclosure = {.keeper = CurrentResourceOwner, .memory = run->memory};
	ErrorData *error;
	ListCell *cell;

	if (run->enclosure != NULL)
	{
		work(run);
		return;
	}
	run->enclosure = &enclosure;
	error = attempt(work_enclosed, &(EnclosedWork){run, work});
	run->enclosure = NULL;
	if (error != NULL)
		run_fail(run, &(LogPlace){0}, error);
	foreach (cell, enclosure.units)
		record_enclosed_unit(lfirst(cell), fate_of_units(run));
	if (enclosure.shelf != NULL)
		reject_shelf_free(enclosure.shelf);
	foreach (cell, enclosure.runs)
		record_enclosed_run(lfirst(cell), run);
}

/* Does enclosed work until no validation asks for a retry. Only the last try is counted. */
void
gates_retry_enclosed(Run *run, void (*work)(Run *run))
{
	const Run before = *run;

	for (run_enclosed(run, work); retry_is_ours(run); run_enclosed(run, work))
	{
		ErrorData *error = run_take_error(run);

		run->record.counts = before.record.counts;
		run->result.worked = before.result.worked;
		run->result.flawed = before.result.flawed;
		if (!gates_await_retry(run, &(LogPlace){0}, &error))
		{
			run_fail(run, &(LogPlace){0}, error);
			return;
		}
	}
}
