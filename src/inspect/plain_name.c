/* Making a header's names plain. */
#include "postgres.h"

#include "catalog/heap.h"
#include "catalog/pg_collation.h"
#include "common/keywords.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/formatting.h"

#include "inspect/plain_name.h"
#include "pg/text.h"
#include "value/span.h"

/* Leaves room for an underscore and a number. */
#define MAX_STEM_BYTES (NAMEDATALEN - 8)

/* Latin letters that are no plain letter with an accent, and signs that carry a name's meaning. */
static const char *const spellings[][2] = {
	{"ß", "ss"}, {"ẞ", "ss"}, {"æ", "ae"}, {"Æ", "ae"}, {"œ", "oe"},    {"Œ", "oe"},   {"ø", "o"},
	{"Ø", "o"},  {"ł", "l"},  {"Ł", "l"},  {"đ", "d"},  {"Đ", "d"},     {"ð", "d"},    {"Ð", "d"},
	{"þ", "th"}, {"Þ", "th"}, {"ı", "i"},  {"μ", "u"},  {"€", " eur "}, {"£", " gbp "}};

static char *
normalized(const char *name, const char *form)
{
	return TextDatumGetCString(DirectFunctionCall2(
		unicode_normalize_func, CStringGetTextDatum(name), CStringGetTextDatum(form)));
}

/* Is a character of Unicode in a block of punctuation and symbols? */
static bool
is_sign(pg_wchar c)
{
	return (c >= 0x80 && c <= 0xBF) || c == 0xD7 || c == 0xF7 || (c >= 0x2000 && c <= 0x2BFF) ||
	       (c >= 0x3000 && c <= 0x3004) || (c >= 0x3008 && c <= 0x3020) || c == 0xFEFF ||
	       c == 0xFFFD || (c >= 0x1F000 && c <= 0x1FAFF);
}

/* A name in UTF-8 without the accents of its Latin letters, and with spaces for its signs. */
static const char *
without_accents(const char *name)
{
	StringInfo out = makeStringInfo();

	name = normalized(name, "NFKD");
	for (size_t i = 0; i < lengthof(spellings); i++)
		name = text_replace(name, spellings[i][0], spellings[i][1]);
	for (; *name != '\0'; name += pg_mblen(name))
	{
		pg_wchar c = utf8_to_unicode((const unsigned char *) name);

		if (is_sign(c))
			appendStringInfoChar(out, ' ');
		else if (c < 0x300 || c > 0x36F ||
		         (out->len > 0 && IS_HIGHBIT_SET(out->data[out->len - 1])))
			appendBinaryStringInfo(out, name, pg_mblen(name));
	}
	return normalized(out->data, "NFC");
}

/* A name's words in lower case, joined by underscores. */
static char *
stem_of(const char *name)
{
	StringInfo out = makeStringInfo();
	bool is_new_word = false;

	if (GetDatabaseEncoding() == PG_UTF8)
		name = without_accents(name);
	name = text_replace(text_replace(name, "%", " percent "), "'", "");
	name = asc_tolower(name, strlen(name));
	for (name = str_tolower(name, strlen(name), DEFAULT_COLLATION_OID); *name != '\0'; name++)
	{
		bool is_in_word = is_letter(*name) || is_digit(*name) || IS_HIGHBIT_SET(*name);

		if (is_in_word && (out->len == 0 ? is_digit(*name) : is_new_word))
			appendStringInfoChar(out, '_');
		if (is_in_word)
			appendStringInfoChar(out, *name);
		is_new_word = !is_in_word;
	}
	return pnstrdup(out->data, pg_mbcliplen(out->data, out->len, MAX_STEM_BYTES));
}

static bool
is_reserved(const char *name)
{
	int keyword = ScanKeywordLookup(name, &ScanKeywords);

	return SystemAttributeByName(name) != NULL ||
	       (keyword >= 0 && (ScanKeywordCategories[keyword] == RESERVED_KEYWORD ||
	                         ScanKeywordCategories[keyword] == TYPE_FUNC_NAME_KEYWORD));
}

List *
plain_names(const List *names)
{
	List *plain = NIL;
	ListCell *cell;

	foreach (cell, names)
	{
		char *stem = stem_of(lfirst(cell));
		char *name;

		if (*stem == '\0')
			stem = psprintf("column_%d", foreach_current_index(cell) + 1);
		name = is_reserved(stem) ? psprintf("%s_", stem) : stem;

		/* A name that is plain already keeps its place before any that is made like it. */
		for (int n = 2; strings_find(plain, name) >= 0 ||
		                (strcmp(name, lfirst(cell)) != 0 && strings_find(names, name) >= 0);
		     n++)
			name = psprintf("%s_%d", stem, n);
		plain = lappend(plain, name);
	}
	return plain;
}
