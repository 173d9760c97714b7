/*
 * Writing an input's rows into the target. All go in at one try. If the table refuses one that the
 * checks could not foresee, they go in again by slices, and a refused slice is halved until the row
 * is found.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"

#include "ledger/progress.h"
#include "load/cycle.h"
#include "load/statement.h"
#include "pg/attempt.h"
#include "pg/census.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/muster.h"
#include "pg/versions.h"

/* Foreign keys queue a trigger for each row, in memory, until their statement ends. */
#define STATEMENT_ROWS 100000

typedef struct Loader
{
	Load *load;
	bool refers_to_itself;
	bool may_split;
	Tally *sum;       /* of what has been written for good */
	Spool *postponed; /* if given, takes the rows whose parent may be yet to come */

	/* A group that falls by a row's own fault frees its values, so those faults are found first. */
	RowSet *excused; /* if given, takes the rows that only clash with others, and are not rejected
	                    yet */
} Loader;

/* Rows for one subtransaction: all of a spool's, or some of a chunk's. */
typedef struct Slice
{
	const Loader *loader;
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
	return fate_is_load(load->fates, DatumGetInt64(row->tts_values[load->rows->desc->natts - 1]));
}

/* Writes a slice. */
static bool
write_slice(void *arg)
{
	Slice *slice = arg;
	const Load *load = slice->loader->load;
	Statement statement = statement_begin(load, &slice->tally);
	const TupleTableSlot *row;
	int64 passed = 0;

	for (int i = slice->first; i < slice->end; i++)
		statement_put(&statement, chunk_values(slice->chunk, i), chunk_nulls(slice->chunk, i));
	if (slice->spool != NULL)
		spool_rewind(slice->spool);
	while (slice->spool != NULL && (row = spool_next(slice->spool)) != NULL)
	{
		if (++passed % CHUNK_ROWS == 0)
			progress_add(CHUNK_ROWS);
		if (is_wanted(load, row))
			statement_put(&statement, row->tts_values, row->tts_isnull);
		if (slice->loader->may_split && statement.nrows == STATEMENT_ROWS)
		{
			statement_end(&statement);
			statement = statement_begin(load, &slice->tally);
		}
	}
	statement_end(&statement);
	return true;
}

/* Might an error come from asking for the place of a row that a policy hides? */
static bool
may_be_hidden(const Load *load, const ErrorData *error)
{
	return load->places != NULL && !load->is_blind &&
	       error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE &&
	       check_enable_rls(load->binding->relid, InvalidOid, false) == RLS_ENABLED;
}

/* Tries to write a slice. Returns NULL, or the table's refusal of one of its rows. */
static ErrorData *
try_slice(const Loader *loader, Slice slice)
{
	ErrorData *error;

	slice.loader = loader;
	slice.tally = tally_begin(loader->load);
	error = attempt(write_slice, &slice);
	if (error != NULL && may_be_hidden(loader->load, error))
	{
		tally_end(&slice.tally, NULL);
		loader->load->is_blind = true;
		slice.tally = tally_begin(loader->load);
		error = attempt(write_slice, &slice);
	}
	if (error != NULL && !refusal_is_about_row(error))
		ReThrowError(error);
	tally_end(&slice.tally, error ? NULL : loader->sum);
	return error;
}

/* Might the table take a row that it refused, if other rows of the input fared otherwise? */
static bool
is_clash(const Loader *loader, const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_UNIQUE_VIOLATION ||
	       error->sqlerrcode == ERRCODE_EXCLUSION_VIOLATION ||
	       (error->sqlerrcode == ERRCODE_FOREIGN_KEY_VIOLATION && loader->refers_to_itself);
}

/* Writes a chunk's rows. A slice is halved after a refusal, and doubled after a success. */
static void
write_by_halves(const Loader *loader, const Chunk *chunk, int *size)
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
		else if (error != NULL && loader->excused != NULL && is_clash(loader, error))
			rowset_add(loader->excused, chunk_row_number(chunk, first));
		else if (error != NULL)
			refusal_report(loader->load, error, chunk_row_number(chunk, first));
		first += count;
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Writes a spool's rows by slices. */
static void
write_slices(const Loader *loader, Spool *rows)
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
write_cycle(const Loader *loader, Spool *cycle)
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
write_cycles(const Loader *loader, Spool *rows)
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
	const Load *load = loader->load;
	bool is_settled;

	write_in_rounds(loader);
	is_settled =
		!load->spread(load->spread_arg) && (loader->excused == NULL || loader->excused->count == 0);
	loader->excused = NULL;
	if (is_settled)
		return true;
	loader->sum = NULL;
	return false;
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
		error = attempt(write_carefully, loader);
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

/* Counts the written rows whose keys the table lacks, where that can be seen. */
static int64
count_missing_keys(const Load *load)
{
	const Binding *binding = load->binding;
	RowSet *absent = rowset_create();
	int64 count = 0;

	if (binding->key != NIL && table_shows_all_rows(binding->relid, binding->key) &&
	    !citus_has_table(binding->relid))
		sql_each(psprintf("SELECT _row FROM %s AS r WHERE NOT %s AND NOT EXISTS "
		                  "(SELECT FROM %s AS t WHERE %s)",
		                  load->rows->name,
		                  clause_any_null(clause_columns("r", load->rows->desc, binding->key)),
		                  binding->source->target->relation,
		                  binding_same_key(binding, load->rows->desc, false)),
		         list_make1(load->rows), sql_collect_row_number, absent);
	for (int64 row = 0; (row = rowset_next(absent, row)) > 0;)
		count += fate_is_load(load->fates, row);
	return count;
}

/*
 * Counts the rows that a table with children lacks, older ones too. Where no key tells the written
 * rows from all others, they are counted off by what they have: a key that repeats, or all values.
 */
static int64
count_missing(const Load *load, const Census *census)
{
	const Binding *binding = load->binding;
	Muster *muster =
		muster_begin(census, binding->columns, binding->key ? binding->key : binding->supplied);
	const TupleTableSlot *row;

	if (muster == NULL || (binding->key != NIL && binding->source->target->mode != MODE_APPEND))
		return muster_end(muster) + count_missing_keys(load);
	for (spool_rewind(load->rows); (row = spool_next(load->rows)) != NULL;)
		if (is_wanted(load, row) && !key_has_null(binding->key, row->tts_isnull))
			muster_expect(muster, row);
	return muster_end(muster);
}

/*
 * Ends the census, and returns how many rows arrived. Those that a trigger lost are not made good
 * by others that it added; and if it seems to have sent some elsewhere, they must be found there.
 */
static int64
count_landed(const Load *load, Census *census, const Tally *sum)
{
	bool were_diverted = sum->inserted != sum->inserts || census_removed(census) > 0;
	int64 missing = were_diverted ? count_missing(load, census) : 0;
	int64 growth = census_end_insert(census, sum->inserts, sum->inserted);

	if (sum->updated < sum->updates)
		return Min(growth, sum->inserts) + sum->updated;
	return growth - (growth == sum->inserts ? missing : 0) + sum->updated;
}

/* Writes the spooled rows that have no other fate, and measures how many arrived. */
static void
load_spooled(Load *load)
{
	Oid relid = load->binding->relid;
	Relation table = table_open(relid, NoLock);
	Loader loader = {.load = load, .refers_to_itself = table_references(relid, relid)};
	char *deferred = InSecurityRestrictedOperation() ? NULL : deferred_constraints(table);
	Tally sum = {.keys = load->loaded, .places = load->places};
	Census *census = census_begin(relid, false);

	loader.may_split = !loader.refers_to_itself &&
	                   !(table->trigdesc && (table->trigdesc->trig_insert_before_statement ||
	                                         table->trigdesc->trig_insert_after_statement));
	table_close(table, NoLock);
	if (load->binding->source->target->reject_together != NIL)
		loader.excused = rowset_create();
	if (deferred != NULL)
		sql_run(psprintf("SET CONSTRAINTS %s IMMEDIATE", deferred), NULL);
	write_all(&loader, &sum);
	if (deferred != NULL)
		sql_run(psprintf("SET CONSTRAINTS %s DEFERRED", deferred), NULL);

	load->unfollowed = sum.inserts - (load->places ? load->places->count : 0);
	load->merged = sum.updates;
	/* The INSERT does not return a row that a trigger sends to a child. */
	if (load->loaded != NULL && sum.inserted < sum.inserts && table_has_versions(relid))
		table_spool_inserted(relid, census->snapshot, load->loaded);
	load->sent += sum.inserts + sum.updates;
	load->landed += count_landed(load, census, &sum);
}

/* Loads what is left to load. */
void
load_rows(Load *load)
{
	if (refuse_new_identities(load))
		load->spread(load->spread_arg);
	if (load->rows->count > load->fates->unchanged->count)
	{
		load->places = places_create(load);
		if (load->places != NULL)
			load->of_rest = digester_create(
				load->rows->desc, list_difference_int(load->binding->supplied, load->binding->key));
		load_spooled(load);
	}
	if (load->sent > 0)
		sequences_advance(load);
}
