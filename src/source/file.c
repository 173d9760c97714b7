/* Choosing a file's reader. */
#include "postgres.h"

#include "common/string.h"
#include "miscadmin.h"
#include "utils/formatting.h"
#include "utils/memutils.h"

#include "source/archive.h"
#include "source/csv_reader.h"
#include "source/fault.h"
#include "source/file.h"
#include "source/json_reader.h"
#include "source/xlsx/workbook_reader.h"

#define MAX_IN_MEMORY_MB 1000
#define TAR_MARK_OFFSET 257

/* Files that are sent by mistake, by their first bytes. */
static const struct
{
	const char *start;
	const char *kind;
	const char *hint;
} foreign_files[] = {{"\xD0\xCF\x11\xE0",
                      "an .xls workbook, or one with a password; save it as .xlsx, with none",
                      NULL},
                     {"%PDF-", "a PDF document", "Export its data as CSV, JSON or .xlsx."},
                     {"PAR1\x15", "in the format Parquet", "Export its data as CSV or JSON."},
                     {"7z\xBC\xAF", "a 7z archive", "Unpack it, or pack it as a zip."},
                     {"Rar!\x1A", "a RAR archive", "Unpack it, or pack it as a zip."}};

static void
refuse_kind(const char *kind, const char *hint)
{
	fault_raise((Fault){CODE_UNREADABLE, 1, psprintf("the file is %s", kind), hint});
}

/* The encoding that a byte order mark or the zeros of a first character point to; or NULL. */
static const char *
wide_encoding_of(Span start)
{
	const char *bytes = start.data;

	if (start.length >= 4 &&
	    (memcmp(bytes, "\xFF\xFE\0\0", 4) == 0 || memcmp(bytes, "\0\0\xFE\xFF", 4) == 0))
		return "UTF-32";
	if (bytes_start_with(start, "\xFF\xFE") || bytes_start_with(start, "\xFE\xFF"))
		return "UTF-16";
	if (start.length < 8 || (bytes[0] == '\0') == (bytes[1] == '\0'))
		return NULL;
	for (int i = 2; i < 8; i++)
		if ((bytes[i] == '\0') != (bytes[i - 2] == '\0'))
			return NULL;
	return bytes[0] == '\0' ? "UTF-16BE" : "UTF-16LE";
}

/* Refuses a file that is no text, or plainly not in the encoding that is given. */
static void
require_text(Span start, const Encoding *encoding)
{
	const char *wide = wide_encoding_of(start);

	for (size_t i = 0; i < lengthof(foreign_files); i++)
		if (bytes_start_with(start, foreign_files[i].start))
			refuse_kind(foreign_files[i].kind, foreign_files[i].hint);
	if (start.length > TAR_MARK_OFFSET + 8 && start.data[TAR_MARK_OFFSET - 1] == '\0' &&
	    memcmp(start.data + TAR_MARK_OFFSET, "ustar", 5) == 0)
		refuse_kind("a tar archive", "Unpack it, or pack its files as a zip.");
	if (wide != NULL && encoding->server_id >= 0)
		refuse_kind(psprintf("in another encoding than %s; set the option encoding to \"%s\"",
		                     encoding->name, wide),
		            NULL);
	if (bytes_start_with(start, "\xEF\xBB\xBF") && encoding->iconv_name != NULL)
		refuse_kind(psprintf("marked as UTF-8, but its encoding is given as %s", encoding->name),
		            "Leave out the option encoding.");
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
		return options->format == FORMAT_TSV ? FORMAT_CSV : options->format;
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

/* Unpacks an archive's current file. */
static Span
read_whole(Archive *archive)
{
	ByteStream *stream = archive_stream(archive);
	StringInfo whole = makeStringInfo();

	while (stream->read(stream, whole))
		if (whole->len > MAX_IN_MEMORY_MB * 1024 * 1024)
			refuse_kind(psprintf("more than %d MB when it is unpacked", MAX_IN_MEMORY_MB),
			            "Send it as a batch of its own, which has no such limit.");
	return (Span){whole->data, whole->len};
}

/* Unpacks a content whose start is known, and returns its new start. */
static Span
unpack(Content *content, const char **name, Span start)
{
	Packing packing = archive_packing(*content, start);
	Archive *archive;

	if (packing == PACKING_NONE)
		return start;
	archive = archive_open(*content, packing, *name);
	*name = archive_next_file(archive);
	*content = content_of_bytes(read_whole(archive));
	if (archive_next_file(archive) != NULL)
		refuse_kind(
			"a zip archive of several files",
			"Send it with winnow.add_batch or \"winnow load\", which make a batch of each.");
	start = content_start(*content);
	if (archive_packing(*content, start) != PACKING_NONE)
		refuse_kind("an archive inside an archive", "Unpack it.");
	return start;
}

void
file_unpack(Content *content, const char **name)
{
	unpack(content, name, content_start(*content));
}

static ByteStream *
open_content(const void *request)
{
	return content_open(((const FileRequest *) request)->content);
}

/* A workbook is known by its bytes, whatever the options say: a source may be sent both kinds. */
static FileReader *
open_reader(FileRequest *request)
{
	Span start = unpack(&request->content, &request->name, content_start(request->content));
	Window *window;
	FileFormat format;

	if (packing_of(start) == PACKING_ZIP)
		return workbook_reader_open(request);
	require_text(start, &request->options->encoding);
	window = window_open((ByteSource){open_content, request}, &request->options->encoding);
	format = choose_format(request, window);
	if (format == FORMAT_XLSX)
		refuse_kind("no .xlsx workbook", "Leave out the option format.");
	if (format == FORMAT_FIXED && request->options->widths == NIL)
		refuse_kind("of fixed width; set the option widths", NULL);
	if (format == FORMAT_CSV || format == FORMAT_TEXT || format == FORMAT_FIXED)
		return csv_reader_open(request, window, format);
	return json_reader_open(request, window, format);
}

FileReader *
file_open(const FileRequest *request)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow file", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	FileReader *reader =
		open_reader(memcpy(palloc(sizeof(FileRequest)), request, sizeof(FileRequest)));

	MemoryContextSwitchTo(caller);
	return reader;
}

bool
file_next(FileReader *reader)
{
	CHECK_FOR_INTERRUPTS();
	reader->record.problem = NULL;
	return reader->next(reader);
}

void
file_close(FileReader *reader)
{
	MemoryContextDelete(reader->memory);
}
