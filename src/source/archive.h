/* The files in a zip archive, or the one in a compressed file. */
#ifndef WINNOW_ARCHIVE_H
#define WINNOW_ARCHIVE_H

#include "source/content.h"

typedef enum Packing
{
	PACKING_NONE,
	PACKING_ZIP,
	PACKING_GZIP,
	PACKING_BZIP2,
	PACKING_XZ,
	PACKING_ZSTD
} Packing;

/*
 * As a stream, it gives the bytes of the file that it is at. All of it raises a Fault for damage.
 */
typedef struct Archive Archive;

/* What a file's first bytes show. */
extern Packing packing_of(Span start);

/* The same, but none for a zip that is one document, such as a workbook. */
extern Packing archive_packing(Content content, Span start);

/* The name is the archive's own, from which a compressed file takes its name. */
extern Archive *archive_open(Content content, Packing packing, const char *name);

/* Moves to the next file and returns its name; NULL at the end. Folders and litter are left out. */
extern const char *archive_next_file(Archive *archive);
extern ByteStream *archive_stream(Archive *archive);

/* The bytes of a zip's entry, whatever the case of its name; NULL if there is none. */
extern ByteStream *archive_open_entry(Content zip, const char *path);

/* Refuses so many bytes out of so few. */
extern void archive_require_within_limits(int64 unpacked, int64 packed);

#endif
