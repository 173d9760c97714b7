/* Users' SQL expressions, and the proof that one sees nothing but its row. */
#ifndef WINNOW_EXPRESSION_H
#define WINNOW_EXPRESSION_H

#include "nodes/execnodes.h"
#include "nodes/parsenodes.h"

/* Refuses anything but one expression. Returns it in parentheses, safe to put in a statement. */
extern char *expression_enclose(const char *what, const char *sql);

/* NULL if a planned expression can read no table and has no effects; else why that is unproven. */
extern const char *expression_why_not_local(Node *expression);

/* The same for a rule, which trusts IMMUTABLE in any language, and has parameters for look-ups. */
extern const char *expression_why_barrier(Node *expression);
extern const char *function_why_barrier(Oid function);

/* Why a view's query is more than a filter and a projection of its FROM, or NULL. */
extern const char *query_why_not_plain(const Query *query);

/* Sorts planned conditions in place, into the order in which a scan would test them. */
extern List *conditions_order(List *clauses);

extern bool function_is_interpreted(Oid function);

/*
 * Does an expression or a query call a function in SQL or a procedural language? One that is called
 * immutable may still read its session's settings. Ask before planning, which folds such calls.
 */
extern bool expression_calls_user_code(Node *expression);

/* Counted from 0. The whole row and the system columns are negative. */
extern List *expression_columns(Node *expression);

#endif
