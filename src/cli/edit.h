/* What a line of a corrected sheet asks for. */
#ifndef WINNOW_CLI_EDIT_H
#define WINNOW_CLI_EDIT_H

#include "cli/server.h"

typedef struct Edit
{
	int rows;            /* of the comparison, that the line takes */
	char *changes;       /* for winnow.fix, or NULL */
	const char *remarks; /* the name of a column that is left out */
	const char *clash;   /* that of one whose later fix the line would undo */
	int respelled;       /* cells that stay as they were, as only their spelling differs */
	int first_respelled; /* its row */
} Edit;

/* Checks the line that starts at a row of sheet_compare's. as_typed counts any respelling. */
extern Edit edit_of_line(const PGresult *cells, int first, bool as_typed);

#endif
