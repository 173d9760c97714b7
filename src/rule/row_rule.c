/* Row-local rules, and the push, applied to chunks in memory. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "ledger/place.h"
#include "rule/row_rule.h"

/* A rule's work on one chunk. */
typedef struct Applying
{
	RowRule *rule;
	Chunk *chunk;
	const RowErrors *errors;
	int kept; /* by a rule that removes rows */
} Applying;

typedef RowView *(*ViewCompiler)(const Stage *stage, Oid view, const List *outputs);

static RowRule *
compile_rule(const Stage *stage, const Rule *rule, ViewCompiler compile_view, const char **barrier)
{
	const RuleShape *shape = rule_shape(rule);
	int count = list_length(shape->written);
	RowView *view;
	RowRule *compiled;

	*barrier = "it adds rows";
	if (rule->type == RULE_INSERT)
		return NULL;
	view = compile_view(stage, shape->view, shape->written_from);
	*barrier = view->barrier ? view->barrier : spelling_barrier(stage, rule);
	if (*barrier != NULL)
		return NULL;

	compiled = palloc0(sizeof(RowRule));
	compiled->rule = rule;
	compiled->view = view;
	compiled->written = shape->written;
	compiled->assignments = palloc(sizeof(Assignment) * count);
	compiled->new_values = palloc(sizeof(Datum) * count);
	compiled->new_nulls = palloc(sizeof(bool) * count);
	if (strcmp(rule->search_path, rule->source->settings.search_path) != 0)
		compiled->search_path = rule->search_path;
	compiled->context = CreateStandaloneExprContext();
	for (int i = 0; i < count; i++)
		compiled->assignments[i] = assignment_of_rule(
			rule, TupleDescAttr(shape->view_columns, list_nth_int(shape->written_from, i)),
			TupleDescAttr(stage->columns, list_nth_int(shape->written, i)));
	return compiled;
}

RowRule *
row_rule_compile(const Stage *stage, const Rule *rule, const char **barrier)
{
	return compile_rule(stage, rule, row_view_compile_for_pass, barrier);
}

RowRule *
row_rule_compile_unproven(const Stage *stage, const Rule *rule, const char **barrier)
{
	return compile_rule(stage, rule, row_view_compile_unproven, barrier);
}

static inline Datum
new_value(const RowRule *rule, int n, bool *isnull)
{
	Datum value = row_view_output(rule->view, n, rule->context, isnull);

	assignment_convert(&rule->assignments[n], &value, isnull);
	return value;
}

/* Is a value the same, byte for byte, as a new value of the rule? */
static inline bool
is_new_value(const RowRule *rule, int n, Form_pg_attribute attr, Datum value, bool isnull)
{
	return isnull == rule->new_nulls[n] &&
	       (isnull || datum_image_eq(rule->new_values[n], value, attr->attbyval, attr->attlen));
}

/* Raises unless each further result of the view's joins has the values of the first. */
static void
require_one_result(RowRule *rule, const Chunk *chunk)
{
	/* A joined row lasts only until the next is read. */
	for (int i = 0; i < rule->view->noutputs; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(chunk->desc, list_nth_int(rule->written, i));

		if (!rule->new_nulls[i])
			rule->new_values[i] = datumCopy(rule->new_values[i], attr->attbyval, attr->attlen);
	}
	while (lookups_next(rule->view->lookups, rule->context))
		for (int i = 0; i < rule->view->noutputs; i++)
		{
			bool isnull;
			Datum value = new_value(rule, i, &isnull);

			if (!is_new_value(rule, i, TupleDescAttr(chunk->desc, list_nth_int(rule->written, i)),
			                  value, isnull))
				rule_refuse_two_results(rule->rule,
				                        psprintf(ROW_NUMBER " = " INT64_FORMAT, current_place.row));
		}
}

void
rule_refuse_two_results(const Rule *rule, const char *key)
{
	ereport(
		ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
		errmsg("view %s gives the row with %s two different sets of new values", rule->view, key),
		errhint("A join in the view matches the row more than once."));
}

/* Gives a row its new values, all computed from the old ones. Returns whether any differs. */
static bool
update_row(RowRule *rule, Chunk *chunk, int row)
{
	Datum *values = chunk_values(chunk, row);
	bool *nulls = chunk_nulls(chunk, row);
	bool changed = false;

	for (int i = 0; i < rule->view->noutputs; i++)
		rule->new_values[i] = new_value(rule, i, &rule->new_nulls[i]);
	if (rule->view->lookups != NULL && lookups_select_rows(rule->view->lookups))
		require_one_result(rule, chunk);
	for (int i = 0; i < rule->view->noutputs; i++)
	{
		int column = list_nth_int(rule->written, i);

		if (is_new_value(rule, i, TupleDescAttr(chunk->desc, column), values[column],
		                 nulls[column]))
			continue;
		nulls[column] = rule->new_nulls[i];
		values[column] = nulls[column] ? 0 : chunk_keep(chunk, column, rule->new_values[i]);
		changed = true;
	}
	return changed;
}

static inline void
keep_row(Applying *applying, int row)
{
	if (applying->rule->rule->type != RULE_UPDATE)
		chunk_copy_row(applying->chunk, applying->kept++, applying->chunk, row);
}

static inline void
apply_to_row(void *arg, int row)
{
	Applying *applying = arg;
	RowRule *rule = applying->rule;
	const RowView *view = rule->view;
	Chunk *chunk = applying->chunk;

	CHECK_FOR_INTERRUPTS();
	current_place.row = chunk_row_number(chunk, row);
	rule->context->ecxt_scantuple = chunk_slot(chunk, row);
	if ((applying->errors != NULL && rowset_has(applying->errors->rows, current_place.row)) ||
	    !ExecQual(view->filter, rule->context) ||
	    (view->lookups != NULL && !lookups_first(view->lookups, rule->context)))
		keep_row(applying, row);
	else if (rule->rule->type == RULE_UPDATE)
		rule->effect.changed += update_row(rule, chunk, row);
	else if (rule->rule->type == RULE_MOVE)
		mover_put(rule->mover, chunk_values(chunk, row), chunk_nulls(chunk, row));
}

/* The row stays as the rule found it. */
static bool
reject_row(void *arg, int row, const ErrorData *error)
{
	Applying *applying = arg;
	const RowErrors *errors = applying->errors;
	const char *name = applying->rule->rule->name;
	int64 number = chunk_row_number(applying->chunk, row);

	rowset_add(errors->rows, number);
	errors->sink->add(errors->sink,
	                  &(Finding){number, SEVERITY_ERROR, name, NULL, KIND_RULE, NULL, NULL,
	                             psprintf("rule \"%s\": %s", name, error->message)});
	keep_row(applying, row);
	return true;
}

/* Applies a rule to each row of a chunk. The rows that it removes leave the chunk. */
void
row_rule_apply(RowRule *rule, Stage *stage, Chunk *chunk, const RowErrors *errors)
{
	Applying applying = {rule, chunk, errors, 0};
	SavedUserContext saved_user = {0};
	MemoryContext caller;

	if (rule->search_path != NULL)
		saved_user = user_context_enter_path(rule->search_path);
	if (rule->rule->type == RULE_MOVE && rule->mover == NULL)
		rule->mover = mover_create(stage, rule->rule, stage->columns);
	row_view_enter(rule->view);
	caller = MemoryContextSwitchTo(rule->context->ecxt_per_tuple_memory);
	if (rule->rule->on_error == ON_ERROR_REJECT)
		row_view_guard(rule->view, &(GuardedSteps){apply_to_row, reject_row, &applying},
		               chunk->nrows);
	else
		for (int row = 0; row < chunk->nrows; row++)
			apply_to_row(&applying, row);
	MemoryContextSwitchTo(caller);
	ResetExprContext(rule->context);
	row_view_leave(rule->view);
	if (rule->search_path != NULL)
		user_context_leave(saved_user);
	if (rule->rule->type != RULE_UPDATE)
	{
		rule->effect.vanished += chunk->nrows - applying.kept;
		chunk->nrows = applying.kept;
	}
}

/* Ends a rule's pass. */
void
row_rule_finish(RowRule *rule)
{
	row_view_end(rule->view);
	if (rule->mover != NULL)
		mover_finish(rule->mover);
}

static RowView *
require_every_row(RowView *push)
{
	if (push->barrier == NULL &&
	    (push->filter != NULL || (push->lookups != NULL && lookups_select_rows(push->lookups))))
		push->barrier = "its view has a condition";
	return push;
}

RowView *
push_compile(const Stage *stage, Oid view, const List *outputs)
{
	return require_every_row(row_view_compile_for_pass(stage, view, outputs));
}

RowView *
push_compile_unproven(const Stage *stage, Oid view, const List *outputs)
{
	return require_every_row(row_view_compile_unproven(stage, view, outputs));
}

/* Computes the push view's rows. */
void
push_rows(const RowView *push, ExprContext *context, const Chunk *staged, Chunk *pushed)
{
	MemoryContext caller;

	row_view_enter(push);
	caller = MemoryContextSwitchTo(pushed->memory);
	chunk_reset(pushed);
	for (int row = 0; row < staged->nrows; row++)
	{
		Datum *values = chunk_values(pushed, row);
		bool *nulls = chunk_nulls(pushed, row);

		CHECK_FOR_INTERRUPTS();
		current_place.row = chunk_row_number(staged, row);
		context->ecxt_scantuple = chunk_slot(staged, row);
		for (int i = 0; i < push->noutputs; i++)
			values[i] = row_view_output(push, i, context, &nulls[i]);
	}
	pushed->nrows = staged->nrows;
	MemoryContextSwitchTo(caller);
	row_view_leave(push);
}
