/* What writing to foreign tables needs beyond a plain statement. */
#include "postgres.h"

#include "access/table.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/foreign.h"
#include "pg/foreign_defaults.h"
#include "pg/foreign_table.h"
#include "pg/relation.h"
#include "pg/sql.h"

#define BATCH_ROWS 500

/* The protocol's limit on the parameters of a statement. */
#define MAX_PARAMETERS 65535

typedef struct Returned
{
	Oid relid;
	Spool *rows;
	int64 count;
} Returned;

/* postgres_fdw's own choice of a batch size. */
static GetForeignModifyBatchSize_function wrapper_batch_size;

/* The foreign tables among a table and its children. */
List *
foreign_parts(Oid relid)
{
	return relation_parts(relid, RELKIND_FOREIGN_TABLE);
}

/* Has the user chosen a batch size for a foreign table, or for its server? */
static bool
has_batch_size(Oid relid)
{
	const ForeignTable *table = GetForeignTable(relid);

	return foreign_option(
			   list_concat_copy(table->options, GetForeignServer(table->serverid)->options),
			   "batch_size", NULL) != NULL;
}

/* Our batch size, but in the cases where postgres_fdw must send rows one by one. */
static int
default_batch_size(ResultRelInfo *result)
{
	const TriggerDesc *triggers = result->ri_TrigDesc;
	int natts = RelationGetNumberOfAttributes(result->ri_RelationDesc);

	if (result->ri_projectReturning != NULL || result->ri_WithCheckOptions != NIL || natts == 0 ||
	    (triggers != NULL && (triggers->trig_insert_before_row || triggers->trig_insert_after_row)))
		return wrapper_batch_size(result);
	return Min(BATCH_ROWS, MAX_PARAMETERS / natts);
}

/* Opens the parts of a table that are postgres_fdw's, and have no batch size. */
static pg_noinline List *
open_unbatched(Oid relid)
{
	List *tables = NIL;
	ListCell *cell;

	foreach (cell, foreign_parts(relid))
		if (foreign_is_postgres(lfirst_oid(cell)) && !has_batch_size(lfirst_oid(cell)))
			tables = lappend(tables, table_open(lfirst_oid(cell), RowExclusiveLock));
	return tables;
}

/* Puts our batch size in this session's copy of the tables' callbacks. */
static void
begin_batches(const List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Relation table = lfirst(cell);

		GetFdwRoutineForRelation(table, false);
		if (table->rd_fdwroutine->GetForeignModifyBatchSize != default_batch_size)
			wrapper_batch_size = table->rd_fdwroutine->GetForeignModifyBatchSize;
		table->rd_fdwroutine->GetForeignModifyBatchSize = default_batch_size;
	}
}

/* Undoes that, where no invalidation has done so, and closes the tables. */
static void
end_batches(const List *tables)
{
	ListCell *cell;

	foreach (cell, tables)
	{
		Relation table = lfirst(cell);

		if (table->rd_fdwroutine != NULL &&
		    table->rd_fdwroutine->GetForeignModifyBatchSize == default_batch_size)
			table->rd_fdwroutine->GetForeignModifyBatchSize = wrapper_batch_size;
		table_close(table, NoLock);
	}
}

/* Keeps a returned row. If it shows which table it went into, that is the real one. */
static void
keep_returned(TupleTableSlot *row, void *arg)
{
	Returned *returned = arg;
	int column = desc_find(row->tts_tupleDescriptor, "tableoid");

	if (column >= 0)
		row->tts_values[column] = ObjectIdGetDatum(returned->relid);
	spool_put(returned->rows, row->tts_values, row->tts_isnull);
	returned->count++;
}

static int64
insert_rows(Oid relid, Oid into, Spool *returning, const char *rest, const List *spools)
{
	const char *sql = psprintf("INSERT INTO %s %s", relation_qualified(into), rest);
	Returned returned = {relid, returning, 0};

	if (into == relid || returning == NULL)
		return sql_into(returning, sql, spools);
	sql_each(sql, spools, keep_returned, &returned);
	return returned.count;
}

/*
 * Runs an INSERT. postgres_fdw's default is a round trip for each row, and to set its option we
 * would have to own the table and lock out its readers.
 */
int64
foreign_insert(Oid relid, const List *columns, Spool *returning, const char *rest,
               const List *spools)
{
	Oid into = foreign_table_with_defaults(relid, columns);
	const List *tables = open_unbatched(into);
	int64 count;

	PG_TRY();
	{
		begin_batches(tables);
		count = insert_rows(relid, into, returning, rest, spools);
	}
	PG_CATCH();
	{
		end_batches(tables);
		PG_RE_THROW();
	}
	PG_END_TRY();
	end_batches(tables);
	return count;
}

/* postgres_fdw names a row by its ctid alone, which repeats if the remote table has children. */
void
foreign_require_addresses(Oid relid)
{
	ListCell *cell;

	foreach (cell, foreign_parts(relid))
	{
		const char *table = relation_qualified(lfirst_oid(cell));

		if (foreign_is_postgres(lfirst_oid(cell)) &&
		    sql_run(psprintf("SELECT FROM ONLY %s GROUP BY ctid "
		                     "HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1 LIMIT 1",
		                     table),
		            NULL)
		            ->nrows > 0)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("rows of foreign table %s cannot be changed one by one", table),
				errdetail("The remote table has partitions or children, whose rows postgres_fdw "
			              "cannot tell apart."),
				errhint("Make a foreign table for each remote partition."));
	}
}
