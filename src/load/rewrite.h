/* An UPDATE or a DELETE of the target's rows that some spooled rows name. */
#ifndef WINNOW_REWRITE_H
#define WINNOW_REWRITE_H

#include "pg/spool.h"

typedef struct Rewrite
{
	Oid relid;
	Spool *rows;             /* as r; they have a column _row */
	const char *condition;   /* that a row of the table, t, is named by one of those */
	const char *assignments; /* a SET list, or NULL to delete */

	/* Each of these, if given, takes something of each row that is written. */
	Spool *numbers; /* the _row that named it */
	Spool *keys;    /* some of its columns, by name */
	Spool *changes; /* as change.h has them */

	bool is_locked;       /* by rewrite_lock */
	bool is_unreferenced; /* the rows to delete are locked, and nothing refers to them */
} Rewrite;

/*
 * The same update, with the table's rows found and locked. Its rows are a new spool, which has them
 * too, as _old. Its condition needs no index where it can do without.
 */
extern Rewrite rewrite_lock(const Rewrite *rewrite);

/* Returns how many rows were written. */
extern int64 rewrite_rows(const Rewrite *rewrite);

/* For another statement on t: its RETURNING clause, given changes_columns or NULL, and its rows. */
extern char *rewrite_returning(const char *changes, const Spool *keys);
extern void rewrite_hand_out(const Rewrite *rewrite, Spool *returned);

#endif
