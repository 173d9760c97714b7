/* A window on a file's bytes, and their way to text. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "source/fault.h"
#include "source/transcode.h"
#include "source/window.h"

/* With which old programs end a text file. */
#define END_OF_FILE_MARK '\x1A'

const Encoding utf8_encoding = {"UTF-8", NULL, PG_UTF8};

/*
 * Brings in half as many bytes again as are held, so that scanning a long record anew stays linear.
 */
bool
window_extend(Window *window)
{
	StringInfo buffer = &window->buffer;
	int held = window_length(window);
	MemoryContext caller;

	if (window->is_last)
		return false;
	window->dropped = window_offset(window);
	memmove(buffer->data, window->at, held);
	buffer->len = held;
	caller = MemoryContextSwitchTo(window->memory);
	do
		window->is_last = !window->stream->read(window->stream, buffer);
	while (!window->is_last && buffer->len - held < held / 2);
	MemoryContextSwitchTo(caller);
	if (window->is_last && buffer->len > 0 && buffer->data[buffer->len - 1] == END_OF_FILE_MARK)
		buffer->len--;
	window->valid_from = window->valid_until = NULL;
	window->at = buffer->data;
	window->end = buffer->data + buffer->len;
	*window->end = '\n';
	return buffer->len > held;
}

void
window_cut(Window *window, const char *end)
{
	Assert(window->is_last && end >= window->at && end <= window->end);
	window->end = window->at + (end - window->at);
	*window->end = '\n';
}

/* Opens the stream anew. */
static void
start_stream(Window *window)
{
	MemoryContext caller = MemoryContextSwitchTo(window->memory);

	MemoryContextReset(window->memory);
	initStringInfo(&window->buffer);
	window->stream = window->source.open(window->source.arg);
	if (window->is_transcoded)
		window->stream = transcode_open(window->stream, window->file_encoding);
	MemoryContextSwitchTo(caller);
	window->end = window->buffer.data;
	window->dropped = 0;
	window->is_last = false;
}

void
window_rewind(Window *window)
{
	if (window->stream == NULL || window->dropped > 0)
		start_stream(window);
	window->at = window->buffer.data;
	window->line = 1;
	window_skip_mark(window);
}

static Oid
conversion_from_utf8(void)
{
	int server = GetDatabaseEncoding();
	Oid conversion;

	if (server == PG_UTF8 || server == PG_SQL_ASCII)
		return InvalidOid;
	conversion = FindDefaultConversionProc(PG_UTF8, server);
	if (!OidIsValid(conversion))
		fault_raise((Fault){
			CODE_UNREADABLE, 0,
			psprintf("the server cannot convert UTF-8 to %s", GetDatabaseEncodingName()), NULL});
	return conversion;
}

/* A database in SQL_ASCII keeps the bytes of any encoding that the server's parsers can read. */
Window *
window_open(ByteSource source, const Encoding *encoding)
{
	Window *window = palloc0(sizeof(Window));
	bool keeps_bytes =
		GetDatabaseEncoding() == PG_SQL_ASCII && PG_VALID_BE_ENCODING(encoding->server_id);

	window->source = source;
	window->file_encoding = encoding;
	window->encoding = keeps_bytes ? encoding->server_id : PG_UTF8;
	window->is_transcoded = !keeps_bytes && encoding->iconv_name != NULL;
	window->memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow window", ALLOCSET_DEFAULT_SIZES);
	window->conversion = conversion_from_utf8();
	window_rewind(window);
	return window;
}

void
window_close(Window *window)
{
	MemoryContextDelete(window->memory);
}

void
window_refuse_long(int64 line)
{
	fault_raise((Fault){
		CODE_UNREADABLE, line,
		psprintf("the record at line " INT64_FORMAT " is longer than %d MB", line, MAX_RECORD_MB),
		NULL});
}

/* What is wrong with some bytes, from the first that is not valid. */
static const char *
describe_bad(const Window *window, const char *bad, const char *end)
{
	const char *name = window->file_encoding->name;
	Span bytes = {bad, (int) Min(end - bad, BAD_BYTE_LENGTH)};

	if (*bad == '\0')
		return psprintf("a NUL byte, which text in the encoding %s cannot hold", name);
	return psprintf("byte 0x%02x is not valid %s; if the file has another encoding, like WIN1252, "
	                "set the option encoding",
	                (unsigned char) *(window->is_transcoded ? transcode_restore(bytes).data : bad),
	                name);
}

/* One call of the server's looks at all that the window holds. */
const char *
window_verify(Window *window, Span bytes)
{
	const char *end = bytes.data + bytes.length;

	if (window->valid_from == NULL || bytes.data < window->valid_from || end > window->valid_until)
	{
		window->valid_from = bytes.data;
		window->valid_until =
			bytes.data +
			pg_encoding_verifymbstr(window->encoding, bytes.data, (int) (window->end - bytes.data));
	}
	return end <= window->valid_until ? NULL : describe_bad(window, window->valid_until, end);
}

const char *
window_verify_copy(const Window *window, Span bytes)
{
	int good = pg_encoding_verifymbstr(window->encoding, bytes.data, bytes.length);

	return good == bytes.length
	           ? NULL
	           : describe_bad(window, bytes.data + good, bytes.data + bytes.length);
}

const char *
window_convert(const Window *window, Span *text)
{
	int size = text->length * MAX_CONVERSION_GROWTH + 1;
	char *converted;
	int done;

	if (!OidIsValid(window->conversion))
		return NULL;
	converted = palloc(size);
	done = pg_do_encoding_conversion_buf(window->conversion, PG_UTF8, GetDatabaseEncoding(),
	                                     (unsigned char *) unconstify(char *, text->data),
	                                     text->length, (unsigned char *) converted, size, true);
	if (done < text->length)
		return psprintf("the character U+%04X, which the database's encoding %s does not have",
		                utf8_to_unicode((const unsigned char *) text->data + done),
		                GetDatabaseEncodingName());
	*text = span_of(converted);
	return NULL;
}

const char *
window_decode(Window *window, Span bytes, Span *text)
{
	const char *problem = window_verify(window, bytes);

	*text = bytes;
	return problem ? problem : window_convert(window, text);
}

/* Any bytes as ASCII, as encode(bytes, 'escape') gives them. */
static char *
bytes_escape(Span bytes)
{
	Datum raw = PointerGetDatum(cstring_to_text_with_len(bytes.data, bytes.length));

	return TextDatumGetCString(
		DirectFunctionCall2(binary_encode, raw, CStringGetTextDatum("escape")));
}

char *
bytes_as_text(Span bytes)
{
	return pg_verifymbstr(bytes.data, bytes.length, true) ? pnstrdup(bytes.data, bytes.length)
	                                                      : bytes_escape(bytes);
}

char *
window_show(const Window *window, Span bytes)
{
	if (window_verify_copy(window, bytes) == NULL && window_convert(window, &bytes) == NULL)
		return pnstrdup(bytes.data, bytes.length);
	return bytes_escape(window->is_transcoded ? transcode_restore(bytes) : bytes);
}

char *
utf8_as_text(Span bytes)
{
	Window converter = {
		.encoding = PG_UTF8, .file_encoding = &utf8_encoding, .conversion = conversion_from_utf8()};

	return window_show(&converter, bytes);
}
