/* Letting the other server fill the columns that an INSERT into a foreign table leaves out. */
#ifndef WINNOW_FOREIGN_DEFAULTS_H
#define WINNOW_FOREIGN_DEFAULTS_H

#include "nodes/pg_list.h"

/*
 * The table to insert the named columns into: the given one, or a stand-in with the same columns.
 */
extern Oid foreign_table_with_defaults(Oid relid, const List *supplied);

#endif
