/* What all add_* and alter_* functions share. */
#ifndef WINNOW_DEFINE_H
#define WINNOW_DEFINE_H

#include "catalog/scope.h"
#include "pg/sql.h"

typedef struct Field
{
	const char *column;
	SqlArg value;
} Field;

#define FIELDS(...) ((const Field[]){__VA_ARGS__, {NULL, {InvalidOid, 0, true}}})

typedef enum Definition
{
	DEFINITION_NEW,
	DEFINITION_SAME,
	DEFINITION_CHANGED
} Definition;

/*
 * Stores a row of a catalog table, whose primary key is the first nkeys fields. Where that changes
 * a definition, gives notice under the label, which reads like: rule "x" of source "a.b".
 */
extern Definition define(const char *table, const char *label, int nkeys, const Field *fields);

/*
 * The body of an alter_* function. Its arguments are those of its add_* function, NULL by default,
 * and then reset text[]. Each one left NULL, and not named in reset, is taken from the stored row's
 * column of that name, and add() is called, under the row's recorded settings if it has any.
 */
extern Datum redefine(FunctionCallInfo call, const SqlResult *stored, const char *label,
                      PGFunction add);

/* For a drop_* function that found nothing: an error, or with if_exists a notice. */
extern void report_missing(const char *label, bool if_exists);

/* The scope that a drop_* function names, locked; NULL if there is none and that is allowed. */
extern Scope *scope_to_drop(FunctionCallInfo fcinfo, ScopeKind kind);

/* The settings recorded in a catalog row. */
extern Settings settings_of(const SqlResult *rows, int row);

#endif
