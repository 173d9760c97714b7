/* Writing an input's rows into the target. README.md in this folder has a worked example. */
#ifndef WINNOW_LOAD_H
#define WINNOW_LOAD_H

#include "catalog/binding.h"
#include "catalog/sequence.h"
#include "ledger/fates.h"
#include "load/change.h"
#include "pg/spool.h"

/* What is done with the rows that go direct. */
typedef enum DirectMode
{
	DIRECT_WRITE,
	DIRECT_BUILD_INDEXES, /* after the last of them */
	DIRECT_DISCARD
} DirectMode;

/* It is chosen before the first row is read. */
typedef struct LoadStrategy
{
	const char *why_deferred; /* all rows are; NULL if they may go direct */
	DirectMode mode;
	bool settles_unchanged; /* although the rows are deferred, those need not wait */
} LoadStrategy;

typedef struct Load
{
	LoadStrategy strategy;
	const Binding *binding;
	Spool *rows; /* the deferred ones, typed: the target's columns in their places, and _row last */
	Fates *fates;
	Spool *loaded;             /* if given, takes the key of each row that is written */
	List *listeners;           /* of ChangeListener */
	struct Delivery *delivery; /* see pipeline/delivery.h */
	struct History *history;   /* if the target has one */
	int label_column;          /* a text in the typed row that they hear with an insert, or -1 */
	List *checked_keys; /* the foreign keys, by OID, whose parents have been found and locked */
	bool updates_first; /* as a new row takes a unique value that a changed one gives up */

	/* Rejects the rows that depend on those that the table refused; says whether there were any. */
	bool (*spread)(void *arg);
	void *spread_arg;

	/* While it loads. */
	List *spans;              /* of Extent */
	struct Statement *stream; /* while rows go direct */
	bool is_blind;            /* a policy hides a row, so no more are asked back */

	/* Its result. */
	int64 sent;      /* rows inserted or updated without an error */
	int64 merged;    /* those of them that were updated */
	int64 landed;    /* those of them that the table shows */
	int64 discarded; /* those of them that a dry run had no need to store */
	int64 versions;  /* rows that it added for the merged ones, with history */
	int64 removed;
	int64 deletes;             /* the input's rows that removed one, by delete_when */
	int64 removed_softly;      /* those of them that were updated, by on_remove or history */
	RowSet *merged_rows;       /* those that latest_by has folded into another, if any */
	const RowSet *late_rows;   /* those that are not the last change of their key, if any */
	const RowSet *delete_rows; /* those that meet delete_when, if any */
} Load;

/*
 * Rows may go direct into a plain local table, if it has no trigger for an insert. Nothing catches
 * its refusal of one: the caller's work fails, and is to be done again with all rows deferred.
 */
extern const char *load_why_not_direct(const Binding *binding);
extern DirectMode load_direct_mode(const Binding *binding, bool is_empty, bool rows_are_unseen);
extern void load_direct_begin(Load *load);
extern void load_direct_put(Load *load, const Chunk *typed, int row);
extern void load_direct_end(Load *load);

/* Did the table refuse a row, rather than fail? */
extern bool refusal_is_about_row(const ErrorData *error);

/* Loads the deferred rows, after the direct ones. */
extern void load_rows(Load *load);

/*
 * The columns that a target's rules, and its sources if some follow, may leave to their defaults.
 */
extern Bitmapset *load_defaulted_columns(const Target *target, bool sources_follow);

/* Moves the sequences of such columns at once, in a way that the unit's failure takes back. */
extern void load_lend_sequences(const Load *load, const Bitmapset *columns);

/* Moves all of them, once nothing can stop the unit. */
extern void load_move_sequences(const Load *load, bool for_good);

/* What the mode replace took out of a target. */
typedef struct Emptied
{
	const char *target;
	int64 removed;
	Spool *keys;    /* of those rows, if they are needed and known */
	Spool *changes; /* the rows themselves, if they were kept for listeners */

	/* In the current input's typed rows: a source key, if one that has no entry is new; or -1. */
	int source_key;
} Emptied;

/* It never cascades. Unless the target is exclusive, readers see the old rows until the commit. */
extern Emptied *load_empty(const Target *target, bool keeps_rows);
extern void emptied_tell(const Emptied *emptied, const List *listeners);
extern void emptied_free(Emptied *emptied);

/* How many of those rows it lacks now, given the rows that have been loaded since. */
extern int64 emptied_missing(const Emptied *emptied, const Binding *binding, int64 loaded);

/* Why a rejected row may have taken its older version out of the table, or NULL. */
extern const char *load_why_loses_rows(const Emptied *emptied, const Binding *binding, Spool *rows,
                                       const Fates *fates, int64 rejected);

#endif
