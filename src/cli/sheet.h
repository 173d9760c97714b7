/* The sheet of rejects that "rejects" writes and "fix" reads back. */
#ifndef WINNOW_CLI_SHEET_H
#define WINNOW_CLI_SHEET_H

/* Its own columns. The row's come between the two groups. */
#define SHEET_BEFORE "'_reject_id', '_source', '_file', '_row_number', '_reasons'"
#define SHEET_AFTER "'_raw', '_write_off'"

/*
 * Text that a spreadsheet would run as a formula, or spoil as a number (00420, 17 digits), is
 * written after an apostrophe. So is text that starts with one, which makes that reversible.
 */
#define NEEDS_GUARD                                                                                \
	"'^([''\t\r]|[[:space:]]*([=+@]|-(?![0-9]+([.][0-9]+)?$))|0[0-9]+$|[0-9]{16,}$)'"
#define GUARDED(text) "CASE WHEN " text " ~ " NEEDS_GUARD " THEN '''' || " text " ELSE " text " END"
#define UNGUARDED(text)                                                                            \
	"CASE WHEN left(" text ", 1) = '''' AND substr(" text ", 2) ~ " NEEDS_GUARD " "                \
	"THEN substr(" text ", 2) ELSE " text " END"

/* Of a row of winnow.rejects: someone can still correct it. */
#define IS_OPEN "state IN ('open', 'fixed', 'provisional')"

#endif
