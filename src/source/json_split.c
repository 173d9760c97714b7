/*
 * Finding a JSON file's records. The server's parser wants a whole document in memory and stops at
 * its first error, so this follows only strings and brackets, and leaves each record to that
 * parser.
 */
#include "postgres.h"

#include "pg/text.h"
#include "source/fault.h"
#include "source/json_split.h"

#define DEFAULT_KEY "records"
#define LOOK_AHEAD_BYTES (16 * 1024 * 1024)
#define END_OF_FILE (-1)

/* Refuses a file whose records cannot be told apart. */
static void
refuse_json(const Window *window, const char *problem)
{
	fault_raise((Fault){
		CODE_UNREADABLE, window->line,
		psprintf("the JSON breaks off at line " INT64_FORMAT ": %s", window->line, problem), NULL});
}

/* Moves past some bytes. */
static void
consume(Window *window, int length)
{
	for (const char *end = window->at + length; window->at < end; window->at++)
		window->line += window->at[0] == '\n' || (window->at[0] == '\r' && window->at[1] != '\n');
}

/* Moves past white space, and returns the next byte. */
static int
peek(Window *window)
{
	while (window_has(window, 0))
	{
		if (!isspace((unsigned char) *window->at))
			return (unsigned char) *window->at;
		window_has(window, 1);
		consume(window, 1);
	}
	return END_OF_FILE;
}

/* Moves past a byte if it comes next. */
static bool
accept_byte(Window *window, char wanted)
{
	if (peek(window) != wanted)
		return false;
	window->at++;
	return true;
}

/* Moves past a byte that must come next. */
static void
expect_byte(Window *window, char wanted)
{
	if (!accept_byte(window, wanted))
		refuse_json(window, peek(window) == END_OF_FILE ? "the file ends too early"
		                                                : psprintf("\"%c\" is missing", wanted));
}

/* The offset of the quote that ends a string, or of whatever cuts it short. */
static int
string_end(Window *window, int offset)
{
	for (; offset <= MAX_RECORD_BYTES && window_has(window, offset); offset++)
	{
		char c = window->at[offset];

		if (c == '"' || c == '\n' || c == '\r')
			break;
		if (c == '\\' && window_has(window, offset + 1) &&
		    (window->at[offset + 1] == '"' || window->at[offset + 1] == '\\'))
			offset++;
	}
	return offset;
}

/* Does a byte outside any brackets end a value? */
static bool
ends_value(char c)
{
	return c == ',' || c == ':' || c == ']' || c == '}' || isspace((unsigned char) c);
}

/*
 * The length of the value that comes next or, with to_line_end, of the rest of the line. Sets how
 * deep it goes, and whether it is whole.
 */
static int
measure(JsonSplitter *splitter, bool to_line_end, bool *is_whole)
{
	Window *window = splitter->window;
	int depth = 0;
	int length = 0;

	splitter->depth = 0;
	*is_whole = true;
	for (; length <= MAX_RECORD_BYTES && window_has(window, length); length++)
	{
		char c = window->at[length];

		if (to_line_end ? c == '\n' || c == '\r' : depth == 0 && ends_value(c))
			break;
		if (c == '"')
		{
			length = string_end(window, length + 1);
			*is_whole = window_has(window, length) && window->at[length] == '"';
			if (!*is_whole)
				break;
		}
		depth += (c == '{' || c == '[') - (c == '}' || c == ']');
		splitter->depth = Max(splitter->depth, depth);
		if (!to_line_end && depth == 0 && (c == '}' || c == ']'))
			return length + 1;
	}
	if (length > MAX_RECORD_BYTES)
		window_refuse_long(window->line);
	*is_whole = *is_whole && depth == 0;
	return length;
}

/* Takes the value that comes next as the record. */
static void
take_value(JsonSplitter *splitter)
{
	Window *window = splitter->window;
	bool is_whole;
	int length;

	peek(window);
	length = measure(splitter, splitter->shape == SHAPE_LINES, &is_whole);
	splitter->raw = (Span){window->at, length};
	splitter->line = window->line;
	consume(window, length);
	if (splitter->shape == SHAPE_LINES || (is_whole && length > 0))
		return;
	if (!window_has(window, 0))
		refuse_json(window, "the file ends too early");
	refuse_json(window, length == 0 ? "a value is missing" : "a quote is never closed");
}

/* In an object, moves on to the value of a key, or else past the object's end. */
static bool
seek_key(JsonSplitter *splitter, const char *key)
{
	Window *window = splitter->window;

	while (!accept_byte(window, '}'))
	{
		bool found;

		take_value(splitter);
		found =
			key != NULL && strcmp(window_show(window, splitter->raw), psprintf("\"%s\"", key)) == 0;
		expect_byte(window, ':');
		if (found)
			return true;
		take_value(splitter);
		if (peek(window) != '}')
			expect_byte(window, ',');
	}
	return false;
}

/* Moves into the array at a path, if there is one. */
static bool
enter_array(JsonSplitter *splitter, const List *path)
{
	ListCell *cell;

	foreach (cell, path)
		if (!accept_byte(splitter->window, '{') || !seek_key(splitter, lfirst(cell)))
			return false;
	splitter->path = path;
	splitter->started = false;
	return accept_byte(splitter->window, '[');
}

/*
 * Moves past whatever follows the array, which shows that the file is whole, and into the next if
 * pages of records were saved one after another.
 */
static void
leave_array(JsonSplitter *splitter)
{
	for (int i = 0; i < list_length(splitter->path); i++)
	{
		accept_byte(splitter->window, ',');
		seek_key(splitter, NULL);
	}
	if (peek(splitter->window) == END_OF_FILE)
		splitter->shape = SHAPE_ENDED;
	else if (splitter->path != NIL && !enter_array(splitter, splitter->path))
		refuse_json(splitter->window, psprintf("more follows its end, with no array at \"%s\"",
		                                       strings_join(splitter->path, ".")));
	else if (splitter->path == NIL && !(splitter->has_objects && enter_array(splitter, NIL)))
		refuse_json(
			splitter->window,
			"more follows its end; if each line is a record, set the option format to jsonl");
}

/*
 * Do the first two lines each start an object? Then it is JSON Lines, whatever else is wrong,
 * unless the first breaks off where an array's next element would come.
 */
static bool
looks_like_lines(Window *window)
{
	int offset = 0;
	int open_arrays = 0;
	char last = '\0';

	for (; offset < LOOK_AHEAD_BYTES && window_has(window, offset) && window->at[offset] != '\n' &&
	       window->at[offset] != '\r';
	     offset++)
	{
		if (!isspace((unsigned char) window->at[offset]))
			last = window->at[offset];
		open_arrays += (window->at[offset] == '[') - (window->at[offset] == ']');
		if (window->at[offset] == '"')
		{
			offset = string_end(window, offset + 1);
			offset -= !window_has(window, offset) || window->at[offset] != '"';
		}
	}
	if (offset < 2 || (open_arrays > 0 && (last == '[' || last == ',')))
		return false;
	while (offset < MAX_RECORD_BYTES && window_has(window, offset) &&
	       (window->at[offset] == '\n' || window->at[offset] == '\r'))
		offset++;
	return window_has(window, offset) && window->at[offset] == '{';
}

/* Finds the records. */
JsonSplitter
json_split_begin(Window *window, FileFormat format, const List *path)
{
	JsonSplitter splitter = {.window = window, .shape = SHAPE_ARRAY};
	int first = peek(window);

	if (first == END_OF_FILE)
		fault_raise((Fault){CODE_UNREADABLE, 0, "the file is empty", NULL});
	if (format == FORMAT_JSONL || (path == NIL && first == '{' && looks_like_lines(window)))
		splitter.shape = SHAPE_LINES;
	else if (path != NIL && !enter_array(&splitter, path))
		fault_raise((Fault){CODE_UNREADABLE, 0,
		                    psprintf("the JSON has no array at \"%s\"", strings_join(path, ".")),
		                    "The option records is the path to the array of records."});
	else if (path == NIL && first != '{' && first != '[')
		refuse_json(window, "it starts with neither an array nor an object");
	else if (path == NIL && !enter_array(&splitter, first == '{' ? list_make1(DEFAULT_KEY) : NIL))
	{
		window_rewind(window);
		splitter.shape = SHAPE_VALUES;
	}
	return splitter;
}

/* Finds the next record. The comma after it is left for later, as the window may move for it. */
bool
json_split_next(JsonSplitter *splitter)
{
	Window *window = splitter->window;

	if (splitter->shape == SHAPE_ARRAY && splitter->started && peek(window) != ']')
		expect_byte(window, ',');
	while (splitter->shape == SHAPE_ARRAY && accept_byte(window, ']'))
		leave_array(splitter);
	if (splitter->shape != SHAPE_ARRAY && peek(window) == END_OF_FILE)
		return false;
	take_value(splitter);
	splitter->started = true;
	splitter->has_objects = splitter->raw.data[0] == '{';
	return true;
}
