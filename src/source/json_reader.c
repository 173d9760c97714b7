/* Reading JSON: each record through the server's parser, and its members to the columns. */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/stage.h"
#include "pg/text.h"
#include "source/fault.h"
#include "source/json_columns.h"
#include "source/json_reader.h"
#include "source/json_split.h"
#include "value/format.h"

#define NO_COLUMN (-1)

/* How far a wrapper is searched for its records. */
#define WRAPPER_DEPTH 3
#define WRAPPER_KEYS 30

typedef struct JsonReader
{
	FileReader reader;
	JsonSplitter splitter;
	List *folded;
	bool *holds_json;  /* by column */
	bool *takes_comma; /* by column: its numbers will be read with a decimal comma */
	bool *holds_whole; /* by column: 25.000 would be doubted there */
	int document;      /* the column that takes each record whole */

	/* The keys met so far, and their columns. */
	List *keys;
	List *key_columns;
} JsonReader;

/* Parses the record just found. Returns false, having rejected it, if it is not JSON. */
static bool
parse_record(JsonReader *json, Parse *parse, Span *text)
{
	const char *problem = window_decode(json->reader.window, json->splitter.raw, text);
	const char *code = problem ? CODE_BAD_BYTES : CODE_BAD_RECORD;

	json->reader.record.line = json->splitter.line;
	if (problem == NULL && json->splitter.depth > JSON_MAX_DEPTH)
		problem = psprintf("the JSON is nested more than %d deep", JSON_MAX_DEPTH);
	if (problem == NULL)
		problem = json_parse_members(parse, *text);
	if (problem != NULL)
		reader_reject(&json->reader, code, problem);
	return problem == NULL;
}

static char *
name_of_key(const char *key)
{
	return column_name_of(*key != '\0' ? key : "column_1", "");
}

/* The column of a key. Records mostly repeat their keys in order, so its place is tried first. */
static int
column_of_key(JsonReader *json, const char *key, int place)
{
	int known = place < list_length(json->keys) && strcmp(list_nth(json->keys, place), key) == 0
	                ? place
	                : strings_find(json->keys, key);
	int column;

	if (known >= 0)
		return list_nth_int(json->key_columns, known);
	column = name_find_loosely(json->reader.columns, json->folded, name_of_key(key));
	if (list_length(json->keys) < 2 * MAX_SOURCE_COLUMNS)
	{
		MemoryContext caller = MemoryContextSwitchTo(json->reader.memory);

		json->keys = lappend(json->keys, pstrdup(key));
		json->key_columns = lappend_int(json->key_columns, column);
		MemoryContextSwitchTo(caller);
	}
	return column;
}

/* Refuses a key whose value would go nowhere. */
static void
refuse_key(const JsonReader *json, const Member *member)
{
	int64 line = json->reader.record.line;

	fault_raise((Fault){
		CODE_BAD_HEADER, line,
		psprintf(
			"the record at line " INT64_FORMAT
			" has the key \"%s\", unknown to the source; set the option extra_columns to \"ignore\" or \"add\"",
			line, text_shorten(member->key, 2 * NAMEDATALEN)),
		member->json.data[0] == '[' && json->splitter.shape == SHAPE_VALUES
			? "If its array holds the records, name it in the option records."
			: psprintf("The source's columns are %s. winnow.alter_source changes them.",
	                   strings_join(json->reader.columns, ", "))});
}

/* A JSON number has one reading, so it is spelt as its column will read it. */
static Span
spell_literal(const JsonReader *json, Span literal, int column)
{
	const int zeros = (int) strlen(".000");

	if (json->holds_whole[column] && literal.length > zeros &&
	    memcmp(literal.data + literal.length - zeros, ".000", zeros) == 0)
		literal.length -= zeros;
	return json->takes_comma[column] ? json_with_decimal_comma(literal) : literal;
}

/* Sets the values from the members. A column that holds JSON takes a string with its quotes. */
static void
take_members(JsonReader *json, const List *members)
{
	Record *record = &json->reader.record;
	bool ignores =
		json->document != NO_COLUMN || json->reader.request.options->extra_columns == EXTRA_IGNORE;
	ListCell *cell;

	foreach (cell, members)
	{
		const Member *member = lfirst(cell);
		Span value = member->json;
		int column = column_of_key(json, member->key, foreach_current_index(cell));

		if (column == NO_COLUMN && !ignores && member->json.data != NULL)
			refuse_key(json, member);
		if (column == NO_COLUMN || column == json->document)
			continue;
		if (!record->absent[column])
		{
			reader_reject(&json->reader, CODE_BAD_RECORD,
			              psprintf("the key \"%s\" is repeated", member->key));
			return;
		}
		if (member->string == NULL)
			value = spell_literal(json, value, column);
		else if (!json->holds_json[column])
			value = span_of(member->string);
		record->absent[column] = false;
		if (value.data != NULL && !reader_means_null(&json->reader, column, value))
			record->values[column] = value;
	}
}

static char *
json_show(const FileReader *reader)
{
	return window_show(reader->window, ((const JsonReader *) reader)->splitter.raw);
}

/* Reads the next record. */
static bool
json_next(FileReader *reader)
{
	JsonReader *json = (JsonReader *) reader;
	Parse parse;
	Span text;

	if (!json_split_next(&json->splitter))
		return false;
	if (!parse_record(json, &parse, &text))
		return true;
	memset(reader->record.values, 0, sizeof(Span) * list_length(reader->columns));
	memset(reader->record.absent, true, list_length(reader->columns));
	if (json->document != NO_COLUMN)
	{
		reader->record.values[json->document] = text;
		reader->record.absent[json->document] = false;
	}
	if (parse.is_object)
		take_members(json, parse.members);
	else if (json->document == NO_COLUMN)
		reader_reject(reader, CODE_BAD_RECORD, "the record is not a JSON object");
	return true;
}

/* Adds a record's new keys to a list of them. One that differs only in its case is not new. */
static List *
add_keys(const JsonReader *json, List *keys, const List *members, const List *likely)
{
	ListCell *cell;

	foreach (cell, members)
	{
		const char *key = name_of_key(((const Member *) lfirst(cell))->key);
		int place = foreach_current_index(cell);
		bool known = place < list_length(keys) && strcmp(list_nth(keys, place), key) == 0;
		MemoryContext caller;

		for (int i = 0; i < list_length(keys) && !known; i++)
			known = strings_find(likely, key) >= 0 && strings_find(likely, list_nth(keys, i)) >= 0
			            ? strcmp(list_nth(keys, i), key) == 0
			            : pg_strcasecmp(list_nth(keys, i), key) == 0;
		if (known || list_length(keys) > MAX_SOURCE_COLUMNS)
			continue;
		caller = MemoryContextSwitchTo(json->reader.memory);
		keys = lappend(keys, pstrdup(key));
		MemoryContextSwitchTo(caller);
	}
	return keys;
}

/* How many of some members have keys among some names. */
static int
count_matches(const List *members, const List *names)
{
	const List *folded = names_fold(names);
	int count = 0;
	ListCell *cell;

	foreach (cell, members)
		count += name_find_loosely(names, folded, ((const Member *) lfirst(cell))->key) >= 0;
	return count;
}

/* The path to an array, under keys that are no names, whose first object has more than so many. */
static const char *
find_array(const List *members, const List *names, int matches, int depth)
{
	for (int i = 0; i < Min(list_length(members), WRAPPER_KEYS); i++)
	{
		Member *member = list_nth(members, i);
		bool is_array = member->json.data != NULL && member->json.data[0] == '[';
		Span inside = is_array ? span_trim((Span){member->json.data + 1, member->json.length - 1})
		                       : member->json;
		const char *rest;
		Parse parse;

		if (inside.length == 0 || inside.data[0] != '{' ||
		    count_matches(list_make1(member), names) > 0)
			continue;
		/* In an array the parser stops, with an error, after the first object. */
		json_parse_members(&parse, inside);
		if (is_array && count_matches(parse.members, names) > matches)
			return member->key;
		if (!is_array && depth > 1 && (rest = find_array(parse.members, names, matches, depth - 1)))
			return psprintf("%s.%s", member->key, rest);
	}
	return NULL;
}

/* Refuses an object that only wraps the records, as an API's answer does. It would be one row. */
static void
refuse_wrapper(const JsonReader *json, const FileRequest *request, const List *members)
{
	/* A document may well have parts with one key, like id, that its table has too. */
	int matches = Max(count_matches(members, request->likely), request->likely_json != NIL);
	const char *path = find_array(members, request->likely, matches, WRAPPER_DEPTH);

	if (path != NULL)
		fault_raise((Fault){
			CODE_BAD_HEADER, json->splitter.line,
			psprintf("the records seem to be in the array \"%s\"; set the option records to that",
		             text_shorten(path, 2 * NAMEDATALEN)),
			"If the outer object is the record, put it in an array."});
}

/* The keys of all the records, or of the first. Reading then starts again. */
static List *
survey_keys(JsonReader *json, const FileRequest *request, FileFormat format, bool all)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow keys", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *keys = NIL;
	Parse parse;
	Span text;

	for (; (all || keys == NIL) && json_split_next(&json->splitter); MemoryContextReset(scratch))
	{
		if (!parse_record(json, &parse, &text))
			continue;
		if (all && keys == NIL && request->columns == NIL && json->splitter.shape != SHAPE_ARRAY &&
		    format != FORMAT_JSONL && request->options->document == NULL)
			refuse_wrapper(json, request, parse.members);
		keys = add_keys(json, keys, parse.members, request->likely);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	window_rewind(json->reader.window);
	json->splitter = json_split_begin(json->reader.window, format, request->options->records);
	return keys;
}

/* The keys that are among some names. */
static List *
keys_among(const List *keys, const List *names)
{
	const List *folded = names_fold(names);
	List *found = NIL;
	ListCell *cell;

	foreach (cell, keys)
		if (name_find_loosely(names, folded, lfirst(cell)) >= 0)
			found = lappend(found, lfirst(cell));
	return found;
}

/*
 * Takes the columns from the keys. Where no key is for any other column, the one JSON column takes
 * the records, unless they have nothing but its name.
 */
static const char *
choose_columns(JsonReader *json, const FileRequest *request, List *keys)
{
	const char *document = request->options->document;
	List *expected = keys_among(keys, request->likely);
	int for_json = list_length(keys_among(keys, request->likely_json));

	if (document == NULL && list_length(request->likely_json) == 1 &&
	    list_length(expected) == for_json && list_length(keys) > for_json)
		document = linitial(request->likely_json);
	if (document != NULL)
		keys = lappend(
			list_difference_ptr(expected, keys_among(expected, list_make1(pstrdup(document)))),
			pstrdup(document));
	reader_set_columns(&json->reader, keys);
	return document;
}

/*
 * The column for whole records: the only one, if it holds JSON and is no key of the first record.
 */
static const char *
implied_document(JsonReader *json, const FileRequest *request, FileFormat format)
{
	const List *columns = request->columns;
	const List *keys;

	if (request->options->document != NULL)
		return request->options->document;
	if (list_length(columns) > 1 || (keys_among(columns, request->likely) != NIL &&
	                                 keys_among(columns, request->likely_json) == NIL))
		return NULL;
	keys = survey_keys(json, request, format, false);
	return list_length(keys) == 1 && keys_among(keys, columns) != NIL ? NULL : linitial(columns);
}

static ByteStream *
open_lines(const void *content)
{
	return content_open(*(const Content *) content);
}

/*
 * Reads a file that is one object with an object for each column, as pandas writes, as its rows.
 * Where such an object is not plainly that, one row of JSON text would be as wrong.
 */
static FileFormat
turn_columns(JsonReader *json, const FileRequest *request, FileFormat format)
{
	static const Encoding as_is = {"SQL_ASCII", NULL, PG_SQL_ASCII};
	Content *lines = palloc(sizeof(Content));
	Parse parse;
	Span text;

	if (!json_split_next(&json->splitter) || !parse_record(json, &parse, &text) ||
	    count_matches(parse.members, request->likely_json) > 0 ||
	    (request->likely_json != NIL && count_matches(parse.members, request->likely) == 0))
		return format;
	*lines = content_of_bytes(json_columns_to_lines(parse.members));
	if (lines->bytes.data == NULL && json_may_be_columns(parse.members) &&
	    count_matches(parse.members, request->likely_text) > 1 && !json_split_next(&json->splitter))
		fault_raise((Fault){
			CODE_BAD_HEADER, 1,
			"the file seems to have an array or object for each column; save it with "
			"an object for each row or, if it is one row, set the option format to \"jsonl\"",
			NULL});
	if (lines->bytes.data == NULL || json_split_next(&json->splitter))
		return format;
	if (GetDatabaseEncoding() != PG_SQL_ASCII)
		*lines = content_of_bytes(
			span_of(pg_server_to_any(lines->bytes.data, lines->bytes.length, PG_UTF8)));
	window_close(json->reader.window);
	json->reader.window =
		window_open((ByteSource){open_lines, lines},
	                GetDatabaseEncoding() == PG_SQL_ASCII ? &as_is : &utf8_encoding);
	return FORMAT_JSONL;
}

/* Gives the reader its columns. Returns the one that takes records whole, or NULL. */
static const char *
settle_columns(JsonReader *json, const FileRequest *request, FileFormat format)
{
	const char *document;
	List *keys = NIL;

	if (request->columns == NIL)
		return choose_columns(json, request, survey_keys(json, request, format, true));
	document = implied_document(json, request, format);
	if (request->adds_columns && document == NULL)
		keys = survey_keys(json, request, format, true);
	reader_set_columns(
		&json->reader,
		list_concat_copy(request->columns,
	                     list_difference_ptr(keys, keys_among(keys, request->columns))));
	return document;
}

FileReader *
json_reader_open(const FileRequest *request, Window *window, FileFormat format)
{
	JsonReader *json = (JsonReader *) reader_create(sizeof(JsonReader), request, window);
	FileReader *reader = &json->reader;
	const char *document;
	const bool *holds_text;

	reader->next = json_next;
	reader->show = json_show;
	json->splitter = json_split_begin(window, format, request->options->records);
	if (json->splitter.shape == SHAPE_VALUES && request->options->document == NULL)
	{
		format = turn_columns(json, request, format);
		window_rewind(reader->window);
		json->splitter = json_split_begin(reader->window, format, request->options->records);
	}
	document = settle_columns(json, request, format);
	json->folded = names_fold(reader->columns);
	json->document =
		document ? name_find_loosely(reader->columns, json->folded, document) : NO_COLUMN;
	if (document != NULL && json->document == NO_COLUMN)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("option \"document\" names the column \"%s\", which the source does not have",
		           document));
	reader->record.absent = palloc(list_length(reader->columns));
	json->holds_json = reader_columns_among(reader, request->likely_json);
	json->holds_whole = reader_columns_among(reader, request->likely_whole);
	json->takes_comma = palloc(list_length(reader->columns));
	holds_text = reader_columns_among(reader, request->likely_text);
	for (int i = 0; i < list_length(reader->columns); i++)
		json->takes_comma[i] =
			request->options->decimal_comma && !json->holds_json[i] && !holds_text[i];
	return reader;
}
