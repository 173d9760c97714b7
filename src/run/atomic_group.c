/* Work that stands or falls as one. It is recorded at its end, after any rollback. */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/stage.h"
#include "exec/chunk_store.h"
#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "pipeline/rendering.h"
#include "run/atomic_group.h"
#include "run/unit_record.h"
#include "run/verdict.h"

typedef struct AtomicWork
{
	Run *run;
	void (*work)(Run *run);
} AtomicWork;

typedef struct Restoring
{
	const Unit *unit;
	UnitFate fate;
} Restoring;

void
atomic_group_shelve(AtomicGroup *group)
{
	const Unit *unit = group->units ? llast(group->units) : NULL;
	ListCell *cell;

	if (unit == NULL ||
	    (unit->result.error != NULL && unit->result.error->sqlerrcode != ERRCODE_RUN_STOPPED))
		return;
	if (group->shelf == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(group->memory);

		group->shelf = reject_shelf_create(group->keeper);
		MemoryContextSwitchTo(caller);
	}
	foreach (cell, unit->context.inputs)
	{
		const Input *input = lfirst(cell);
		SavedUserContext saved_user;

		if (input->result.rejects == NULL)
			continue;
		saved_user = rendering_enter(input->source);
		rejects_shelve(input->result.rejects, group->shelf, unit->run->record.owner,
		               &input->record);
		user_context_leave(saved_user);
	}
}

/* Keeps the rows of an input's stage table, for after the rollback. */
static void
copy_stage(const Unit *unit, Input *input, ResourceOwner keeper)
{
	SavedUserContext saved_user = unit_enter_source(unit->target, input->source);
	Stage *stage = stage_for_source(input->source, ExclusiveLock);

	stage->in_order = true; /* any order will do */
	input->result.stage_copy = chunk_store_create(keeper);
	chunk_store_drain(input->result.stage_copy, stage_rows(stage), stage->columns);
	user_context_leave(saved_user);
}

/* Does so for the last input of each source. */
static void
copy_stages(const AtomicGroup *group)
{
	List *copied = NIL;

	for (int i = list_length(group->units) - 1; i >= 0; i--)
	{
		const Unit *unit = list_nth(group->units, i);
		ListCell *cell;

		foreach (cell, unit->result.error == NULL ? unit->context.inputs : NIL)
		{
			Input *input = lfirst(cell);

			if (input->reader == NULL || input->on_shards ||
			    strings_find(copied, input->source->scope) >= 0)
			{
				chunk_store_free(input->result.stage_copy);
				input->result.stage_copy = NULL;
				continue;
			}
			copied = lappend(copied, unconstify(char *, input->source->scope));
			if (input->result.stage_copy == NULL)
				copy_stage(unit, input, group->keeper);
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
	SavedUserContext saved_user = unit_enter_source(target, input->source);
	Stage *stage;

	if (input->source->origin != NULL)
		stage_follow_origin(input->source);
	stage = stage_for_source(input->source, ExclusiveLock);
	if (desc_matches(stage->columns, input->record.columns))
		stage_refill_from(stage, chunk_store_stream(input->result.stage_copy));
	user_context_leave(saved_user);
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

/* Records a unit that ended inside an atomic group, and frees it. */
static void
record_grouped_unit(Unit *unit, UnitFate fate)
{
	ErrorData *error;

	unit_write_record(unit, fate);
	error = subtransaction_try(restore_unit, &(Restoring){unit, fate});
	if (error != NULL)
		run_lose_record(unit->run, error);
	unit_free(unit);
}

/*
 * What became of the units of a run's atomic group. A dry run keeps the counts that it would have
 * had.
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
work_in_group(void *arg)
{
	const AtomicWork *atomic = arg;
	Run *run = atomic->run;

	atomic->work(run);
	if (run->options.dry_run && run_is_going(run))
		copy_stages(run->group);
	return run_is_going(run) && !run->options.dry_run;
}

/* Records a run that ended inside an atomic group, which may have taken its changes back. */
static void
record_grouped_run(Run *inner, const Run *outer)
{
	inner->group = NULL;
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

/* Does work inside an atomic group, or inside the one that the run is in already. */
void
run_atomically(Run *run, void (*work)(Run *run))
{
	AtomicGroup group = {.keeper = CurrentResourceOwner, .memory = run->memory};
	ErrorData *error;
	ListCell *cell;

	if (run->group != NULL)
	{
		work(run);
		return;
	}
	run->group = &group;
	error = subtransaction_try(work_in_group, &(AtomicWork){run, work});
	run->group = NULL;
	if (error != NULL)
		run_fail(run, &(LogPlace){0}, error);
	foreach (cell, group.units)
		record_grouped_unit(lfirst(cell), fate_of_units(run));
	if (group.shelf != NULL)
		reject_shelf_free(group.shelf);
	foreach (cell, group.runs)
		record_grouped_run(lfirst(cell), run);
}

/* Does a group's work until no validation asks for a retry. Only the last try is counted. */
void
gates_retry_atomically(Run *run, void (*work)(Run *run))
{
	const Run before = *run;

	for (run_atomically(run, work); retry_is_ours(run); run_atomically(run, work))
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
