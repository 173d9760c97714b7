/*
 * Writing an input's rows into the target. All go in at one try. If the table refuses one that the
 * checks could not foresee, they go in again by slices, and a refused slice is halved until the row
 * is found.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"

#include "exec/row_diff.h"
#include "ledger/progress.h"
#include "load/cycle.h"
#include "load/history.h"
#include "load/statement.h"
#include "pg/clause.h"
#include "pg/row_counts.h"
#include "pg/subtransaction.h"
#include "pg/table.h"

/* Foreign keys queue a trigger for each row, in memory, until their statement ends. */
#define STATEMENT_ROWS 100000

typedef struct Loader
{
	Load *load;
	bool refers_to_itself;
	bool may_split;
	Tally *sum;       /* of what has been written for good */
	Spool *postponed; /* if given, takes the rows whose parent may be yet to come */

	const char *deferred; /* the constraints that are INITIALLY DEFERRED, as a list, or NULL */
	bool was_deferred;    /* they were found waiting, so each slice makes them immediate */
} Loader;

/* Rows for one subtransaction: all of a spool's, or some of a chunk's. */
typedef struct Slice
{
	Loader *loader;
	Spool *spool;
	const Chunk *chunk;
	int first;
	int end;
	Tally tally;
} Slice;

/* Is a spooled row still to be written? */
static bool
is_wanted(const Load *load, const TupleTableSlot *row)
{
	return fate_is_load(load->fates, typed_row_number(row));
}

/* Writes a spool's rows: all, or only the changed or the new ones. */
static void
write_spool(Slice *slice, bool changed, bool new)
{
	const Load *load = slice->loader->load;
	Statement *statement = statement_begin(load, &slice->tally, false);
	const TupleTableSlot *row;
	int64 passed = 0;

	for (spool_rewind(slice->spool); (row = spool_next(slice->spool)) != NULL;)
	{
		if (new && ++passed % CHUNK_ROWS == 0)
			progress_add(CHUNK_ROWS);
		if (is_wanted(load, row) &&
		    (rowset_has(load->fates->changed, typed_row_number(row)) ? changed : new))
			statement_put(statement, row->tts_values, row->tts_isnull);
		if (new && slice->loader->may_split && statement->nrows == STATEMENT_ROWS)
		{
			statement_end(statement);
			statement = statement_begin(load, &slice->tally, false);
		}
	}
	statement_end(statement);
}

static void
write_chunk(Slice *slice)
{
	Statement *statement = statement_begin(slice->loader->load, &slice->tally, false);

	for (int i = slice->first; i < slice->end; i++)
		statement_put(statement, chunk_values(slice->chunk, i), chunk_nulls(slice->chunk, i));
	statement_end(statement);
}

static void
set_timing(const Loader *loader, const char *timing)
{
	sql_run(psprintf("SET CONSTRAINTS %s %s", loader->deferred, timing), NULL);
}

/* The caller may have changed the constraints' timing. It shows only in checks that are waiting. */
static bool
checks_are_waiting(Oid relid)
{
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, NoLock, NULL))
		if (AfterTriggerPendingOnRel(lfirst_oid(cell)))
			return true;
	return false;
}

/* Writes a slice, and checks its deferred constraints while a refusal can still be caught. */
static bool
write_slice(void *arg)
{
	Slice *slice = arg;
	Loader *loader = slice->loader;
	bool updates_first = loader->load->updates_first && !loader->refers_to_itself;

	if (slice->spool == NULL)
		write_chunk(slice);
	if (slice->spool != NULL && updates_first)
		write_spool(slice, true, false);
	if (slice->spool != NULL)
		write_spool(slice, !updates_first, true);
	if (loader->deferred != NULL && !loader->was_deferred)
		loader->was_deferred = checks_are_waiting(loader->load->binding->relid);
	if (loader->was_deferred)
		set_timing(loader, "IMMEDIATE");
	return true;
}

/* Might an error come from asking for a row that a policy hides? */
static bool
may_be_hidden(const Load *load, const ErrorData *error)
{
	return load->listeners != NIL && !load->is_blind &&
	       error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE &&
	       check_enable_rls(load->binding->relid, InvalidOid, false) == RLS_ENABLED;
}

/* Tries to write a slice. Returns NULL, or the table's refusal of one of its rows. */
static ErrorData *
try_slice(Loader *loader, Slice slice)
{
	ErrorData *error;

	slice.loader = loader;
	slice.tally = tally_begin(loader->load);
	error = subtransaction_try(write_slice, &slice);
	if (error != NULL && may_be_hidden(loader->load, error))
	{
		tally_end(&slice.tally, NULL);
		loader->load->is_blind = true;
		slice.tally = tally_begin(loader->load);
		error = subtransaction_try(write_slice, &slice);
	}
	if (error != NULL && !refusal_is_about_row(error))
		ReThrowError(error);
	tally_end(&slice.tally, error ? NULL : loader->sum);
	return error;
}

/* Writes a chunk's rows. A slice is halved after a refusal, and doubled after a success. */
static void
write_by_halves(Loader *loader, const Chunk *chunk, int *size)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow slice", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int first = 0; first < chunk->nrows; MemoryContextReset(scratch))
	{
		int count = Min(*size, chunk->nrows - first);
		ErrorData *error =
			try_slice(loader, (Slice){.chunk = chunk, .first = first, .end = first + count});

		*size = error ? Max(count / 2, 1) : Min(*size * 2, CHUNK_ROWS);
		if (error != NULL && count > 1)
			continue;
		if (error != NULL && loader->postponed != NULL &&
		    error->sqlerrcode == ERRCODE_FOREIGN_KEY_VIOLATION)
			spool_put(loader->postponed, chunk_values(chunk, first), chunk_nulls(chunk, first));
		else if (error != NULL)
			refusal_report(loader->load, error, chunk_row_number(chunk, first));
		first += count;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Writes a spool's rows by slices. */
static void
write_slices(Loader *loader, Spool *rows)
{
	Chunk *chunk = chunk_create(rows->desc);
	int size = CHUNK_ROWS;
	const TupleTableSlot *row;

	spool_rewind(rows);
	do
	{
		chunk_reset(chunk);
		while (!chunk_is_full(chunk) && (row = spool_next(rows)) != NULL)
			if (is_wanted(loader->load, row))
				chunk_add_copy(chunk, rows->slot);
		write_by_halves(loader, chunk, &size);
	} while (chunk->nrows > 0);
	chunk_free(chunk);
}

/* Writes the rows of a cycle, or adds them to the postponed ones, and forgets them. */
static void
write_cycle(Loader *loader, Spool *cycle)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow cycle", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	if (try_slice(loader, (Slice){.spool = cycle}) != NULL)
		for (spool_rewind(cycle); spool_next(cycle) != NULL;)
			spool_put(loader->postponed, cycle->slot->tts_values, cycle->slot->tts_isnull);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	spool_clear(cycle);
}

/* Writes rows cycle by cycle, so that a bad row holds back only those that need it. */
static void
write_cycles(Loader *loader, Spool *rows)
{
	Spool *sorted = cycles_sort(loader->load->binding, rows);
	Spool *cycle = spool_create("winnow_cycle", rows->desc);
	const TupleTableSlot *row;
	int64 current = 0;

	while ((row = spool_next(sorted)) != NULL)
	{
		if (DatumGetInt64(row->tts_values[rows->desc->natts]) != current)
			write_cycle(loader, cycle);
		current = DatumGetInt64(row->tts_values[rows->desc->natts]);
		spool_put(cycle, row->tts_values, row->tts_isnull);
	}
	write_cycle(loader, cycle);
	spool_free(cycle);
	spool_free(sorted);
}

/*
 * Writes by slices. A row may refer to one in a later slice, so it is tried again: first after
 * those that it refers to and then, as a trigger may change that, until nothing moves.
 */
static void
write_in_rounds(Loader *loader)
{
	Spool *rows = loader->load->rows;
	bool moving = loader->refers_to_itself;

	for (int round = 1; rows != NULL; round++)
	{
		Spool *postponed = moving ? spool_create("winnow_postponed", rows->desc) : NULL;

		loader->postponed = postponed;
		(round == 2 ? write_cycles : write_slices)(loader, rows);
		moving = postponed != NULL && (round == 1 || postponed->count < rows->count);
		if (rows != loader->load->rows)
			spool_free(rows);
		rows = postponed;
		if (rows != NULL && (rows->count == 0 || try_slice(loader, (Slice){.spool = rows}) == NULL))
		{
			spool_free(rows);
			rows = NULL;
		}
	}
}

/* Writes by slices, and keeps that unless a refused row takes others with it. */
static bool
write_carefully(void *arg)
{
	Loader *loader = arg;

	write_in_rounds(loader);
	if (loader->load->spread(loader->load->spread_arg))
		loader->sum = NULL;
	return loader->sum != NULL;
}

/* Writes all the rows that the table will take. */
static void
write_all(Loader *loader, Tally *sum)
{
	for (loader->sum = sum; try_slice(loader, (Slice){.spool = loader->load->rows}) != NULL;
	     loader->sum = sum)
	{
		Tally tally = tally_begin(loader->load);
		ErrorData *error;

		loader->sum = &tally;
		error = subtransaction_try(write_carefully, loader);
		if (error != NULL)
			ReThrowError(error);
		tally_end(&tally, loader->sum ? sum : NULL);
		if (loader->sum != NULL)
			return;
	}
}

/*
 * The target's keys and exclusions that wait for the commit, as a list for SET CONSTRAINTS, or
 * NULL. That command takes every constraint of a name in the schema, so one is left out if another
 * table's of its name does not wait.
 */
static char *
deferred_constraints(Relation table)
{
	if (table->trigdesc == NULL && table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return NULL;
	return sql_text(
		store_run(
			"SELECT string_agg(format('%s.%I', connamespace::regnamespace, conname), ', ') AS names "
			"FROM pg_constraint AS c WHERE conrelid = $1 AND condeferred AND contype <> 't' "
			"AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conname, connamespace) = "
			"(c.conname, c.connamespace) AND NOT condeferred)",
			ARGS(arg_datum(OIDOID, ObjectIdGetDatum(RelationGetRelid(table))))),
		0, "names");
}

static bool
may_queue_triggers(const Load *load, Relation table)
{
	return table->rd_rel->relkind != RELKIND_RELATION ||
	       !table_has_versions(RelationGetRelid(table)) || load->fates->changed->count > 0 ||
	       (table->trigdesc != NULL && table->trigdesc->trig_insert_after_row);
}

/* Writes the spooled rows that have no other fate, and measures how many arrived. */
static void
load_spooled(Load *load)
{
	Oid relid = load->binding->relid;
	Relation table = table_open(relid, NoLock);
	Loader loader = {.load = load,
	                 .refers_to_itself = table_references(relid, relid),
	                 .deferred =
	                     InSecurityRestrictedOperation() ? NULL : deferred_constraints(table)};
	Tally sum = {.keys = load->loaded, .changes = load->listeners ? changes_create(relid) : NULL};
	RowCounter counter = row_counter_start(relid);
	Snapshot before = snapshot_take();

	loader.may_split = !loader.refers_to_itself && may_queue_triggers(load, table) &&
	                   !(table->trigdesc && (table->trigdesc->trig_insert_before_statement ||
	                                         table->trigdesc->trig_insert_after_statement));
	table_close(table, NoLock);

	/* A trigger might delete a parent, or change what a row refers to. */
	if (table_has_triggers_or_rules(relid))
		load->checked_keys = NIL;
	write_all(&loader, &sum);
	if (loader.was_deferred)
		set_timing(&loader, "DEFERRED");
	tally_tell(&sum, load);
	load->merged += sum.updates;
	load->versions += sum.versions;

	/* The INSERT does not return a row that a trigger sends to a child. */
	if (load->loaded != NULL && sum.inserted < sum.inserts && table_has_versions(relid))
		table_spool_inserted(relid, before, load->loaded);
	UnregisterSnapshot(before);
	load->sent += sum.inserts + sum.updates;

	/* A trigger may update a new row into another partition. */
	if (table_has_triggers_or_rules(relid))
		sum.inserted = row_counter_arrived(&counter, sum.inserts + sum.versions,
		                                   sum.inserted + sum.versions, true) -
		               sum.versions;
	if (sum.updated < sum.updates)
		sum.inserted = Min(sum.inserted, sum.inserts);
	load->landed += sum.inserted + sum.updated;
}

static bool
has_wanted_row(const Load *load)
{
	const TupleTableSlot *row;

	for (spool_rewind(load->rows); (row = spool_next(load->rows)) != NULL;)
		if (!rowset_has(load->fates->unchanged, typed_row_number(row)))
			return true;
	return false;
}

/* No row may be written before the last change of its key. */
static void
require_order(const Load *load)
{
	Spool *wanted = spool_create("winnow_wanted", load->rows->desc);
	const TupleTableSlot *row;

	for (spool_rewind(load->rows); (row = spool_next(load->rows)) != NULL;)
		if (is_wanted(load, row))
			spool_put(wanted, row->tts_values, row->tts_isnull);
	history_require_rows_in_order(load->history, wanted);
	spool_free(wanted);
}

void
load_rows(Load *load)
{
	const TupleTableSlot *row;

	if (refuse_new_identities(load))
		load->spread(load->spread_arg);
	if (!has_wanted_row(load))
		return;
	if (load->history != NULL && !table_is_empty(load->binding->relid))
		require_order(load);
	load_spooled(load);
	for (spool_rewind(load->rows); load->spans != NIL && (row = spool_next(load->rows)) != NULL;)
		if (is_wanted(load, row))
			sequences_note(load->spans, row->tts_values, row->tts_isnull);
}
