/*
 * Some rows written to the target together: the new ones inserted, then the changed ones updated.
 */
#ifndef WINNOW_STATEMENT_H
#define WINNOW_STATEMENT_H

#include "exec/writer.h"
#include "load/load.h"

/* What some statements did. It counts only if their subtransaction is kept. */
typedef struct Tally
{
	int64 inserts;
	int64 inserted;
	int64 updates;
	int64 updated;
	int64 versions; /* inserted beside those, for the updates of a target with history */
	int64 missed;   /* the rows that listeners cannot be told of */
	int64 discarded;
	Spool *keys;
	Spool *changes;
} Tally;

typedef struct Statement
{
	const Load *load;
	Tally *tally;
	Writer *writer;
	Spool *returned; /* the columns that the tally needs of each inserted row, and then its place */
	Spool *sent; /* beside those: its number or, for a place, its key, number and digest; and its
	                label */
	int64 row;   /* the number of the row that is being put */
	const text *label;
	List *as_sent; /* the written columns, if those stand in for what the INSERT would return */
	Spool *changed;
	bool changes_null_key;
	int64 nrows;
} Statement;

extern Tally tally_begin(const Load *load);

/* Frees a tally, first adding it to a sum if one is given. */
extern void tally_end(Tally *tally, Tally *sum);

/* Tells the listeners of the changes in a sum that is kept, and frees them. */
extern void tally_tell(Tally *sum, const Load *load);

/* A direct statement is never taken back alone, so it tells of its rows at once where it can. */
extern Statement *statement_begin(const Load *load, Tally *tally, bool is_direct);
extern void statement_put(Statement *statement, const Datum *values, const bool *nulls);
extern void statement_put_new(Statement *statement, const Chunk *typed, int row);
extern void statement_end(Statement *statement);

extern void refusal_report(const Load *load, const ErrorData *error, int64 row);

/*
 * Rejects the changed rows that differ in an identity which cannot be set. Says if there were any.
 */
extern bool refuse_new_identities(const Load *load);

#endif
