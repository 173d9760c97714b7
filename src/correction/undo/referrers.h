/* The rows that refer to those which an undo is about to delete. */
#ifndef WINNOW_REFERRERS_H
#define WINNOW_REFERRERS_H

#include "correction/undo/table_changes.h"

/*
 * Raises if a row refers to an inserted one, so that nothing cascades. Returns whether some foreign
 * keys were looked at, and it is certain that none of them will object.
 */
extern bool referrers_require_none(const TableChanges *changes);

#endif
