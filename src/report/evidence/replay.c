/* Following one row through a replay of its input. */
#include "postgres.h"

#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/rendering.h"
#include "report/evidence/evidence.h"
#include "report/evidence/replay.h"
#include "report/evidence/replay_view.h"

/* What observes one step. */
typedef struct Following
{
	const Input *input;
	const Step *step; /* NULL for the corrections */
} Following;

/* Some columns of a row as a jsonb object, in the replay's memory. */
Datum
replay_json(const Input *input, TupleDesc desc, const List *columns, RowImage image)
{
	MemoryContext caller = MemoryContextSwitchTo(input->context->replay->memory);
	SavedUserContext saved_user = rendering_enter(input->source);
	TupleDesc shown = desc_select(desc, columns);
	Datum *values = palloc(sizeof(Datum) * shown->natts);
	bool *nulls = palloc(shown->natts);
	Datum json = 0;
	bool isnull;

	for (int i = 0; i < shown->natts && image.values != NULL; i++)
	{
		values[i] = image.values[list_nth_int(columns, i)];
		nulls[i] = image.nulls[list_nth_int(columns, i)];
	}
	if (image.values != NULL && columns != NIL)
		json = sql_datum(
			store_run(
				"SELECT winnow._row_json($1, $2, $3) AS json",
				ARGS(arg_list(desc_names(shown)), arg_text(render_forms(shown, shown->natts)),
		             arg_datum(TEXTARRAYOID,
		                       render_array(renderer_create(shown, shown->natts), values, nulls)))),
			0, "json", &isnull);
	user_context_leave(saved_user);
	MemoryContextSwitchTo(caller);
	return json;
}

/* A whole row, but for its number. */
static Datum
row_json(const Input *input, TupleDesc desc, RowImage image)
{
	return replay_json(input, desc, list_delete_last(desc_all(desc)), image);
}

/* Notes what a step did to the row: the columns that it changed, or all where it came or went. */
static void
note_step(const Input *input, const Step *step, TupleDesc desc, const Change *change)
{
	Replay *replay = input->context->replay;
	bool stays = change->before.values != NULL && change->after.values != NULL;
	MemoryContext caller = MemoryContextSwitchTo(replay->memory);
	Happening *event = palloc(sizeof(Happening));
	List *columns = NIL;

	for (int column = 0; column < desc->natts - 1; column++)
		if (!stays || images_differ(desc, column, change->before, change->after))
			columns = lappend_int(columns, column);
	*event = (Happening){stays ? "fixes" : "write_offs", stays ? "fix" : "write_off",
	                     replay_json(input, desc, columns, change->before),
	                     replay_json(input, desc, columns, change->after)};
	if (step != NULL)
	{
		event->name = pstrdup(step->name);
		event->type = step->type;
	}
	replay->events = lappend(replay->events, event);
	MemoryContextSwitchTo(caller);
}

/* Sees what a step did to a stage row. */
static void
follow(const Change *change, void *arg)
{
	const Following *following = arg;
	const Input *input = following->input;

	if (change->row != input->context->replay->row)
		return;
	note_step(input, following->step, input->stage->columns, change);
	input->context->replay->staged = row_json(input, input->stage->columns, change->after);
}

/* Sees a standing fix of a row that a rule added, which is made as it is pushed. */
void
replay_fixed(const Input *input, const Change *change)
{
	if (input->context->replay != NULL && change->row == input->context->replay->row)
		note_step(input, NULL, input->binding->fields, change);
}

/* Follows the row through a step. */
static void
follow_step(Observer **observer, const Input *input, const Step *step)
{
	Following *following = palloc(sizeof(Following));

	*following = (Following){input, step};
	observer_add(observer, input->stage, NULL, follow, following);
}

/* Takes the row that the stage table holds from the last run. */
static void
keep_staged(TupleTableSlot *row, void *arg)
{
	const Input *input = arg;

	input->context->replay->kept =
		row_json(input, input->stage->columns, (RowImage){row->tts_values, row->tts_isnull});
}

/* Follows the row through each step, and notes what the plan allows to be trusted. */
void
replay_begin(Input *input)
{
	Replay *replay = input->context->replay;
	const Stage *stage = input->stage;
	ListCell *cell;

	sql_each(
		psprintf("SELECT %s FROM %s WHERE _row OPERATOR(pg_catalog.=) " INT64_FORMAT " LIMIT 1",
	             identifiers_join(desc_names(stage->columns)), input->source->stage, replay->row),
		NIL, keep_staged, input);
	replay->is_local = true;
	replay->open_push =
		view_is_open(relation_find(source_push_view(input->source), NoLock), stage->relid, true);
	follow_step(&input->result.evidence->corrections, input, NULL);
	foreach (cell, input->plan->rules)
	{
		PlannedRule *planned = lfirst(cell);

		follow_step(&planned->observer, input, planned->step);
		replay->is_local = replay->is_local && planned->generated &&
		                   (planned->local != NULL ||
		                    row_rule_compile(stage, planned->rule, &(const char *){NULL}) != NULL);
		if (replay->open_rule == NULL &&
		    (!planned->generated || view_is_open(rule_view(planned->rule), stage->relid, false)))
			replay->open_rule = MemoryContextStrdup(replay->memory, planned->rule->name);
	}
}

/* The row as a chunk has it; else what was known before. */
static Datum
find_in_chunk(const Input *input, const Chunk *chunk, Datum known)
{
	for (int row = 0; row < chunk->nrows; row++)
		if (chunk_row_number(chunk, row) == input->context->replay->row)
			return row_json(input, chunk->desc, chunk_image(chunk, row));
	return known;
}

/* Looks for the row among those read. */
void
replay_read(const Input *input, const Chunk *chunk)
{
	Replay *replay = input->context->replay;

	if (replay->read == 0)
		replay->staged = replay->read = find_in_chunk(input, chunk, 0);
}

/* Looks for the row among those pushed. */
void
replay_pushed(const Input *input, const Chunk *pushed)
{
	input->context->replay->pushed = find_in_chunk(input, pushed, input->context->replay->pushed);
}

/* Does some of a replay, and returns the message of its error, or NULL. A cancel is raised. */
const char *
replay_try(SubtransactionFunction function, void *arg)
{
	ErrorData *error = subtransaction_try(function, arg);

	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) == ERRCODE_OPERATOR_INTERVENTION)
		ReThrowError(error);
	return error ? error->message : NULL;
}

/* The warning for an open rule's values. */
const char *
replay_doubt(const char *rule)
{
	return psprintf("rule \"%s\" depends on the time or on other data, so its values here are "
	                "today's, and may not be the run's",
	                rule);
}
