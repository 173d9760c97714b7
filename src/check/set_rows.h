/* What the set checks share: SQL on the deferred rows, and findings about them. */
#ifndef WINNOW_SET_ROWS_H
#define WINNOW_SET_ROWS_H

#include "check/set_check.h"

extern char *set_subject(const SetChecks *checks, const List *values, int filter);
extern char *set_value_text(const SetChecks *checks, const List *values);
extern char *set_same_key(const SetChecks *checks);
extern void set_query(SetChecks *checks, const char *sql, const List *spools,
                      SqlRowFunction function, void *arg);

/* A copy of the deferred rows that have some numbers. */
extern Spool *set_rows_among(const SetChecks *checks, const RowSet *numbers);

/* What set_value_text gives in SQL. */
extern char *set_values_as_text(const SetChecks *checks, const List *columns, RowImage row);

/* A filter is the position of a boolean in the typed row, or -1 for none. */
static inline bool
set_filter_passes(int filter, const Datum *values, const bool *nulls)
{
	return filter < 0 || (!nulls[filter] && DatumGetBool(values[filter]));
}

#endif
