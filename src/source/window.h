/* A file's text, of which only the stretch being read is in memory. */
#ifndef WINNOW_WINDOW_H
#define WINNOW_WINDOW_H

#include "catalog/read_options.h"
#include "source/byte_stream.h"

#define MAX_RECORD_MB 64
#define MAX_RECORD_BYTES (MAX_RECORD_MB * 1024 * 1024)

typedef struct Window
{
	char *at;     /* the first byte that has not been consumed */
	char *end;    /* of those in memory; a line feed stands here, to stop any scan */
	int64 line;   /* that of the first */
	bool is_last; /* the file has no bytes past the end */

	/* That of the bytes here: UTF-8, but for a database that keeps bytes as they come. */
	int encoding;
	const Encoding *file_encoding;
	bool is_transcoded;
	Oid conversion; /* to the server's encoding, if it needs one */

	ByteSource source;
	ByteStream *stream;
	MemoryContext memory; /* of the stream and the buffer */
	StringInfoData buffer;
	int64 dropped; /* bytes that came before the buffer's */
	const char *valid_from;
	const char *valid_until;
} Window;

extern const Encoding utf8_encoding;

/* Starts at the file's first byte, past any byte order mark. */
extern Window *window_open(ByteSource source, const Encoding *encoding);
extern void window_rewind(Window *window);
extern void window_close(Window *window);

/* Brings in more bytes, and may move those that are there. False at the end of the file. */
extern bool window_extend(Window *window);

/* Ends the file early, at a place in its last stretch. */
extern void window_cut(Window *window, const char *end);

/* Refuses a record that starts on a line, and is past the limit. */
extern void window_refuse_long(int64 line);

/* Returns NULL if some of the window's bytes are valid in its encoding, or else what is wrong. */
extern const char *window_verify(Window *window, Span bytes);

/* The same for bytes that lie elsewhere. */
extern const char *window_verify_copy(const Window *window, Span bytes);

/* Turns valid bytes into the server's encoding. Returns NULL, or what is wrong. */
extern const char *window_convert(const Window *window, Span *text);

/* Verifies and converts. */
extern const char *window_decode(Window *window, Span bytes, Span *text);

/* The same for showing: where they are not text, escaped. */
extern char *window_show(const Window *window, Span bytes);

/* Bytes of no known encoding, such as a file's name: as they are if they are text, else escaped. */
extern char *bytes_as_text(Span bytes);

/* Valid UTF-8 as text of the server's, or else escaped. */
extern char *utf8_as_text(Span bytes);

static inline int
window_length(const Window *window)
{
	return (int) (window->end - window->at);
}

/* How many bytes have been consumed. */
static inline int64
window_offset(const Window *window)
{
	return window->dropped + (window->at - window->buffer.data);
}

/* Is there a byte this far past the first? */
static inline bool
window_has(Window *window, int offset)
{
	while (offset >= window_length(window))
		if (!window_extend(window))
			return false;
	return true;
}

/* Moves past a byte order mark, if one comes next. */
static inline void
window_skip_mark(Window *window)
{
	if (window_has(window, 0) && unlikely(window->at[0] == '\xEF') && window_has(window, 2) &&
	    window->at[1] == '\xBB' && window->at[2] == '\xBF')
		window->at += 3;
}

#endif
