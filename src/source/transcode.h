/* Turning bytes of any encoding into UTF-8. */
#ifndef WINNOW_TRANSCODE_H
#define WINNOW_TRANSCODE_H

#include "catalog/read_options.h"
#include "source/byte_stream.h"

/*
 * A byte that is no text comes out as this one, which UTF-8 never has, and two hexadecimal digits.
 * So it fails only its own record, and is taken for no delimiter.
 */
#define BAD_BYTE_MARK '\xFF'
#define BAD_BYTE_LENGTH 3

extern ByteStream *transcode_open(ByteStream *bytes, const Encoding *encoding);

/* Such text with each bad byte as it was. */
extern Span transcode_restore(Span text);

#endif
