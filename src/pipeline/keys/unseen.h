/* Finding what a procedure or a trigger did to a table, beyond what our statements reported. */
#ifndef WINNOW_UNSEEN_H
#define WINNOW_UNSEEN_H

#include "load/change.h"

typedef struct Watch Watch;

/* Before one step of a unit. NULL for a table whose rows are not all here. */
extern Watch *watch_begin(const Target *target, Oid relid);
extern ChangeListener *watch_listener(Watch *watch);

/*
 * If the statistics show updates that were not heard, it reads the whole table. It remembers the
 * values that rows had before and, if some identities gave way to new ones, those as lost.
 */
extern void watch_end(Watch *watch);

#endif
