/* A check as a user defines it, by add_check or in a list. */
#ifndef WINNOW_CHECK_H
#define WINNOW_CHECK_H

#include "access/tupdesc.h"
#include "utils/jsonb.h"

#include "ledger/finding.h"

typedef enum CheckKind
{
	CHECK_REQUIRED,
	CHECK_TYPE,
	CHECK_PATTERN,
	CHECK_MINIMUM,
	CHECK_MAXIMUM,
	CHECK_MIN_LENGTH,
	CHECK_MAX_LENGTH,
	CHECK_ENUM,
	CHECK_UNIQUE,
	CHECK_REFERENCES,
	CHECK_EXPRESSION
} CheckKind;

extern const char *const check_kind_names[];

typedef struct CheckDef
{
	const char *title; /* for errors about it: check "x" of target "y", or check 3 of the list */
	const char *name;
	const char *path; /* NULL only for an expression */
	CheckKind kind;
	const char *value;
	Severity severity;
	const char *filter;
	const char *code;
	const char *label;
	const char *message;
	bool full_path;
	double time_limit;
	const char *search_path;
	List *columns; /* of the target, that it named when it was registered */
} CheckDef;

/* A path, split into its column and the rest, which is NULL or starts with $. */
typedef struct ColumnPath
{
	const char *column;
	const char *inner;
} ColumnPath;

/* Raises: "<title> has <problem>". The hint may be NULL. */
extern _Noreturn void check_refuse(const CheckDef *check, int sqlstate, const char *problem,
                                   const char *hint);

/* Sets the kind and the default name, and refuses a check that lacks what its kind needs. */
extern void check_complete(CheckDef *check, const char *kind);

/* These take the names of the columns that there are, as any character may be in one. */
extern ColumnPath check_column_path(const CheckDef *check, const List *names);
extern List *check_columns(const CheckDef *check, const List *names);

/* The position of a check's column among the names. Refuses one that is not there. */
extern int check_find_column(const CheckDef *check, const char *column, const List *names);

extern void check_require_equality(const CheckDef *check, Oid type);

/* The table of a references check, locked, and as many of its columns as the check has. */
extern Oid check_parent(const CheckDef *check, int ncolumns, List **columns);

/* The check at an index of a JSON list. */
extern CheckDef *check_from_json(Jsonb *list, int index);

/*
 * The checks of a JSON list, with NULL for each that repeats the path and kind of an earlier one.
 * Adds a warning's text for each of those to warnings. With no columns, it is for a document.
 */
extern List *checks_from_json(Jsonb *list, const List *columns, List **warnings);
extern void checks_warn(const List *warnings);

static inline bool
check_is_on_set(const CheckDef *check)
{
	return check->kind == CHECK_UNIQUE || check->kind == CHECK_REFERENCES;
}

#endif
