/* Rows that the ledger keeps as a text[], on their way back. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ledger/kept_row.h"
#include "pg/args.h"
#include "pg/compat.h"
#include "pg/text.h"

/* Where each wanted column is among those that a row had, or -1. */
typedef struct Arrangement
{
	ArrayType *had;
	ArrayType *wanted;
	int count;
	int *places;
} Arrangement;

/* The values of a text[]. They point into it. */
KeptRow
kept_row(Datum array)
{
	KeptRow row;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &row.texts,
	                  &row.nulls, &row.count);
	return row;
}

/* The text[] of some values. */
static Datum
kept_array(KeptRow row)
{
	return PointerGetDatum(construct_md_array(row.texts, row.nulls, 1, &row.count, (int[]){1},
	                                          TEXTOID, -1, false, TYPALIGN_INT));
}

/* Looks up the input functions, in the current memory context. */
Restorer *
restorer_create(TupleDesc desc, int ncolumns)
{
	Restorer *restorer = palloc(sizeof(Restorer));

	*restorer =
		(Restorer){palloc0(sizeof(FmgrInfo) * ncolumns), palloc0(sizeof(Oid) * ncolumns), true};
	for (int i = 0; i < ncolumns; i++)
	{
		Oid type = getBaseType(TupleDescAttr(desc, i)->atttypid);
		Oid input;

		if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID)
			continue;
		getTypeInputInfo(type, &input, &restorer->parameters[i]);
		fmgr_info(input, &restorer->inputs[i]);
		restorer->all_text = false;
	}
	return restorer;
}

/* A value from its text, which it may share. */
Datum
restore_value(const Restorer *restorer, int column, Datum kept)
{
	if (!OidIsValid(restorer->inputs[column].fn_oid))
		return kept;
	return InputFunctionCall(&restorer->inputs[column], TextDatumGetCString(kept),
	                         restorer->parameters[column], -1);
}

/* Have two arrays the same bytes? */
static bool
same_array(const ArrayType *a, const ArrayType *b)
{
	return VARSIZE(a) == VARSIZE(b) && memcmp(a, b, VARSIZE(a)) == 0;
}

/* The arrangement that a call asks for. It is kept, as row after row asks for the same. */
static const Arrangement *
arrangement_for(FunctionCallInfo fcinfo)
{
	Arrangement *known = fcinfo->flinfo->fn_extra;
	MemoryContext caller;
	List *had;
	List *wanted;

	if (known != NULL && same_array(known->had, PG_GETARG_ARRAYTYPE_P(1)) &&
	    same_array(known->wanted, PG_GETARG_ARRAYTYPE_P(2)))
		return known;
	fcinfo->flinfo->fn_extra = NULL;
	if (known != NULL)
		MemoryContextDelete(GetMemoryChunkContext(known));
	had = call_list(fcinfo, 1);
	wanted = call_list(fcinfo, 2);
	caller = MemoryContextSwitchTo(
		AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "winnow arrangement", ALLOCSET_SMALL_SIZES));
	known = palloc(sizeof(Arrangement));
	*known = (Arrangement){PG_GETARG_ARRAYTYPE_P_COPY(1), PG_GETARG_ARRAYTYPE_P_COPY(2),
	                       list_length(wanted), palloc(sizeof(int) * list_length(wanted))};
	MemoryContextSwitchTo(caller);
	for (int i = 0; i < known->count; i++)
		known->places[i] = strings_find(had, list_nth(wanted, i));
	fcinfo->flinfo->fn_extra = known;
	return known;
}

/* winnow._rearrange(values, had, wanted). Of equal names, the first counts. */
SQL_FUNCTION(winnow_rearrange)
{
	const KeptRow given = kept_row(PG_GETARG_DATUM(0));
	const Arrangement *arrangement = arrangement_for(fcinfo);
	int count = arrangement->count;
	Datum *values = palloc(sizeof(Datum) * count);
	bool *nulls = palloc(sizeof(bool) * count);

	for (int i = 0; i < count; i++)
	{
		int place = arrangement->places[i];

		nulls[i] = place < 0 || place >= given.count || given.nulls[place];
		values[i] = nulls[i] ? 0 : given.texts[place];
	}
	return kept_array((KeptRow){count, values, nulls});
}

/* winnow._fill_in(values, left_out, others): the others' values where a bit is set. */
SQL_FUNCTION(winnow_fill_in)
{
	const KeptRow row = kept_row(PG_GETARG_DATUM(0));
	const bytea *bits = PG_GETARG_BYTEA_PP(1);
	const KeptRow others = kept_row(PG_GETARG_DATUM(2));

	if (others.count != row.count || (int) VARSIZE_ANY_EXHDR(bits) * BITS_PER_BYTE < row.count)
		elog(ERROR, "a row's values do not fit its columns");
	for (int i = 0; i < row.count; i++)
	{
		if ((((const uint8 *) VARDATA_ANY(bits))[i / BITS_PER_BYTE] >> i % BITS_PER_BYTE & 1) == 0)
			continue;
		row.texts[i] = others.texts[i];
		row.nulls[i] = others.nulls[i];
	}
	return kept_array(row);
}
