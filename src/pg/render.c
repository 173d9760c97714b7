/* Rows as text: to keep, to show and to recognize again. */
#include "postgres.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/jsonapi.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/json.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/args.h"
#include "pg/compat.h"
#include "pg/render.h"
#include "pg/text.h"

typedef enum Form
{
	FORM_STRING = 's',
	FORM_NUMBER = 'n',
	FORM_BOOLEAN = 'b',
	FORM_JSON = 'j'
} Form;

SavedUserContext
render_settings_enter(void)
{
	SavedUserContext saved_user = user_context_enter_path(NULL);

	setting_pin("DateStyle", "ISO");
	return saved_user;
}

/* Looks up the output functions, in the current memory context. */
Renderer *
renderer_create(TupleDesc desc, int ncolumns)
{
	Renderer *renderer = palloc(sizeof(Renderer));

	*renderer = (Renderer){ncolumns, palloc0(sizeof(FmgrInfo) * ncolumns)};
	for (int i = 0; i < ncolumns; i++)
	{
		Oid type = getBaseType(TupleDescAttr(desc, i)->atttypid);
		Oid output;
		bool is_varlena;

		if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID)
			continue;
		getTypeOutputInfo(type, &output, &is_varlena);
		fmgr_info(output, &renderer->outputs[i]);
	}
	return renderer;
}

/* One value as text, which may have a short header. */
text *
render_value(const Renderer *renderer, int column, Datum value)
{
	if (!OidIsValid(renderer->outputs[column].fn_oid))
		return DatumGetTextPP(value);
	return cstring_to_text(OutputFunctionCall(&renderer->outputs[column], value));
}

/* A row as a text[]. construct_md_array would first copy each value that has a short header. */
Datum
render_array(const Renderer *renderer, const Datum *values, const bool *nulls)
{
	int count = renderer->ncolumns;
	const text **texts = palloc(sizeof(text *) * count);
	bool has_nulls = memchr(nulls, true, count) != NULL;
	Size size = has_nulls ? ARR_OVERHEAD_WITHNULLS(1, count) : ARR_OVERHEAD_NONULLS(1);
	Size at = size;
	ArrayType *array;

	if (count == 0)
		return PointerGetDatum(construct_empty_array(TEXTOID));
	for (int i = 0; i < count; i++)
	{
		texts[i] = nulls[i] ? NULL : render_value(renderer, i, values[i]);
		size += nulls[i] ? 0 : INTALIGN(VARHDRSZ + VARSIZE_ANY_EXHDR(texts[i]));
	}
	array = palloc0(size);
	*array = (ArrayType){.ndim = 1, .dataoffset = has_nulls ? (int32) at : 0, .elemtype = TEXTOID};
	SET_VARSIZE(array, size);
	ARR_DIMS(array)[0] = count;
	ARR_LBOUND(array)[0] = 1;
	for (int i = 0; i < count; i++)
	{
		char *element = (char *) array + at;

		if (nulls[i])
			continue;
		if (has_nulls)
			ARR_NULLBITMAP(array)[i / BITS_PER_BYTE] |= 1 << i % BITS_PER_BYTE;
		SET_VARSIZE(element, VARHDRSZ + VARSIZE_ANY_EXHDR(texts[i]));
		memcpy(VARDATA(element), VARDATA_ANY(texts[i]), VARSIZE_ANY_EXHDR(texts[i]));
		at += INTALIGN(VARSIZE(element));
	}
	return PointerGetDatum(array);
}

/* A hash of a row's text. */
uint64
render_digest(const Renderer *renderer, const Datum *values, const bool *nulls, uint64 seed)
{
	uint64 digest = seed;

	for (int i = 0; i < renderer->ncolumns; i++)
	{
		const text *value = nulls[i] ? NULL : render_value(renderer, i, values[i]);

		if (value == NULL)
			digest = XXH3_64bits_withSeed("", 0, ~digest);
		else
			digest = XXH3_64bits_withSeed(VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value), digest + 1);
	}
	return digest;
}

/* The form of each column. json is shown as a string, since jsonb cannot hold all of it. */
char *
render_forms(TupleDesc desc, int ncolumns)
{
	char *forms = palloc0(ncolumns + 1);

	for (int i = 0; i < ncolumns; i++)
	{
		Oid type = getBaseType(TupleDescAttr(desc, i)->atttypid);

		if (type == INT2OID || type == INT4OID || type == INT8OID || type == NUMERICOID ||
		    type == FLOAT4OID || type == FLOAT8OID)
			forms[i] = FORM_NUMBER;
		else if (type == BOOLOID)
			forms[i] = FORM_BOOLEAN;
		else
			forms[i] = type == JSONBOID ? FORM_JSON : FORM_STRING;
	}
	return forms;
}

/* Appends a value in its form. One that has been edited out of that form is a string. */
static void
append_json_value(StringInfo json, const char *value, Form form)
{
	if ((form == FORM_NUMBER && IsValidJsonNumber(value, (int) strlen(value))) || form == FORM_JSON)
		appendStringInfoString(json, value);
	else if (form == FORM_BOOLEAN && (strcmp(value, "t") == 0 || strcmp(value, "f") == 0))
		appendStringInfoString(json, *value == 't' ? "true" : "false");
	else
		escape_json(json, value);
}

/* winnow._row_json(names, forms, values) */
SQL_FUNCTION(winnow_row_json)
{
	List *names = call_list(fcinfo, 0);
	char *forms = call_text(fcinfo, 1);
	StringInfo json = makeStringInfo();
	Datum *values;
	bool *nulls;
	int count;

	deconstruct_array(PG_GETARG_ARRAYTYPE_P(2), TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls,
	                  &count);
	if (count != list_length(names) || strlen(forms) != (size_t) count)
		elog(ERROR, "a row's values do not fit its columns");
	for (int i = 0; i < count; i++)
	{
		append_separator(json, ",");
		escape_json(json, list_nth(names, i));
		appendStringInfoChar(json, ':');
		if (nulls[i])
			appendStringInfoString(json, "null");
		else
			append_json_value(json, TextDatumGetCString(values[i]), (Form) forms[i]);
	}
	return DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("{%s}", json->data)));
}

/* winnow._same(a, b): the same bytes, or both null. It works for types that have no equality. */
SQL_FUNCTION(winnow_same)
{
	TypeCacheEntry *type = fcinfo->flinfo->fn_extra;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		PG_RETURN_BOOL(PG_ARGISNULL(0) == PG_ARGISNULL(1));
	if (type == NULL)
		fcinfo->flinfo->fn_extra = type =
			lookup_type_cache(get_fn_expr_argtype(fcinfo->flinfo, 0), 0);
	PG_RETURN_BOOL(
		datum_image_eq(PG_GETARG_DATUM(0), PG_GETARG_DATUM(1), type->typbyval, type->typlen));
}
