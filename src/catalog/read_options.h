/* How a source's input is to be read: its options, but for those of values. */
#ifndef WINNOW_READ_OPTIONS_H
#define WINNOW_READ_OPTIONS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

#define MAX_SKIPPED_LINES 1000

typedef enum FileFormat
{
	FORMAT_CSV,
	FORMAT_TSV,
	FORMAT_JSON,
	FORMAT_JSONL,
	FORMAT_XLSX,
	FORMAT_FIXED,
	FORMAT_TEXT,
	FORMAT_UNKNOWN
} FileFormat;

/* What several pending files are to a target that takes snapshots. */
typedef enum Parts
{
	PARTS_UNSET,
	PARTS_TRUE, /* one snapshot together */
	PARTS_FALSE /* one snapshot each */
} Parts;

/* What a column or key means that a record lacks. */
typedef enum Absent
{
	ABSENT_UNSET, /* NULL, unless that would erase a stored value */
	ABSENT_NULL,
	ABSENT_KEEP
} Absent;

/* What becomes of a column that the source does not know. */
typedef enum ExtraColumns
{
	EXTRA_CANCEL,
	EXTRA_IGNORE,
	EXTRA_ADD
} ExtraColumns;

/* The words that mean NULL in one column, or in all of them. */
typedef struct NullWords
{
	const char *column;
	List *words;
} NullWords;

typedef struct Encoding
{
	const char *name;       /* for messages */
	const char *iconv_name; /* NULL for UTF-8 */
	int server_id;          /* or -1 */
} Encoding;

/* What is not set is NULL, NIL or zero. */
typedef struct ReadOptions
{
	FileFormat format;
	Encoding encoding;
	const char *delimiter;
	const char *quote; /* empty for none */
	char escape;
	const char *sheet; /* its name, or else its number */
	bool sheet_is_number;
	List *widths;      /* of the fixed fields, in characters */
	List *width_names; /* empty for a filler */

	bool has_header;
	bool header_is_given;
	int header_line;
	int skip_after_header;
	int skip_footer;
	bool footer_is_given;
	bool keep_total; /* a line of totals is a row like any other */
	bool pads_short_rows;
	ExtraColumns extra_columns;
	Absent absent;

	List *records;        /* the keys that lead to the array */
	const char *document; /* the column that takes each JSON record whole */
	List *nulls;          /* of NullWords */
	List *patterned;      /* the columns that the option formats names */
	bool decimal_comma;
	Parts parts;
} ReadOptions;

/* Refuses an unknown key, and a bad value of any key. NULL gives the defaults. */
extern const ReadOptions *read_options(Jsonb *given);

/*
 * For each of these columns, the words that mean NULL; NULL if there are none at all. Refuses an
 * option that names another column.
 */
extern List **read_options_nulls(const ReadOptions *options, const List *columns);

/*
 * As name_find_closest, among names that have been folded beforehand; it knows the stage's aliases.
 */
extern int name_find_loosely(const List *names, const List *folded, const char *name);
extern List *names_fold(const List *names);

#endif
