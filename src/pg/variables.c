/* A user's statement that can read some jsonb values by name. */
#include "postgres.h"

#include "executor/spi.h"
#include "funcapi.h"
#include "parser/parse_node.h"
#include "parser/parser.h"

#include "pg/variables.h"

typedef struct Resolver
{
	const Variable *variables;
	Bitmapset *read;
	MemoryContext memory;
} Resolver;

/* Keeps a statement's first row, and counts them all. */
typedef struct FirstRow
{
	DestReceiver receiver;
	MemoryContext memory;
	int64 count;
	Datum record;
} FirstRow;

/* Turns a name that is no column's into the parameter of its variable. */
static Node *
resolve_name(ParseState *state, ColumnRef *reference, Node *column)
{
	Resolver *resolver = state->p_ref_hook_state;
	const Node *name = linitial(reference->fields);

	if (column != NULL || list_length(reference->fields) != 1 || !IsA(name, String))
		return NULL;
	for (int i = 0; resolver->variables[i].name != NULL; i++)
		if (strcmp(resolver->variables[i].name, ((const String *) name)->sval) == 0)
		{
			Param *parameter = makeNode(Param);
			MemoryContext caller = MemoryContextSwitchTo(resolver->memory);

			resolver->read = bms_add_member(resolver->read, i);
			MemoryContextSwitchTo(caller);
			parameter->paramkind = PARAM_EXTERN;
			parameter->paramid = i + 1;
			parameter->paramtype = JSONBOID;
			parameter->paramtypmod = -1;
			parameter->location = reference->location;
			return (Node *) parameter;
		}
	return NULL;
}

/* Makes the parser ask about names that it does not know. */
static void
set_up_parser(ParseState *state, void *resolver)
{
	state->p_post_columnref_hook = resolve_name;
	state->p_ref_hook_state = resolver;
}

/* Connects to SPI, and parses the statement. */
static SPIPlanPtr
prepare(const char *sql, Resolver *resolver)
{
	SPI_connect();
	return SPI_prepare_extended(sql, &(SPIPrepareOptions){.parserSetup = set_up_parser,
	                                                      .parserSetupArg = resolver,
	                                                      .parseMode = RAW_PARSE_DEFAULT});
}

/* Checks a statement. */
void
variables_check(const char *sql, const Variable *variables)
{
	const List *statements = raw_parser(sql, RAW_PARSE_DEFAULT);
	Resolver resolver = {variables, NULL, CurrentMemoryContext};

	if (list_length(statements) != 1 ||
	    IsA(linitial_node(RawStmt, statements)->stmt, TransactionStmt))
		ereport(
			ERROR, errcode(ERRCODE_SYNTAX_ERROR),
			errmsg("a call event takes one statement, which does not begin or end a transaction"),
			errhint("Put several statements in a procedure, or in events of their own."));
	prepare(sql, &resolver);
	SPI_finish();
}

/* Takes one row. */
static bool
take_row(TupleTableSlot *slot, DestReceiver *self)
{
	FirstRow *first = (FirstRow *) self;
	MemoryContext caller = MemoryContextSwitchTo(first->memory);

	if (first->count++ == 0)
		first->record = heap_copy_tuple_as_datum(
			ExecCopySlotHeapTuple(slot),
			BlessTupleDesc(CreateTupleDescCopy(slot->tts_tupleDescriptor)));
	MemoryContextSwitchTo(caller);
	return true;
}

/* The values of the variables that a statement reads. */
static ParamListInfo
values_of(const Resolver *resolver, const void *arg)
{
	int count = 0;
	ParamListInfo values;

	while (resolver->variables[count].name != NULL)
		count++;
	values = makeParamList(count);
	for (int i = 0; i < count; i++)
	{
		SqlArg value = bms_is_member(i, resolver->read) ? resolver->variables[i].value(arg)
		                                                : (SqlArg){JSONBOID, 0, true};

		values->params[i] =
			(ParamExternData){value.value, value.isnull, PARAM_FLAG_CONST, JSONBOID};
	}
	return values;
}

/* Runs a statement. */
StatementResult
variables_run(const char *sql, const Variable *variables, const void *arg)
{
	Resolver resolver = {variables, NULL, CurrentMemoryContext};
	FirstRow first = {*None_Receiver, CurrentMemoryContext, 0, 0};
	SPIPlanPtr plan = prepare(sql, &resolver);
	SPIExecuteOptions options = {.params = values_of(&resolver, arg), .dest = &first.receiver};
	StatementResult result = {.first_row = {JSONBOID, 0, true}};
	int status;

	first.receiver.receiveSlot = take_row;
	status = SPI_execute_plan_extended(plan, &options);
	if (status < 0)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("cannot run \"%s\" here: %s", sql, SPI_result_code_string(status)));
	result.rows = Max(first.count, (int64) SPI_processed);
	SPI_finish();
	if (first.count > 0)
		result.first_row = arg_stored(
			sql_run("SELECT pg_catalog.to_jsonb($1)", ARGS(arg_datum(RECORDOID, first.record))),
			"to_jsonb");
	return result;
}
