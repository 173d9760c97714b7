/* The sheet of rejects that "rejects" writes and "fix" reads back. */
#ifndef WINNOW_CLI_SHEET_H
#define WINNOW_CLI_SHEET_H

#include "cli/scope.h"

/* The rejects that someone can still correct: of the scope $1 and the run $2, unless null. */
#define OPEN_REJECTS                                                                               \
	"SELECT * FROM winnow.rejects WHERE state IN ('open', 'fixed', 'provisional') AND " IN_SCOPE   \
	" AND ($2::bigint IS NULL OR run_id = $2)"

/* Prints those. Call both inside a transaction. */
extern void sheet_print(const char *scope, const char *run_id);

/*
 * A row for each cell of a sheet that may say something, in the order of its lines; and one with no
 * name for any other line that has a write-off or is about no known reject.
 *
 * Of the line: line, problem, has_ids, id, copies (of that id), target, reject_id (that it now goes
 * by), is_open and write_off. Of the cell: name, value, is_guarded, is_remark, exported and whether
 * that failed, present and whether that fails, and is_anothers if another role has fixed it.
 */
extern PGresult *sheet_compare(const char *scope, const char *options, const char *bytes,
                               int length);

#endif
