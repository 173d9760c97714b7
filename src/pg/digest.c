/* A hash by which a row's values are known again in a later run. */
#include "postgres.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "access/htup_details.h"
#include "miscadmin.h"
#include "pgtime.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/typcache.h"
#include "utils/uuid.h"

#include "pg/args.h"
#include "pg/compat.h"
#include "pg/digest.h"
#include "pg/relation.h"

typedef struct DigestColumn
{
	int position;
	Oid type; /* under any domain */
	FmgrInfo output;
} DigestColumn;

struct Digester
{
	MemoryContext scratch;
	StringInfoData spelt;
	XXH128_canonical_t digest;
	int ncolumns;
	DigestColumn columns[FLEXIBLE_ARRAY_MEMBER];
};

/* Looks up the columns' types. */
Digester *
digester_create(TupleDesc desc, const List *columns)
{
	Digester *digester = palloc(sizeof(Digester) + sizeof(DigestColumn) * list_length(columns));

	digester->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow digest", ALLOCSET_SMALL_SIZES);
	initStringInfo(&digester->spelt);
	digester->ncolumns = list_length(columns);
	for (int i = 0; i < digester->ncolumns; i++)
	{
		DigestColumn *column = &digester->columns[i];
		Oid output;
		bool is_varlena;

		column->position = list_nth_int(columns, i);
		column->type = getBaseType(TupleDescAttr(desc, column->position)->atttypid);
		getTypeOutputInfo(column->type, &output, &is_varlena);
		fmgr_info(output, &column->output);
	}
	return digester;
}

const char *
output_alike_everywhere(FmgrInfo *output, Datum value)
{
	static pg_tz *utc;
	pg_tz *zone = session_timezone;
	int style = DateStyle;
	const char *volatile spelt = NULL;

	if (utc == NULL)
		utc = pg_tzset("GMT");
	session_timezone = utc;
	DateStyle = USE_ISO_DATES;
	PG_TRY();
	{
		spelt = OutputFunctionCall(output, value);
	}
	PG_FINALLY();
	{
		session_timezone = zone;
		DateStyle = style;
	}
	PG_END_TRY();
	return spelt;
}

/* Appends a whole number. */
static void
spell_integer(StringInfo spelt, int64 value)
{
	enlargeStringInfo(spelt, MAXINT8LEN + 1);
	spelt->len += pg_lltoa(value, spelt->data + spelt->len);
}

/* Appends a text, with or without the spaces at its end. */
static void
spell_text(StringInfo spelt, text *value, bool is_padded)
{
	int length = (int) VARSIZE_ANY_EXHDR(value);

	appendBinaryStringInfo(spelt, VARDATA_ANY(value),
	                       is_padded ? bpchartruelen(VARDATA_ANY(value), length) : length);
}

/* Appends a value. A number is spelt alike in each exact type. */
static void
spell(StringInfo spelt, DigestColumn *column, Datum value)
{
	Oid type = column->type;

	if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID)
		spell_text(spelt, DatumGetTextPP(value), type == BPCHAROID);
	else if (type == INT2OID)
		spell_integer(spelt, DatumGetInt16(value));
	else if (type == INT4OID || type == DATEOID)
		spell_integer(spelt, DatumGetInt32(value));
	else if (type == INT8OID || type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == MONEYOID)
		spell_integer(spelt, DatumGetInt64(value));
	else if (type == NUMERICOID)
		appendStringInfoString(spelt, numeric_normalize(DatumGetNumeric(value)));
	else
		appendStringInfoString(spelt, output_alike_everywhere(&column->output, value));
}

/* Hashes a row. No text has a zero byte, so that ends each value. */
Datum
digest_row(Digester *digester, const Datum *values, const bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(digester->scratch);
	StringInfo spelt = &digester->spelt;

	resetStringInfo(spelt);
	for (int i = 0; i < digester->ncolumns; i++)
	{
		DigestColumn *column = &digester->columns[i];

		if (!nulls[column->position])
		{
			appendStringInfoCharMacro(spelt, '=');
			spell(spelt, column, values[column->position]);
		}
		appendStringInfoCharMacro(spelt, '\0');
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(digester->scratch);
	XXH128_canonicalFromHash(&digester->digest, XXH3_128bits(spelt->data, spelt->len));
	return PointerGetDatum(&digester->digest);
}

static void *
digester_of_all(TupleDesc desc)
{
	return digester_create(desc, desc_all(desc));
}

/* winnow._digest(record) */
SQL_FUNCTION(winnow_digest)
{
	const CallRecord *record = call_record(fcinfo, 0, digester_of_all);
	pg_uuid_t *digest = palloc(sizeof(pg_uuid_t));

	*digest = *DatumGetUUIDP(digest_row(record->prepared, record->values, record->nulls));
	PG_RETURN_UUID_P(digest);
}
