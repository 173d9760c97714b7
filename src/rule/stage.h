/*
 * The stage: the rows that rules work on during a run, and what they did to them. For a source's
 * rules it is the stage table, and for a target's rules the rows that the run has loaded.
 */
#ifndef WINNOW_RULE_STAGE_H
#define WINNOW_RULE_STAGE_H

#include "access/attmap.h"

#include "catalog/rule.h"
#include "exec/writer.h"

typedef struct Stage
{
	bool rereads;      /* its rows may have been read before, so a move must not repeat itself */
	bool is_rest;      /* they are rejects, so the rest of a reading: a move has met none of them */
	bool is_rehearsal; /* what it does will be taken back, so it must not move a sequence */
	int64 reading;     /* tells this reading from others, once a move has asked */

	/* For source rules. */
	const Source *source;
	Oid relid;          /* of the stage table */
	TupleDesc columns;  /* with _row last */
	AttrMap *positions; /* from the table's attribute numbers to those of columns */
	int64 last_row;     /* the highest number given to a row so far */
	bool in_order;      /* a scan of the stage gives its rows by number */
	bool analyzed;
	Spool *lineage; /* if kept: each added row's number, and that of the row it was made from */

	/* For target rules. */
	Spool *loaded;  /* the keys of the rows that this run loaded; NULL if the table has none */
	Spool *updated; /* of those that generated rules updated, where no trigger changes the rest */
	Spool
		*changes; /* if given, takes what a generated rule updates or removes; see load/change.h */
	bool has_added;       /* a generated rule has added a row, perhaps in place of a loaded one */
	int64 updates_before; /* the transaction's statistic */
	int64 nloaded;
	bool key_is_sure;           /* it is unique, and never null */
	TransactionId loaded_since; /* otherwise, if it can be asked: the first to write those rows */
	struct Touched *touched;    /* and then whether older rows have been written since */
	int64 updates;  /* the updates of the target's rows that we know to be of loaded ones */
	List *supplied; /* the names of the columns that sources filled */
} Stage;

/* Measured, whatever the rule's type says. */
typedef struct Effect
{
	int64 changed;
	int64 appeared;
	int64 vanished;
	int64 vanished_older; /* from the target, but not rows of this run */
	int64 in_triggers;    /* the target's growth by the triggers and cascades that the rule fired */
} Effect;

/* To change the stage, take ExclusiveLock: others may still read it. */
extern Stage *stage_for_source(const Source *source, LOCKMODE lock);

/* For the stage as it stands: numbers its new rows, and returns how many rows it has. */
extern int64 stage_survey(Stage *stage);

extern void stage_clear(Stage *stage);
extern void stage_refill_from(Stage *stage, RowStream *rows); /* and closes them */
extern void stage_analyze(Stage *stage);
extern RowStream *stage_rows(const Stage *stage); /* by number */
extern Writer *stage_writer(const Stage *stage);
extern int64 stage_renumber(Stage *stage, const RowSet *known);

/* Runs a rule as SQL, on the stage table or the target as it is. */
extern Effect rule_run(Stage *stage, const Rule *rule, bool generated);
extern Effect rule_apply_view(Stage *stage, const Rule *rule);

extern void stage_follow_loaded(Stage *stage, const Target *target);
extern void stage_end_load(Stage *stage);
extern void stage_forget_loaded(Stage *stage);

/* After generated rules: the keys of all rows that may have changed, or NULL if any may have. */
extern Spool *stage_all_updated(const Stage *stage, Oid relid);

extern bool spool_has_null(Spool *spool, const List *names);

/* Can the rows that this run loaded be told from the target's others? */
extern bool stage_knows_loaded(const Stage *stage);

/* If so, the condition that a target row, t, is one of them. It reads the spool "loaded". */
extern char *stage_loaded_clause(const Stage *stage);

#endif
