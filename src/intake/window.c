/* A window on a file's bytes, and their way to text. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "intake/fault.h"
#include "intake/window.h"
#include "ledger/batch.h"

#define UTF8_MARK "\xEF\xBB\xBF"

/* Adds bytes at the end. */
static void
take_bytes(Span bytes, void *arg)
{
	Window *window = arg;
	Size held = window_length(window);

	if (held + bytes.length + 1 > window->capacity)
	{
		window->capacity = (held + bytes.length) * 5 / 4 + 1;
		window->at = window->buffer = repalloc(window->buffer, window->capacity);
	}
	memcpy(window->at + held, bytes.data, bytes.length);
	window->end = window->at + held + bytes.length;
}

/* Adds the next part of the file, if it has one. */
static bool
take_part(Window *window)
{
	Span bytes = window->content.bytes;
	int64 done = (int64) window->next_part * BATCH_PART_BYTES;

	CHECK_FOR_INTERRUPTS();
	if (window->content.batch_id != 0)
		return batch_read_part(window->content.batch_id, window->next_part++, take_bytes, window);
	if (done >= bytes.length)
		return false;
	take_bytes((Span){bytes.data + done, (int) Min(bytes.length - done, BATCH_PART_BYTES)}, window);
	window->next_part++;
	return true;
}

/* Brings in as many bytes again as are held, so that scanning a long record anew stays linear. */
bool
window_extend(Window *window)
{
	int held = window_length(window);

	if (window->is_last)
		return false;
	window->at = memmove(window->buffer, window->at, held);
	window->end = window->at + held;
	window->valid_from = window->valid_until = NULL;
	do
		window->is_last = !take_part(window);
	while (!window->is_last && window_length(window) - held < held / 2);
	*window->end = '\n';
	return window_length(window) > held;
}

/* Goes to the start of a part. */
static void
seek_part(Window *window, int part)
{
	window->at = window->end = window->buffer;
	window->is_last = false;
	window->next_part = part;
}

/* Goes back to the first byte. */
void
window_rewind(Window *window)
{
	seek_part(window, 0);
	window->line = 1;
	window_skip_mark(window);
}

/* Goes to the file's end, with some bytes in hand. */
void
window_skip_to_tail(Window *window, int bytes)
{
	Content content = window->content;

	seek_part(window, content.batch_id != 0
	                      ? batch_tail_part(content.batch_id, bytes)
	                      : Max(content.bytes.length - bytes, 0) / BATCH_PART_BYTES);
	while (window_extend(window))
		window->at = window->end - Min(window_length(window), bytes);
}

/* Frees the bytes, which can be many. */
void
window_close(Window *window)
{
	pfree(window->buffer);
}

/* Passes a mark, which must agree with the encoding. */
void
window_skip_mark(Window *window)
{
	if (!window_has(window, 2) || memcmp(window->at, UTF8_MARK, 3) != 0)
		return;
	window->at += 3;
	if (window->encoding != PG_UTF8)
		fault_raise((Fault){CODE_UNREADABLE, window->line,
		                    psprintf("the file is marked as UTF-8, but its encoding is given as %s",
		                             pg_encoding_to_char(window->encoding)),
		                    "Leave out the option encoding."});
}

/*
 * The encoding that a file's text is kept in. SQL_ASCII takes bytes as they are, but the server's
 * parsers would misread those of an encoding like SJIS.
 */
static int
kept_encoding(int encoding)
{
	if (GetDatabaseEncoding() != PG_SQL_ASCII)
		return GetDatabaseEncoding();
	return PG_ENCODING_IS_CLIENT_ONLY(encoding) ? PG_UTF8 : encoding;
}

/* Opens a window. */
Window *
window_open(Content content, int encoding)
{
	Window *window = palloc0(sizeof(Window));
	int server = kept_encoding(encoding);

	window->content = content;
	window->encoding = encoding;
	window->buffer = palloc(1);
	window->capacity = 1;
	if (encoding != server)
	{
		window->conversion = FindDefaultConversionProc(encoding, server);
		if (!OidIsValid(window->conversion))
			fault_raise((Fault){CODE_UNREADABLE, 0,
			                    psprintf("the server cannot convert the encoding %s to %s",
			                             pg_encoding_to_char(encoding), GetDatabaseEncodingName()),
			                    NULL});
	}
	window_rewind(window);
	return window;
}

/* Refuses a record that is too long. */
void
window_refuse_long(int64 line)
{
	fault_raise((Fault){
		CODE_UNREADABLE, line,
		psprintf("the record at line " INT64_FORMAT " is longer than %d MB", line, MAX_RECORD_MB),
		NULL});
}

/* How many of some bytes are valid. One call of the server's looks at all that the window holds. */
static int
count_valid(Window *window, Span bytes)
{
	if (window->valid_from == NULL || bytes.data < window->valid_from ||
	    bytes.data + bytes.length > window->valid_until)
	{
		window->valid_from = bytes.data;
		window->valid_until =
			bytes.data +
			pg_encoding_verifymbstr(window->encoding, bytes.data, (int) (window->end - bytes.data));
	}
	return (int) Min(bytes.length, window->valid_until - bytes.data);
}

/* Converts bytes, and returns how many of them could be. */
static int
convert(const Window *window, Span bytes, Span *text)
{
	int size = bytes.length * MAX_CONVERSION_GROWTH + 1;
	char *converted = palloc(size);
	int done = pg_do_encoding_conversion_buf(window->conversion, window->encoding,
	                                         kept_encoding(window->encoding),
	                                         (unsigned char *) unconstify(char *, bytes.data),
	                                         bytes.length, (unsigned char *) converted, size, true);

	*text = span_of(converted);
	converted[text->length] = '\n';
	return done;
}

/* Turns bytes into text. */
const char *
window_decode(Window *window, Span bytes, Span *text)
{
	const char *name;
	int good = count_valid(window, bytes);
	bool valid = good == bytes.length;

	*text = bytes;
	if (valid && OidIsValid(window->conversion))
		good = convert(window, bytes, text);
	if (good == bytes.length)
		return NULL;
	name = window->encoding == PG_UTF8 ? "UTF-8" : pg_encoding_to_char(window->encoding);
	if (bytes.data[good] == '\0')
		return psprintf("a NUL byte, which text in the encoding %s cannot hold", name);
	if (valid)
		return psprintf("a character of the encoding %s (from byte 0x%02x) that %s does not have",
		                name, (unsigned char) bytes.data[good], GetDatabaseEncodingName());
	return psprintf("byte 0x%02x is not valid %s; if the file has another encoding, like WIN1252, "
	                "set the option encoding",
	                (unsigned char) bytes.data[good], name);
}

/* Any bytes as ASCII. */
char *
bytes_escape(Span bytes)
{
	Datum raw = PointerGetDatum(cstring_to_text_with_len(bytes.data, bytes.length));

	return TextDatumGetCString(
		DirectFunctionCall2(binary_encode, raw, CStringGetTextDatum("escape")));
}

/* Bytes as text that can be kept. */
char *
window_show(Window *window, Span bytes)
{
	Span shown;

	return window_decode(window, bytes, &shown) == NULL ? pnstrdup(shown.data, shown.length)
	                                                    : bytes_escape(bytes);
}
