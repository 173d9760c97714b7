/* The users' functions that some SQL calls, at any depth. */
#ifndef WINNOW_CALLED_FUNCTIONS_H
#define WINNOW_CALLED_FUNCTIONS_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

/* The OIDs of those that the strings of a document call, but for an extension's. */
extern List *called_functions(Jsonb *document);

#endif
