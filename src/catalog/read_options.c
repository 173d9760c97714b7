/* A source's options for reading. */
#include "postgres.h"

#include "common/string.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"

#include "catalog/read_options.h"
#include "catalog/stage.h"
#include "pg/text.h"
#include "value/format.h"

typedef enum OptionKey
{
	KEY_FORMAT,
	KEY_DELIMITER,
	KEY_ENCODING,
	KEY_HEADER,
	KEY_RECORDS,
	KEY_DOCUMENT,
	KEY_NULLS,
	KEY_KEEP_TOTAL,
	KEY_PARTS
} OptionKey;

static const char *const option_names[] = {"format",  "delimiter", "encoding", "header",
                                           "records", "document",  "nulls",    "keep_total",
                                           "parts",   NULL};
static const char *const format_names[] = {"csv", "tsv", "json", "jsonl", NULL};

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

/* A delimiter. A tab is hard to type, so it has names. */
static char
read_delimiter(const char *text)
{
	if (strcmp(text, "\\t") == 0 || pg_strcasecmp(text, "tab") == 0)
		return '\t';
	if (strlen(text) != 1 || IS_HIGHBIT_SET(*text) || strchr("\"\r\n", *text) != NULL)
		refuse_value(KEY_DELIMITER, "one ASCII character, other than a quote or a line end");
	return *text;
}

/* An encoding, by any name that the server knows. SQL_ASCII stands for none, and checks nothing. */
static int
read_encoding(const char *name)
{
	int encoding = pg_char_to_encoding(name);

	if (encoding < 0 && pg_strncasecmp(name, "cp", 2) == 0)
		encoding = pg_char_to_encoding(psprintf("win%s", name + 2));
	if (encoding < 0 || encoding == PG_SQL_ASCII)
		refuse_value(
			KEY_ENCODING,
			psprintf("an encoding that PostgreSQL knows, like \"WIN1252\", not \"%s\"", name));
	return encoding;
}

/* Whether there is a header, or on which line. */
static void
read_header(ReadOptions *options, const JsonbValue *value)
{
	if (value->type == jbvNumeric)
		options->header_line =
			DatumGetInt32(DirectFunctionCall1(numeric_int4, NumericGetDatum(value->val.numeric)));
	if (value->type == jbvBool)
		options->has_header = value->val.boolean;
	else if (options->header_line < 1)
		refuse_value(KEY_HEADER, "true, false or the number of its line");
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
			options->format = choice_of("format", string_of(key, value), format_names);
			break;
		case KEY_DELIMITER:
			options->delimiter = read_delimiter(string_of(key, value));
			break;
		case KEY_ENCODING:
			options->encoding = read_encoding(string_of(key, value));
			break;
		case KEY_HEADER:
			read_header(options, value);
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
		case KEY_KEEP_TOTAL:
			if (value->type != jbvBool)
				refuse_value(key, "true or false");
			options->keep_total = value->val.boolean;
			break;
		case KEY_PARTS:
			if (value->type != jbvBool)
				refuse_value(key, "true or false");
			options->parts = value->val.boolean ? PARTS_TRUE : PARTS_FALSE;
			break;
	}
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

	*options = (ReadOptions){.format = FORMAT_UNKNOWN, .encoding = PG_UTF8, .has_header = true};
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
	if (options->format == FORMAT_TSV && options->delimiter == '\0')
		options->delimiter = '\t';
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
			return -1;
		found = i;
	}
	return found;
}

/* The words that mean NULL, by column. */
List **
read_options_nulls(const ReadOptions *options, const List *columns)
{
	List **words;
	List *folded;
	ListCell *cell;

	if (options->nulls == NIL)
		return NULL;
	words = palloc0(sizeof(List *) * list_length(columns));
	folded = names_fold(columns);
	foreach (cell, options->nulls)
	{
		const NullWords *nulls = lfirst(cell);
		int only = nulls->column ? name_find_loosely(columns, folded, nulls->column) : -1;

		if (nulls->column != NULL && only < 0)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("option \"nulls\" names the column \"%s\", which the source does not have",
			           nulls->column),
				errhint("Its columns are: %s.", strings_join(columns, ", ")));
		for (int i = 0; i < list_length(columns); i++)
			if (only < 0 || i == only)
				words[i] = list_concat(words[i], nulls->words);
	}
	return words;
}
