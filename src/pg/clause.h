/* Pieces of SQL that mean the same whatever the search path holds. */
#ifndef WINNOW_CLAUSE_H
#define WINNOW_CLAUSE_H

#include "access/tupdesc.h"
#include "nodes/pg_list.h"

/* Some columns of a row type, each as alias.name; with no alias, bare. */
extern List *clause_columns(const char *alias, TupleDesc desc, const List *columns);

/* The rest take such lists, and the row type and columns that give their types. */
extern char *clause_equal(const List *left, const List *right, TupleDesc desc, const List *columns);
extern char *clause_not_distinct(const List *left, const List *right, TupleDesc desc,
                                 const List *columns);
extern char *clause_any_null(const List *items);
extern char *clause_each(const List *items, const char *suffix, const char *separator);
extern char *clause_assign(const List *columns, const List *values);
extern char *clause_same(const List *left, const List *right);
extern char *clause_digest(const List *items);
extern char *clause_constrained_table(Oid relid);
extern const char *clause_returning(const char *alias, TupleDesc columns);
extern char *clause_type(Oid type);

/* The default equality of a type; it must have one. */
extern Oid type_equality(Oid type);

#endif
