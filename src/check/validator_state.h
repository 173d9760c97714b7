/* The inside of a validator, for the files that make it up. */
#ifndef WINNOW_VALIDATOR_STATE_H
#define WINNOW_VALIDATOR_STATE_H

#include "nodes/execnodes.h"

#include "check/predicate.h"
#include "check/validator.h"
#include "value/convert.h"
#include "value/reader.h"

/* One of the target's own expressions, on the typed row. */
typedef struct ConstraintExpr
{
	Expr *expression;
	List *inputs; /* the columns that it reads */
	CheckLabel label;
	const char *demand; /* what a row that fails it is told */
	ExprState *state;
	uint64 epoch; /* of the validator, when the state was made */
} ConstraintExpr;

typedef struct TargetColumn
{
	CheckLabel label; /* of its conversion */
	const char *holder;
	bool is_known;
	bool is_kept; /* by a merge; it becomes known if a check asks for it */
	bool is_required;
	Converter *converter; /* if a field fills it */
	ConstraintExpr *generation;
	Expr *default_expression; /* until it has been evaluated */
	NullableDatum constant;

	/* For each row of the chunk. A broken value is NULL because it could not be made. */
	const Refusal **refusals;
	bool *broken;
	bool any_refused;
	bool any_broken;
} TargetColumn;

typedef struct Partition Partition;

struct Validator
{
	const Binding *binding;
	MemoryContext memory;
	int ncolumns;
	TargetColumn *columns;
	Reader *fields;
	RowLayout layout;
	List *constraints; /* of ConstraintExpr */
	Partition *partitions;
	List *remote_steps;       /* see validator_remote.c */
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
	bool calls_user_code; /* in any expression */

	/* The chunk being checked. Its findings wait, as the sink is no place for a subtransaction. */
	const Chunk *pushed;
	Chunk *typed;
	List *findings;
	FindingSink *sink; /* while no subtransaction of ours can be open */
	Cells *cells;
	const RowName *cells_of; /* if the cells are all of its values */
	ExprContext *context;
	uint64 epoch;
};

/* validator_finding.c */
extern void validator_report(Validator *validator, int row, const CheckLabel *label,
                             const char *value, const char *message);
extern char *validator_field_text(Validator *validator, int field, int row);
extern char *validator_column_text(Validator *validator, int column, int row);
extern bool validator_any_broken(const Validator *validator, const List *columns, int row);

/* validator_expression.c. An expression is NULL if it reads a column that is not known. */
extern ConstraintExpr *constraint_expr_create(Validator *validator, Expr *expression,
                                              const char *name);
extern void constraint_expr_begin(void *validator);
extern NullableDatum constraint_expr_value(Validator *validator, ConstraintExpr *constraint,
                                           int row);
extern void constraint_expr_report(Validator *validator, const ConstraintExpr *constraint, int row,
                                   const char *problem);
extern bool constraint_expr_threw(Validator *validator, const ConstraintExpr *constraint, int row,
                                  const ErrorData *error);
extern void constraint_expr_test(Validator *validator, ConstraintExpr *constraint, int row);
extern void constraint_expr_run(Validator *validator, ConstraintExpr *constraint, int position);

/* validator_constraint.c */
extern List *constraints_add(Validator *validator, List *constraints, Node *expression,
                             const char *name, const char *demand);
extern List *table_constraints(Validator *validator, Relation part, Relation root);

/* validator_table.c */
extern void table_prepare(Validator *validator);
extern NullableDatum table_default(Validator *validator, int column);
extern void table_convert(Validator *validator);
extern void table_check(Validator *validator);

/* validator_kept.c */
extern void kept_prepare(Validator *validator, Relation table);
extern void kept_use(Validator *validator, int column);
extern void kept_fill(Validator *validator);

/* validator_remote.c */
extern void remote_prepare(Validator *validator);
extern void remote_convert(Validator *validator);
extern List *remote_constraints(Validator *validator, Relation part);

/* validator_partition.c */
extern Partition *partitions_prepare(Validator *validator, Relation root);
extern List *partitions_constraints(const Partition *node);
extern void partitions_check(Validator *validator);

/* registered_compile.c and registered_run.c */
extern void registered_add(Validator *validator, const CheckDef *check);
extern void registered_check(Validator *validator);
extern void registered_filter(Validator *validator, const SetCheckDef *set, bool *results);

/* check_read.c */
extern char *check_title(const Target *target, const char *name);
extern List *checks_get(const Target *target);

/* A validator with the target's own checks alone. */
extern Validator *validator_create_bare(const Binding *binding);

#endif
