/* Row-local rules, and the push, applied to chunks in memory. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"

#include "ledger/place.h"
#include "rule/row_rule.h"

/* Compiles a rule for the pass. */
RowRule *
row_rule_compile(const Workbench *bench, const Rule *rule, const char **barrier)
{
	const RuleShape *shape = rule_shape(rule);
	int count = list_length(shape->written);
	const RowView *view;
	RowRule *compiled;

	*barrier = "it adds rows";
	if (rule->type == RULE_INSERT)
		return NULL;
	view = row_view_compile(bench, shape->view, shape->written_from);
	*barrier = view->barrier ? view->barrier : spelling_barrier(bench, rule);
	if (*barrier != NULL)
		return NULL;

	compiled = palloc0(sizeof(RowRule));
	compiled->rule = rule;
	compiled->view = view;
	compiled->written = shape->written;
	compiled->assignments = palloc(sizeof(Assignment) * count);
	compiled->new_values = palloc(sizeof(Datum) * count);
	compiled->new_nulls = palloc(sizeof(bool) * count);
	compiled->context = CreateStandaloneExprContext();
	for (int i = 0; i < count; i++)
		compiled->assignments[i] = assignment_of_rule(
			rule, TupleDescAttr(shape->view_columns, list_nth_int(shape->written_from, i)),
			TupleDescAttr(bench->columns, list_nth_int(shape->written, i)));
	return compiled;
}

/* Gives a row its new values, all computed from the old ones. Returns whether any differs. */
static bool
update_row(RowRule *rule, Chunk *chunk, int row)
{
	Datum *values = chunk_values(chunk, row);
	bool *nulls = chunk_nulls(chunk, row);
	bool changed = false;

	for (int i = 0; i < rule->view->noutputs; i++)
	{
		rule->new_values[i] = row_view_output(rule->view, i, rule->context, &rule->new_nulls[i]);
		assignment_convert(&rule->assignments[i], &rule->new_values[i], &rule->new_nulls[i]);
	}
	MemoryContextSwitchTo(chunk->memory);
	for (int i = 0; i < rule->view->noutputs; i++)
	{
		int column = list_nth_int(rule->written, i);
		Form_pg_attribute attr = TupleDescAttr(chunk->desc, column);
		bool isnull = rule->new_nulls[i];

		if (isnull == nulls[column] &&
		    (isnull ||
		     datum_image_eq(rule->new_values[i], values[column], attr->attbyval, attr->attlen)))
			continue;
		values[column] = isnull ? 0 : datumCopy(rule->new_values[i], attr->attbyval, attr->attlen);
		nulls[column] = isnull;
		changed = true;
	}
	MemoryContextSwitchTo(rule->context->ecxt_per_tuple_memory);
	return changed;
}

/* Applies a rule to each row of a chunk. The rows that it removes leave the chunk. */
void
row_rule_apply(RowRule *rule, Workbench *bench, Chunk *chunk)
{
	RuleType type = rule->rule->type;
	MemoryContext caller;
	int kept = 0;

	if (type == RULE_MOVE && rule->mover == NULL)
		rule->mover = mover_create(bench, rule->rule, bench->columns);
	caller = MemoryContextSwitchTo(rule->context->ecxt_per_tuple_memory);
	for (int row = 0; row < chunk->nrows; row++)
	{
		bool selected;

		CHECK_FOR_INTERRUPTS();
		current_place.row = chunk_row_number(chunk, row);
		rule->context->ecxt_scantuple = chunk_slot(chunk, row);
		selected = ExecQual(rule->view->filter, rule->context);
		if (type == RULE_UPDATE)
			rule->effect.changed += selected && update_row(rule, chunk, row);
		else if (!selected)
			chunk_copy_row(chunk, kept++, chunk, row);
		else if (type == RULE_MOVE)
			mover_put(rule->mover, chunk_values(chunk, row), chunk_nulls(chunk, row));
	}
	MemoryContextSwitchTo(caller);
	ResetExprContext(rule->context);
	if (type != RULE_UPDATE)
	{
		rule->effect.vanished += chunk->nrows - kept;
		chunk->nrows = kept;
	}
}

/* Ends a rule's pass. */
void
row_rule_finish(RowRule *rule)
{
	if (rule->mover != NULL)
		mover_finish(rule->mover);
}

/* Computes the push view's rows. */
void
push_rows(const RowView *push, ExprContext *context, const Chunk *staged, Chunk *pushed)
{
	MemoryContext caller = MemoryContextSwitchTo(pushed->memory);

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
}
