/*
 * Some rows written to the target together: the new ones inserted, then the changed ones updated.
 */
#ifndef WINNOW_STATEMENT_H
#define WINNOW_STATEMENT_H

#include "load/load.h"
#include "pg/writer.h"

/* What some statements did. It counts only if their subtransaction is kept. */
typedef struct Tally
{
	int64 inserts;
	int64 inserted;
	int64 updates;
	int64 updated;
	Spool *keys;
} Tally;

typedef struct Statement
{
	const Load *load;
	Tally *tally;
	Writer *writer;
	Spool *changed;
	int64 nrows;
} Statement;

extern Tally tally_begin(const Load *load);

/* Frees a tally, first adding it to a sum if one is given. */
extern void tally_end(Tally *tally, Tally *sum);

extern Statement statement_begin(const Load *load, Tally *tally);
extern void statement_put(Statement *statement, const Datum *values, const bool *nulls);
extern void statement_end(Statement *statement);

extern void refusal_report(const Load *load, const ErrorData *error, int64 row);

/* Moving the sequences of supplied columns past the values that were loaded. */
extern List *sequences_find(const Binding *binding);
extern void sequences_note(const List *spans, const Datum *values, const bool *nulls);
extern void sequences_advance(const Load *load);

#endif
