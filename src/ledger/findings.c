/* An input's findings, each made into the value that the ledger keeps, and sorted by row. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_operator.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "ledger/findings.h"

/* The columns of the sort. */
enum
{
	SORTED_ROW,
	SORTED_ORDER,
	SORTED_REASON,
	SORTED_FINDING
};

struct Findings
{
	ResourceOwner keeper;
	TupleDesc type; /* winnow._finding */
	HTAB *reasons;
	Tuplesortstate *sort;
	TupleTableSlot *slot;
	Spool *held; /* rows of the sort */
	int64 count;
	bool is_sorted;
};

/* Starts the sort. */
Findings *
findings_create(ResourceOwner keeper)
{
	AttrNumber columns[] = {SORTED_ROW + 1, SORTED_ORDER + 1};
	Oid operators[] = {Int8LessOperator, Int8LessOperator};
	Oid collations[] = {InvalidOid, InvalidOid};
	bool nulls_first[] = {false, false};
	Oid type = get_rel_type_id(get_relname_relid("_finding", get_namespace_oid("winnow", false)));
	TupleDesc sorted =
		desc_of("row", INT8OID, "order", INT8OID, "reason", INT8OID, "finding", type, NULL);
	Findings *findings = palloc0(sizeof(Findings));

	findings->keeper = keeper;
	findings->type = lookup_rowtype_tupdesc_copy(type, -1);
	findings->reasons = reasons_create();
	findings->slot = MakeSingleTupleTableSlot(sorted, &TTSOpsMinimalTuple);
	findings->held = spool_create_for(keeper, "winnow_held", sorted);
	findings->sort = tuplesort_begin_heap(sorted, 2, columns, operators, collations, nulls_first,
	                                      work_mem, NULL, TUPLESORT_NONE);
	return findings;
}

/* A finding as a winnow._finding. */
static Datum
finding_value(const Findings *findings, const Finding *finding)
{
	const SqlArg *parts =
		ARGS(arg_text(severity_names[finding->severity]), arg_text(finding->check),
	         arg_text(finding->path), arg_text(finding->kind), arg_text(finding->code),
	         arg_text(finding->value), arg_text(finding->message));
	Datum values[FINDING_PARTS];
	bool nulls[FINDING_PARTS];

	args_to_arrays(parts, values, nulls);
	return HeapTupleGetDatum(heap_form_tuple(findings->type, values, nulls));
}

/* Adds a row to the sort. It may spill now, and its file must be the keeper's. */
static void
sort_put(const Findings *findings, TupleTableSlot *slot)
{
	ResourceOwner owner = CurrentResourceOwner;

	CurrentResourceOwner = findings->keeper;
	tuplesort_puttupleslot(findings->sort, slot);
	CurrentResourceOwner = owner;
}

/* Takes a finding. */
void
findings_add(Findings *findings, const Finding *finding)
{
	TupleTableSlot *slot = ExecClearTuple(findings->slot);

	args_to_arrays(ARGS(arg_int(finding->row_number), arg_int(findings->count++),
	                    arg_datum(INT8OID, PointerGetDatum(reason_of(findings->reasons, finding))),
	                    arg_datum(RECORDOID, finding_value(findings, finding))),
	               slot->tts_values, slot->tts_isnull);
	sort_put(findings, ExecStoreVirtualTuple(slot));
}

/* Moves to the next finding, and returns its row; 0 at the end. */
static int64
advance(Findings *findings)
{
	if (!tuplesort_gettupleslot(findings->sort, true, false, findings->slot, NULL))
		return 0;
	slot_getallattrs(findings->slot);
	return DatumGetInt64(findings->slot->tts_values[SORTED_ROW]);
}

/* Sorts the findings, with those that were put by unless more are to be held. */
static void
start_reading(Findings *findings, bool holds)
{
	while (!holds && spool_next(findings->held) != NULL)
		sort_put(findings, findings->held->slot);
	findings->is_sorted = true;
	tuplesort_performsort(findings->sort);
	advance(findings);
}

/* Moves on to a row that is not held, and returns it. At the end, makes room for more. */
static int64
next_row(Findings *findings, const RowSet *hold)
{
	const TupleTableSlot *slot = findings->slot;

	if (!findings->is_sorted)
		start_reading(findings, hold != NULL);
	for (; !TTS_EMPTY(slot); advance(findings))
	{
		if (hold == NULL || !rowset_has(hold, DatumGetInt64(slot->tts_values[SORTED_ROW])))
			return DatumGetInt64(slot->tts_values[SORTED_ROW]);
		spool_put(findings->held, slot->tts_values, slot->tts_isnull);
	}
	tuplesort_reset(findings->sort);
	findings->is_sorted = false;
	return 0;
}

/* Takes all the findings of the next row, and counts them. */
int64
findings_next(Findings *findings, const RowSet *hold, SqlArg *of_row)
{
	const Datum *sorted = findings->slot->tts_values;
	bool had_error = false;
	List *values = NIL;
	Datum *elements;
	int64 row = next_row(findings, hold);

	if (row == 0)
		return 0;
	do
	{
		Reason *reason = (Reason *) DatumGetPointer(sorted[SORTED_REASON]);
		bool is_error = reason_severity(reason) == SEVERITY_ERROR;

		values = lappend(values, PG_DETOAST_DATUM_COPY(sorted[SORTED_FINDING]));
		reason_count(reason, row, PointerGetDatum(llast(values)), is_error && !had_error);
		had_error = had_error || is_error;
	} while (advance(findings) == row);
	elements = palloc(sizeof(Datum) * list_length(values));
	for (int i = 0; i < list_length(values); i++)
		elements[i] = PointerGetDatum(list_nth(values, i));
	*of_row = arg_datum(RECORDARRAYOID, PointerGetDatum(construct_array(
											elements, list_length(values), findings->type->tdtypeid,
											-1, false, TYPALIGN_DOUBLE)));
	return row;
}

void
findings_each_reason(const Findings *findings, ReasonFunction function, void *arg)
{
	reasons_each(findings->reasons, function, arg);
}

/* Frees the file. */
void
findings_free(Findings *findings)
{
	ExecClearTuple(findings->slot);
	tuplesort_end(findings->sort);
	spool_free(findings->held);
}
