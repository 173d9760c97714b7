/* Keeping the values that cross-row rules gave to rejected rows, and giving them again. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "correction/cross_row_values.h"
#include "ledger/kept_row.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pg/routine.h"
#include "pipeline/barrier.h"
#include "pipeline/observer.h"
#include "pipeline/rendering.h"

/* The columns of a change. One that is read back has is_fixed in place of the rule. */
enum
{
	VALUE_ROW,
	VALUE_RULE,
	VALUE_IS_FIXED = VALUE_RULE,
	VALUE_COLUMN,
	VALUE_OLD,
	VALUE_NEW
};

/* What observes one rule. */
typedef struct Watch
{
	const Input *input;
	const RowSet *only;
	Spool *values;
	Datum rule;
	Renderer *renderer;
	MemoryContext scratch;
} Watch;

typedef struct Hold
{
	const Input *input;
	const Rule *rule;
	MemoryContext scratch;
} Hold;

/* A value as the ledger keeps it. Text, which most are, needs no settings. */
static SqlArg
kept_value(const Watch *watch, RowImage image, int column)
{
	SqlArg kept = {TEXTOID, image.values[column], image.nulls[column]};
	SavedUserContext saved_user;

	if (kept.isnull || !OidIsValid(watch->renderer->outputs[column].fn_oid))
		return kept;
	saved_user = rendering_enter(watch->input->source);
	kept.value = PointerGetDatum(render_value(watch->renderer, column, kept.value));
	user_context_leave(saved_user);
	return kept;
}

static void
note_value(const Watch *watch, int64 row, const char *column, SqlArg old, SqlArg new)
{
	spool_put(watch->values,
	          (Datum[]){Int64GetDatum(row), watch->rule, CStringGetTextDatum(column), old.value,
	                    new.value},
	          (bool[]){false, false, false, old.isnull, new.isnull});
}

static void
note_change(const Change *change, void *arg)
{
	const Watch *watch = arg;
	TupleDesc columns = watch->input->stage->columns;
	MemoryContext caller;

	if (change->before.values == NULL ||
	    (watch->only ? !rowset_has(watch->only, change->row) : change->after.values == NULL))
		return;
	caller = MemoryContextSwitchTo(watch->scratch);
	if (change->after.values == NULL)
		note_value(watch, change->row, "", arg_text(NULL), arg_text(NULL));
	for (int i = 0; change->after.values != NULL && i < columns->natts - 1; i++)
		if (images_differ(columns, i, change->before, change->after))
			note_value(watch, change->row, desc_name(columns, i),
			           kept_value(watch, change->before, i), kept_value(watch, change->after, i));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(watch->scratch);
}

static Spool *
create_spool(const InputContext *context)
{
	MemoryContext caller = MemoryContextSwitchTo(context->memory);
	Spool *values = spool_create_for(context->keeper, "winnow_changes",
	                                 desc_of("row", INT8OID, "rule", TEXTOID, "column", TEXTOID,
	                                         "old", TEXTOID, "new", TEXTOID, NULL));

	MemoryContextSwitchTo(caller);
	return values;
}

Spool *
cross_row_values_watch(const Input *input, const RowSet *only)
{
	TupleDesc columns = input->stage->columns;
	Spool *values = NULL;
	ListCell *cell;

	foreach (cell, input->plan->rules)
	{
		PlannedRule *planned = lfirst(cell);
		Watch *watch;

		/* A row that is removed is not rejected. */
		if (!planned->is_cross_row ||
		    (only == NULL && planned->generated && planned->rule->type != RULE_UPDATE))
			continue;
		values = values ? values : create_spool(input->context);
		watch = palloc(sizeof(Watch));
		*watch = (Watch){
			input,
			only,
			values,
			CStringGetTextDatum(planned->rule->name),
			renderer_create(columns, columns->natts - 1),
			AllocSetContextCreate(CurrentMemoryContext, "winnow change", ALLOCSET_SMALL_SIZES)};
		observer_add(&planned->observer, input->stage, NULL, note_change, watch);
	}
	return values;
}

void
cross_row_values_store(Spool *values, int64 input_id, const RowSet *rows)
{
	Spool *chosen = spool_create("winnow_chosen", values->desc);
	const TupleTableSlot *value;

	for (spool_rewind(values); rows->count > 0 && (value = spool_next(values)) != NULL;)
		if (rowset_has(rows, DatumGetInt64(value->tts_values[VALUE_ROW])))
			spool_put(chosen, value->tts_values, value->tts_isnull);
	store_run("DELETE FROM winnow._cross_row_value WHERE input_id = $1", ARGS(arg_int(input_id)));
	if (chosen->count > 0)
		store_run_over("INSERT INTO winnow._cross_row_value SELECT $1, * FROM winnow_chosen",
		               ARGS(arg_int(input_id)), list_make1(chosen));
	spool_free(chosen);
}

/* A kept value in a column's type. */
static NullableDatum
restored(const Restorer *restorer, const TupleTableSlot *value, int part, int column)
{
	if (value->tts_isnull[part])
		return (NullableDatum){0, true};
	return (NullableDatum){
		restore_value(restorer, column,
	                  PointerGetDatum(PG_DETOAST_DATUM_COPY(value->tts_values[part]))),
		false};
}

/* Gives a row a value again, unless a fix has replaced the one that the rule met. */
static bool
give_value(const Edits *edits, const TupleTableSlot *value, Chunk *chunk, int row)
{
	int column = desc_find(chunk->desc, TextDatumGetCString(value->tts_values[VALUE_COLUMN]));
	NullableDatum old;

	if (column < 0)
		return false;
	old = restored(edits->arg, value, VALUE_OLD, column);
	if (DatumGetBool(value->tts_values[VALUE_IS_FIXED]) && !editor_finds(chunk, row, column, old))
		return false;
	return editor_set(chunk, row, column, restored(edits->arg, value, VALUE_NEW, column));
}

static RowSet *
removed_rows(Spool *values)
{
	RowSet *removed = rowset_create();
	const TupleTableSlot *value;

	while ((value = spool_next(values)) != NULL)
		if (VARSIZE_ANY_EXHDR(DatumGetPointer(value->tts_values[VALUE_COLUMN])) == 0)
			rowset_add(removed, DatumGetInt64(value->tts_values[VALUE_ROW]));
	return removed;
}

void
cross_row_warn_skipped(const Input *input, const Rule *rule, const char *detail)
{
	ErrorData *warning = message_create(
		ERRCODE_WARNING, "%s is skipped for some rejects, as it needs their whole delivery",
		rule_label(rule));

	warning->detail = unconstify(char *, detail);
	warning->hint =
		"Such a rule runs only on a delivery that is its source's latest, and is unchanged.";
	context_log(input->context, "warning",
	            &(LogPlace){rule->target->name, rule->source ? rule->source->name : NULL,
	                        input->record.batch_id, rule->name, 0},
	            warning);
	ereport(WARNING, errmsg("%s", warning->message), errdetail("%s", detail),
	        errhint("%s", warning->hint));
}

/* The rejects whose delivery was not read again, given that of the one that was as $1. */
#define OLDER_REJECTS "winnow_carried AS c WHERE as_fixed IS NOT NULL AND delivery <> $1"

static SqlArg
arg_whole_delivery(const Input *input)
{
	return arg_int(input->state.whole ? input->state.whole->input_id : 0);
}

static void
warn_of_older(const Input *input, const PlannedRule *planned)
{
	if (store_run_over("SELECT FROM " OLDER_REJECTS " LIMIT 1", ARGS(arg_whole_delivery(input)),
	                   list_make1(input->result.rejects->carried))
	        ->nrows > 0)
		cross_row_warn_skipped(input, planned->rule,
		                       "They keep any values that it gave them then.");
	else if (!planned->generated && input->state.whole != NULL && !input->state.whole->is_kept)
		cross_row_warn_skipped(
			input, planned->rule,
			"They get the values that it gives them, but nothing else that it does is kept.");
}

/* The columns that a rule sets. A procedure is taken to set those that it names after a SET. */
static List *
columns_set(const PlannedRule *planned, TupleDesc columns)
{
	if (planned->generated)
		return planned->rule->type == RULE_UPDATE
		           ? desc_names(desc_select(columns, rule_shape(planned->rule)->written))
		           : NIL;
	return sql_list(
		store_run(
			"SELECT ARRAY(SELECT name FROM unnest($2) AS name WHERE pg_get_functiondef($1) ~* "
			"(E'\\\\mupdate\\\\M[^;]*\\\\mset\\\\M[^;]*(?<!\\\\w)' || regexp_replace(name, E'\\\\W', '.', 'g') || E'(?!\\\\w)')) AS names",
			ARGS(arg_datum(OIDOID, ObjectIdGetDatum(routine_find(planned->rule->procedure))),
	             arg_list(list_delete_last(desc_names(columns))))),
		0, "names");
}

/* Takes a row's number, and the column whose fix the rule has not seen, or else NULL. */
static void
hold_row(TupleTableSlot *row, void *arg)
{
	const Hold *hold = arg;
	FindingSink *sink = hold->input->state.fates.sink;
	MemoryContext caller = MemoryContextSwitchTo(hold->scratch);
	const char *column = row->tts_isnull[1] ? NULL : TextDatumGetCString(row->tts_values[1]);

	sink->add(sink,
	          &(Finding){
				  DatumGetInt64(row->tts_values[0]), SEVERITY_ERROR, hold->rule->name, column,
				  "rule", NULL, NULL,
				  psprintf("%s needs this row's whole delivery, which has changed or gone, and %s; "
	                       "deliver the row again, or reprocess it with that rule inactive",
	                       rule_label(hold->rule),
	                       column ? psprintf("has not seen the fix of %s", column)
	                              : "version 0.1.0 did not keep its result")});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(hold->scratch);
}

/*
 * Rejects again the rows for which the rule's value is not known: a fix has replaced the value that
 * it met, or the delivery is from 0.1.0, which recorded no strategy and no such values.
 */
static void
hold_without_value(const Input *input, const PlannedRule *planned)
{
	TupleDesc columns = input->stage->columns;
	Hold hold = {input, planned->rule,
	             AllocSetContextCreate(CurrentMemoryContext, "winnow hold", ALLOCSET_SMALL_SIZES)};

	store_each(
		"SELECT row, fixed FROM (SELECT row, $5 AND EXISTS ("
		"    SELECT FROM winnow._input WHERE input_id = delivery AND strategy IS NULL) AS is_unrecorded, "
		"  (SELECT min(name) FROM unnest($2::text[], as_delivered, as_fixed) AS v (name, delivered, fixed) "
		"   WHERE delivered IS DISTINCT FROM fixed AND (name = ANY ($3) OR EXISTS (SELECT FROM winnow._cross_row_value "
		"     WHERE (input_id, row_number, rule, column_name) = (delivery, number, $4, name)))) AS fixed "
		"  FROM " OLDER_REJECTS ") AS older WHERE is_unrecorded OR fixed IS NOT NULL ORDER BY row",
		ARGS(arg_whole_delivery(input), arg_list(desc_names(columns)),
	         arg_list(columns_set(planned, columns)), arg_text(planned->rule->name),
	         arg_bool(!planned->generated || planned->rule->type == RULE_UPDATE)),
		list_make1(input->result.rejects->carried), hold_row, &hold);
	MemoryContextDelete(hold.scratch);
}

Editor *
cross_row_values_editor(Input *input, PlannedRule *planned)
{
	TupleDesc columns = input->stage->columns;
	Spool *values = store_spool(
		"winnow_values",
		"SELECT row, as_delivered IS NOT NULL AND as_delivered[array_position($2, column_name)] "
		"IS DISTINCT FROM as_fixed[array_position($2, column_name)], column_name, old_value, new_value "
		"FROM winnow_carried JOIN winnow._cross_row_value "
		"ON (input_id, row_number, rule) = (delivery, number, $1) ORDER BY row",
		ARGS(arg_text(planned->rule->name), arg_list(desc_names(columns))),
		list_make1(input->result.rejects->carried));
	/* A procedure may have put the row elsewhere, which holds only if its work was kept. */
	bool may_remove =
		planned->generated || (input->state.whole != NULL && input->state.whole->is_kept);

	warn_of_older(input, planned);
	hold_without_value(input, planned);
	return barrier_editor(planned, input->stage, &input->record.counts,
	                      (Edits){values, give_value, restorer_create(columns, columns->natts - 1),
	                              may_remove ? removed_rows(values) : NULL});
}
