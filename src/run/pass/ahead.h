/*
 * Reading ahead on a second core: a partner process reads a large input and applies its first
 * rules, while the run's own process judges and writes.
 */
#ifndef WINNOW_AHEAD_H
#define WINNOW_AHEAD_H

#include "run/unit.h"

typedef struct Ahead
{
	RowStream rows;  /* as those rules leave them; a chunk may be empty */
	Chunk *as_read;  /* the same chunk before them */
	int nrules;      /* how many of the pass's rules that is */
	RowStream again; /* then all the rows as read, once more; closing it lets the partner go */

	Input *input;
	const List *rules;
	struct Partner *partner;
	StringInfo changes; /* of the next chunk's rows, by observed rules */
	Chunk *single;
} Ahead;

/*
 * For an intake that is open and unread. NULL where a partner could not give the same rows, or pay.
 */
extern Ahead *ahead_start(Input *input, const List *rules);

/* What the partner says. */
typedef enum NewsKind
{
	NEWS_READY,   /* then the names and types of its columns */
	NEWS_ROWS,    /* then a parcel */
	NEWS_FINDING, /* about a record that is no row; then its strings */
	NEWS_CHANGES, /* in the rows that follow; then a RowChange for each */
	NEWS_END,     /* of a reading; then, for the first, an Outcome for each rule */
	NEWS_ERROR    /* then its strings */
} NewsKind;

typedef struct News
{
	NewsKind kind;
	int code;     /* an error's SQLSTATE, or a finding's severity */
	int64 number; /* the row of either, or a fault's line; at the end, how many records were no rows
	               */
} News;

/* A row that an observed rule changed or removed. */
typedef struct RowChange
{
	int64 rule; /* its place in the pass */
	int64 row;
} RowChange;

typedef struct Outcome
{
	Effect effect;
	double seconds;
} Outcome;

extern char *ahead_signature(TupleDesc columns);

#endif
