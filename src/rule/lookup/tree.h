/*
 * Query trees for look-ups. A column of an outer row stands in them as a PARAM_EXTERN, which means
 * the same at any depth of subqueries.
 */
#ifndef WINNOW_TREE_H
#define WINNOW_TREE_H

#include "nodes/parsenodes.h"

/* Returns what replaces a Var or a Param, or NULL to keep it. It may hold Vars of level 0. */
typedef Node *(*Replacement)(Node *node, void *arg);

/* Copies an expression or a list, with its own Vars and all PARAM_EXTERNs replaced. */
extern Node *tree_replace(Node *expression, Replacement replacement, void *arg);

/* The distinct PARAM_EXTERNs in an expression. */
extern List *tree_parameters(Node *expression);

extern Param *parameter_create(int id, const Node *like);

/* A SELECT with no columns and no FROM. */
extern Query *select_create(void);
extern void select_add_column(Query *select, Node *expression);
extern void select_add_condition(Query *select, Node *condition);

/* Puts the last entry of the range table in the FROM list. */
extern void select_add_from(Query *select);

/* Puts a subquery in the FROM list, and returns a Var for each of its columns. */
extern List *select_add_subquery(Query *select, Query *subquery, bool is_lateral);

extern Node *bigint_constant(int64 value);

/* A copy of a query with its views and row security expanded, and its tables locked. */
extern Query *select_rewrite(const Query *select);

#endif
