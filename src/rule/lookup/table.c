/*
 * A query's rows by key. At first each new key is probed for, through an index if the planner finds
 * one, and the answer is kept in a memo. Once the probes have taken as long as reading all the rows
 * would, those are read into a hash table. So a small input never reads a huge table, and a large
 * one pays at most about twice what it must.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "tcop/tcopprot.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/citus.h"
#include "pg/citus_shard.h"
#include "pg/deadline.h"
#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "rule/lookup/compat.h"
#include "rule/lookup/row_hash.h"
#include "rule/lookup/table.h"
#include "rule/lookup/tree.h"

/* Rough prices. They decide only when the switch is made, never a result. */
#define SECONDS_PER_COST_UNIT 4e-6
#define SECONDS_PER_HASHED_ROW 1.5e-7
#define SECONDS_PER_SPILLED_ROW 1e-6
#define SECONDS_TO_PLAN 2e-4
#define BYTES_PER_HASHED_ROW 80

typedef struct Key
{
	int16 length;
	bool by_value;
	Oid collation;
	FmgrInfo equal;
	FmgrInfo hash_key;
	FmgrInfo hash_column;
} Key;

struct LookupTable
{
	DestReceiver receiver;
	const LookupQuery *query;
	MemoryContext memory;
	MemoryContext scratch;
	Snapshot snapshot;
	ResourceOwner owner;
	TupleDesc columns;
	int nkeys;
	Key *keys;

	PlannedStmt *whole;  /* NULL if it cannot be read, or has been */
	double seconds_left; /* for probes, before it is */
	PlannedStmt *probe;
	QueryDesc *executor; /* of the probe; it stays open, and keeps its own hashed subplans */
	ParamListInfo parameters;
	ResourceOwner probe_owner;
	bool is_probing;
	bool is_remote;

	/* A memo's rows are the query's, then their keys, then false for a mark that there are none. */
	RowHash *rows;
	bool is_memo;
	Datum *memo_values;
	bool *memo_nulls;

	const Datum *sought;
	const bool *sought_nulls;
	uint32 hash;
	bool is_exhausted;
	TupleTableSlot *ahead; /* a row that seeking has read already */
};

/* On a shard, turns a rewritten query to this node's copies of reference tables. */
static bool
read_own_copies(Node *node, void *arg)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, read_own_copies, arg);
	foreach (cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_RELATION)
			query_turn_entry(query, lfirst(cell),
			                 citus_readable(lfirst_node(RangeTblEntry, cell)->relid));
	return query_tree_walker(query, read_own_copies, arg, 0);
}

static PlannedStmt *
plan_select(LookupTable *table, const Query *select)
{
	Query *query = select_rewrite(select);

	if (citus_is_present())
		read_own_copies((Node *) query, NULL);
	table->is_remote = citus_plans_query(query);
	return pg_plan_query(query, "", 0, NULL);
}

static Node *
column_for_parameter(Node *node, void *columns)
{
	return IsA(node, Param) ? list_nth(columns, ((Param *) node)->paramid - 1) : NULL;
}

/*
 * Plans FROM (SELECT $1, ... OFFSET 0), LATERAL (probe OFFSET 0). An executor takes $1 for a
 * constant, but when a lateral column changes, it knows which of its sorts and hashes to do again.
 */
static PlannedStmt *
plan_probe(LookupTable *table)
{
	const LookupQuery *query = table->query;
	Query *keys = select_create();
	Query *select = select_create();
	Query *probe;
	ListCell *cell;

	foreach (cell, query->keys)
		select_add_column(keys, lfirst(cell));
	keys->limitOffset = bigint_constant(0);
	probe = (Query *) tree_replace((Node *) query->probe, column_for_parameter,
	                               select_add_subquery(select, keys, false));
	probe->limitOffset = bigint_constant(0);
	foreach (cell, select_add_subquery(select, probe, true))
		select_add_column(select, lfirst(cell));
	return plan_select(table, select);
}

static double
seconds_to_read(const Plan *plan)
{
	bool fits = plan->plan_rows * (plan->plan_width + BYTES_PER_HASHED_ROW) <
	            (double) get_hash_memory_limit();

	return plan->total_cost * SECONDS_PER_COST_UNIT +
	       plan->plan_rows * (fits ? SECONDS_PER_HASHED_ROW : SECONDS_PER_SPILLED_ROW);
}

/* Plans the whole query, and allows time for probes only if they are much cheaper. */
static void
weigh_plans(LookupTable *table)
{
	table->whole = plan_select(table, table->query->whole);
	table->seconds_left = seconds_to_read(table->whole->planTree) - SECONDS_TO_PLAN;
	if (table->seconds_left > 0)
		table->probe = plan_probe(table);
	if (table->probe == NULL ||
	    table->probe->planTree->total_cost > table->whole->planTree->total_cost / 2)
		table->seconds_left = 0;
}

static void
prepare_operator(Key *key, const OpExpr *operator)
{
	RegProcedure left;
	RegProcedure right;

	if (!get_op_hash_functions(operator->opno, &left, &right))
		elog(ERROR, "could not find hash functions for operator %u", operator->opno);
	key->collation = operator->inputcollid;
	fmgr_info(get_opcode(operator->opno), &key->equal);
	fmgr_info(left, &key->hash_key);
	fmgr_info(right, &key->hash_column);
}

LookupTable *
lookup_table_open(const LookupQuery *query, Snapshot snapshot, ResourceOwner owner)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow look-up", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	LookupTable *table = palloc0(sizeof(LookupTable));

	table->receiver = *None_Receiver;
	table->receiver.mydest = DestTuplestore;
	table->query = query;
	table->memory = memory;
	table->scratch = AllocSetContextCreate(memory, "winnow look-up key", ALLOCSET_DEFAULT_SIZES);
	table->snapshot = snapshot;
	table->owner = owner;
	table->columns = ExecTypeFromTL(query->probe->targetList);
	table->nkeys = list_length(query->keys);
	table->keys = palloc0(sizeof(Key) * table->nkeys);
	table->parameters = table->nkeys > 0 ? makeParamList(table->nkeys) : NULL;
	table->memo_values = palloc0(sizeof(Datum) * (table->columns->natts + table->nkeys + 1));
	table->memo_nulls = palloc0(sizeof(bool) * (table->columns->natts + table->nkeys + 1));
	table->is_memo = true;
	for (int i = 0; i < table->nkeys; i++)
	{
		Oid type = exprType(list_nth(query->keys, i));

		table->parameters->params[i] = (ParamExternData){.ptype = type};
		get_typlenbyval(type, &table->keys[i].length, &table->keys[i].by_value);
		if (query->whole != NULL)
			prepare_operator(&table->keys[i], list_nth(query->operators, i));
	}
	if (query->whole != NULL)
		weigh_plans(table);
	MemoryContextSwitchTo(caller);
	return table;
}

static QueryDesc *
start_executor(LookupTable *table, PlannedStmt *plan, ParamListInfo parameters)
{
	QueryDesc *executor = CreateQueryDesc(plan, "", table->snapshot, InvalidSnapshot,
	                                      &table->receiver, parameters, NULL, 0);

	ExecutorStart(executor, 0);
	return executor;
}

static void
end_executor(QueryDesc *executor)
{
	ExecutorFinish(executor);
	ExecutorEnd(executor);
	FreeQueryDesc(executor);
}

/*
 * An executor that has raised an error cannot be ended, so its own owner lets go of what it holds.
 */
static void
stop_probing(LookupTable *table)
{
	ResourceOwner caller = CurrentResourceOwner;

	if (table->probe_owner == NULL)
		return;
	CurrentResourceOwner = table->probe_owner;
	if (table->executor != NULL && !table->is_probing)
		end_executor(table->executor);
	else if (table->executor != NULL)
		MemoryContextDelete(table->executor->estate->es_query_cxt);
	CurrentResourceOwner = caller;
	ResourceOwnerRelease(table->probe_owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerRelease(table->probe_owner, RESOURCE_RELEASE_LOCKS, true, false);
	ResourceOwnerRelease(table->probe_owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	ResourceOwnerDelete(table->probe_owner);
	table->probe_owner = NULL;
	table->executor = NULL;
	table->is_probing = false;
}

static void
forget(LookupTable *table)
{
	stop_probing(table);
	row_hash_free(table->rows);
	table->rows = NULL;
}

static bool
has_null(const bool *nulls, int count)
{
	for (int i = 0; i < count; i++)
		if (nulls[i])
			return true;
	return false;
}

/* Adds a row of the whole query to the hash table. A null equals nothing. */
static bool
receive_hashed(TupleTableSlot *row, DestReceiver *self)
{
	LookupTable *table = (LookupTable *) self;
	MemoryContext caller;
	uint32 hash = 0;

	slot_getallattrs(row);
	if (has_null(row->tts_isnull, table->nkeys))
		return true;
	caller = MemoryContextSwitchTo(table->scratch);
	for (int i = 0; i < table->nkeys; i++)
		hash = hash_combine(
			hash, DatumGetUInt32(FunctionCall1Coll(&table->keys[i].hash_column,
		                                           table->keys[i].collation, row->tts_values[i])));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(table->scratch);
	row_hash_add(table->rows, hash, row->tts_values, row->tts_isnull);
	return true;
}

static bool
read_whole(void *arg)
{
	LookupTable *table = arg;
	QueryDesc *executor;

	PushActiveSnapshot(table->snapshot);
	table->receiver.receiveSlot = receive_hashed;
	executor = start_executor(table, table->whole, NULL);
	executor_run(executor);
	end_executor(executor);
	PopActiveSnapshot();
	row_hash_finish(table->rows);
	return true;
}

/*
 * A value that no key would have led to may make the whole query fail. SQL might never have met it,
 * so the probes then go on, and fail only if they meet it too.
 */
static void
switch_to_hash(LookupTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(table->memory);
	ErrorData *error;
	int kind;

	forget(table);
	table->rows = row_hash_create(table->columns, table->query->drops_copies, table->owner);
	error = subtransaction_try(read_whole, table);
	MemoryContextSwitchTo(caller);
	table->whole = NULL;
	table->is_memo = error != NULL;
	if (error == NULL)
		return;
	forget(table);
	kind = ERRCODE_TO_CATEGORY(error->sqlerrcode);
	if ((kind != ERRCODE_DATA_EXCEPTION && kind != ERRCODE_CARDINALITY_VIOLATION &&
	     kind != ERRCODE_PLPGSQL_ERROR))
		ReThrowError(error);
}

/* Adds to the memo a row for the keys that are sought or, given NULL, a mark that there is none. */
static bool
receive_probed(TupleTableSlot *row, DestReceiver *self)
{
	LookupTable *table = (LookupTable *) self;
	int width = table->columns->natts;

	memset(table->memo_nulls, true, sizeof(bool) * width);
	if (row != NULL)
	{
		slot_getallattrs(row);
		memcpy(table->memo_values, row->tts_values, sizeof(Datum) * width);
		memcpy(table->memo_nulls, row->tts_isnull, sizeof(bool) * width);
	}
	memcpy(table->memo_values + width, table->sought, sizeof(Datum) * table->nkeys);
	memcpy(table->memo_nulls + width, table->sought_nulls, sizeof(bool) * table->nkeys);
	table->memo_values[width + table->nkeys] = BoolGetDatum(row != NULL);
	row_hash_add(table->rows, table->hash, table->memo_values, table->memo_nulls);
	return true;
}

/* Starts the memo afresh. */
static void
renew_memo(LookupTable *table)
{
	MemoryContext caller = MemoryContextSwitchTo(table->scratch);
	TupleDesc columns = table->columns;
	ListCell *cell;

	foreach (cell, table->query->keys)
		columns = desc_append(columns, "key", exprType(lfirst(cell)));
	columns = desc_append(columns, "found", BOOLOID);
	MemoryContextSwitchTo(table->memory);
	row_hash_free(table->rows);
	table->rows = row_hash_create(columns, table->query->drops_copies, table->owner);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(table->scratch);
}

/* Runs the probe for the keys that are sought, and puts its answer in the memo. */
static void
probe(LookupTable *table)
{
	double started = clock_seconds();
	MemoryContext caller = MemoryContextSwitchTo(table->memory);
	ResourceOwner owner = CurrentResourceOwner;

	if (table->rows == NULL || row_hash_is_nearly_full(table->rows))
		renew_memo(table);
	for (int i = 0; i < table->nkeys; i++)
	{
		table->parameters->params[i].value = table->sought[i];
		table->parameters->params[i].isnull = table->sought_nulls[i];
	}
	if (table->probe_owner == NULL)
		table->probe_owner = ResourceOwnerCreate(table->owner, "winnow probe");
	CurrentResourceOwner = table->probe_owner;
	table->is_probing = true;
	PushActiveSnapshot(table->snapshot);
	table->receiver.receiveSlot = receive_probed;
	if (table->probe == NULL)
		table->probe = plan_probe(table);
	if (table->executor == NULL)
		table->executor = start_executor(table, table->probe, table->parameters);
	else
		ExecutorRewind(table->executor);
	executor_run(table->executor);
	if (table->executor->estate->es_processed == 0)
		receive_probed(NULL, &table->receiver);
	row_hash_finish(table->rows);
	PopActiveSnapshot();
	table->is_probing = false;
	CurrentResourceOwner = owner;
	/* Citus does not send a query again when its executor is rewound. */
	if (table->is_remote)
		stop_probing(table);
	MemoryContextSwitchTo(caller);
	table->seconds_left -= clock_seconds() - started;
}

/* A memo tells keys apart by their bytes: a query may answer 1.0 otherwise than 1.00. */
static bool
has_same_bytes(const LookupTable *table, const TupleTableSlot *row)
{
	for (int i = 0, column = table->columns->natts; i < table->nkeys; i++, column++)
		if (row->tts_isnull[column] != table->sought_nulls[i] ||
		    (!table->sought_nulls[i] &&
		     !datum_image_eq(row->tts_values[column], table->sought[i], table->keys[i].by_value,
		                     table->keys[i].length)))
			return false;
	return true;
}

static bool
has_equal_keys(LookupTable *table, const TupleTableSlot *row)
{
	for (int i = 0; i < table->nkeys; i++)
		if (!DatumGetBool(FunctionCall2Coll(&table->keys[i].equal, table->keys[i].collation,
		                                    table->sought[i], row->tts_values[i])))
			return false;
	return true;
}

static TupleTableSlot *
next_match(LookupTable *table)
{
	TupleTableSlot *row;

	while ((row = row_hash_next(table->rows)) != NULL)
		if (table->is_memo ? has_same_bytes(table, row) : has_equal_keys(table, row))
			break;
	return row;
}

/* Has the memo an answer for the keys? If so, it is ready to be read. */
static bool
seek_in_memo(LookupTable *table)
{
	table->hash = 0;
	for (int i = 0; i < table->nkeys; i++)
		if (!table->sought_nulls[i])
			table->hash = hash_combine(
				table->hash,
				datum_image_hash(table->sought[i], table->keys[i].by_value, table->keys[i].length));
	if (table->rows == NULL)
		return false;
	row_hash_seek(table->rows, table->hash);
	table->ahead = next_match(table);
	table->is_exhausted =
		table->ahead != NULL &&
		!DatumGetBool(table->ahead->tts_values[table->columns->natts + table->nkeys]);
	return table->ahead != NULL;
}

void
lookup_table_seek(LookupTable *table, const Datum *keys, const bool *nulls)
{
	uint32 hash = 0;

	table->sought = keys;
	table->sought_nulls = nulls;
	table->ahead = NULL;
	table->is_exhausted = table->query->whole != NULL && has_null(nulls, table->nkeys);
	if (table->is_exhausted)
		return;
	if (table->whole != NULL && table->seconds_left <= 0)
		switch_to_hash(table);
	if (table->is_memo)
	{
		while (!seek_in_memo(table))
			probe(table);
		return;
	}
	for (int i = 0; i < table->nkeys; i++)
		hash =
			hash_combine(hash, DatumGetUInt32(FunctionCall1Coll(
								   &table->keys[i].hash_key, table->keys[i].collation, keys[i])));
	row_hash_seek(table->rows, hash);
}

TupleTableSlot *
lookup_table_next(LookupTable *table)
{
	TupleTableSlot *row = table->ahead;

	table->ahead = NULL;
	if (table->is_exhausted)
		return NULL;
	return row != NULL ? row : next_match(table);
}

/* The rollback has closed any remote cursor. A probe that failed has left half an answer. */
void
lookup_table_recover(LookupTable *table)
{
	if (table->is_probing)
		forget(table);
	else
		stop_probing(table);
}

void
lookup_table_close(LookupTable *table)
{
	forget(table);
	MemoryContextDelete(table->memory);
}
