/* Looking up what the target has under the keys of a chunk's rows. */
#ifndef WINNOW_STORED_VALUES_H
#define WINNOW_STORED_VALUES_H

#include "catalog/binding.h"
#include "pg/sql.h"

/*
 * Calls a function for each of the chosen rows, or of all, whose key the target has: with the row's
 * place in the chunk, and then the stored values of some columns.
 */
extern void stored_values_each(const Binding *binding, const Chunk *typed, const bool *chosen,
                               const List *columns, SqlRowFunction function, void *arg);

#endif
