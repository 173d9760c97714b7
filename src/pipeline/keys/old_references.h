/* An old system's reference must not be taken for a new key. */
#ifndef WINNOW_OLD_REFERENCES_H
#define WINNOW_OLD_REFERENCES_H

#include "check/set_check.h"

/*
 * Fails if a reference is filled only because a field has its name, while its parent gives new keys
 * to the rows of a source in the same area or target.
 */
extern void old_references_refuse(const SetChecks *checks, const List *mappings);

#endif
