/* Reading JSON: each record through the server's parser, and its members to the columns. */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/stage.h"
#include "intake/compat.h"
#include "intake/fault.h"
#include "intake/file.h"
#include "intake/json_split.h"
#include "pg/attempt.h"
#include "pg/text.h"
#include "value/format.h"

#define NO_COLUMN (-1)

/* How far a wrapper is searched for its records. */
#define WRAPPER_DEPTH 3
#define WRAPPER_KEYS 30

/* A key of a record, with its value. */
typedef struct Member
{
	const char *key;
	Span json;          /* as written; without data for null */
	const char *string; /* if it is one */
} Member;

/* A record while it is parsed. */
typedef struct Parse
{
	JsonLexContext *lexer;
	List *members;
	bool is_object;
	JsonParseErrorType error;
} Parse;

typedef struct JsonReader
{
	FileReader reader;
	JsonSplitter splitter;
	MemoryContext memory;
	List *folded;
	bool *holds_json;  /* by column */
	bool *takes_comma; /* by column: its numbers will be read with a decimal comma */
	bool *seen;        /* by column, in the current record */
	int document;      /* the column that takes each record whole */

	/* The keys met so far, and their columns. */
	List *keys;
	List *key_columns;
} JsonReader;

/* Starts a member of the record's own. */
static JSON_ACTION
member_start(void *state, char *key, bool isnull)
{
	Parse *parse = state;

	if (parse->lexer->lex_level == 1)
	{
		Member *member = palloc0(sizeof(Member));

		member->key = key;
		member->json.data = isnull ? NULL : parse->lexer->token_start;
		parse->members = lappend(parse->members, member);
	}
	JSON_GO_ON;
}

/* Ends it. */
static JSON_ACTION
member_end(void *state, char *key, bool isnull)
{
	Parse *parse = state;

	if (parse->lexer->lex_level == 1 && !isnull)
	{
		Member *member = llast(parse->members);

		member->json.length = (int) (parse->lexer->prev_token_terminator - member->json.data);
	}
	JSON_GO_ON;
}

/* Keeps a member's string, without its escapes. */
static JSON_ACTION
take_scalar(void *state, char *token, JsonTokenType type)
{
	Parse *parse = state;

	if (parse->is_object && parse->lexer->lex_level == 1 && type == JSON_TOKEN_STRING)
		((Member *) llast(parse->members))->string = token;
	JSON_GO_ON;
}

/* Runs the server's parser. */
static bool
run_parser(void *arg)
{
	Parse *parse = arg;
	JsonSemAction actions = {.semstate = parse,
	                         .object_field_start = member_start,
	                         .object_field_end = member_end,
	                         .scalar = take_scalar};

	parse->error = pg_parse_json(parse->lexer, &actions);
	return true;
}

/* Parses a record, and returns what is wrong with it, or NULL. */
static const char *
parse_text(Parse *parse, Span text)
{
	int encoding = GetDatabaseEncoding();
	ErrorData *raised = NULL;
	char *detail;

	*parse = (Parse){.lexer = json_lexer(text.data, text.length, encoding),
	                 .is_object = text.data[0] == '{'};
	if (JSON_ESCAPES_RAISE && encoding != PG_UTF8 && memmem(text.data, text.length, "\\u", 2))
		raised = attempt(run_parser, parse);
	else
		run_parser(parse);
	if (raised != NULL && raised->sqlerrcode != ERRCODE_UNTRANSLATABLE_CHARACTER &&
	    raised->sqlerrcode != ERRCODE_FEATURE_NOT_SUPPORTED)
		ReThrowError(raised);
	if (raised != NULL)
		return psprintf("a \\u escape for a character that %s does not have",
		                GetDatabaseEncodingName());
	if (parse->error == JSON_SUCCESS)
		return NULL;
	if (parse->error == JSON_UNICODE_CODE_POINT_ZERO)
		return psprintf("\\u0000 is a NUL, which text in the encoding %s cannot hold",
		                encoding == PG_UTF8 ? "UTF-8" : GetDatabaseEncodingName());
	/* The detail may quote one byte of a longer character. */
	detail = pstrdup(json_errdetail(parse->error, parse->lexer));
	detail[pg_encoding_verifymbstr(encoding, detail, (int) strlen(detail))] = '\0';
	return psprintf("invalid JSON: %s", text_shorten(detail, 2 * NAMEDATALEN));
}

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
		problem = parse_text(parse, *text);
	if (problem != NULL)
		file_reject(&json->reader, json->splitter.raw, code, problem);
	return problem == NULL;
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
	column = name_find_loosely(json->reader.columns, json->folded, key);
	if (list_length(json->keys) < 2 * MAX_SOURCE_COLUMNS)
	{
		MemoryContext caller = MemoryContextSwitchTo(json->memory);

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
		psprintf("the record at line " INT64_FORMAT " has the key \"%s\", unknown to the source",
	             line, text_shorten(member->key, 2 * NAMEDATALEN)),
		member->json.data[0] == '[' && json->splitter.shape == SHAPE_VALUES
			? "If its array holds the records, name it in the option records."
			: psprintf("The source's columns are %s. winnow.alter_source changes them.",
	                   strings_join(json->reader.columns, ", "))});
}

/* Sets the values from the members. A column that holds JSON takes a string with its quotes. */
static void
take_members(JsonReader *json, const List *members)
{
	ListCell *cell;

	foreach (cell, members)
	{
		const Member *member = lfirst(cell);
		int column = column_of_key(json, member->key, foreach_current_index(cell));

		if (column == NO_COLUMN && json->document == NO_COLUMN && member->json.data != NULL)
			refuse_key(json, member);
		if (column == NO_COLUMN || column == json->document)
			continue;
		if (json->seen[column])
		{
			file_reject(&json->reader, json->splitter.raw, CODE_BAD_RECORD,
			            psprintf("the key \"%s\" is repeated", member->key));
			return;
		}
		json->seen[column] = true;
		json->reader.record.values[column] =
			member->string && !json->holds_json[column] ? span_of(member->string) : member->json;
		if (member->string == NULL && json->takes_comma[column])
			json->reader.record.values[column] = json_with_decimal_comma(member->json);
	}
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
	memset(json->seen, 0, list_length(reader->columns));
	if (json->document != NO_COLUMN)
		reader->record.values[json->document] = text;
	if (parse.is_object)
		take_members(json, parse.members);
	else if (json->document == NO_COLUMN)
		file_reject(reader, json->splitter.raw, CODE_BAD_RECORD, "the record is not a JSON object");
	return true;
}

/* Adds a record's new keys to a list of them. One that differs only in its case is not new. */
static List *
add_keys(const JsonReader *json, List *keys, const List *members, const List *likely)
{
	ListCell *cell;

	foreach (cell, members)
	{
		const char *key = ((const Member *) lfirst(cell))->key;
		int place = foreach_current_index(cell);
		bool known = place < list_length(keys) && strcmp(list_nth(keys, place), key) == 0;
		MemoryContext caller;

		for (int i = 0; i < list_length(keys) && !known; i++)
			known = strings_find(likely, key) >= 0 && strings_find(likely, list_nth(keys, i)) >= 0
			            ? strcmp(list_nth(keys, i), key) == 0
			            : pg_strcasecmp(list_nth(keys, i), key) == 0;
		if (known || list_length(keys) > MAX_SOURCE_COLUMNS)
			continue;
		caller = MemoryContextSwitchTo(json->memory);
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
		parse_text(&parse, inside);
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
		if (all && keys == NIL && json->splitter.shape != SHAPE_ARRAY && format != FORMAT_JSONL &&
		    request->options->document == NULL)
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
	ListCell *cell;

	if (document == NULL && list_length(request->likely_json) == 1 &&
	    list_length(expected) == for_json && list_length(keys) > for_json)
		document = linitial(request->likely_json);
	if (document != NULL)
		keys = lappend(
			list_difference_ptr(expected, keys_among(expected, list_make1(pstrdup(document)))),
			pstrdup(document));
	foreach (cell, keys)
		file_require_name(lfirst(cell), 1);
	json->reader.columns = keys;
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

/* Opens a JSON file. */
FileReader *
json_reader_open(const FileRequest *request, Window *window, FileFormat format)
{
	JsonReader *json = palloc0(sizeof(JsonReader));
	const List *folded_json = names_fold(request->likely_json);
	const List *folded_text = names_fold(request->likely_text);
	const List *columns;
	const char *document;

	json->reader = (FileReader){.next = json_next, .window = window, .columns = request->columns};
	json->memory = CurrentMemoryContext;
	json->splitter = json_split_begin(window, format, request->options->records);
	document = request->columns != NIL
	               ? implied_document(json, request, format)
	               : choose_columns(json, request, survey_keys(json, request, format, true));
	columns = json->reader.columns;
	json->folded = names_fold(columns);
	json->document = document ? name_find_loosely(columns, json->folded, document) : NO_COLUMN;
	if (document != NULL && json->document == NO_COLUMN)
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			errmsg("option \"document\" names the column \"%s\", which the source does not have",
		           document));
	json->seen = palloc(list_length(columns));
	json->holds_json = palloc(list_length(columns));
	json->takes_comma = palloc(list_length(columns));
	for (int i = 0; i < list_length(columns); i++)
	{
		json->holds_json[i] =
			name_find_loosely(request->likely_json, folded_json, list_nth(columns, i)) >= 0;
		json->takes_comma[i] =
			request->options->decimal_comma && !json->holds_json[i] &&
			name_find_loosely(request->likely_text, folded_text, list_nth(columns, i)) < 0;
	}
	return &json->reader;
}
