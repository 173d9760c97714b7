/*
 * Loading rows that refer to each other by their source's keys, before they have any in the table.
 */
#ifndef WINNOW_FAMILY_H
#define WINNOW_FAMILY_H

#include "check/set_check.h"
#include "load/load.h"

/* Has each column of the table's key that the source does not supply a default? */
extern bool key_has_defaults(const Binding *binding);

/*
 * Loads the deferred rows, whether or not any refers to another. The function is to give those
 * that have been inserted their stored keys.
 */
extern void family_load(SetChecks *checks, Load *load, void (*take_stored_keys)(void *arg),
                        void *arg);

#endif
