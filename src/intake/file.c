/* Choosing a file's reader, and what the readers share. */
#include "postgres.h"

#include "common/string.h"
#include "miscadmin.h"
#include "utils/formatting.h"

#include "intake/fault.h"
#include "intake/file.h"
#include "pg/text.h"

/* Files that are sent by mistake, by their first bytes. */
static const struct
{
	const char *start;
	const char *kind;
	const char *hint;
} foreign_files[] = {
	{"\xFF\xFE", "in the encoding UTF-16", "Save it as UTF-8."},
	{"\xFE\xFF", "in the encoding UTF-16", "Save it as UTF-8."},
	{"\x1F\x8B", "compressed with gzip", "Unpack it, or send it with \"winnow load\", which does."},
	{"PK\x03\x04", "a workbook or a zip archive", "Save its sheet as CSV, or unpack it."},
	{"\xD0\xCF\x11\xE0", "a workbook", "Save its sheet as CSV."}};

/* Refuses a file that is no text, with its kind. */
static void
require_text(Window *window)
{
	for (size_t i = 0; i < lengthof(foreign_files); i++)
	{
		int length = (int) strlen(foreign_files[i].start);

		if (window_has(window, length - 1) &&
		    memcmp(window->at, foreign_files[i].start, length) == 0)
			fault_raise((Fault){CODE_UNREADABLE, 1,
			                    psprintf("the file is %s", foreign_files[i].kind),
			                    foreign_files[i].hint});
	}
}

/* The first byte from an offset that is no white space, or zero; moves the offset past it. */
static char
peek_past_space(Window *window, int *offset)
{
	while (*offset < MAX_RECORD_BYTES && window_has(window, *offset))
		if (!isspace((unsigned char) window->at[(*offset)++]))
			return window->at[*offset - 1];
	return '\0';
}

/*
 * The format that is given, or that the file's name or start shows. Unknown is some kind of JSON.
 */
static FileFormat
choose_format(const FileRequest *request, Window *window)
{
	const ReadOptions *options = request->options;
	const char *name = asc_tolower(request->name, strlen(request->name));
	int offset = 0;
	char first;
	char second;

	if (options->format != FORMAT_UNKNOWN)
		return options->format;
	first = peek_past_space(window, &offset);
	second = peek_past_space(window, &offset);
	if (options->records != NIL || (first == '[' && (second == '{' || second == ']')))
		return FORMAT_JSON;
	if (pg_str_endswith(name, ".jsonl") || pg_str_endswith(name, ".ndjson"))
		return FORMAT_JSONL;
	if (pg_str_endswith(name, ".json") || (first == '{' && (second == '"' || second == '}')))
		return FORMAT_UNKNOWN;
	return FORMAT_CSV;
}

/* Opens a file. */
FileReader *
file_open(const FileRequest *request)
{
	Window *window = window_open(request->content, request->options->encoding);
	FileFormat format;
	FileReader *reader;

	require_text(window);
	format = choose_format(request, window);
	reader = format == FORMAT_CSV || format == FORMAT_TSV
	             ? csv_reader_open(request, window)
	             : json_reader_open(request, window, format);
	reader->record.values = palloc0(sizeof(Span) * list_length(reader->columns));
	if (reader->columns != NIL)
		reader->nulls = read_options_nulls(request->options, reader->columns);
	return reader;
}

/* Reads a record. */
bool
file_next(FileReader *reader)
{
	Record *record = &reader->record;

	CHECK_FOR_INTERRUPTS();
	record->problem = NULL;
	if (!reader->next(reader))
		return false;
	if (reader->nulls == NULL || record->problem != NULL)
		return true;
	for (int i = 0; i < list_length(reader->columns); i++)
		if (record->values[i].data != NULL && is_null_word(reader->nulls[i], record->values[i]))
			record->values[i].data = NULL;
	return true;
}

void
file_close(FileReader *reader)
{
	window_close(reader->window);
}

/* Marks the current record as one that cannot be read. */
void
file_reject(FileReader *reader, Span raw, const char *code, const char *problem)
{
	reader->record.problem = psprintf("line " INT64_FORMAT ": %s", reader->record.line, problem);
	reader->record.code = code;
	reader->record.raw = window_show(reader->window, raw);
}

/* Refuses a name that no column can have. */
void
file_require_name(const char *name, int64 line)
{
	if (*name == '\0' || strlen(name) >= NAMEDATALEN)
		fault_raise((Fault){CODE_BAD_HEADER, line,
		                    psprintf("line " INT64_FORMAT " has the column name \"%s\"", line,
		                             text_shorten(name, 2 * NAMEDATALEN)),
		                    psprintf("A column needs a name of 1 to %d bytes.", NAMEDATALEN - 1)});
}
