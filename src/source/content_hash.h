/* The checksum by which a source knows a file again. */
#ifndef WINNOW_CONTENT_HASH_H
#define WINNOW_CONTENT_HASH_H

#include "source/content.h"

/* The SHA-256 of the bytes, as sha256sum prints it, and their number. */
extern char *content_hash(Content content, int64 *size);

#endif
