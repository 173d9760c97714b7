/*
 * The rows that a target's insert rules have added, where the key that the view gives would not
 * find them again: it has none, or a trigger changes it. They are known by the key that the table
 * gave.
 */
#ifndef WINNOW_ADDED_H
#define WINNOW_ADDED_H

#include "catalog/rule.h"
#include "pg/spool.h"

/* Some rows but for those that have been added, and whose key, of that row type, is still there. */
extern Spool *added_leave_out(const Rule *rule, Spool *rows, TupleDesc key);

/* Remembers rows that have just been added, each with the key at its turn. */
extern void added_remember(const Rule *rule, Spool *rows, Spool *keys);

#endif
