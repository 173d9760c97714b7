/* Running SQL through SPI, with the result in the caller's memory. */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "common/hashfn.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg/citus.h"
#include "pg/compat.h"
#include "pg/extension.h"
#include "pg/overlay.h"
#include "pg/rescan.h"
#include "pg/sql.h"

#define LONG_ARRAY_BYTES 512

/* Hands a statement's rows to a function, or keeps them in a result or a spool. */
typedef struct Receiver
{
	DestReceiver receiver;
	MemoryContext memory;
	SqlResult *result;
	SqlRowFunction function;
	void *arg;
} Receiver;

typedef struct KeptPlan
{
	uint64 hash;
	char *sql;
	SPIPlanPtr plan;
} KeptPlan;

static HTAB *kept_plans;

/* Spools that stand in for those of our tables whose names they have. */
static const List *borrowed;

/* Notes the shape of the rows to come. */
static void
receiver_start(DestReceiver *self, int operation pg_attribute_unused(), TupleDesc desc)
{
	Receiver *receiver = (Receiver *) self;
	MemoryContext caller = MemoryContextSwitchTo(receiver->memory);

	receiver->result->desc = CreateTupleDescCopy(desc);
	MemoryContextSwitchTo(caller);
}

/* Takes one row. */
static bool
receiver_take(TupleTableSlot *slot, DestReceiver *self)
{
	Receiver *receiver = (Receiver *) self;
	SqlResult *result = receiver->result;
	MemoryContext caller = MemoryContextSwitchTo(receiver->memory);

	slot_getallattrs(slot);
	if (receiver->function != NULL)
		receiver->function(slot, receiver->arg);
	else
	{
		result->rows =
			lappend(result->rows,
		            toast_build_flattened_tuple(result->desc, slot->tts_values, slot->tts_isnull));
		result->nrows++;
	}
	MemoryContextSwitchTo(caller);
	return true;
}

/* There is nothing to do at the end. */
static void
receiver_end(DestReceiver *self pg_attribute_unused())
{
}

static Receiver
receiver_create(SqlRowFunction function, void *arg)
{
	return (Receiver){{receiver_take, receiver_start, receiver_end, receiver_end, DestTuplestore},
	                  CurrentMemoryContext,
	                  palloc0(sizeof(SqlResult)),
	                  function,
	                  arg};
}

/* The arguments in the executor's form. NULL for none: an empty list crashes Citus. */
static ParamListInfo
parameters_of(const SqlArg *args)
{
	int count = 0;
	ParamListInfo parameters;

	while (args != NULL && OidIsValid(args[count].type))
		count++;
	parameters = count > 0 ? makeParamList(count) : NULL;
	for (int i = 0; i < count; i++)
		parameters->params[i] =
			(ParamExternData){args[i].value, args[i].isnull, PARAM_FLAG_CONST, args[i].type};
	return parameters;
}

/* The plan for a statement of ours, prepared on first use. */
static SPIPlanPtr
kept_plan(const char *sql, ParamListInfo parameters)
{
	uint64 hash = hash_bytes_extended((const unsigned char *) sql, (int) strlen(sql), 0);
	int count = parameters ? parameters->numParams : 0;
	Oid *types = palloc(sizeof(Oid) * count);
	KeptPlan *kept;
	SPIPlanPtr plan;
	char *copy;

	if (kept_plans == NULL)
	{
		HASHCTL control = {.keysize = sizeof(uint64), .entrysize = sizeof(KeptPlan)};

		kept_plans = hash_create("winnow plans", 64, &control, HASH_ELEM | HASH_BLOBS);
	}
	kept = hash_search(kept_plans, &hash, HASH_FIND, NULL);
	if (kept != NULL && strcmp(kept->sql, sql) == 0)
		return kept->plan;

	for (int i = 0; i < count; i++)
		types[i] = parameters->params[i].ptype;
	plan = SPI_prepare(sql, count, types);
	if (plan == NULL)
		elog(ERROR, "could not prepare \"%s\": %s", sql, SPI_result_code_string(SPI_result));
	SPI_keepplan(plan);
	copy = MemoryContextStrdup(TopMemoryContext, sql);
	kept = hash_search(kept_plans, &hash, HASH_ENTER, NULL);
	*kept = (KeptPlan){hash, copy, plan};
	return plan;
}

/* Runs a statement that citus_statement wrote. */
static int
execute_on_citus(const char *sql, const SPIExecuteOptions *options, const List *spools)
{
	const List *outer = citus_offer_spools(spools);
	volatile int status = 0;

	PG_TRY();
	{
		status = SPI_execute_extended(sql, options);
	}
	PG_FINALLY();
	{
		citus_offer_spools(outer);
	}
	PG_END_TRY();
	return status;
}

/* Runs a statement that is planned anew, with no nested loop if it would have a quadratic one. */
static int
execute_once(const char *sql, const SPIExecuteOptions *options, const List *spools)
{
	const char *for_citus = citus_statement(sql, options->params, spools);
	SavedUserContext saved_user;
	SPIPlanPtr lookups;
	int status;

	if (for_citus != NULL)
		return execute_on_citus(for_citus, options, spools);
	lookups = options->params == NULL ? statement_by_lookups(sql, spools) : NULL;
	if (lookups != NULL)
		return SPI_execute_plan_extended(lookups, options);
	if (!statement_rescans(sql, options->params, spools))
		return SPI_execute_extended(sql, options);
	saved_user = user_context_enter_path(NULL);
	setting_pin("enable_nestloop", "off");
	setting_pin("jit", "off");
	status = SPI_execute_extended(sql, options);
	user_context_leave(saved_user);
	return status;
}

/* Runs a statement. */
static SqlResult *
execute(const char *sql, const SqlArg *args, const List *spools, bool keep_plan,
        SqlRowFunction function, void *arg)
{
	Receiver receiver = receiver_create(function, arg);
	SPIExecuteOptions options = {.dest = &receiver.receiver};
	QueryEnvironment *environment;
	ListCell *cell;
	int status;

	SPI_connect();
	options.params = parameters_of(args);
	environment = spools_environment(spools);
	foreach (cell, spools)
		SPI_register_relation(get_ENR(environment, ((Spool *) lfirst(cell))->name));
	status = keep_plan ? SPI_execute_plan_extended(kept_plan(sql, options.params), &options)
	                   : execute_once(sql, &options, spools);
	if (status < 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot run \"%s\" here: %s", sql, SPI_result_code_string(status)));
	receiver.result->processed = SPI_processed;
	SPI_finish();
	return receiver.result;
}

/* Runs a statement as the current user. */
SqlResult *
sql_run(const char *sql, const SqlArg *args)
{
	return execute(sql, args, NIL, false, NULL, NULL);
}

/* Runs a statement whose text comes again and again. */
SqlResult *
sql_run_kept(const char *sql, const SqlArg *args)
{
	return execute(sql, args, NIL, true, NULL, NULL);
}

/* Runs a statement that reads spools. */
SqlResult *
sql_run_over(const char *sql, const SqlArg *args, const List *spools)
{
	return execute(sql, args, spools, false, NULL, NULL);
}

/* Calls a function for each row of a query, keeping none. */
void
sql_each(const char *sql, const List *spools, SqlRowFunction function, void *arg)
{
	execute(sql, NULL, spools, false, function, arg);
}

/* Adds a row to a spool, if there is one. */
static void
spool_row(TupleTableSlot *row, void *arg)
{
	Spool *spool = arg;

	if (spool == NULL)
		return;
	tuplestore_puttupleslot(spool->store, row);
	spool->count++;
}

/* Gives a spool that a query has filled that query's row type. */
static Spool *
shaped_as(Spool *spool, const SqlResult *result)
{
	spool->desc = result->desc;
	spool->slot = MakeSingleTupleTableSlot(spool->desc, &TTSOpsMinimalTuple);
	return spool;
}

/* A query's rows, kept. */
Spool *
sql_spool(const char *name, const char *sql, const List *spools)
{
	Spool *spool = spool_create(name, CreateTemplateTupleDesc(0));

	return shaped_as(spool, execute(sql, NULL, spools, false, spool_row, spool));
}

/* Runs a statement, adds its rows to a spool if given one, and returns its count. */
int64
sql_into(Spool *spool, const char *sql, const List *spools)
{
	return (int64) execute(sql, NULL, spools, false, spool_row, spool)->processed;
}

/* Runs a statement that has arguments, and adds its rows to a spool. */
void
sql_into_with(Spool *spool, const char *sql, const SqlArg *args)
{
	execute(sql, args, NIL, false, spool_row, spool);
}

/* The role that owns our tables. The install script holds the schema's owner to be a superuser. */
static Oid
store_owner(void)
{
	HeapTuple tuple = SearchSysCache1(NAMESPACENAME, CStringGetDatum("winnow"));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
		        errmsg("schema \"winnow\" does not exist"));
	owner = ((Form_pg_namespace) GETSTRUCT(tuple))->nspowner;
	ReleaseSysCache(tuple);
	return owner;
}

/* Becomes the owner of our tables. */
SavedUserContext
store_enter(void)
{
	SavedUserContext saved_user;

	extension_require_current();
	saved_user = user_context_enter_path("pg_catalog, pg_temp");
	SetUserIdAndSecContext(store_owner(),
	                       saved_user.security_context | SECURITY_LOCAL_USERID_CHANGE);
	return saved_user;
}

/* Lets spools stand in for our tables. */
const List *
store_borrow(const List *spools)
{
	const List *replaced = borrowed;

	borrowed = spools;
	return replaced;
}

/*
 * Is a parameter a long array of ids? A plan that was kept while a table was small would scan the
 * table, and all of the array for each of its rows.
 */
static bool
has_long_array(const SqlArg *args)
{
	for (; args != NULL && OidIsValid(args->type); args++)
		if (!args->isnull && args->type == INT8ARRAYOID &&
		    toast_raw_datum_size(args->value) > LONG_ARRAY_BYTES)
			return true;
	return false;
}

/* Runs a statement as the owner of our tables. */
static SqlResult *
execute_in_store(const char *sql, const SqlArg *args, const List *spools, SqlRowFunction function,
                 void *arg)
{
	SavedUserContext saved_user = store_enter();
	Receiver receiver;
	SqlResult *result;

	if (borrowed == NIL)
		result = execute(sql, args, spools, spools == NIL && !has_long_array(args), function, arg);
	else
	{
		receiver = receiver_create(function, arg);
		result = receiver.result;
		result->processed =
			overlay_run(sql, parameters_of(args), borrowed, spools, &receiver.receiver);
	}
	user_context_leave(saved_user);
	return result;
}

/* Runs a statement on our tables. */
SqlResult *
store_run(const char *sql, const SqlArg *args)
{
	return execute_in_store(sql, args, NIL, NULL, NULL);
}

/* Runs a statement on our tables that reads spools. It is planned for their sizes each time. */
SqlResult *
store_run_over(const char *sql, const SqlArg *args, const List *spools)
{
	return execute_in_store(sql, args, spools, NULL, NULL);
}

/* Calls a function for each row of a query on our tables. */
void
store_each(const char *sql, const SqlArg *args, const List *spools, SqlRowFunction function,
           void *arg)
{
	execute_in_store(sql, args, spools, function, arg);
}

/* The rows of a query on our tables, kept. */
Spool *
store_spool(const char *name, const char *sql, const SqlArg *args, const List *spools)
{
	Spool *spool = spool_create(name, CreateTemplateTupleDesc(0));

	return shaped_as(spool, execute_in_store(sql, args, spools, spool_row, spool));
}

/* Adds a row's first column to a set. */
void
sql_collect_row_number(TupleTableSlot *row, void *set)
{
	rowset_add(set, DatumGetInt64(row->tts_values[0]));
}
