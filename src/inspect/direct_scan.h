/*
 * Counting straight from a table's pages, in parallel. The executor would hand each row on alone,
 * which costs more than checking it.
 */
#ifndef WINNOW_DIRECT_SCAN_H
#define WINNOW_DIRECT_SCAN_H

#include "utils/jsonb.h"

/*
 * Plans a query that counts a relation's rows, with the list as its $1, and checks its privileges.
 * If that plan just reads all of some plain local tables, sets the failures of the checks at these
 * indexes of the list, and returns true.
 */
extern bool direct_scan(Oid relid, const char *query, Jsonb *list, const List *indexes,
                        int64 *failed);

#endif
