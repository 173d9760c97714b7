/* Reading a file's records, whatever its format. */
#ifndef WINNOW_FILE_H
#define WINNOW_FILE_H

#include "catalog/read_options.h"
#include "intake/window.h"

typedef struct FileRequest
{
	Content content;
	const char *name; /* its ending may tell the format */
	const ReadOptions *options;
	List *columns; /* that the file must have; NIL takes them from it */

	/* What helps to find the header and to place JSON: mostly the target's columns. */
	List *likely;
	List *likely_json; /* those of them that hold JSON */
	List *likely_text; /* and text */
} FileRequest;

typedef struct Record
{
	int64 line;
	Span *values; /* one for each column; NULL has no data */

	/* Of a record that cannot be read, else NULL. */
	const char *problem;
	const char *code;
	const char *raw;
} Record;

typedef struct FileReader FileReader;

struct FileReader
{
	bool (*next)(FileReader *reader);
	Window *window;
	List *columns;
	List *skipped; /* the lines above the header */
	char *total;   /* the line of totals, which is skipped too; or NULL */
	int headers;   /* how often the header has come again so far, and been skipped */
	List **nulls;
	Record record;
};

/* These raise a Fault for a file that cannot be read. */
extern FileReader *file_open(const FileRequest *request);

/* Reads the next record. It lasts until the next call, or until the current memory is reset. */
extern bool file_next(FileReader *reader);
extern void file_close(FileReader *reader);

/* For the readers. */
extern FileReader *csv_reader_open(const FileRequest *request, Window *window);
extern FileReader *json_reader_open(const FileRequest *request, Window *window, FileFormat format);
extern void file_reject(FileReader *reader, Span raw, const char *code, const char *problem);
extern void file_require_name(const char *name, int64 line);

/* Is a value one of the words that mean NULL? */
static inline bool
is_null_word(const List *words, Span value)
{
	ListCell *cell;

	foreach (cell, words)
		if (strncmp(lfirst(cell), value.data, value.length) == 0 &&
		    ((const char *) lfirst(cell))[value.length] == '\0')
			return true;
	return false;
}

#endif
