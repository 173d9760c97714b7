/* Spelling a rejected row's key so that it can be compared with the value in another's finding. */
#include "postgres.h"

#include "utils/array.h"
#include "utils/builtins.h"

#include "pg/args.h"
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

/* Appends a value as the text of a row has it. */
static void
append_cell(StringInfo out, const char *value)
{
	bool is_quoted = *value == '\0' || strpbrk(value, "\"\\(), \t\n\r\v\f") != NULL;

	appendStringInfoString(out, is_quoted ? "\"" : "");
	for (; *value != '\0'; value++)
	{
		if (*value == '"' || *value == '\\')
			appendStringInfoChar(out, *value);
		appendStringInfoChar(out, *value);
	}
	appendStringInfoString(out, is_quoted ? "\"" : "");
}

/* winnow._key_text(parts, as_row, is_exact). A source's key of several fields is written as a row.
 */
SQL_FUNCTION(winnow_key_text)
{
	ArrayType *array = PG_GETARG_ARRAYTYPE_P(0);
	StringInfoData out;
	Datum *parts;
	int count;
	bool as_row;

	if (array_contains_nulls(array))
		PG_RETURN_NULL();
	deconstruct_array(array, TEXTOID, -1, false, TYPALIGN_INT, &parts, NULL, &count);
	as_row = PG_GETARG_BOOL(1) && count > 1;
	initStringInfo(&out);
	for (int i = 0; i < count; i++)
	{
		const char *part = TextDatumGetCString(parts[i]);

		if (as_row)
		{
			appendStringInfoChar(&out, i == 0 ? '(' : ',');
			append_cell(&out, part);
			continue;
		}
		appendStringInfoString(&out, i == 0 ? "" : ", ");
		if (PG_GETARG_BOOL(2))
			appendStringInfoString(&out, part);
		else
			append_folded(&out, span_of(part));
	}
	appendStringInfoString(&out, as_row ? ")" : "");
	PG_RETURN_TEXT_P(cstring_to_text_with_len(out.data, out.len));
}
