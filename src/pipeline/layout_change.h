/* Logging that a source's deliveries have other columns than before. */
#ifndef WINNOW_LAYOUT_CHANGE_H
#define WINNOW_LAYOUT_CHANGE_H

#include "catalog/target.h"

/* The code of such a line in the log. */
#define ERRCODE_LAYOUT_CHANGED MAKE_SQLSTATE('0', '1', 'W', '0', '1')

/*
 * Remembers the names of a delivery's columns, unless the unit is rolled back. Returns the message
 * that tells how they differ from the last ones, or NULL.
 */
extern ErrorData *layout_note(const Source *source, const List *names);

#endif
