/* How a source's input is to be read: its options, but for those of values. */
#ifndef WINNOW_READ_OPTIONS_H
#define WINNOW_READ_OPTIONS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

typedef enum FileFormat
{
	FORMAT_CSV,
	FORMAT_TSV,
	FORMAT_JSON,
	FORMAT_JSONL,
	FORMAT_UNKNOWN
} FileFormat;

/* What several pending files are to a target that takes snapshots. */
typedef enum Parts
{
	PARTS_UNSET,
	PARTS_TRUE, /* one snapshot together */
	PARTS_FALSE /* one snapshot each */
} Parts;

/* The words that mean NULL in one column, or in all of them. */
typedef struct NullWords
{
	const char *column;
	List *words;
} NullWords;

typedef struct ReadOptions
{
	FileFormat format;
	char delimiter; /* or zero */
	int encoding;
	bool has_header;
	int header_line;      /* or zero */
	List *records;        /* the keys that lead to the array */
	const char *document; /* the column that takes each JSON record whole */
	List *nulls;          /* of NullWords */
	bool keep_total;      /* a line of totals is a row like any other */
	bool decimal_comma;
	Parts parts;
} ReadOptions;

/* Refuses an unknown key, and a bad value of any key. NULL gives the defaults. */
extern const ReadOptions *read_options(Jsonb *given);

/* For each of these columns, the words that mean NULL; NULL if there are none at all. */
extern List **read_options_nulls(const ReadOptions *options, const List *columns);

/* The position of the name that is this one or, failing that, the only one like it; else -1. */
extern int name_find_loosely(const List *names, const List *folded, const char *name);
extern List *names_fold(const List *names);

#endif
