/* Between the files of this folder. */
#ifndef WINNOW_LOOKUP_STATE_H
#define WINNOW_LOOKUP_STATE_H

#include "rule/lookup/lookups.h"
#include "rule/lookup/table.h"

typedef enum MatchKind
{
	MATCH_VALUE, /* a subquery with at most one row */
	MATCH_EXISTS,
	MATCH_JOIN,
	MATCH_LEFT_JOIN
} MatchKind;

/* The rows of another table that match the outer row. Conditions are lists of ExprState. */
typedef struct Match
{
	MatchKind kind;
	Lookups *lookups;
	Query *select; /* its keys' columns and the others that are used, under its own conditions */
	LookupQuery query;
	List *gate;     /* conditions on the outer row alone */
	List *keys;     /* of ExprState */
	List *residual; /* conditions on both rows, other than the keys */
	List *after;    /* a left join's conditions in WHERE */
	ExprState *value;
	int16 value_length;
	bool value_is_by_value;

	LookupTable *table; /* opened by the first row that needs it */
	MemoryContext scratch;
	Datum *key_values;
	bool *key_nulls;
	bool has_rows_left;
	bool has_matched;
	const TupleTableSlot *row; /* NULL for a left join's row of nulls */
} Match;

/*
 * What a PARAM_EXTERN stands for: a column of the stage, a column of a match, or a match's value.
 */
typedef struct Parameter
{
	Param *node;
	Match *match;
	Var *column;  /* as the match's query, or an expression on a chunk, names it */
	int position; /* among the match's columns, once it is used; else -1 */
} Parameter;

struct Lookups
{
	const Stage *stage;
	Query *view;
	int stage_index;
	Verdict *verdict;
	List *parameters; /* by their ids, from 1 */
	ParamListInfo hooks;
	List *matches;    /* all of them */
	Match **joined;   /* by the index in the view's range table */
	List *conditions; /* on the stage row, with subqueries */
	List *joins;      /* in their order */

	MemoryContext memory;
	Snapshot snapshot;
	ResourceOwner owner;
};

static inline Parameter *
parameter_of(const Lookups *lookups, const Param *node)
{
	return list_nth(lookups->parameters, node->paramid - 1);
}

/* Notes the first reason. */
static inline void
lookups_refuse(const Lookups *lookups, const char *why)
{
	if (lookups->verdict->barrier == NULL)
		lookups->verdict->barrier = why;
}

/* Notes a reason why the view might see, or do, more than a pass allows. */
static inline void
lookups_doubt(const Lookups *lookups, const char *why)
{
	if (!lookups->verdict->needs_no_proof)
		lookups_refuse(lookups, why);
}

/* evaluate.c: sets the steps that evaluate parameters. */
extern void evaluate_parameters_by(Lookups *lookups);

/* proof.c: notes in the verdict what a match's query reads and calls. */
extern void prove_match(Match *match);

/* match.c, whose expressions are bound ones */
extern Match *match_create(Lookups *lookups, MatchKind kind, Query *select);
extern Param *bind_column(Lookups *lookups, Match *match, Var *column);
extern bool match_compile(Match *match, const List *conditions);
extern void match_finish(Match *match);
extern Node *plan_expression(Lookups *lookups, Node *expression);
extern ExprState *compile_planned(Lookups *lookups, Node *planned);
extern List *compile_conditions(Lookups *lookups, const List *conditions);
extern List *split_conditions(Node *condition);

#endif
