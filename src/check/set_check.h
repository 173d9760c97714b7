/*
 * The checks that compare a row with other rows: keys, unique constraints, references and
 * reject_together. They read the rows that the router deferred from a spool named winnow_rows.
 */
#ifndef WINNOW_SET_CHECK_H
#define WINNOW_SET_CHECK_H

#include "nodes/primnodes.h"

#include "check/validator.h"
#include "exec/key_set.h"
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
	bool is_indexed;  /* the table itself would refuse a duplicate */
	Oid index;        /* if one has the values in this order */

	/* The same over a row of the target, t; in_table is NIL if its rows cannot be compared. */
	List *in_table;
	const char *table;
	const char *table_filter;
	const char *search_path;
	double time_limit;

	FmgrInfo *hashers; /* NULL if a type has no hash */
	Oid *collations;

	/* While rows are checked. */
	KeySet *set;   /* if it has hashers */
	RowSet *found; /* where rows go direct: those whose values the target may have had before */
	RowSet *taken; /* the rows that were rejected as the target has their values */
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
	List *operators;   /* parent = value */
	bool to_itself;    /* the parent's row may be one of this input's */
	bool is_probed;    /* by the router, a chunk at a time */
	Oid constraint;    /* of a foreign key */
	bool matches_full; /* its values must be all null, or none */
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
	struct SourceKeys *source_keys; /* if the source has a key */
	List *self_references;          /* see self_reference.h */
	List *pending;                  /* the position of each one's old key */
	bool table_may_refuse;          /* a row that passes all these checks */
	bool checks_all_uniques;        /* no unique index is left to the table */
	const char
		*left_to_table; /* a kind of constraint that rows can be expected to break, or NULL */

	/* While rows are checked. */
	const Absences *absences; /* if an absent value must not erase a stored one */
	const RowSet *deletes;    /* the rows that only name one to remove, if any */
	bool is_direct;           /* rows go straight to the target; see router.h */
	bool was_empty;           /* and it had no others before */
	bool saw_null_key;        /* in the key by which rows are matched */
	bool frees_values;        /* a row takes a unique value that a changed row gives up */
	Spool *rows;
	Fates *fates;
	List *dependencies;
	RowSet *key_clashes; /* the rows whose key is one that a trigger or a rule gave another row */
	RowSet *spread;      /* the rejected rows whose dependents have been dealt with */
	MemoryContext scratch;
} SetChecks;

/* Asks the validator for the values that it needs, then for its output. It writes nothing. */
extern SetChecks *set_checks_create(const Binding *binding, Validator *validator);

/* Reports a finding about a row. The message goes on from the path and the value. */
extern void set_report(const SetChecks *checks, const CheckLabel *label, int64 row,
                       const char *value, const char *format, ...) pg_attribute_printf(5, 6);

/* Checks the references of the deferred rows, unless that has been done. */
extern void set_checks_begin(SetChecks *checks, Spool *rows);

/* Settles the fates of the deferred rows, as far as can be known before they are written. */
extern void set_checks_run(SetChecks *checks, Spool *rows);

/*
 * Rejects the rows that depend on rows rejected since the last call. Returns whether there were
 * any.
 */
extern bool set_checks_spread(SetChecks *checks);

#endif
