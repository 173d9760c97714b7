/*
 * Unpacking, with libarchive. It checks neither a gzip file's CRC nor what follows its end, so that
 * format goes straight to zlib.
 */
#include "postgres.h"

#include <archive.h>
#include <archive_entry.h>
#define ZLIB_CONST
#include <zlib.h>

#include "common/string.h"
#include "miscadmin.h"

#include "pg/text.h"
#include "source/archive.h"
#include "source/fault.h"
#include "source/window.h"

#define MAX_UNPACKED_GB 64
#define MAX_RATIO 500
#define ANY_RATIO_MB 100 /* small files may shrink as they like */
#define MAX_ENTRIES 10000

#define BLOCK_BYTES (64 * 1024)
#define GZIP_WINDOW_BITS (MAX_WBITS + 16)

struct Archive
{
	ByteStream stream;
	ContentCursor *cursor;
	Packing packing;
	const char *name;
	int entries;
	bool has_files;
	bool at_end; /* of the current file */
	int64 packed;
	int64 unpacked;
	struct archive *library;
	z_stream gzip;
	bool gzip_is_whole;
};

static const struct
{
	const char *name;
	const char *start;
	const char *ending;
	int (*enable)(struct archive *library);
} packings[] = {
	[PACKING_ZIP] = {"zip", "PK\x03\x04", ".zip", archive_read_support_format_zip_seekable},
	[PACKING_GZIP] = {"gzip", "\x1F\x8B", ".gz", NULL},
	[PACKING_BZIP2] = {"bzip2", "BZh", ".bz2", archive_read_support_filter_bzip2},
	[PACKING_XZ] = {"xz", "\xFD\x37zXZ", ".xz", archive_read_support_filter_xz},
	[PACKING_ZSTD] = {"zstd", "\x28\xB5\x2F\xFD", ".zst", archive_read_support_filter_zstd}};

Packing
packing_of(Span start)
{
	/* A text may start with BZh, but not with the mark of a block after that. */
	if (bytes_start_with(start, "BZh") &&
	    (start.length < 10 || (memcmp(start.data + 4, "1AY&SY", 6) != 0 && start.data[4] != 0x17)))
		return PACKING_NONE;
	if (bytes_start_with(start, "PK\x05\x06"))
		return PACKING_ZIP;
	for (Packing packing = PACKING_ZIP; packing <= PACKING_ZSTD; packing++)
		if (bytes_start_with(start, packings[packing].start))
			return packing;
	return PACKING_NONE;
}

static void
refuse_damage(const Archive *archive, const char *problem)
{
	fault_raise((Fault){CODE_UNREADABLE, 0,
	                    psprintf("the file's %s data cannot be unpacked: %s",
	                             packings[archive->packing].name,
	                             problem ? bytes_as_text(span_trim(span_of(problem)))
	                                     : "it is damaged or cut short"),
	                    NULL});
}

void
archive_require_within_limits(int64 unpacked, int64 packed)
{
	const int64 megabyte = (int64) 1024 * 1024;

	if (unpacked > MAX_UNPACKED_GB * (1024 * megabyte))
		fault_raise((Fault){CODE_UNREADABLE, 0,
		                    psprintf("the file unpacks to more than %d GB", MAX_UNPACKED_GB),
		                    "Send it unpacked, or as several files."});
	if (unpacked > ANY_RATIO_MB * megabyte && unpacked / MAX_RATIO > packed)
		fault_raise((Fault){CODE_UNREADABLE, 0,
		                    psprintf("the file unpacks to more than %d times its size", MAX_RATIO),
		                    "If that is as it should be, send it as a plain CSV or JSON file."});
}

static Span
take_packed(Archive *archive)
{
	Span bytes = content_next(archive->cursor);

	archive->packed += bytes.length;
	return bytes;
}

static la_ssize_t
give_bytes(struct archive *library, void *archive, const void **buffer)
{
	Span bytes = take_packed(archive);

	*buffer = bytes.data;
	return bytes.length;
}

static la_int64_t
seek_bytes(struct archive *library, void *archive, la_int64_t offset, int whence)
{
	ContentCursor *cursor = ((Archive *) archive)->cursor;
	int64 base = whence == SEEK_END ? cursor->size : whence == SEEK_CUR ? cursor->offset : 0;

	cursor->offset = base + Max(Min(offset, cursor->size - base), -base);
	return cursor->offset;
}

/* Unpacks into a block. One piece of gzip data may follow another. */
static int
inflate_block(Archive *archive, char *block)
{
	z_stream *gzip = &archive->gzip;

	gzip->next_out = (Bytef *) block;
	gzip->avail_out = BLOCK_BYTES;
	while (gzip->avail_out > 0)
	{
		int status;

		if (gzip->avail_in == 0)
		{
			Span bytes = take_packed(archive);

			if (bytes.length == 0 && archive->gzip_is_whole)
				break;
			gzip->next_in = (const Bytef *) bytes.data;
			gzip->avail_in = bytes.length;
		}
		status = inflate(gzip, Z_NO_FLUSH);
		if (status != Z_OK && status != Z_STREAM_END)
			refuse_damage(archive, status == Z_BUF_ERROR
			                           ? "it is cut short"
			                           : "it is damaged, or is followed by something else");
		archive->gzip_is_whole = status == Z_STREAM_END;
		if (archive->gzip_is_whole)
			inflateReset(gzip);
	}
	return BLOCK_BYTES - (int) gzip->avail_out;
}

static int
unpack_block(Archive *archive, char *block)
{
	la_ssize_t length = archive_read_data(archive->library, block, BLOCK_BYTES);

	if (length < 0)
		refuse_damage(archive, archive_error_string(archive->library));
	if (length == 0 && archive->packing != PACKING_ZIP &&
	    archive_filter_bytes(archive->library, -1) < archive->cursor->size)
		refuse_damage(archive, "it is followed by something else");
	return (int) length;
}

static bool
read_unpacked(ByteStream *self, StringInfo out)
{
	Archive *archive = (Archive *) self;
	int length;

	if (archive->at_end)
		return false;
	CHECK_FOR_INTERRUPTS();
	enlargeStringInfo(out, BLOCK_BYTES);
	length = archive->packing == PACKING_GZIP ? inflate_block(archive, out->data + out->len)
	                                          : unpack_block(archive, out->data + out->len);
	out->len += length;
	archive->unpacked += length;
	archive_require_within_limits(archive->unpacked, Min(archive->packed, archive->cursor->size));
	archive->at_end = length == 0;
	return length > 0;
}

static void
release_archive(void *arg)
{
	Archive *archive = arg;

	if (archive->packing == PACKING_GZIP)
		inflateEnd(&archive->gzip);
	else
		archive_read_free(archive->library);
}

/* Switches on the one format. A library that was built without it would offer to run a program. */
static void
start_library(Archive *archive)
{
	struct archive *library = archive->library;

	if (packings[archive->packing].enable(library) != ARCHIVE_OK)
		refuse_damage(archive, "the server's libarchive lacks that format");
	if (archive->packing == PACKING_ZIP)
		archive_read_set_seek_callback(library, seek_bytes);
	else
		archive_read_support_format_raw(library);
	if (archive_read_open(library, archive, NULL, give_bytes, NULL) != ARCHIVE_OK)
		refuse_damage(archive, NULL);
}

Archive *
archive_open(Content content, Packing packing, const char *name)
{
	Archive *archive = palloc(sizeof(Archive));

	Assert(packing != PACKING_NONE);
	*archive = (Archive){.stream.read = read_unpacked,
	                     .cursor = content_cursor(content),
	                     .packing = packing,
	                     .name = name};
	release_with_memory(release_archive, archive);
	if (packing == PACKING_GZIP ? inflateInit2(&archive->gzip, GZIP_WINDOW_BITS) != Z_OK
	                            : (archive->library = archive_read_new()) == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	if (packing != PACKING_GZIP)
		start_library(archive);
	return archive;
}

ByteStream *
archive_stream(Archive *archive)
{
	return &archive->stream;
}

/* Moves to the next entry of any kind. A warning is about a name that the locale cannot spell. */
static struct archive_entry *
next_entry(Archive *archive)
{
	struct archive_entry *entry;
	int status = archive_read_next_header(archive->library, &entry);

	CHECK_FOR_INTERRUPTS();
	if (status == ARCHIVE_EOF)
		return NULL;
	if (status < ARCHIVE_WARN)
		refuse_damage(archive, archive_error_string(archive->library));
	if (++archive->entries > MAX_ENTRIES)
		refuse_damage(archive, psprintf("it has more than %d entries", MAX_ENTRIES));
	archive->at_end = false;
	return entry;
}

/* Is a path one that file managers add, which the user never saw? */
static bool
is_litter(const char *path)
{
	const char *slash = strrchr(path, '/');
	const char *name = slash ? slash + 1 : path;

	return *name == '.' || strncmp(name, "~$", 2) == 0 || pg_strcasecmp(name, "Thumbs.db") == 0 ||
	       pg_strcasecmp(name, "desktop.ini") == 0;
}

/* The one file of a compressed file has its name, less the ending. */
static const char *
only_file(Archive *archive)
{
	const char *ending = packings[archive->packing].ending;
	size_t length = strlen(archive->name);

	if (archive->entries > 0)
		return NULL;
	if (archive->packing != PACKING_GZIP)
		next_entry(archive);
	archive->entries = 1;
	if (length > strlen(ending) && pg_str_endswith(archive->name, ending))
		length -= strlen(ending);
	return pnstrdup(archive->name, length);
}

const char *
archive_next_file(Archive *archive)
{
	struct archive_entry *entry;

	if (archive->packing != PACKING_ZIP)
		return only_file(archive);
	while ((entry = next_entry(archive)) != NULL)
	{
		const char *path = archive_entry_pathname(entry);

		if (archive_entry_filetype(entry) != AE_IFREG || (path != NULL && is_litter(path)))
			continue;
		if (archive_entry_is_encrypted(entry))
			refuse_damage(archive, "it needs a password");
		archive->has_files = true;
		return path ? bytes_as_text(span_of(path))
		            : psprintf("file %d of %s", archive->entries, archive->name);
	}
	if (!archive->has_files)
		refuse_damage(archive, "it has no file in it");
	return NULL;
}

/* Moves on to the first entry that has one of some paths. */
static bool
seek_entry(Archive *archive, const char *const *paths)
{
	struct archive_entry *entry;

	while ((entry = next_entry(archive)) != NULL)
		if (archive_entry_pathname(entry) != NULL &&
		    choice_find(archive_entry_pathname(entry), paths) >= 0)
			return true;
	return false;
}

ByteStream *
archive_open_entry(Content zip, const char *path)
{
	Archive *archive = archive_open(zip, PACKING_ZIP, "");

	return seek_entry(archive, (const char *[]){path, NULL}) ? &archive->stream : NULL;
}

Packing
archive_packing(Content content, Span start)
{
	static const char *const marks[] = {"[Content_Types].xml", "mimetype", NULL};
	Packing packing = packing_of(start);

	if (packing == PACKING_ZIP && seek_entry(archive_open(content, packing, ""), marks))
		return PACKING_NONE;
	return packing;
}
