/* Writing an input's rows into the target. */
#ifndef WINNOW_LOAD_H
#define WINNOW_LOAD_H

#include "catalog/binding.h"
#include "catalog/sequence.h"
#include "ledger/fates.h"
#include "pg/digest.h"
#include "pg/spool.h"

typedef struct Load
{
	const Binding *binding;
	Spool *rows; /* typed: the target's columns at their own positions, and _row last */
	Fates *fates;
	Spool *loaded;        /* if given, takes the key of each row that is written */
	bool moves_sequences; /* for good, as a dry run does not */

	/* Rejects the rows that depend on those that the table refused; says whether there were any. */
	bool (*spread)(void *arg);
	void *spread_arg;

	/* While it loads. */
	List *spans;
	struct Statement *stream;
	Spool *places;     /* of the inserted rows, where their keys may not find them; see stray.c */
	Digester *of_rest; /* for the places */
	bool is_blind;     /* a policy hides a row, so no more places are asked for */
	int64 unfollowed;  /* inserted rows that it has no place of */

	int64 sent;   /* rows inserted or updated without an error */
	int64 merged; /* those of them that were updated */
	int64 landed; /* those of them that the table shows */
} Load;

/*
 * Rows may be streamed into a table that has no trigger for an insert. Nothing catches the table's
 * refusal of one: the caller's work fails, and is to be done again without the stream.
 */
extern bool load_can_stream(const Binding *binding);
extern void load_stream_begin(Load *load);
extern void load_stream_put(Load *load, const Chunk *typed, int row);
extern void load_stream_end(Load *load);

/* Did the table refuse a row, rather than fail? */
extern bool refusal_is_about_row(const ErrorData *error);

/* Loads the spooled rows, after any stream has ended. */
extern void load_rows(Load *load);

/* What the target's triggers and rules made of the inserted rows. */
typedef struct Followed
{
	/* Those under another key than they were pushed with, or one with a null: typed, as stored. */
	Spool *strays;

	/* The digests of those with other values. NULL unless that covers every row that is in the
	 * target. */
	Spool *altered;
} Followed;

extern Followed load_follow(const Load *load);

/* For the mode replace. It never cascades. */
extern void load_empty(const Target *target);

#endif
