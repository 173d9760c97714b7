/* The texts that a workbook's cells refer to by number. */
#ifndef WINNOW_SHARED_STRINGS_H
#define WINNOW_SHARED_STRINGS_H

#include "source/byte_stream.h"

typedef struct SharedStrings SharedStrings;

/* Reads them from their XML, which may be NULL for none. They last as the current memory does. */
extern SharedStrings *shared_strings_read(ByteStream *xml, const char *path);

/* One of them, until the next call; without data if there is no such number. */
extern Span shared_string(SharedStrings *strings, int64 number);

#endif
