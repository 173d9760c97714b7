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
	Spool *places;
} Tally;

typedef struct Statement
{
	const Load *load;
	Tally *tally;
	Writer *writer;
	Spool *sent;     /* if the tally takes places: each inserted row's key, number and digest */
	Spool *returned; /* and then the tally's keys, if any, and the row's place */
	Spool *changed;
	bool changes_null_key;
	int64 nrows;
} Statement;

extern Tally tally_begin(const Load *load);

/* Frees a tally, first adding it to a sum if one is given. */
extern void tally_end(Tally *tally, Tally *sum);

extern WriterPlan statement_plan(const Load *load);
extern Statement statement_begin(const Load *load, Tally *tally);
extern void statement_put(Statement *statement, const Datum *values, const bool *nulls);
extern void statement_end(Statement *statement);

extern List *fixed_identities(const Binding *binding);

extern void refusal_report(const Load *load, const ErrorData *error, int64 row);

/* Rejects the changed rows that differ in an identity which cannot be set. Says if there were any.
 */
extern bool refuse_new_identities(const Load *load);

/* A spool for load->places, or NULL if the rows need not, or cannot, be followed. */
extern Spool *places_create(const Load *load);

#endif
