/* What the readers of all formats have in common. */
#ifndef WINNOW_FILE_READER_H
#define WINNOW_FILE_READER_H

#include "catalog/target.h"
#include "source/content.h"
#include "source/window.h"

/* How much of a line, or of a list of names, a message has. */
#define SHOWN_BYTES 300

typedef struct FileRequest
{
	Content content;
	const char *name; /* its ending may tell the format */
	const ReadOptions *options;
	const Source *source; /* or NULL */
	List *columns;        /* that the file is read into; NIL takes them from it */
	bool adds_columns;    /* take those that are not among them as well */

	/* What helps to find the header and to spell numbers: mostly the target's columns. */
	List *likely;
	List *likely_json;  /* those of them that hold JSON */
	List *likely_text;  /* text */
	List *likely_whole; /* and whole numbers */
} FileRequest;

typedef struct Record
{
	int64 line;
	int lines;    /* that it spans; 0 where records can share a line */
	Span *values; /* one for each column; NULL has no data */
	bool *absent; /* the columns that it lacks; NULL if no record of the file can lack one */

	/* Of a record that cannot be read, else NULL. */
	const char *problem;
	const char *code;
	const char *raw;
} Record;

typedef struct FileReader FileReader;

struct FileReader
{
	bool (*next)(FileReader *reader);
	char *(*show)(const FileReader *reader); /* the current record as it was written */
	FileRequest request;
	MemoryContext memory;
	Window *window;
	List *columns;
	List *header; /* the names in it; NIL for a file that has none */
	List **nulls; /* the words for NULL, by column; or NULL */
	Record record;

	/* So far: the file has semicolons, as where decimals have commas, and a number like 25.000. */
	bool doubts_points;

	/* So far: the lines that were no rows, what to tell the user, and the header's repeats. */
	List *skipped;
	List *notices;
	int headers;
};

extern FileReader *reader_create(Size size, const FileRequest *request, Window *window);
extern void reader_set_columns(FileReader *reader, List *columns);

/* Marks the current record as one that cannot be read. */
extern void reader_reject(FileReader *reader, const char *code, const char *problem);

/* The current record's values, as a JSON object. */
extern char *reader_values_json(const FileReader *reader);

extern void reader_notice(FileReader *reader, const char *notice);

/*
 * Keeps lines that are no rows, and gives notice of them as skipped "above the header" or the like.
 */
extern void reader_skip(FileReader *reader, const char *why, const List *lines);

/* For each column, whether it is for one of some of the likely names. */
extern bool *reader_columns_among(const FileReader *reader, const List *names);

/* A name cut to the length that a column's can have, with room for a suffix. */
extern char *column_name_of(const char *name, const char *suffix);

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

static inline bool
reader_means_null(const FileReader *reader, int column, Span value)
{
	return reader->nulls != NULL && is_null_word(reader->nulls[column], value);
}

#endif
