/*
 * Inserting many rows as one statement. A plain local table, partitioned or not, is written in
 * batches, as COPY does it; anything else gets an INSERT.
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/toast_compression.h"
#include "access/xact.h"
#include "commands/trigger.h"
#include "executor/nodeModifyTable.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "exec/writer.h"
#include "exec/writer_indexes.h"
#include "exec/writer_routes.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/compat.h"
#include "pg/expression.h"
#include "pg/foreign.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/text.h"
#include "pg/wal.h"

/* COPY's own limits on a batch. */
#define BATCH_ROWS 1000
#define BATCH_BYTES 65535

struct Writer
{
	WriterPlan plan;
	MemoryContext memory;
	Relation table;
	int64 count;

	/* For an INSERT. */
	Spool *spool;

	/* For batches. */
	EState *estate;
	Destination *whole;
	Routes *routes;       /* if it is partitioned */
	List *waiting;        /* the destinations that have rows in the batch */
	LateIndexes *indexes; /* unless it is */
	BulkInsertState bulk; /* which serves only one table */
	int formed_width;     /* of a given row's first columns, where those are the table's; else -1 */
	int *from;            /* for each of the table's columns, its position in a given row, or -1 */
	int *returned;        /* for each column that is returned, its position in the table */
	ExprState **defaults; /* for each of those with none, its default, or NULL */
	MemoryContext batch_memory;
	TupleTableSlot *row;
	TupleTableSlot *slots[BATCH_ROWS];
	int nrows;
	Size bytes;
};

/* A plan that writes each column to the one of its name. */
WriterPlan
writer_plan_by_name(Oid relid, TupleDesc rows)
{
	return (WriterPlan){
		.relid = relid, .rows = rows, .from = desc_all(rows), .columns = desc_names(rows)};
}

/* The RETURNING clause. With none Citus would use COPY, whose errors lose their SQLSTATE. */
static const char *
returning_clause(const WriterPlan *plan)
{
	if (plan->returning != NULL)
		return clause_returning(NULL, plan->returning->desc);
	return citus_has_table(plan->relid) ? " RETURNING true" : "";
}

/* What follows the table's name in the INSERT that reads the writer's spool. */
static char *
insert_clauses(const WriterPlan *plan)
{
	return psprintf("(%s) OVERRIDING SYSTEM VALUE SELECT %s FROM winnow_written%s",
	                identifiers_join(plan->columns),
	                identifiers_join(desc_names(desc_select(plan->rows, plan->from))),
	                returning_clause(plan));
}

static char *
insert_statement(const WriterPlan *plan)
{
	return psprintf("INSERT INTO %s %s", relation_qualified(plan->relid), insert_clauses(plan));
}

/* Would an INSERT do nothing but store, check and index each row, here? */
static bool
table_allows_batches(const Writer *writer)
{
	Relation table = writer->table;
	Oid relid = RelationGetRelid(table);

	if (!table_takes_batches(table) || check_enable_rls(relid, InvalidOid, false) == RLS_ENABLED ||
	    pg_class_aclcheck(relid, GetUserId(), ACL_INSERT) != ACLCHECK_OK ||
	    ExecutorCheckPerms_hook != NULL || citus_has_table(relid))
		return false;
	/*
	 * Other extensions' tables, such as TimescaleDB's, look like plain ones; only the plan tells.
	 */
	return planner_hook == NULL || IsA(query_plan(insert_statement(&writer->plan),
	                                              spools_environment(list_make1(writer->spool)))
	                                       ->planTree,
	                                   ModifyTable);
}

/* One of C without arguments, such as gen_random_uuid, cannot be told to read a table. */
static bool
function_may_read_table(Oid function, void *context)
{
	return func_volatile(function) == PROVOLATILE_VOLATILE && function != F_NEXTVAL &&
	       (get_func_nargs(function) > 0 || function_is_interpreted(function));
}

/* A volatile default might read the table, and miss the rows of its batch. */
static bool
default_may_read_table(Node *node, void *context)
{
	return node != NULL && (check_functions_in_node(node, function_may_read_table, context) ||
	                        expression_tree_walker(node, default_may_read_table, context));
}

/* Finds each column's value or default. False if one is beyond a batch. */
static bool
plan_columns(Writer *writer)
{
	TupleDesc desc = RelationGetDescr(writer->table);
	int natts = desc->natts;

	writer->from = palloc(sizeof(int) * natts);
	writer->defaults = palloc0(sizeof(ExprState *) * natts);
	for (int i = 0; i < natts; i++)
		writer->from[i] = -1;
	for (int i = 0; i < list_length(writer->plan.columns); i++)
	{
		int column = get_attnum(writer->plan.relid, list_nth(writer->plan.columns, i)) - 1;
		int from = list_nth_int(writer->plan.from, i);

		if (column < 0 || TupleDescAttr(desc, column)->attgenerated != '\0' ||
		    TupleDescAttr(desc, column)->atttypid !=
		        TupleDescAttr(writer->plan.rows, from)->atttypid)
			return false;
		writer->from[column] = from;
	}
	for (int i = 0; i < natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		Expr *value;

		if (writer->from[i] >= 0 || attr->attisdropped || attr->attgenerated != '\0')
			continue;
		value = (Expr *) build_column_default(writer->table, i + 1);
		if (value == NULL && get_typtype(attr->atttypid) == TYPTYPE_DOMAIN)
			return false;
		if (value == NULL)
			continue;
		value = expression_planner(value);
		if (default_may_read_table((Node *) value, NULL))
			return false;
		writer->defaults[i] = ExecInitExpr(value, NULL);
	}
	return true;
}

/* Finds the columns to return. False if one is the system's, or may not be read. */
static bool
plan_returning(Writer *writer)
{
	const Spool *returning = writer->plan.returning;

	if (returning == NULL)
		return true;
	writer->returned = palloc(sizeof(int) * returning->desc->natts);
	for (int i = 0; i < returning->desc->natts; i++)
	{
		writer->returned[i] = get_attnum(writer->plan.relid, desc_name(returning->desc, i)) - 1;
		if (writer->returned[i] < 0)
			return false;
	}
	return pg_class_aclcheck(writer->plan.relid, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

/* Is the table's row just the first columns of a given one, but for those that stay NULL? */
static bool
takes_first_columns(const Writer *writer)
{
	TupleDesc desc = RelationGetDescr(writer->table);

	for (int i = 0; i < desc->natts; i++)
		if (writer->from[i] != i && (writer->from[i] >= 0 || writer->defaults[i] != NULL ||
		                             TupleDescAttr(desc, i)->attgenerated != '\0'))
			return false;
	return true;
}

/* Might a row queue a trigger? Writers that cannot may end in any order. */
static bool
may_queue_triggers(const Writer *writer)
{
	return writer->routes != NULL || writer->whole->result->ri_TrigDesc != NULL;
}

/* Sets up the executor's state for batches. */
static void
begin_batches(Writer *writer)
{
	ResultRelInfo *result = makeNode(ResultRelInfo);

	PreventCommandIfReadOnly("INSERT");
	CommandCounterIncrement();
	writer->estate = CreateExecutorState();
	writer->estate->es_output_cid = GetCurrentCommandId(true);
	InitResultRelInfo(result, writer->table, 0, NULL, 0);
	writer->whole = destination_create(result, writer->plan.checked_keys);
	if (writer->table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		writer->routes = routes_create(result, writer->estate);
	else
	{
		ExecOpenIndices(result, false);
		writer->indexes = late_indexes_create(result, writer->estate, writer->plan.builds_indexes);
		writer->bulk = GetBulkInsertState();
	}
	writer->formed_width =
		takes_first_columns(writer) ? RelationGetNumberOfAttributes(writer->table) : -1;
	writer->batch_memory = AllocSetContextCreate(writer->memory, "winnow batch", 0,
	                                             (Size) 4 * BATCH_BYTES, (Size) 4 * BATCH_BYTES);
	writer->row = MakeSingleTupleTableSlot(RelationGetDescr(writer->table), &TTSOpsVirtual);
	if (may_queue_triggers(writer))
		AfterTriggerBeginQuery();
}

/* Starts a statement. */
Writer *
writer_open(const WriterPlan *plan)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow writer", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Writer *writer = palloc0(sizeof(Writer));

	writer->plan = *plan;
	writer->memory = memory;
	writer->table = table_open(plan->relid, RowExclusiveLock);
	writer->spool = spool_create("winnow_written", plan->rows);
	if (table_allows_batches(writer) && plan_returning(writer) && plan_columns(writer))
		begin_batches(writer);
	MemoryContextSwitchTo(caller);
	return writer;
}

bool
writer_takes_batches(const Writer *writer)
{
	return writer->estate != NULL;
}

/*
 * Adds rows at a stage table's end. With pglz, long values would take as long as the rest of a run.
 */
static void
append_rows(const Writer *writer, Relation table, TupleTableSlot **slots, int count)
{
	int method = default_toast_compression;

#ifdef USE_LZ4
	default_toast_compression = TOAST_LZ4_COMPRESSION;
#endif
	PG_TRY();
	{
		table_multi_insert(table, slots, count, writer->estate->es_output_cid,
		                   TABLE_INSERT_SKIP_FSM, writer->bulk);
	}
	PG_FINALLY();
	{
		default_toast_compression = method;
	}
	PG_END_TRY();
}

/* Stores a destination's rows, indexes them and queues their triggers. */
static void
flush_destination(const Writer *writer, Destination *destination)
{
	ResultRelInfo *result = destination->result;
	int count = list_length(destination->slots);
	TupleTableSlot **slots = palloc(sizeof(TupleTableSlot *) * count);

	for (int i = 0; i < count; i++)
		slots[i] = list_nth(destination->slots, i);
	if (writer->plan.in_order)
		append_rows(writer, result->ri_RelationDesc, slots, count);
	else
		table_multi_insert(result->ri_RelationDesc, slots, count, writer->estate->es_output_cid, 0,
		                   writer->bulk);
	if (writer->indexes != NULL)
		late_indexes_add(writer->indexes, slots, count);
	for (int i = 0; i < count; i++)
	{
		List *recheck = NIL;

		if (result->ri_NumIndices > 0)
			recheck = insert_index_tuples(result, slots[i], writer->estate);
		if (result->ri_TrigDesc != NULL)
			ExecARInsertTriggers(writer->estate, result, slots[i], recheck, NULL);
		ExecClearTuple(slots[i]);
	}
	destination->slots = NIL;
}

/* Writes the batch. */
static void
flush_batch(Writer *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(GetPerTupleMemoryContext(writer->estate));
	ListCell *cell;

	foreach (cell, writer->waiting)
		flush_destination(writer, lfirst(cell));
	wal_wake_writer();
	MemoryContextSwitchTo(caller);
	ResetPerTupleExprContext(writer->estate);
	MemoryContextReset(writer->batch_memory);
	writer->waiting = NIL;
	writer->nrows = 0;
	writer->bytes = 0;
}

/* Completes a row with its defaults and generated columns, and checks it. Returns where it goes. */
static Destination *
complete_row(Writer *writer, const Datum *values, const bool *nulls)
{
	TupleTableSlot *row = writer->row;
	Destination *destination;
	const TupleConstr *constraints;

	ExecClearTuple(row);
	for (int i = 0; i < row->tts_tupleDescriptor->natts; i++)
	{
		int from = writer->from[i];

		row->tts_isnull[i] = from < 0 || nulls[from];
		if (from >= 0)
			row->tts_values[i] = values[from];
		else if (writer->defaults[i] != NULL)
			row->tts_values[i] = ExecEvalExprSwitchContext(
				writer->defaults[i], GetPerTupleExprContext(writer->estate), &row->tts_isnull[i]);
	}
	ExecStoreVirtualTuple(row);
	destination = writer->routes ? routes_find(writer->routes, row, writer->plan.checked_keys)
	                             : writer->whole;
	row->tts_tableOid = RelationGetRelid(destination->result->ri_RelationDesc);
	constraints = RelationGetDescr(destination->result->ri_RelationDesc)->constr;
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(destination->result, writer->estate, row, CMD_INSERT);
	if (constraints != NULL)
		ExecConstraints(destination->result, row, writer->estate);
	return destination;
}

/* Puts a tuple in the batch, as its slot's own, so that the heap does not copy it again. */
static void
keep_in_batch(Writer *writer, Destination *destination, HeapTuple tuple)
{
	TupleDesc desc = writer->row->tts_tupleDescriptor;
	MemoryContext caller = MemoryContextSwitchTo(writer->memory);

	if (writer->slots[writer->nrows] == NULL)
		writer->slots[writer->nrows] = MakeSingleTupleTableSlot(
			writer->nrows == 0 ? CreateTupleDescCopy(desc) : writer->slots[0]->tts_tupleDescriptor,
			&TTSOpsHeapTuple);
	MemoryContextSwitchTo(caller);
	if (destination->slots == NIL)
		writer->waiting = lappend(writer->waiting, destination);
	destination->slots = lappend(destination->slots,
	                             ExecStoreHeapTuple(tuple, writer->slots[writer->nrows++], true));
}

/* Returns some columns of the completed row. */
static void
return_row(const Writer *writer)
{
	Spool *returning = writer->plan.returning;
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	for (int i = 0; i < returning->desc->natts; i++)
	{
		values[i] = writer->row->tts_values[writer->returned[i]];
		nulls[i] = writer->row->tts_isnull[writer->returned[i]];
	}
	spool_put(returning, values, nulls);
}

/* Adds a row to the batch. It may come with its tuple. */
static void
add_to_batch(Writer *writer, const Datum *values, const bool *nulls, HeapTuple formed)
{
	const TupleTableSlot *row = writer->row;
	MemoryContext caller = MemoryContextSwitchTo(writer->memory);
	Destination *destination = complete_row(writer, values, nulls);
	HeapTuple tuple = formed;

	if (writer->returned != NULL && writer->plan.completed == NULL)
		return_row(writer);
	MemoryContextSwitchTo(writer->batch_memory);
	if (writer->plan.completed != NULL)
		writer->plan.completed(writer->plan.completed_arg,
		                       (RowImage){row->tts_values, row->tts_isnull});
	if (formed == NULL || memcmp(nulls, row->tts_isnull, writer->formed_width) != 0)
		tuple = heap_form_tuple(row->tts_tupleDescriptor, row->tts_values, row->tts_isnull);
	/* A longer row might be too long for its page, or for an index. */
	if (writer->plan.discarded != NULL && tuple->t_len < TOAST_TUPLE_THRESHOLD)
		++*writer->plan.discarded;
	else
		keep_in_batch(writer, destination, tuple == formed ? heap_copytuple(formed) : tuple);
	MemoryContextSwitchTo(caller);
	writer->bytes += tuple->t_len;
	if (writer->nrows == BATCH_ROWS || writer->bytes >= BATCH_BYTES)
		flush_batch(writer);
}

/* Adds a row, with or without its tuple. */
static void
put(Writer *writer, const Datum *values, const bool *nulls, HeapTuple formed)
{
	CHECK_FOR_INTERRUPTS();
	writer->count++;
	if (writer->estate != NULL)
		add_to_batch(writer, values, nulls, formed);
	else
		spool_put(writer->spool, values, nulls);
}

/* Adds a row. */
void
writer_put(Writer *writer, const Datum *values, const bool *nulls)
{
	put(writer, values, nulls, NULL);
}

/* Adds one of a chunk's rows. */
void
writer_put_row(Writer *writer, const Chunk *chunk, int row)
{
	bool is_formed = chunk->formed_width > 0 && chunk->formed_width == writer->formed_width;

	put(writer, chunk_values(chunk, row), chunk_nulls(chunk, row),
	    is_formed ? &chunk->tuples[row] : NULL);
}

/* Adds a row that is given as parameters. */
void
writer_put_args(Writer *writer, const SqlArg *row)
{
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	args_to_arrays(row, values, nulls);
	writer_put(writer, values, nulls);
}

/* Adds a chunk's rows. */
void
writer_put_chunk(Writer *writer, const Chunk *chunk)
{
	for (int row = 0; row < chunk->nrows; row++)
		writer_put_row(writer, chunk, row);
}

/* Writes the last batch, and fires the queued triggers. */
static void
end_batches(Writer *writer)
{
	flush_batch(writer);
	if (writer->bulk != NULL)
		FreeBulkInsertState(writer->bulk);
	if (writer->indexes != NULL)
		late_indexes_insert(writer->indexes);
	if (may_queue_triggers(writer))
		AfterTriggerEndQuery(writer->estate);
	ExecDropSingleTupleTableSlot(writer->row);
	ExecResetTupleTable(writer->estate->es_tupleTable, false);
	if (writer->routes != NULL)
		routes_close(writer->routes);
	ExecCloseIndices(writer->whole->result);
	ExecCloseResultRelations(writer->estate);
	FreeExecutorState(writer->estate);
	CommandCounterIncrement();
}

/* Ends the statement. */
int64
writer_close(Writer *writer)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->memory);
	int64 count = writer->count;

	if (writer->estate != NULL)
		end_batches(writer);
	else if (count > 0)
		count = foreign_insert(writer->plan.relid, writer->plan.columns, writer->plan.returning,
		                       insert_clauses(&writer->plan), list_make1(writer->spool));
	spool_free(writer->spool);
	table_close(writer->table, NoLock);
	if (writer->indexes != NULL && count > 0)
		late_indexes_build(writer->indexes);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(writer->memory);
	return count;
}
