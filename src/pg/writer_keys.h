/* Checking each distinct value of a foreign key once in a statement. */
#ifndef WINNOW_WRITER_KEYS_H
#define WINNOW_WRITER_KEYS_H

#include "nodes/execnodes.h"

/* NIL unless the result's only triggers for an insert are the immediate checks of foreign keys. */
extern List *known_keys_create(ResultRelInfo *result);

/* Before a row's triggers are queued: leaves out each check that an earlier row has queued. */
extern void known_keys_apply(const List *keys, TupleTableSlot *row);

#endif
