/*
 * The checks that compare a row with other rows: keys, unique constraints, references and
 * reject_together. They read the judge's typed rows from a spool named winnow_rows.
 */
#ifndef WINNOW_SET_CHECK_H
#define WINNOW_SET_CHECK_H

#include "nodes/primnodes.h"
#include "utils/tuplesort.h"

#include "check/judge.h"
#include "ledger/fates.h"
#include "pg/sql.h"

/* Values that must not repeat among the rows. */
typedef struct UniqueKey
{
	CheckLabel label;
	List *values; /* positions in the typed row */
	int filter;   /* the position of a boolean, or -1 */
	bool is_match_key;
	bool nulls_match; /* NULLS NOT DISTINCT */
	bool saw_null;    /* in a spooled row */
	bool is_indexed;  /* the table itself would refuse a twin */

	/* The same over a row of the target, t; in_table is NIL if its rows cannot be compared. */
	List *in_table;
	const char *table;
	const char *table_filter;
	const char *search_path;
	double time_limit;

	FmgrInfo *hashers; /* NULL if a type has no hash */
	Oid *collations;
	Tuplesortstate *hashes; /* of the spooled rows */
	struct Met *met;        /* of the rows met so far, while rows go straight to the target */
	struct Met *had;        /* of the rows that the target had before them, if any */
	RowSet *met_again;      /* the rows whose hashes it may have had already */
	RowSet *taken;          /* rows whose values the target already has */
} UniqueKey;

/* Values that must be in a table. */
typedef struct Reference
{
	CheckLabel label;
	List *values;
	int filter;
	Oid parent;
	const char *table;
	List *parent_columns; /* counted from 0, dropped ones too */
	TupleDesc parent_desc;
	List *operators; /* parent = value */
	bool to_itself;  /* the parent's row may be one of this input's */
	double time_limit;
} Reference;

typedef struct SetChecks
{
	const Binding *binding;
	TupleDesc typed;
	List *uniques;
	List *references;
	List *together; /* positions of the reject_together values */
	Bitmapset *fields_used;
	bool saw_null_key;     /* in the key by which rows are matched */
	bool table_may_refuse; /* a row that passes all these checks */
	bool sifting;          /* rows go straight to the target */
	bool had_rows;         /* and it had others before; see set_had.c */

	Spool *rows;
	Fates *fates;
	List *dependencies;
	RowSet *namesakes; /* the rows whose key is one that a trigger or a rule gave another row */
	RowSet *spread;    /* the rejected rows whose dependents have been dealt with */
	MemoryContext scratch;
} SetChecks;

/* What is known of an input when its first rows have been judged. */
typedef struct Inflow
{
	const Chunk *first;
	double expected_rows; /* 0 if that is not known */
	double likely_rows;   /* by its size, for a file */
} Inflow;

/* Asks the judge for the values that it needs, then for its output. */
extern SetChecks *set_checks_create(const Binding *binding, Judge *judge);

/* Notes a typed row that is being spooled. */
extern void set_checks_note(SetChecks *checks, const Datum *values, const bool *nulls);

/*
 * Where only a key that repeats could fail a set check, most rows need not wait for the others.
 * If set_checks_begin_sifting agrees, set_checks_sift says of each row whether to spool it.
 * The others have passed, and must be in the target before set_checks_judge.
 */
extern bool set_checks_begin_sifting(SetChecks *checks, const Inflow *input);
extern void set_checks_sift(SetChecks *checks, const Chunk *typed, const RowSet *rejected,
                            bool *waits);
extern void set_checks_end_sifting(const SetChecks *checks);

/* Settles the fates of the spooled rows, as far as can be known before they are written. */
extern void set_checks_judge(SetChecks *checks, Spool *rows, Fates *fates);

/*
 * Rejects the rows that depend on rows rejected since the last call. Returns whether there were
 * any.
 */
extern bool set_checks_spread(SetChecks *checks);

/*
 * After the target's rules and triggers: remembers the rows that they left other than as pushed.
 * The strays, if any, are those that their pushed key will not find: typed rows, as they are
 * stored. The digests of the altered rows are sought in the table, unless they are given. If the
 * keys of the updated rows are given, no other row has changed.
 */
extern void set_remember_altered(SetChecks *checks, Spool *strays, Spool *altered, Spool *updated);

/*
 * Where rows could not be followed: remembers those that are not to be found, so that they do not
 * load again. Once a rule may have deleted some, only those with a null in their key are in doubt.
 */
extern void set_remember_lost(const SetChecks *checks, bool keyed_too);

/* Between the files of check/. */
extern void set_match(SetChecks *checks);
extern bool set_had_begin(const SetChecks *checks, const Inflow *input, Size bytes, bool may_sieve);
extern void set_had_match(SetChecks *checks);
extern void set_match_forget(const SetChecks *checks);
extern void set_strays_rekey(SetChecks *checks);
extern void set_strays_remember(SetChecks *checks, Spool *strays);
extern void set_strays_remember_lost(const SetChecks *checks, bool keyed_too);
extern void set_find_unkeyed(const SetChecks *checks, RowSet *found);
extern RowSet *set_find_lost(const SetChecks *checks);
extern void set_store_altered(const Target *target, Spool *digests);
extern char *set_unique_subject(const SetChecks *checks, const UniqueKey *key);
extern void set_unique_prepare(const SetChecks *checks, UniqueKey *key);
extern bool set_unique_hash(const UniqueKey *key, const Datum *values, const bool *nulls,
                            uint64 *hash);
extern int64 set_first_met(const UniqueKey *key, const Datum *values, const bool *nulls);
extern void set_unique_in_table(SetChecks *checks, UniqueKey *key);
extern void set_unique_in_input(SetChecks *checks);
extern void set_reference_judge(SetChecks *checks, const Reference *reference);
extern void set_together_prepare(SetChecks *checks);
extern char *set_subject(const SetChecks *checks, const List *values, int filter);
extern char *set_value_text(const SetChecks *checks, const List *values);
extern char *set_same_key(const SetChecks *checks);
extern void set_report(const SetChecks *checks, const CheckLabel *label, int64 row,
                       const char *value, const char *format, ...) pg_attribute_printf(5, 6);
extern void set_report_repeat(const SetChecks *checks, const UniqueKey *key, int64 row, Datum value,
                              int64 other);
extern void set_query(SetChecks *checks, const char *sql, const List *spools,
                      SqlRowFunction function, void *arg);

#endif
