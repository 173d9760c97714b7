/* Rows that stand or fall with other rows of the same input. */
#ifndef WINNOW_SET_DEPEND_H
#define WINNOW_SET_DEPEND_H

#include "check/set_rows.h"

/*
 * Groups of rows, each with the rows that support it and the rows that need it. The query returns
 * _row, supports, needs, a group number from 1 and a value, in the order of the groups. A group
 * falls with its first supporter if all are needed, and otherwise with its last. A row that needs
 * a group with no supporter is passed to orphan.
 */
extern void dependency_add(SetChecks *checks, const CheckLabel *label, bool needs_all,
                           const char *sql, SqlRowFunction orphan, void *arg);

/* The same where any supporter will do, and where a row that falls is reported with the value. */
typedef void (*FallFunction)(int64 row, const char *value, void *arg);
extern void dependency_add_by_value(SetChecks *checks, const CheckLabel *label, const char *sql,
                                    SqlRowFunction orphan, FallFunction fall, void *arg);

extern void set_together_prepare(SetChecks *checks);

#endif
