/* An input's findings summed by check. */
#include "postgres.h"

#include "common/hashfn.h"
#include "executor/executor.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "ledger/reasons.h"
#include "pg/text.h"

#define EXAMPLES 5

struct Reason
{
	uint64 hash;
	MemoryContext memory;
	Finding first;
	int64 findings;
	int64 rejects;
	List *examples;
	Datum example_rows[EXAMPLES];
};

const char *const severity_names[] = {"error", "warning", NULL};

/* Makes an empty tally. */
HTAB *
reasons_create(void)
{
	HASHCTL control = {
		.keysize = sizeof(uint64), .entrysize = sizeof(Reason), .hcxt = CurrentMemoryContext};

	return hash_create("winnow reasons", 16, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/* Folds a string, or its absence, into a hash. */
static uint64
hash_in(uint64 hash, const char *value)
{
	if (value == NULL)
		return hash + 1;
	return hash_bytes_extended((const unsigned char *) value, (int) strlen(value), hash);
}

/* Finds or adds a finding's reason. */
Reason *
reason_of(HTAB *reasons, const Finding *finding)
{
	uint64 hash =
		hash_in(hash_in(hash_in(finding->severity, finding->check), finding->path), finding->kind);
	bool known;
	Reason *reason = hash_search(reasons, &hash, HASH_ENTER, &known);
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(reasons));

	if (!known)
		*reason = (Reason){.hash = hash,
		                   .memory = CurrentMemoryContext,
		                   .first = {.severity = finding->severity,
		                             .check = text_copy(finding->check),
		                             .path = text_copy(finding->path),
		                             .kind = text_copy(finding->kind),
		                             .code = text_copy(finding->code)}};
	MemoryContextSwitchTo(caller);
	return reason;
}

/* The severity of a reason's findings. */
Severity
reason_severity(const Reason *reason)
{
	return reason->first.severity;
}

/* Makes a finding an example, if it is among those of the first rows. */
static void
offer_example(Reason *reason, int64 row, Datum finding)
{
	int place = list_length(reason->examples);
	MemoryContext caller;
	Datum message;
	bool isnull;

	while (place > 0 && DatumGetInt64(reason->example_rows[place - 1]) > row)
		place--;
	if (place == EXAMPLES)
		return;
	message = GetAttributeByNum(DatumGetHeapTupleHeader(finding), FINDING_PARTS, &isnull);
	memmove(&reason->example_rows[place + 1], &reason->example_rows[place],
	        sizeof(Datum) * (EXAMPLES - 1 - place));
	reason->example_rows[place] = Int64GetDatum(row);
	caller = MemoryContextSwitchTo(reason->memory);
	reason->examples = list_truncate(
		list_insert_nth(reason->examples, place, TextDatumGetCString(message)), EXAMPLES);
	MemoryContextSwitchTo(caller);
}

/* Counts a finding. */
void
reason_count(Reason *reason, int64 row, Datum finding, bool is_first_error)
{
	offer_example(reason, row, finding);
	reason->findings++;
	reason->rejects += is_first_error;
}

void
reasons_each(HTAB *reasons, ReasonFunction function, void *arg)
{
	HASH_SEQ_STATUS scan;
	Reason *reason;

	hash_seq_init(&scan, reasons);
	while ((reason = hash_seq_search(&scan)) != NULL)
	{
		const Finding *first = &reason->first;
		ArrayType *rows = construct_array(reason->example_rows, list_length(reason->examples),
		                                  INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);

		function(ARGS(arg_int(0), arg_text(severity_names[first->severity]), arg_text(first->check),
		              arg_text(first->path), arg_text(first->kind), arg_text(first->code),
		              arg_int(reason->findings), arg_int(reason->rejects),
		              arg_list(reason->examples), arg_datum(INT8ARRAYOID, PointerGetDatum(rows))),
		         arg);
	}
}
