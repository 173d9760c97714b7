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
} Rewrite;

/* Returns how many rows were written. */
extern int64 rewrite_rows(const Rewrite *rewrite);

/* For another statement on t: its RETURNING clause, given changes_columns or NULL, and its rows. */
extern char *rewrite_returning(const char *changes, const Spool *keys);
extern void rewrite_hand_out(const Rewrite *rewrite, Spool *returned);

#endif
