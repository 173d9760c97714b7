/* Spelling a rejected row's key so that it can be compared with the value in another's finding. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"

#include "pg/args.h"
#include "pg/key_text.h"
#include "pg/relation.h"
#include "value/span.h"

/* Appends a value that is not text, so that " 007" is "7" and case does not count. */
static void
append_folded(StringInfo out, Span value)
{
	value = span_trim(value);
	while (value.length > 1 && (value.data[0] == '0' || value.data[0] == '+'))
		value = (Span){value.data + 1, value.length - 1};
	for (int i = 0; i < value.length; i++)
		appendStringInfoChar(out, (char) pg_ascii_tolower((unsigned char) value.data[i]));
}

static Datum
row_of(const Datum *parts, int count)
{
	TupleDesc desc = CreateTemplateTupleDesc(0);

	for (int i = 0; i < count; i++)
		desc = desc_append(desc, "part", TEXTOID);
	return PointerGetDatum(
		key_text_write(key_text_create(desc, desc_all(desc)), parts, palloc0(count)));
}

/*
 * winnow._key_text(parts, as_row, is_exact). A source's key of several fields is written as a row.
 */
SQL_FUNCTION(winnow_key_text)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	StringInfoData out;
	Datum *parts;
	int count;

	if (array_contains_nulls(array))
		PG_RETURN_NULL();
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &parts, NULL, &count);
	if (PG_GETARG_BOOL(1) && count > 1)
		return row_of(parts, count);
	initStringInfo(&out);
	for (int i = 0; i < count; i++)
	{
		const char *part = TextDatumGetCString(parts[i]);

		appendStringInfoString(&out, i == 0 ? "" : ", ");
		if (PG_GETARG_BOOL(2))
			appendStringInfoString(&out, part);
		else
			append_folded(&out, span_of(part));
	}
	PG_RETURN_TEXT_P(cstring_to_text_with_len(out.data, out.len));
}
