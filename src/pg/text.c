/* Strings, and lists of them. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "pg/text.h"

/* The position of a value among the NULL-terminated names, or -1. */
int
choice_find(const char *value, const char *const *names)
{
	for (int i = 0; names[i] != NULL; i++)
		if (pg_strcasecmp(value, names[i]) == 0)
			return i;
	return -1;
}

/* Like choice_find, but refuses a value that is not there. */
int
choice_of(const char *what, const char *value, const char *const *names)
{
	int found = choice_find(value, names);
	List *valid = NIL;

	if (found >= 0)
		return found;
	for (int i = 0; names[i] != NULL; i++)
		valid = lappend(valid, unconstify(char *, names[i]));
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("unknown %s \"%s\"", what, value),
	        errhint("Use one of: %s.", strings_join(valid, ", ")));
}

/* The elements of a text[], which must not be null. */
List *
strings_from_array(Datum array)
{
	Datum *elements;
	int count;
	List *strings = NIL;

	deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
	                  &count);
	for (int i = 0; i < count; i++)
		strings = lappend(strings, TextDatumGetCString(elements[i]));
	return strings;
}

/* The strings as a text[]. */
Datum
strings_to_array(const List *strings)
{
	Datum *elements = palloc(sizeof(Datum) * list_length(strings));

	for (int i = 0; i < list_length(strings); i++)
		elements[i] = CStringGetTextDatum(list_nth(strings, i));
	return PointerGetDatum(
		construct_array(elements, list_length(strings), TEXTOID, -1, false, TYPALIGN_INT));
}

/* The position of a string in a list, or -1. */
int
strings_find(const List *strings, const char *wanted)
{
	for (int i = 0; i < list_length(strings); i++)
		if (strcmp(list_nth(strings, i), wanted) == 0)
			return i;
	return -1;
}

/* The strings with a separator between them. */
char *
strings_join(const List *strings, const char *separator)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < list_length(strings); i++)
		appendStringInfo(out, "%s%s", i > 0 ? separator : "", (char *) list_nth(strings, i));
	return out->data;
}

/* The names as a quoted SQL list. */
char *
identifiers_join(const List *names)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < list_length(names); i++)
	{
		append_separator(out, ", ");
		appendStringInfoString(out, quote_identifier(list_nth(names, i)));
	}
	return out->data;
}

/* Appends a separator unless nothing precedes it. */
void
append_separator(StringInfo out, const char *separator)
{
	if (out->len > 0)
		appendStringInfoString(out, separator);
}

/* psprintf for a va_list. */
char *
vformat(const char *format, va_list args)
{
	StringInfoData text;
	int needed = 0;

	initStringInfo(&text);
	do
	{
		va_list copy;

		enlargeStringInfo(&text, needed);
		va_copy(copy, args);
		needed = appendStringInfoVA(&text, format, copy);
		va_end(copy);
	} while (needed > 0);
	return text.data;
}

/* A value as its type writes it. */
char *
datum_to_text(Datum value, Oid type)
{
	Oid output;
	bool is_varlena;

	getTypeOutputInfo(type, &output, &is_varlena);
	return OidOutputFunctionCall(output, value);
}

/* A value cut at a character's edge to fit a message. */
char *
text_shorten(const char *value, int max_bytes)
{
	int length = (int) strnlen(value, max_bytes + 1);

	if (length <= max_bytes)
		return pstrdup(value);
	return psprintf("%.*s...", pg_mbcliplen(value, length, max_bytes), value);
}

/* A name in lower case, without its spaces, underscores and punctuation, for loose matching. */
char *
name_fold(const char *name)
{
	char *folded = str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
	char *end = folded;

	for (const char *c = folded; *c != '\0'; c++)
		if (IS_HIGHBIT_SET(*c) || isalnum((unsigned char) *c))
			*end++ = *c;
	*end = '\0';
	return folded;
}

/* A name in lower case, without some bytes. */
static char *
name_without(const char *name, const char *dropped)
{
	char *kept = str_tolower(name, strlen(name), DEFAULT_COLLATION_OID);
	char *end = kept;

	for (const char *c = kept; *c != '\0'; c++)
		if (strchr(dropped, *c) == NULL)
			*end++ = *c;
	*end = '\0';
	return kept;
}

/* How far apart two names are that fold alike, from 0 to 2. */
static int
name_distance(const char *a, const char *b)
{
	if (strcmp(name_without(a, ""), name_without(b, "")) == 0)
		return 0;
	return strcmp(name_without(a, " _-"), name_without(b, " _-")) == 0 ? 1 : 2;
}

int
name_find_closest(const List *names, const char *name, bool *tied)
{
	int found = strings_find(names, name);
	const char *folded = found < 0 ? name_fold(name) : "";
	int least = PG_INT32_MAX;
	bool is_tie = false;

	for (int i = 0; i < list_length(names) && *folded != '\0'; i++)
	{
		int distance;

		if (strcmp(name_fold(list_nth(names, i)), folded) != 0)
			continue;
		distance = name_distance(list_nth(names, i), name);
		if (distance > least)
			continue;
		is_tie = distance == least;
		least = distance;
		found = i;
	}
	if (tied != NULL)
		*tied = is_tie;
	return is_tie ? -1 : found;
}

/* A string with each occurrence of another replaced. */
const char *
text_replace(const char *value, const char *from, const char *to)
{
	if (strstr(value, from) == NULL)
		return value;
	return TextDatumGetCString(
		DirectFunctionCall3Coll(replace_text, C_COLLATION_OID, CStringGetTextDatum(value),
	                            CStringGetTextDatum(from), CStringGetTextDatum(to)));
}
