/* Comparing a corrected sheet with the rejects that it names. */
#ifndef WINNOW_CLI_COMPARE_H
#define WINNOW_CLI_COMPARE_H

#include "cli/sheet.h"

typedef struct Sheet
{
	const char *bytes; /* of its file */
	int length;
	const char *name;    /* in a workbook; else NULL */
	const char *options; /* with which to read it */
	bool is_text;        /* its cells were written as text, so none has a guard or is respelled */
} Sheet;

/* Runs a query whose last parameter is the sheet's file. A workbook's blank sheet gives no rows. */
extern PGresult *sheet_query(const Sheet *sheet, const char *sql, Params params);

/* A line of a sheet, as a message names it. */
extern char *sheet_place(const Sheet *sheet, const char *line);

/*
 * A row for each cell of a sheet that may say something, in the order of its lines; and one with no
 * name for any other line that has a write-off or is about no known reject. Call it inside a
 * transaction.
 *
 * Of the line: line, problem, has_ids, id, copies (of that id), target, reject_id (that it now goes
 * by), is_open, write_off, and unread: the values that a fix must give along with its own. Of the
 * cell: name, value, is_guarded, is_remark, exported and whether that failed, present and whether
 * that fails, and is_anothers if another role has fixed it.
 */
extern PGresult *sheet_compare(const Sheet *sheet, const char *scope);

#endif
