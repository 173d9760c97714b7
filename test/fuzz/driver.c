/*
 * Runs libFuzzer inside a backend. Each input goes to an SQL function: its first byte as a number
 * that picks a variant, and the rest as text or bytes. An error is a fine answer to bad input,
 * unless it is an internal one or a failed ASSERT.
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/args.h"
#include "pg/subtransaction.h"
#include "value/span.h"

extern int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test)(const uint8 *, size_t));

static FmgrInfo parser;
static bool takes_text;
static MemoryContext scratch;

/* Calls the function, and keeps nothing that it did. */
static bool
call_parser(void *arg)
{
	const Span *input = arg;

	FunctionCall2Coll(
		&parser, DEFAULT_COLLATION_OID, Int32GetDatum((uint8) input->data[0]),
		PointerGetDatum(cstring_to_text_with_len(input->data + 1, input->length - 1)));
	return false;
}

/* Tries one input. */
static int
try_input(const uint8 *data, size_t size)
{
	Span input = {(const char *) data, (int) size};
	const ErrorData *error;

	if (size == 0 || (takes_text && !pg_verifymbstr(input.data + 1, input.length - 1, true)))
		return 0;
	MemoryContextSwitchTo(scratch);
	MemoryContextReset(scratch);
	error = subtransaction_try(call_parser, &input);
	if (error != NULL && (error->sqlerrcode == ERRCODE_ASSERT_FAILURE ||
	                      ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_INTERNAL_ERROR))
	{
		fprintf(stderr, "FOUND: %s\n", error->message);
		abort();
	}
	return 0;
}

/* fuzz(parser, log, arguments), which ends the process. */
SQL_FUNCTION(winnow_fuzz)
{
	List *arguments = lcons("fuzz", call_list(fcinfo, 2));
	int argc = list_length(arguments);
	char **argv = palloc0((argc + 1) * sizeof(char *));
	Oid *types;
	int ntypes;

	for (int i = 0; i < argc; i++)
		argv[i] = list_nth(arguments, i);
	fmgr_info(PG_GETARG_OID(0), &parser);
	get_func_signature(PG_GETARG_OID(0), &types, &ntypes);
	takes_text = types[1] == TEXTOID;
	scratch = AllocSetContextCreate(CurrentMemoryContext, "fuzz", ALLOCSET_DEFAULT_SIZES);
	if (freopen(call_required_text(fcinfo, 1), "w", stderr) == NULL)
		elog(ERROR, "could not open the log: %m");
	setbuf(stderr, NULL);
	PG_RETURN_INT32(LLVMFuzzerRunDriver(&argc, &argv, try_input));
}
