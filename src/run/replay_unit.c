/* Replaying an input, in a subtransaction that is rolled back. */
#include "postgres.h"

#include "exec/checksum.h"
#include "ledger/kept_row.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "report/evidence/evidence.h"
#include "report/evidence/replay.h"
#include "run/replay_unit.h"
#include "run/unit.h"

typedef struct KeptRowReader
{
	SourceReader reader;
	RowStream stream;
	int64 row; /* 0 once it has been given */
	List *names;
	KeptRow kept;
} KeptRowReader;

/* Takes what a unit that ended well has measured. */
static void
take_outcome(Replay *replay, const Input *input)
{
	ListCell *cell;

	replay->checksum = checksum_text(input->result.evidence->checksum);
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
	AtomicGroup group = {.keeper = CurrentResourceOwner};
	Run run = {.record = {.scope = target->name, .owner = target->scope->owner, .dry_run = true},
	           .options = {.dry_run = true, .skip_rules = replay->skip_rules},
	           .scope = target->scope,
	           .group = &group,
	           .memory = CurrentMemoryContext};
	Unit *unit = unit_create(&run, target, list_make1(replay->reader));

	if (target_is_running(target->name) || !scope_try_lock(target->scope, false))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("target \"%s\" is being run or changed", target->name));
	unit->context.replay = replay;
	unit->context.must_spool = true;
	unit_execute(unit);
	if (unit->result.error != NULL)
		ereport(ERROR, errcode(unit->result.error->sqlerrcode),
		        errmsg("%s", record_error_text(unit->result.error)));
	take_outcome(replay, linitial(unit->context.inputs));
	unit_forget_try(unit);
	return false;
}

/* Runs a replay. */
void
replay_run(Replay *replay)
{
	replay->memory = CurrentMemoryContext;
	replay->error = replay_try(replay_and_undo, replay);
}

/* Gives the one row, in the stage's columns. */
static bool
kept_next(RowStream *stream, Chunk *chunk)
{
	KeptRowReader *self = (KeptRowReader *) ((char *) stream - offsetof(KeptRowReader, stream));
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
kept_open(SourceReader *reader, InputRecord *record, Rejects *rejects)
{
	return &((KeptRowReader *) reader)->stream;
}

/* A source reader of one kept row. */
SourceReader *
source_reader_of_kept_row(const Source *source, int64 batch_id, int64 row, Datum names,
                          Datum values)
{
	KeptRowReader *reader = palloc(sizeof(KeptRowReader));

	*reader = (KeptRowReader){{.source = source, .batch_id = batch_id, .open = kept_open},
	                          {kept_next, kept_close},
	                          row,
	                          strings_from_array(names),
	                          kept_row(values)};
	return &reader->reader;
}
