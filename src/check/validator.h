/*
 * The validator: every check that looks at one row, the target's own and the registered ones, and
 * the one conversion of the row to the target's types.
 *
 * Unique, references and reject_together compare rows with each other or with tables. They are
 * checked afterwards (set_check.h), from columns that the validator is asked to add to its output.
 */
#ifndef WINNOW_VALIDATOR_H
#define WINNOW_VALIDATOR_H

#include "catalog/binding.h"
#include "check/absent.h"
#include "check/row_query.h"
#include "ledger/finding.h"
#include "pg/chunk.h"

typedef struct Validator Validator;

/* How a check's findings are labelled. */
typedef struct CheckLabel
{
	const char *name;
	const char *path;
	const char *kind;
	const char *code;
	const char *label; /* the user's name for it in messages, or NULL */
	Severity severity;
} CheckLabel;

/* A registered unique or references check. */
typedef struct SetCheckDef
{
	CheckLabel label;
	List *names;        /* of RowName */
	const char *filter; /* or NULL */
	const char *search_path;
	Oid parent; /* for references: the table, locked, and the names of its columns */
	List *parent_columns;
	double time_limit;
} SetCheckDef;

/*
 * Compiles the target's checks, but for the registered ones named in skip. Raises, naming the
 * check, if one no longer fits. The caller is already the owner, under the source's settings.
 */
extern Validator *validator_create(const Binding *binding, const List *skip);

/* The names of a target's registered checks. */
extern List *checks_names(const Target *target);

extern List *validator_set_checks(const Validator *validator); /* of SetCheckDef */
extern int
validator_check_count(const Validator *validator); /* derived and registered, set checks too */

/* By registered checks and their filters. */
extern Bitmapset *validator_fields_used(const Validator *validator);

/* NULL if no registered check can see a table; else why one might. */
extern const char *validator_why_not_local(const Validator *validator);

/*
 * A typed row starts with the target's columns, at their own positions. Is this one's value known:
 * supplied, or generated or defaulted by something that is not volatile? Unknown ones are NULL.
 */
extern bool validator_knows_column(const Validator *validator, int column);

/*
 * Each of these returns the position in the typed row of one more value, reusing a column that
 * holds it already. They must be called before validator_output.
 *
 * A name's value: as the target's column holds it, or as it is if it fills none; then, given a
 * type, converted to that. A value that does not convert is NULL, and a finding under the label
 * where the filter (a position, or -1) is true.
 */
extern int validator_add_value(Validator *validator, const RowName *name, Oid type, int filter,
                               const CheckLabel *label);

/* Whether a set check's filter is true; -1 if it has none. */
extern int validator_add_filter(Validator *validator, const SetCheckDef *check);

/* An expression on known columns of the target. Where it throws (class 22): NULL, and a finding. */
extern int validator_add_expression(Validator *validator, Expr *expression,
                                    const CheckLabel *label);

/* Has a function fill in the key by which rows are matched, where no field supplies it. */
typedef void (*KeyFinder)(Chunk *typed, void *arg);
extern void validator_find_keys_by(Validator *validator, KeyFinder finder, void *arg);

/* The typed row. Columns are named c1, c2, ..., with _row last; dropped ones are null booleans. */
extern TupleDesc validator_output(Validator *validator);

/*
 * Checks rows of the push view, and fills typed with one row for each, in the same order. A value
 * that did not convert is NULL. Typed values may point into pushed. Every failed check goes to the
 * sink. A check that cannot run raises, with current_place set.
 */
extern void validator_check_chunk(Validator *validator, const Chunk *pushed, Chunk *typed,
                                  FindingSink *sink);

/*
 * Would another session, under the same role and settings, check rows alike? It needs the values
 * of the defaults from this one.
 */
extern bool validator_is_portable(const Validator *validator, TupleDesc typed);
extern void validator_pack_defaults(Validator *validator, StringInfo packed);
extern void validator_unpack_defaults(Validator *validator, const char *packed);

/* For a source with the option absent "keep". The checks then see the values that are kept. */
extern void validator_keep_absent(Validator *validator, const Absences *absences);

/* Ends the queries that checks hold open. It is not called after an error. */
extern void validator_finish(Validator *validator);

#endif
