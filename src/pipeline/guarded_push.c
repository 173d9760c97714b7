/* A push that goes on after a data error in a field. */
#include "postgres.h"

#include "miscadmin.h"

#include "catalog/mapping.h"
#include "ledger/place.h"
#include "pg/relation.h"
#include "pipeline/guarded_push.h"

typedef struct PushedField
{
	bool rejects;
	const char *check; /* NULL for a value map's legacy value, which fails with its field */
	const char *path;  /* the column that it fills, else its own name */
	RowSet *failed;
} PushedField;

struct GuardedPush
{
	FindingSink filter;
	FindingSink *next;
	const Stage *stage;
	int nfields;
	PushedField *fields;
	ExprContext *context;
};

/* One chunk's work. A step is one computed field of one row. */
typedef struct Pushing
{
	const GuardedPush *push;
	const RowView *view;
	const RowErrors *errors;
	const Chunk *staged;
	Chunk *pushed;
	int ncomputed;
	int *computed;
} Pushing;

typedef struct PushStream
{
	RowStream stream;
	GuardedPush *push;
	RowView *view;
	const RowErrors *errors;
	const RowSet *only;
	RowStream *rows;
	Chunk *staged;
} PushStream;

bool
mappings_reject_errors(const List *mappings)
{
	ListCell *cell;

	foreach (cell, mappings)
		if (((const Mapping *) lfirst(cell))->on_error == ON_ERROR_REJECT)
			return true;
	return false;
}

static void
filter_finding(FindingSink *sink, const Finding *finding)
{
	const GuardedPush *push = (GuardedPush *) sink;

	for (int i = 0; finding->path != NULL && i < push->nfields; i++)
		if (rowset_has(push->fields[i].failed, finding->row_number) &&
		    strcmp(finding->kind, "required") == 0 &&
		    strcmp(finding->path, push->fields[i].path) == 0)
			return;
	push->next->add(push->next, finding);
}

GuardedPush *
guarded_push_create(const Stage *stage, const Binding *binding, const List *mappings)
{
	GuardedPush *push = palloc(sizeof(GuardedPush));
	int nfields = binding->fields->natts;
	ListCell *cell;

	*push = (GuardedPush){.filter = {filter_finding},
	                      .stage = stage,
	                      .nfields = nfields,
	                      .fields = palloc(sizeof(PushedField) * nfields),
	                      .context = CreateStandaloneExprContext()};
	for (int i = 0; i < nfields; i++)
	{
		int column = binding_column_of(binding, i);

		push->fields[i] = (PushedField){.path = column >= 0 ? desc_name(binding->columns, column)
		                                                    : desc_name(binding->fields, i),
		                                .failed = rowset_create()};
	}
	foreach (cell, mappings)
	{
		const Mapping *mapping = lfirst(cell);
		int field = desc_find(binding->fields, mapping->field);
		int legacy =
			mapping->value_map ? desc_find(binding->fields, mapping_legacy_field(mapping)) : -1;

		if (mapping->on_error != ON_ERROR_REJECT || field < 0)
			continue;
		push->fields[field].rejects = true;
		push->fields[field].check = psprintf("%s.%s", mapping->field, KIND_RULE);
		if (legacy >= 0)
			push->fields[legacy].rejects = true;
	}
	return push;
}

FindingSink *
guarded_push_filter(GuardedPush *push, FindingSink *sink)
{
	push->next = sink;
	return &push->filter;
}

static void
compute_field(void *arg, int n)
{
	const Pushing *pushing = arg;
	int row = n / pushing->ncomputed;
	int field = pushing->computed[n % pushing->ncomputed];
	ExprContext *context = pushing->push->context;

	CHECK_FOR_INTERRUPTS();
	current_place.row = chunk_row_number(pushing->staged, row);
	context->ecxt_scantuple = chunk_slot(pushing->staged, row);
	chunk_values(pushing->pushed, row)[field] =
		row_view_output(pushing->view, field, context, &chunk_nulls(pushing->pushed, row)[field]);
}

static bool
fail_field(void *arg, int n, const ErrorData *error)
{
	const Pushing *pushing = arg;
	const RowErrors *errors = pushing->errors;
	int row = n / pushing->ncomputed;
	int position = pushing->computed[n % pushing->ncomputed];
	const PushedField *field = &pushing->push->fields[position];
	int64 number = chunk_row_number(pushing->staged, row);
	bool is_told = errors == NULL || rowset_has(errors->rows, number);

	if (!is_told && !field->rejects)
		return false;
	chunk_values(pushing->pushed, row)[position] = 0;
	chunk_nulls(pushing->pushed, row)[position] = true;
	rowset_add(field->failed, number);
	if (!is_told && field->check != NULL)
		errors->sink->add(errors->sink,
		                  &(Finding){number, SEVERITY_ERROR, field->check, field->path, KIND_RULE,
		                             NULL, NULL, psprintf("%s: %s", field->path, error->message)});
	return true;
}

void
guarded_push_rows(GuardedPush *push, const RowView *view, const RowErrors *errors,
                  const Chunk *staged, Chunk *pushed)
{
	Pushing pushing = {push, view, errors, staged, pushed, 0, NULL};
	MemoryContext caller;

	row_view_enter(view);
	chunk_reset(pushed);
	caller = MemoryContextSwitchTo(pushed->memory);
	pushing.computed = palloc(sizeof(int) * view->noutputs);
	for (int field = 0; field < view->noutputs; field++)
	{
		if (view->outputs[field] != NULL)
			pushing.computed[pushing.ncomputed++] = field;
		for (int row = 0; view->outputs[field] == NULL && row < staged->nrows; row++)
		{
			chunk_values(pushed, row)[field] = chunk_values(staged, row)[view->copies[field]];
			chunk_nulls(pushed, row)[field] = chunk_nulls(staged, row)[view->copies[field]];
		}
	}
	row_view_guard(view, &(GuardedSteps){compute_field, fail_field, &pushing},
	               staged->nrows * pushing.ncomputed);
	pushed->nrows = staged->nrows;
	MemoryContextSwitchTo(caller);
	row_view_leave(view);
}

static bool
stream_next(RowStream *stream, Chunk *pushed)
{
	const PushStream *self = (PushStream *) stream;
	Chunk *staged = self->staged;

	while (self->rows->next(self->rows, staged))
	{
		int kept = 0;

		for (int row = 0; row < staged->nrows; row++)
			if (self->only == NULL || rowset_has(self->only, chunk_row_number(staged, row)))
				chunk_copy_row(staged, kept++, staged, row);
		staged->nrows = kept;
		if (kept == 0)
			continue;
		guarded_push_rows(self->push, self->view, self->errors, staged, pushed);
		return true;
	}
	chunk_reset(pushed);
	return false;
}

static void
stream_close(RowStream *stream)
{
	const PushStream *self = (PushStream *) stream;

	row_view_end(self->view);
	self->rows->close(self->rows);
	chunk_free(self->staged);
}

RowStream *
guarded_push_stream(GuardedPush *push, RowView *view, const RowErrors *errors, const RowSet *only)
{
	PushStream *self = palloc(sizeof(PushStream));

	*self = (PushStream){
		{stream_next, stream_close},       push, view, errors, only, stage_rows(push->stage),
		chunk_create(push->stage->columns)};
	row_view_begin(view);
	return &self->stream;
}
