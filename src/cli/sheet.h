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
 * The lines of a sheet that say something, or that are not about a known reject. Each has line,
 * problem, has_ids, id, copies (of that id), target, reject_id (that it now goes by), changes,
 * remarks (the name of a column that is left out) and write_off.
 */
extern PGresult *sheet_compare(const char *scope, const char *options, const char *bytes,
                               int length);

#endif
