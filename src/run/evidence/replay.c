/* Replaying an input, in a subtransaction that is rolled back. */
#include "postgres.h"

#include "ledger/kept_row.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "report/checksum.h"
#include "run/evidence/evidence.h"
#include "run/evidence/replay.h"
#include "run/evidence/replay_view.h"

/* What observes one step. */
typedef struct Following
{
	const Input *input;
	const Step *step; /* NULL for the corrections */
} Following;

typedef struct KeptIntake
{
	Intake intake;
	RowStream stream;
	int64 row; /* 0 once it has been given */
	List *names;
	KeptRow kept;
} KeptIntake;

/* Some columns of a row as a jsonb object, in the replay's memory. */
Datum
replay_json(const Input *input, TupleDesc desc, const List *columns, RowImage image)
{
	MemoryContext caller = MemoryContextSwitchTo(input->unit->replay->memory);
	Persona persona = rendering_enter(input->source);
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
	persona_leave(persona);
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
	Replay *replay = input->unit->replay;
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

	if (change->row != input->unit->replay->row)
		return;
	note_step(input, following->step, input->bench->columns, change);
	input->unit->replay->staged = row_json(input, input->bench->columns, change->after);
}

/* Sees a standing fix of a row that a rule added, which is made as it is pushed. */
void
replay_fixed(const Input *input, const Change *change)
{
	if (input->unit->replay != NULL && change->row == input->unit->replay->row)
		note_step(input, NULL, input->binding->fields, change);
}

/* Follows the row through a step. */
static void
follow_step(Observer **observer, const Input *input, const Step *step)
{
	Following *following = palloc(sizeof(Following));

	*following = (Following){input, step};
	observer_add(observer, input->bench, NULL, follow, following);
}

/* Takes the row that the stage table holds from the last run. */
static void
keep_staged(TupleTableSlot *row, void *arg)
{
	const Input *input = arg;

	input->unit->replay->kept =
		row_json(input, input->bench->columns, (RowImage){row->tts_values, row->tts_isnull});
}

/* Follows the row through each step, and notes what the plan allows to be trusted. */
void
replay_begin(Input *input)
{
	Replay *replay = input->unit->replay;
	const Workbench *bench = input->bench;
	ListCell *cell;

	sql_each(
		psprintf("SELECT %s FROM %s WHERE _row OPERATOR(pg_catalog.=) " INT64_FORMAT " LIMIT 1",
	             identifiers_join(desc_names(bench->columns)), input->source->stage, replay->row),
		NIL, keep_staged, input);
	replay->is_local = true;
	replay->open_push =
		view_is_open(relation_find(source_push_view(input->source), NoLock), bench->stage, true);
	follow_step(&input->evidence->corrections, input, NULL);
	foreach (cell, input->plan->rules)
	{
		PlannedRule *planned = lfirst(cell);

		follow_step(&planned->observer, input, planned->step);
		replay->is_local = replay->is_local && planned->generated &&
		                   (planned->local != NULL ||
		                    row_rule_compile(bench, planned->rule, &(const char *){NULL}) != NULL);
		if (replay->open_rule == NULL &&
		    (!planned->generated || view_is_open(rule_view(planned->rule), bench->stage, false)))
			replay->open_rule = MemoryContextStrdup(replay->memory, planned->rule->name);
	}
}

/* The row as a chunk has it; else what was known before. */
static Datum
find_in_chunk(const Input *input, const Chunk *chunk, Datum known)
{
	for (int row = 0; row < chunk->nrows; row++)
		if (chunk_row_number(chunk, row) == input->unit->replay->row)
			return row_json(input, chunk->desc, chunk_image(chunk, row));
	return known;
}

/* Looks for the row among those read. */
void
replay_read(const Input *input, const Chunk *chunk)
{
	Replay *replay = input->unit->replay;

	if (replay->read == 0)
		replay->staged = replay->read = find_in_chunk(input, chunk, 0);
}

/* Looks for the row among those pushed. */
void
replay_pushed(const Input *input, const Chunk *pushed)
{
	input->unit->replay->pushed = find_in_chunk(input, pushed, input->unit->replay->pushed);
}

/* Takes what a unit that ended well has measured. */
static void
take_outcome(Replay *replay, const Input *input)
{
	ListCell *cell;

	replay->checksum = checksum_text(input->evidence->checksum);
	foreach (cell, input->record.steps)
	{
		const Step *step = lfirst(cell);

		if (step->rows == 0 || strcmp(step->type, "push") == 0)
			continue;
		replay->step_names = lappend(replay->step_names, pstrdup(step->name));
		replay->step_rows = lappend(replay->step_rows, psprintf(INT64_FORMAT, step->rows));
	}
}

/* Replays as a unit of a run that is never recorded. Its locks go with the rollback. */
static bool
replay_and_undo(void *arg)
{
	Replay *replay = arg;
	const Target *target = replay->source->target;
	Enclosure enclosure = {.keeper = CurrentResourceOwner};
	Run run = {.record = {.scope = target->name, .owner = target->scope->owner, .dry_run = true},
	           .options = {.dry_run = true, .skip_rules = replay->skip_rules},
	           .scope = target->scope,
	           .enclosure = &enclosure,
	           .memory = CurrentMemoryContext};
	Unit *unit = unit_create(&run, target, list_make1(replay->intake));

	if (unit_is_running(target->name) || !scope_try_lock(target->scope, false))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("target \"%s\" is being run or changed", target->name));
	unit->replay = replay;
	unit->must_spool = true;
	unit_execute(unit);
	if (unit->error != NULL)
		ereport(ERROR, errcode(unit->error->sqlerrcode),
		        errmsg("%s", record_error_text(unit->error)));
	take_outcome(replay, linitial(unit->inputs));
	unit_forget_try(unit);
	return false;
}

/* Does some of a replay, and returns the message of its error, or NULL. A cancel is raised. */
const char *
replay_attempt(AttemptFunction function, void *arg)
{
	ErrorData *error = attempt(function, arg);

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

/* Runs a replay. */
void
replay_run(Replay *replay)
{
	replay->memory = CurrentMemoryContext;
	replay->error = replay_attempt(replay_and_undo, replay);
}

/* Gives the one row, in the stage's columns. */
static bool
kept_next(RowStream *stream, Chunk *chunk)
{
	KeptIntake *self = (KeptIntake *) ((char *) stream - offsetof(KeptIntake, stream));
	const Restorer *restorer = restorer_create(chunk->desc, chunk->width - 1);

	chunk_reset(chunk);
	if (self->row == 0)
		return false;
	for (int column = 0; column < chunk->width - 1; column++)
	{
		int from = strings_find(self->names, desc_name(chunk->desc, column));

		chunk->nulls[column] = from < 0 || self->kept.nulls[from];
		if (!chunk->nulls[column])
			chunk->values[column] = restore_value(restorer, column, self->kept.texts[from]);
	}
	chunk->nulls[chunk->width - 1] = false;
	chunk->values[chunk->width - 1] = Int64GetDatum(self->row);
	chunk->nrows = 1;
	self->row = 0;
	return true;
}

/* There is nothing to end. */
static void
kept_close(RowStream *stream)
{
}

/* Starts giving the row. */
static RowStream *
kept_open(Intake *intake, InputRecord *record, Rejects *rejects)
{
	return &((KeptIntake *) intake)->stream;
}

/* An intake of one kept row. */
Intake *
intake_of_kept_row(const Source *source, int64 batch_id, int64 row, Datum names, Datum values)
{
	KeptIntake *intake = palloc(sizeof(KeptIntake));

	*intake = (KeptIntake){{.source = source, .batch_id = batch_id, .open = kept_open},
	                       {kept_next, kept_close},
	                       row,
	                       strings_from_array(names),
	                       kept_row(values)};
	return &intake->intake;
}
