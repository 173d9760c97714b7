/* Inserting many rows as one statement. */
#ifndef WINNOW_WRITER_H
#define WINNOW_WRITER_H

#include "pg/sql.h"

typedef struct Writer Writer;

typedef struct WriterPlan
{
	Oid relid;
	TupleDesc rows;   /* of what writer_put is given */
	List *from;       /* the positions in such a row to write */
	List *columns;    /* the name of the table's column for each; their types must be the same */
	bool in_order;    /* add at the table's end, so that a scan gives the rows as they were put */
	Spool *returning; /* if given, takes the new rows' columns of its names */

	/* These hold only for a table that takes batches. */
	void (*completed)(void *arg, RowImage row); /* if given, takes each row, and none is returned */
	void *completed_arg;
	List *checked_keys; /* foreign keys, by OID, whose parents have been found and locked */
	bool
		builds_indexes; /* after the rows; the table must be empty, and readers may be locked out */
	int64 *discarded;   /* if given, counts the rows that are checked, but need not be stored */
} WriterPlan;

/* Writes each column of rows to the table's column of that name. */
extern WriterPlan writer_plan_by_name(Oid relid, TupleDesc rows);

/* As the current user, with the table's defaults, constraints, triggers and policies. */
extern Writer *writer_open(const WriterPlan *plan);
extern bool writer_takes_batches(const Writer *writer);
extern void writer_put(Writer *writer, const Datum *values, const bool *nulls);
extern void writer_put_args(Writer *writer, const SqlArg *row);
extern void writer_put_row(Writer *writer, const Chunk *chunk, int row);
extern void writer_put_chunk(Writer *writer, const Chunk *chunk);

/* Ends the statement, and returns the number of rows that it reports. */
extern int64 writer_close(Writer *writer);

#endif
