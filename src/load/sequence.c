/* Moving the target's sequences past the values that were loaded. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "load/statement.h"
#include "pg/relation.h"

/* The lowest and highest value that was loaded into a column. */
typedef struct Span
{
	int column;
	Oid sequence;
	int64 low;
	int64 high;
} Span;

/* Widens a span to a row's value. */
static void
widen(Span *span, const TupleTableSlot *row)
{
	int16 length = TupleDescAttr(row->tts_tupleDescriptor, span->column)->attlen;
	Datum datum = row->tts_values[span->column];
	int64 value;

	if (row->tts_isnull[span->column])
		return;
	if (length == sizeof(int16))
		value = DatumGetInt16(datum);
	else
		value = length == sizeof(int32) ? DatumGetInt32(datum) : DatumGetInt64(datum);
	span->low = Min(span->low, value);
	span->high = Max(span->high, value);
}

/*
 * Moves a sequence on, never back. Whoever may draw from it could get as far by drawing, so that
 * right is enough; an identity's comes with the right to insert.
 */
static void
advance(const Binding *binding, const Span *span)
{
	const SqlArg sequence = arg_datum(REGCLASSOID, ObjectIdGetDatum(span->sequence));
	SqlResult *behind = store_run(
		"SELECT value FROM pg_sequence, pg_sequence_last_value($1) AS last, LATERAL "
		"(SELECT CASE WHEN seqincrement > 0 THEN least($3, seqmax) ELSE greatest($2, seqmin) END) AS v (value) "
		"WHERE seqrelid = $1 AND (value::numeric - coalesce(last, $4::numeric - seqincrement)) * seqincrement > 0",
		ARGS(sequence, arg_int(span->low), arg_int(span->high),
	         arg_int(sql_int(store_run(psprintf("SELECT last_value FROM %s",
	                                            relation_qualified(span->sequence)),
	                                   NULL),
	                         0, "last_value"))));

	if (behind->nrows == 0)
		return;
	if (TupleDescAttr(binding->columns, span->column)->attidentity == '\0' &&
	    pg_class_aclmask(span->sequence, GetUserId(), ACL_USAGE | ACL_UPDATE, ACLMASK_ANY) == 0)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to move sequence %s past the loaded values",
		               relation_qualified(span->sequence)),
		        errhint("Grant USAGE on it to the target's owner."));
	store_run("SELECT setval($1, $2)", ARGS(sequence, arg_int(sql_int(behind, 0, "value"))));
}

/* Moves each supplied integer column's sequence. */
void
sequences_advance(const Load *load)
{
	const Binding *binding = load->binding;
	Span *spans = palloc(sizeof(Span) * list_length(binding->supplied));
	int count = 0;
	const TupleTableSlot *row;
	ListCell *cell;

	foreach (cell, binding->supplied)
	{
		Form_pg_attribute attr = TupleDescAttr(binding->columns, lfirst_int(cell));
		Oid type = getBaseType(attr->atttypid);

		if ((type != INT2OID && type != INT4OID && type != INT8OID) ||
		    (!attr->atthasdef && attr->attidentity == '\0'))
			continue;
		spans[count] =
			(Span){lfirst_int(cell), column_sequence(binding->relid, NameStr(attr->attname)),
		           PG_INT64_MAX, PG_INT64_MIN};
		count += OidIsValid(spans[count].sequence);
	}
	for (spool_rewind(load->rows); count > 0 && (row = spool_next(load->rows)) != NULL;)
		for (int i = 0;
		     i < count &&
		     fate_is_load(load->fates, DatumGetInt64(row->tts_values[row->tts_nvalid - 1]));
		     i++)
			widen(&spans[i], row);
	for (int i = 0; i < count; i++)
		if (spans[i].low <= spans[i].high)
			advance(binding, &spans[i]);
}
