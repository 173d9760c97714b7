/* What the steps of matching share. README.md in this folder has a worked example. */
#ifndef WINNOW_MATCH_STATE_H
#define WINNOW_MATCH_STATE_H

#include "catalog/match.h"
#include "check/source_keys.h"
#include "ledger/record.h"
#include "load/load.h"

/* One of the inputs that are matched together. */
typedef struct Part
{
	ChangeListener listener; /* hears which keys its survivors are given */
	struct Matching *matching;
	int index;
	const Source *source;
	SetChecks *checks;
	Load *load;
	Counts *counts;
	Spool *pairs;     /* takes its rows of winnow.matches */
	KeyText *own_key; /* names a row if the source has no key; NULL if nothing does */
	Spool *time;      /* for a history: one row, with that of its delivery */

	RowSet *apart;
	RowSet *placed;     /* the rows that have a row of the table already */
	RowSet *remembered; /* those of them that an earlier run merged into it */
	RowSet *suspects;   /* the rows that may be in a cluster */
	RowSet *survivors;
	RowSet *merged;
} Part;

typedef struct Matching
{
	const Target *target;
	List *matches;
	List *rechecks; /* the names of checks; see recheck.h */
	List *
		filled_late; /* the columns that are not filled before the load, as a check must see that */
	List *parts;     /* by their sources' priority */
	int64 run_id;
	const List *listeners;
	Oid relid;
	TupleDesc columns;
	List *live;      /* the columns that are not dropped; a "row" below has those */
	List *key;       /* the table's */
	bool is_keyless; /* then that is all its columns, and nothing is remembered by it */
	KeyText *key_text;

	/* A row's "_id" is from row_id. Its "_home" is the key, as text, of its row in the table. */
	Spool *placed;     /* _id, _home, _is_remembered */
	bool homes_repeat; /* among those */
	Spool *merges;     /* see MergeColumn */
	Spool *gifts;      /* a row of values to fill a survivor with; then see GiftColumn */
	Spool *survivors;  /* _survivor, _home: of the new ones, once they have loaded */
	Spool *links;      /* _id, _name, _column, _parent: self-references that wait for the key map */
} Matching;

/* Each merged row, and what it was merged into: a new row, or else one of the table's. */
typedef enum MergeColumn
{
	MERGE_ID,
	MERGE_NAME,
	MERGE_MATCH,
	MERGE_SURVIVOR,
	MERGE_SURVIVOR_NAME,
	MERGE_HOME,
	MERGE_COLUMNS
} MergeColumn;

typedef enum GiftColumn
{
	GIFT_ID, /* of the row that gives it */
	GIFT_SURVIVOR,
	GIFT_HOME,
	GIFT_IS_GIVEN, /* before the survivor was written */
	GIFT_COLUMNS
} GiftColumn;

#define ROW_ID_BITS 48

/* A row's number, made unique among the parts. */
static inline int64
row_id(const Part *part, int64 row)
{
	return (int64) part->index << ROW_ID_BITS | row;
}

static inline int64
row_of_id(int64 id)
{
	return id & ((INT64CONST(1) << ROW_ID_BITS) - 1);
}

static inline Part *
part_of_id(const Matching *matching, int64 id)
{
	return list_nth(matching->parts, (int) (id >> ROW_ID_BITS));
}

static inline bool
part_rejects(const Part *part, int64 row)
{
	return rowset_has(part->checks->fates->rejected, row);
}

static inline int64
slot_int(const TupleTableSlot *slot, int column)
{
	return DatumGetInt64(slot->tts_values[column]);
}

/* NULL for a null. */
static inline const text *
slot_text(const TupleTableSlot *slot, int column)
{
	return change_label(slot->tts_values, slot->tts_isnull, column);
}

/* Has a row passed its own checks, and is it more than the order to remove one? */
extern bool part_has_valid(const Part *part, int64 row);

/* A typed row's source key, or else its own. NULL if it has neither. */
extern const text *part_row_name(const Part *part, RowImage typed);

/* SQL: some typed rows with the live columns under their names, and then _source and _row. */
extern char *part_rows_query(const Part *part, const Spool *typed);

/* SQL: the live columns of an alias, as a list. */
extern char *matching_columns(const Matching *matching, const char *alias);

/*
 * Types the homes in the first column of a spool, and frees it. Its rows, r, then meet the table,
 * t.
 */
extern Spool *matching_read_homes(const Matching *matching, const char *name, Spool *homes);
extern char *matching_at_home(const Matching *matching, const Spool *homes);

/* The home of a row with the table's columns; NULL if its key has a null. */
extern const text *matching_home(const Matching *matching, RowImage row);

/* The home of a row whose first columns are the table's live ones. */
extern const text *matching_home_of(const Matching *matching, const TupleTableSlot *row);

/* Calls a function for each row of a query, in memory that lasts no longer than the call. */
extern void matching_each(const Matching *matching, const char *sql, const List *spools,
                          SqlRowFunction function, void *arg);

/* Rejects a row for a match. The message goes on from the match's name. */
extern void matching_reject(const Matching *matching, int64 id, const char *match,
                            const char *message);

/* Does a source's key_of on itself fill a column? Returns where its old key waits, or -1. */
extern int part_pending_position(const Part *part, int column);

#endif
