/* The sheet of values that the value maps lack. */
#ifndef WINNOW_CLI_MAP_SHEET_H
#define WINNOW_CLI_MAP_SHEET_H

#include "cli/book.h"
#include "cli/compare.h"

/* The heading by which it is known. */
#define MAPS_TO "_maps_to"

typedef struct MapOutcome
{
	long long added;
	long long left_out;
	const PGresult *targets; /* that have rejects which wait for the new entries */
} MapOutcome;

/* Adds the sheet, if a reject of the scope waits for an entry. */
extern void map_sheet_write(Book *book, const char *scope);

/* Adds the entries that have been filled in, where the user may. Call it inside a transaction. */
extern MapOutcome map_sheet_apply(const Sheet *sheet, const char *scope);

#endif
