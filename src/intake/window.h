/* A file's bytes, of which only the stretch being read is in memory. */
#ifndef WINNOW_WINDOW_H
#define WINNOW_WINDOW_H

#include "value/span.h"

#define MAX_RECORD_MB 64
#define MAX_RECORD_BYTES (MAX_RECORD_MB * 1024 * 1024)

/* Where the bytes are: in a batch, or else here. */
typedef struct Content
{
	int64 batch_id;
	Span bytes;
} Content;

typedef struct Window
{
	char *at;     /* the first byte that has not been consumed */
	char *end;    /* of those in memory; a line feed stands here, to stop any scan */
	int64 line;   /* that of the first */
	bool is_last; /* the file has no bytes past the end */

	Content content;
	int next_part;
	char *buffer;
	Size capacity;
	int encoding;
	Oid conversion; /* to the server's encoding, if it needs one */
	const char *valid_from;
	const char *valid_until;
} Window;

/* Starts at the file's first byte, past any byte order mark. */
extern Window *window_open(Content content, int encoding);
extern void window_rewind(Window *window);
extern void window_close(Window *window);

/* Moves past a byte order mark, if one comes next. */
extern void window_skip_mark(Window *window);

/* Moves on to the file's last so many bytes. Lines are not counted on the way. */
extern void window_skip_to_tail(Window *window, int bytes);

/* Brings in more bytes, and may move those that are there. False at the end of the file. */
extern bool window_extend(Window *window);

/* Refuses a record that starts on a line, and is past the limit. */
extern void window_refuse_long(int64 line);

/*
 * Some of the window's bytes as text of the server's, followed by a line feed if they were
 * converted. Returns NULL, or what is wrong with them.
 */
extern const char *window_decode(Window *window, Span bytes, Span *text);

/* The same for showing: where they are not text, escaped. */
extern char *window_show(Window *window, Span bytes);

/* As encode(bytes, 'escape'). */
extern char *bytes_escape(Span bytes);

static inline int
window_length(const Window *window)
{
	return (int) (window->end - window->at);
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

#endif
