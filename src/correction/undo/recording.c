/* Keeping the journal of a unit, and noticing when it is not the whole of what happened. */
#include "postgres.h"

#include "correction/undo/recording.h"
#include "correction/undo/table_changes.h"
#include "ledger/journal.h"
#include "load/change.h"
#include "load/load.h"
#include "pg/foreign.h"
#include "pg/table.h"

struct Recorder
{
	ChangeListener listener;
	const InputContext *context;
	Journal *journal;
	MemoryContext memory;
	RowCounter counter; /* from after the table was emptied, as TRUNCATE resets the statistics */
	int64 emptied;
};

static void
hear(ChangeListener *listener, const RowChange *change)
{
	Recorder *recorder = (Recorder *) listener;

	if (unlikely(recorder->context->inputs == NIL) && recorder->emptied++ == 0)
	{
		MemoryContext caller = MemoryContextSwitchTo(recorder->memory);

		recorder->counter = row_counter_start(recorder->counter.relid);
		MemoryContextSwitchTo(caller);
	}
	journal_put(recorder->journal, change->old, change->new);
}

static void
miss(ChangeListener *listener, int64 count pg_attribute_unused())
{
	Recorder *recorder = (Recorder *) listener;

	journal_obstruct(recorder->journal,
	                 psprintf("a trigger, a rule or a policy hid rows that were written to %s",
	                          recorder->context->target->relation));
}

/* A shard has no ledger to write to. */
static bool
is_saved_here(const InputContext *context)
{
	return !context->run.dry_run && context->replay == NULL &&
	       !run_is_on_shard(context->run.record);
}

Recorder *
recording_begin(InputContext *context)
{
	const Target *target = context->target;
	Recorder *recorder;
	Oid relid;

	if (!is_saved_here(context) || target->keep_undo == 0)
	{
		journal_suspend();
		return NULL;
	}
	relid = target_relation(target, RowExclusiveLock);
	recorder = palloc(sizeof(Recorder));
	*recorder = (Recorder){.listener = {hear, miss},
	                       .context = context,
	                       .journal = journal_open(context->run.record->id, target->name, relid,
	                                               table_journal_key(relid, target->key)),
	                       .memory = CurrentMemoryContext,
	                       .counter = row_counter_start(relid)};
	context->state.listeners = lappend(context->state.listeners, &recorder->listener);
	return recorder;
}

/*
 * Holds the journal against the server's statistics, for which a row that moves to another
 * partition is deleted and inserted. A trigger may update rows, as it can do the opposite during an
 * undo.
 */
static const char *
why_incomplete(const Recorder *recorder, bool ran_procedure)
{
	const char *table = recorder->context->target->relation;
	RowCounts heard = journal_counts(recorder->journal);
	RowCounts done;
	int64 moved;

	if (!recorder->counter.is_local)
		return ran_procedure ? psprintf("a procedure may have written to %s", table) : NULL;
	done = row_counter_read(&recorder->counter);
	moved = done.inserted - heard.inserted;
	if (!row_counter_lost_part(&recorder->counter) &&
	    done.deleted - (heard.deleted - recorder->emptied) == moved && moved <= heard.updated &&
	    (!ran_procedure || done.updated + moved == heard.updated))
		return NULL;
	return psprintf(ran_procedure ? "a procedure wrote to %s"
	                              : "a trigger or a cascade added rows to %s, or removed some",
	                table);
}

static void
note_obstacles(const Recorder *recorder, const InputContext *context)
{
	bool ran_procedure = false;
	const char *why;
	ListCell *cell;

	foreach (cell, context->inputs)
	{
		const Input *input = lfirst(cell);

		ran_procedure = ran_procedure || (input->plan != NULL && input->plan->has_own_procedures);
		if (input->on_shards)
			journal_obstruct(recorder->journal,
			                 "its rows were loaded on Citus's workers, which keep no journal");
	}
	why = why_incomplete(recorder, ran_procedure);
	if (why != NULL)
		journal_obstruct(recorder->journal, why);
}

/*
 * A trigger may change a row after its statement, and a foreign table's may be known only as sent.
 */
static bool
rows_may_have_drifted(const Recorder *recorder)
{
	Oid relid = recorder->counter.relid;
	RowCounts heard = journal_counts(recorder->journal);

	if (heard.inserted + heard.updated == 0)
		return false;
	if (foreign_parts(relid) != NIL)
		return true;
	return table_has_triggers_or_rules(relid) &&
	       (!recorder->counter.is_local ||
	        row_counter_read(&recorder->counter).updated > heard.updated);
}

void
recording_end(Recorder *recorder, const InputContext *context, bool was_emptied_ahead)
{
	int64 id = 0;

	if (recorder != NULL)
	{
		note_obstacles(recorder, context);
		if (was_emptied_ahead)
			journal_note_emptied_ahead(recorder->journal);
		id = journal_close(recorder->journal);
	}
	if (id != 0 && rows_may_have_drifted(recorder))
	{
		const TableChanges *changes = table_changes_read(journal_get(id));

		changes_follow_loaded(changes);
		net_changes_free(&changes->net);
	}
	if (is_saved_here(context))
		journals_prune(context->target->name, context->target->keep_undo);
}
