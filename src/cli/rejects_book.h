/* The workbook of rejects. */
#ifndef WINNOW_CLI_REJECTS_BOOK_H
#define WINNOW_CLI_REJECTS_BOOK_H

/* Writes the open rejects, and returns how many. Call it inside a transaction with one snapshot. */
extern long long rejects_book_write(const char *path, const char *scope, const char *run_id);

#endif
