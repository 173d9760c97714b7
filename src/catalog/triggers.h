/* Which of a row's columns its table's BEFORE triggers have to do with. */
#ifndef WINNOW_TRIGGERS_H
#define WINNOW_TRIGGERS_H

#include "utils/relcache.h"

#include "pg/remote_table.h"

/*
 * Finds the columns that those triggers read or set, as a row is inserted or, if asked, updated.
 * Returns false if it cannot be proven that they leave the other columns, and all tables, alone.
 */
extern bool triggers_find_columns(Relation table, bool on_update, List **columns);

/* Is it proven that a remote table's triggers leave some columns of its foreign table alone? */
extern bool triggers_spare_remote(const RemoteTable *table, bool on_update,
                                  const List *column_names);

#endif
