/* A view's rows, worked out from its table's rows as a pass writes them. */
#include "postgres.h"

#include "access/attmap.h"

#include "pg/relation.h"
#include "pg/table.h"
#include "report/evidence/tap.h"
#include "rule/row_view.h"

struct Tap
{
	const RowView *view;
	ExprContext *context;
	TupleTableSlot *row;
};

/* A table as a view of itself. */
static RowView *
whole_table(const Stage *stage, TupleDesc columns)
{
	RowView *view = palloc0(sizeof(RowView));

	view->is_portable = true;
	view->noutputs = columns->natts;
	view->outputs = palloc0(sizeof(ExprState *) * columns->natts);
	view->copies = palloc(sizeof(int) * columns->natts);
	for (int i = 0; i < columns->natts; i++)
		view->copies[i] = stage->positions->attnums[i] - 1;
	return view;
}

/* Makes a tap on a table, for a view that depends on its row alone. */
static Tap *
tap_create(const Stage *stage, Oid relid)
{
	TupleDesc columns = relation_columns(relid);
	List *outputs = desc_all(columns);
	const RowView *view;
	Tap *tap;

	if (list_length(outputs) < columns->natts)
		return NULL;
	view = relid == stage->relid ? whole_table(stage, columns)
	                             : row_view_compile_unnumbered(stage, relid, outputs);
	if (view->barrier != NULL || !view->is_portable)
		return NULL;
	tap = palloc(sizeof(Tap));
	*tap = (Tap){view, CreateStandaloneExprContext(),
	             ExecStoreVirtualTuple(MakeSingleTupleTableSlot(columns, &TTSOpsVirtual))};
	return tap;
}

/* Taps the stage. */
Tap *
tap_on_stage(const Input *input, Oid relid)
{
	return tap_create(input->stage, relid);
}

/* Are two settings the same, or both unset? */
static bool
same_setting(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

/* Taps the target. Only the columns that fields fill are known before the insert. */
Tap *
tap_on_target(const Input *input, Oid relid)
{
	const Binding *binding = input->binding;
	const Settings *here = &input->source->settings;
	const Settings *there = &input->context->target->settings;
	Stage stage = {.source = input->source,
	               .relid = binding->relid,
	               .columns = binding->columns,
	               .positions = make_attrmap(binding->columns->natts)};
	Bitmapset *read;

	if (!same_setting(here->date_style, there->date_style) ||
	    !same_setting(here->time_zone, there->time_zone) || !table_is_empty(binding->relid))
		return NULL;
	for (int i = 0; i < binding->columns->natts; i++)
		stage.positions->attnums[i] = (AttrNumber) (i + 1);
	read = relid == binding->relid
	           ? bms_add_range(NULL, 0, binding->columns->natts - 1)
	           : view_columns_read(&stage, relid, desc_all(relation_columns(relid)));
	for (int column = -1; (column = bms_next_member(read, column)) >= 0;)
		if (!list_member_int(binding->supplied, column))
			return NULL;
	return tap_create(&stage, relid);
}

/* Gives a row to the view. */
void
tap_row(const Tap *tap, const Chunk *chunk, int row, SqlRowFunction function, void *arg)
{
	MemoryContext caller = MemoryContextSwitchTo(tap->context->ecxt_per_tuple_memory);

	tap->context->ecxt_scantuple = chunk_slot(chunk, row);
	if (ExecQual(tap->view->filter, tap->context))
	{
		for (int i = 0; i < tap->view->noutputs; i++)
			tap->row->tts_values[i] =
				row_view_output(tap->view, i, tap->context, &tap->row->tts_isnull[i]);
		function(tap->row, arg);
	}
	MemoryContextSwitchTo(caller);
	ResetExprContext(tap->context);
}
