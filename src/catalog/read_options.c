/* A source's options for reading. */
#include "postgres.h"

#include <iconv.h>

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "catalog/read_options.h"
#include "catalog/stage.h"
#include "pg/text.h"
#include "value/format.h"

#define MAX_DELIMITER_BYTES 32
#define MAX_WIDTH 1000000

typedef enum OptionKey
{
	KEY_FORMAT,
	KEY_DELIMITER,
	KEY_QUOTE,
	KEY_ESCAPE,
	KEY_ENCODING,
	KEY_SHEET,
	KEY_WIDTHS,
	KEY_HEADER,
	KEY_SKIP_AFTER_HEADER,
	KEY_SKIP_FOOTER,
	KEY_KEEP_TOTAL,
	KEY_SHORT_ROWS,
	KEY_EXTRA_COLUMNS,
	KEY_ABSENT,
	KEY_RECORDS,
	KEY_DOCUMENT,
	KEY_NULLS,
	KEY_PARTS
} OptionKey;

static const char *const option_names[] = {"format",
                                           "delimiter",
                                           "quote",
                                           "escape",
                                           "encoding",
                                           "sheet",
                                           "widths",
                                           "header",
                                           "skip_after_header",
                                           "skip_footer",
                                           "keep_total",
                                           "short_rows",
                                           "extra_columns",
                                           "absent",
                                           "records",
                                           "document",
                                           "nulls",
                                           "parts",
                                           NULL};
static const char *const format_names[] = {"csv",  "tsv",   "json", "jsonl",
                                           "xlsx", "fixed", "text", NULL};
static const char *const short_rows_names[] = {"reject", "pad", NULL};
static const char *const extra_columns_names[] = {"cancel", "ignore", "add", NULL};
static const char *const absent_names[] = {"null", "keep", NULL};

/* The server's encodings that iconv knows by another name, but for WIN1252 and its like. */
static const char *const iconv_names[_PG_LAST_ENCODING_] = {[PG_EUC_JP] = "EUC-JP-MS",
                                                            [PG_EUC_CN] = "EUC-CN",
                                                            [PG_EUC_KR] = "EUC-KR",
                                                            [PG_EUC_TW] = "EUC-TW",
                                                            [PG_EUC_JIS_2004] = "EUC-JISX0213",
                                                            [PG_KOI8R] = "KOI8-R",
                                                            [PG_KOI8U] = "KOI8-U",
                                                            [PG_ISO_8859_5] = "ISO-8859-5",
                                                            [PG_ISO_8859_6] = "ISO-8859-6",
                                                            [PG_ISO_8859_7] = "ISO-8859-7",
                                                            [PG_ISO_8859_8] = "ISO-8859-8",
                                                            [PG_LATIN9] = "ISO-8859-15",
                                                            [PG_SJIS] = "CP932",
                                                            [PG_SHIFT_JIS_2004] = "SHIFT_JISX0213"};

/* Refuses an option's value. */
static void
refuse_value(OptionKey key, const char *demand)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("option \"%s\" must be %s", option_names[key], demand));
}

/* Refuses a key that no option has. */
static void
refuse_key(const char *key)
{
	StringInfo known = makeStringInfo();

	for (int i = 0; option_names[i] != NULL; i++)
		appendStringInfo(known, "%s, ", option_names[i]);
	for (int i = 0; value_format_options[i] != NULL; i++)
		appendStringInfo(known, "%s%s", i > 0 ? ", " : "", value_format_options[i]);
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("unknown option \"%s\"", key),
	        errhint("The options are: %s.", known->data));
}

/* A value that must be a string. */
static char *
string_of(OptionKey key, const JsonbValue *value)
{
	if (value->type != jbvString)
		refuse_value(key, key == KEY_NULLS
		                      ? "a list of strings, or an object with one for each column"
		                      : "a string");
	return pnstrdup(value->val.string.val, value->val.string.len);
}

static bool
boolean_of(OptionKey key, const JsonbValue *value)
{
	if (value->type != jbvBool)
		refuse_value(key, "true or false");
	return value->val.boolean;
}

/* A whole number in a range. */
static int
number_of(OptionKey key, const JsonbValue *value, int least, int most, const char *demand)
{
	double number = value->type == jbvNumeric
	                    ? DatumGetFloat8(DirectFunctionCall1(numeric_float8,
	                                                         NumericGetDatum(value->val.numeric)))
	                    : -1;

	if (number < least || number > most || number != (int) number)
		refuse_value(key, demand);
	return (int) number;
}

static int
lines_of(OptionKey key, const JsonbValue *value)
{
	return number_of(key, value, 0, MAX_SKIPPED_LINES,
	                 "a number of lines, up to " CppAsString2(MAX_SKIPPED_LINES));
}

static int
choice_in(OptionKey key, const JsonbValue *value, const char *const *names)
{
	return choice_of(option_names[key], string_of(key, value), names);
}

/* A tab is hard to type, so it has names. */
static const char *
read_delimiter(const char *text)
{
	if (strcmp(text, "\\t") == 0 || pg_strcasecmp(text, "tab") == 0)
		return "\t";
	if (*text == '\0' || strlen(text) > MAX_DELIMITER_BYTES || strpbrk(text, "\r\n") != NULL)
		refuse_value(KEY_DELIMITER, "a few characters, with no line end among them");
	return text;
}

/* A quote or an escape. */
static const char *
read_mark(OptionKey key, const char *text)
{
	if (strlen(text) > 1 || IS_HIGHBIT_SET(*text) || isspace((unsigned char) *text) ||
	    (key == KEY_ESCAPE && *text == '\0'))
		refuse_value(key, key == KEY_QUOTE ? "one ASCII character, or \"\" for none"
		                                   : "one ASCII character");
	return text;
}

/* A suffix like //IGNORE would have iconv drop characters, and an empty name means the locale's. */
static bool
iconv_knows(const char *name)
{
	iconv_t converter = isalnum((unsigned char) *name) && strchr(name, '/') == NULL
	                        ? iconv_open("UTF-8", name)
	                        : (iconv_t) -1;

	return converter != (iconv_t) -1 && iconv_close(converter) == 0;
}

/* An encoding, by any name that the server or iconv knows. */
static Encoding
read_encoding(const char *name)
{
	int id = pg_char_to_encoding(name);
	Encoding encoding = {name, name, id};

	if (id == PG_UTF8)
		return (Encoding){"UTF-8", NULL, PG_UTF8};
	if (id < 0 && pg_strncasecmp(name, "cp", 2) == 0)
		id = encoding.server_id = pg_char_to_encoding(psprintf("win%s", name + 2));
	if (id >= 0)
	{
		encoding.name = pg_encoding_to_char(id);
		encoding.iconv_name =
			iconv_names[id] ? iconv_names[id] : text_replace(encoding.name, "WIN", "CP");
	}
	if (!iconv_knows(encoding.iconv_name))
		refuse_value(
			KEY_ENCODING,
			psprintf("the name of an encoding, like \"WIN1252\" or \"UTF-16\", not \"%s\"", name));
	return encoding;
}

/* Whether there is a header, or on which line. */
static void
read_header(ReadOptions *options, const JsonbValue *value)
{
	options->header_is_given = true;
	if (value->type == jbvBool)
		options->has_header = value->val.boolean;
	else
		options->header_line =
			number_of(KEY_HEADER, value, 1, PG_INT32_MAX, "true, false or the number of its line");
}

static void
read_sheet(ReadOptions *options, const JsonbValue *value)
{
	options->sheet_is_number = value->type != jbvString;
	options->sheet = options->sheet_is_number
	                     ? psprintf("%d", number_of(KEY_SHEET, value, 1, PG_INT32_MAX,
	                                                "a sheet's name, or its number from 1"))
	                     : string_of(KEY_SHEET, value);
}

/* The length of an array, or 0 for any other value. */
static int
count_elements(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data)
	           ? (int) JsonContainerSize(value->val.binary.data)
	           : 0;
}

static void
read_widths(ReadOptions *options, const JsonbValue *value)
{
	const char *demand = "a list of names and widths, like [[\"id\", 4], [\"name\", 20]]";

	if (count_elements(value) == 0 || count_elements(value) > MAX_SOURCE_COLUMNS)
		refuse_value(KEY_WIDTHS, demand);
	for (int i = 0; i < count_elements(value); i++)
	{
		const JsonbValue *pair = getIthJsonbValueFromContainer(value->val.binary.data, i);
		const JsonbValue *name;
		const JsonbValue *width;

		if (count_elements(pair) != 2)
			refuse_value(KEY_WIDTHS, demand);
		name = getIthJsonbValueFromContainer(pair->val.binary.data, 0);
		width = getIthJsonbValueFromContainer(pair->val.binary.data, 1);
		if (name->type != jbvString && name->type != jbvNull)
			refuse_value(KEY_WIDTHS, demand);
		options->width_names =
			lappend(options->width_names,
		            name->type == jbvNull ? pstrdup("") : string_of(KEY_WIDTHS, name));
		options->widths =
			lappend_int(options->widths, number_of(KEY_WIDTHS, width, 1, MAX_WIDTH, demand));
	}
}

/* The keys of a path like data.items or $.data.items[*]. */
static List *
read_path(char *path)
{
	List *keys = NIL;
	char *rest;

	if (pg_str_endswith(path, "[*]"))
		path[strlen(path) - 3] = '\0';
	for (char *key = strtok_r(path + (*path == '$'), ".", &rest); key != NULL;
	     key = strtok_r(NULL, ".", &rest))
		keys = lappend(keys, key);
	return keys;
}

/* The words for one column or for all; or, of an object, for each of its keys. */
static List *
read_nulls(const char *column, const JsonbValue *value)
{
	NullWords *nulls = palloc0(sizeof(NullWords));
	JsonbIterator *items =
		value->type == jbvBinary ? JsonbIteratorInit(value->val.binary.data) : NULL;
	List *by_column = NIL;
	JsonbIteratorToken token;
	JsonbValue item;

	nulls->column = column;
	if (items == NULL)
		nulls->words = list_make1(string_of(KEY_NULLS, value));
	while (items != NULL && (token = JsonbIteratorNext(&items, &item, true)) != WJB_DONE)
	{
		if (token == WJB_ELEM)
			nulls->words = lappend(nulls->words, string_of(KEY_NULLS, &item));
		else if (token == WJB_KEY)
		{
			const char *name = string_of(KEY_NULLS, column == NULL ? &item : value);

			JsonbIteratorNext(&items, &item, true);
			by_column = list_concat(by_column, read_nulls(name, &item));
		}
	}
	return nulls->words != NIL ? list_make1(nulls) : by_column;
}

/* Takes one option. */
static void
read_option(ReadOptions *options, OptionKey key, const JsonbValue *value)
{
	switch (key)
	{
		case KEY_FORMAT:
			options->format = choice_in(key, value, format_names);
			break;
		case KEY_DELIMITER:
			options->delimiter = read_delimiter(string_of(key, value));
			break;
		case KEY_QUOTE:
			options->quote = read_mark(key, string_of(key, value));
			break;
		case KEY_ESCAPE:
			options->escape = *read_mark(key, string_of(key, value));
			break;
		case KEY_ENCODING:
			options->encoding = read_encoding(string_of(key, value));
			break;
		case KEY_SHEET:
			read_sheet(options, value);
			break;
		case KEY_WIDTHS:
			read_widths(options, value);
			break;
		case KEY_HEADER:
			read_header(options, value);
			break;
		case KEY_SKIP_AFTER_HEADER:
			options->skip_after_header = lines_of(key, value);
			break;
		case KEY_SKIP_FOOTER:
			options->skip_footer = lines_of(key, value);
			options->footer_is_given = true;
			break;
		case KEY_KEEP_TOTAL:
			options->keep_total = boolean_of(key, value);
			break;
		case KEY_SHORT_ROWS:
			options->pads_short_rows = choice_in(key, value, short_rows_names) > 0;
			break;
		case KEY_EXTRA_COLUMNS:
			options->extra_columns = choice_in(key, value, extra_columns_names);
			break;
		case KEY_ABSENT:
			options->absent = ABSENT_NULL + choice_in(key, value, absent_names);
			break;
		case KEY_RECORDS:
			options->records = read_path(string_of(key, value));
			break;
		case KEY_DOCUMENT:
			options->document = string_of(key, value);
			break;
		case KEY_NULLS:
			options->nulls = read_nulls(NULL, value);
			break;
		case KEY_PARTS:
			options->parts = boolean_of(key, value) ? PARTS_TRUE : PARTS_FALSE;
			break;
	}
}

/* Sets what follows from other options, and refuses those that contradict each other. */
static void
settle_options(ReadOptions *options)
{
	if (options->format == FORMAT_UNKNOWN && options->widths != NIL)
		options->format = FORMAT_FIXED;
	if (options->format == FORMAT_TSV && options->delimiter == NULL)
		options->delimiter = "\t";
	if (options->delimiter != NULL &&
	    strpbrk(options->delimiter, options->quote ? options->quote : "\"") != NULL)
		refuse_value(KEY_DELIMITER, "without the quote");
}

/* The position of a key among names. Other code looks them up exactly, so case counts. */
static int
key_find(const char *key, const char *const *names)
{
	int found = choice_find(key, names);

	return found >= 0 && strcmp(key, names[found]) == 0 ? found : -1;
}

/* Reads and validates a source's options. */
const ReadOptions *
read_options(Jsonb *given)
{
	ReadOptions *options = palloc(sizeof(ReadOptions));
	JsonbIterator *items;
	JsonbIteratorToken token;
	JsonbValue item;

	*options = (ReadOptions){
		.format = FORMAT_UNKNOWN, .encoding = read_encoding("UTF8"), .has_header = true};
	if (given == NULL)
		return options;
	if (!JB_ROOT_IS_OBJECT(given))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("options must be a JSON object"));
	options->decimal_comma = value_format(given)->decimal_mark == ',';
	items = JsonbIteratorInit(&given->root);
	while ((token = JsonbIteratorNext(&items, &item, true)) != WJB_DONE)
	{
		const char *key;

		if (token != WJB_KEY)
			continue;
		key = pnstrdup(item.val.string.val, item.val.string.len);
		JsonbIteratorNext(&items, &item, true);
		if (key_find(key, option_names) < 0 && key_find(key, value_format_options) < 0)
			refuse_key(key);
		if (key_find(key, option_names) >= 0 && item.type != jbvNull)
			read_option(options, key_find(key, option_names), &item);
	}
	options->patterned = value_format_columns(given);
	settle_options(options);
	return options;
}

/* Each name as name_fold gives it. */
List *
names_fold(const List *names)
{
	List *folded = NIL;
	ListCell *cell;

	foreach (cell, names)
		folded = lappend(folded, name_fold(lfirst(cell)));
	return folded;
}

/* Looks for a name among some that have been folded beforehand. */
int
name_find_loosely(const List *names, const List *folded, const char *name)
{
	int found = strings_find(names, name);
	const char *wanted;

	if (found < 0)
		found = stage_find_alias(names, name);
	if (found >= 0)
		return found;
	wanted = name_fold(name);
	for (int i = 0; i < list_length(folded) && *wanted != '\0'; i++)
	{
		if (strcmp(list_nth(folded, i), wanted) != 0)
			continue;
		if (found >= 0)
			return name_find_closest(names, name, NULL);
		found = i;
	}
	return found;
}

/* The position of a column that an option names. */
static int
require_column(const char *option, const List *columns, const char *name)
{
	int column = name_find_loosely(columns, names_fold(columns), name);

	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("option \"%s\" names the column \"%s\", which the source does not have",
		               option, name),
		        errhint("Its columns are: %s.", strings_join(columns, ", ")));
	return column;
}

List **
read_options_nulls(const ReadOptions *options, const List *columns)
{
	List **words;
	ListCell *cell;

	foreach (cell, options->patterned)
		require_column("formats", columns, lfirst(cell));
	if (options->nulls == NIL)
		return NULL;
	words = palloc0(sizeof(List *) * list_length(columns));
	foreach (cell, options->nulls)
	{
		const NullWords *nulls = lfirst(cell);
		int only = nulls->column ? require_column("nulls", columns, nulls->column) : -1;

		for (int i = 0; i < list_length(columns); i++)
			if (only < 0 || i == only)
				words[i] = list_concat(words[i], nulls->words);
	}
	return words;
}
