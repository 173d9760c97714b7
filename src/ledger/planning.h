/*
 * The ledger grows by a run's worth of rows at once, so its statistics are often far out, and a
 * plan made for one row would take quadratic time. Until the user context is left, these do not
 * rely on them.
 */
#ifndef WINNOW_PLANNING_H
#define WINNOW_PLANNING_H

#include "pg/sql.h"

/* For statements that find rows by their ids. Each is planned once. */
extern SavedUserContext planning_by_id(void);
extern SqlResult *ledger_by_id(const char *sql, const SqlArg *args);

/* For statements that join many rows with many. */
extern SavedUserContext planning_in_bulk(void);

/* The input, i, of each reject, j, looked up in that order. */
#define WITH_INPUT                                                                                 \
	", LATERAL (SELECT * FROM winnow._input WHERE input_id = j.input_id OFFSET 0) AS i "

#endif
