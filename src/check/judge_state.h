/* The inside of a judge, for the files that make it up. */
#ifndef WINNOW_JUDGE_STATE_H
#define WINNOW_JUDGE_STATE_H

#include "nodes/execnodes.h"

#include "check/criterion.h"
#include "check/judge.h"
#include "value/convert.h"
#include "value/reader.h"

/* One of the target's own expressions, on the typed row. */
typedef struct Formula
{
	Expr *expression;
	List *inputs; /* the columns that it reads */
	CheckLabel label;
	const char *demand; /* what a row that fails it is told */
	ExprState *state;
	uint64 epoch; /* of the judge, when the state was made */
} Formula;

typedef struct TargetColumn
{
	CheckLabel label; /* of its conversion */
	const char *holder;
	bool is_known;
	bool is_kept; /* by a merge; it becomes known if a check asks for it */
	bool is_required;
	Converter *converter; /* if a field fills it */
	Formula *generation;
	Expr *default_expression; /* until it has been evaluated */
	NullableDatum constant;

	/* For each row of the chunk. A broken value is NULL because it could not be made. */
	const Refusal **refusals;
	bool *broken;
	bool any_refused;
	bool any_broken;
} TargetColumn;

typedef struct Partition Partition;

struct Judge
{
	const Binding *binding;
	MemoryContext memory;
	int ncolumns;
	TargetColumn *columns;
	Reader *fields;
	RowLayout layout;
	List *constraints; /* of Formula */
	Partition *partitions;
	List *remote_steps;       /* see judge_remote.c */
	List *kept;               /* the columns that are read from the target */
	const Absences *absences; /* if absent values are kept */
	KeyFinder key_finder;
	void *key_finder_arg;
	List *registered;
	List *set_checks;
	List *extras;
	Bitmapset *fields_used;
	List *columns_named; /* by registered checks */
	int check_count;
	bool calls_user_code; /* in any formula */

	/* The chunk being judged. Its findings wait, as the sink is no place for a subtransaction. */
	const Chunk *pushed;
	Chunk *typed;
	List *findings;
	FindingSink *sink; /* while no subtransaction of ours can be open */
	Cells *cells;
	const RowName *cells_of; /* if the cells are all of its values */
	ExprContext *context;
	uint64 epoch;
};

/* judge_finding.c */
extern void judge_report(Judge *judge, int row, const CheckLabel *label, const char *value,
                         const char *message);
extern char *judge_field_text(Judge *judge, int field, int row);
extern char *judge_column_text(Judge *judge, int column, int row);
extern bool judge_any_broken(const Judge *judge, const List *columns, int row);

/* judge_formula.c. A formula is NULL if it reads a column that is not known. */
extern Formula *formula_create(Judge *judge, Expr *expression, const char *name);
extern void formula_begin(void *judge);
extern NullableDatum formula_value(Judge *judge, Formula *formula, int row);
extern void formula_report(Judge *judge, const Formula *formula, int row, const char *problem);
extern bool formula_threw(Judge *judge, const Formula *formula, int row, const ErrorData *error);
extern void formula_test(Judge *judge, Formula *formula, int row);
extern void formula_run(Judge *judge, Formula *formula, int position);

/* judge_constraint.c */
extern List *constraints_add(Judge *judge, List *constraints, Node *expression, const char *name,
                             const char *demand);
extern List *table_constraints(Judge *judge, Relation part, Relation root);

/* judge_table.c */
extern void table_prepare(Judge *judge);
extern NullableDatum table_default(Judge *judge, int column);
extern void table_convert(Judge *judge);
extern void table_check(Judge *judge);

/* judge_kept.c */
extern void kept_prepare(Judge *judge, Relation table);
extern void kept_use(Judge *judge, int column);
extern void kept_fill(Judge *judge);

/* judge_remote.c */
extern void remote_prepare(Judge *judge);
extern void remote_convert(Judge *judge);
extern List *remote_constraints(Judge *judge, Relation part);

/* judge_partition.c */
extern Partition *partitions_prepare(Judge *judge, Relation root);
extern List *partitions_constraints(const Partition *node);
extern void partitions_check(Judge *judge);

/* registered_compile.c and registered_run.c */
extern void registered_add(Judge *judge, const CheckDef *check);
extern void registered_check(Judge *judge);
extern void registered_filter(Judge *judge, const SetCheckDef *set, bool *results);

/* check_read.c */
extern char *check_title(const Target *target, const char *name);
extern List *checks_get(const Target *target);

/* A judge with the target's own checks alone. */
extern Judge *judge_create_bare(const Binding *binding);

#endif
