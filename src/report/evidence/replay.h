/* Taking an input through its rules again, to see what they do to one row. Nothing is kept. */
#ifndef WINNOW_REPLAY_H
#define WINNOW_REPLAY_H

#include "pg/subtransaction.h"
#include "pipeline/input.h"
#include "pipeline/observer.h"
#include "report/sample.h"

/*
 * A step that changed, added or removed the row. Values are jsonb objects; 0 where there is none.
 */
typedef struct Happening
{
	const char *name;
	const char *type;
	Datum before;
	Datum after;
} Happening;

/* What the target's rules did to the row once it was loaded. */
typedef struct Sequel
{
	/* What to replay. */
	List *rules; /* the names of those that changed or removed any row in the run, in order */
	const char *changed; /* why they are not what they were, or NULL */
	bool was_saved;

	/* What it showed. */
	List *events;
	int replayed;        /* how many of the rules were */
	const char *why_not; /* the next one was not */
	const char *doubt;
	Datum differing; /* as the events leave them, the columns in which the table's row differs */
	Datum held;      /* the row that the table has under its key now */
} Sequel;

typedef struct Replay
{
	/* What to replay. */
	const Source *source;
	SourceReader *reader;
	int64 row;
	List *skip_rules;
	bool corrected; /* standing corrections apply */
	Sequel sequel;

	/* What it showed, in the caller's memory. */
	const char *error;
	char *checksum;
	List *step_names; /* of the steps that changed any row, and how many */
	List *step_rows;
	bool is_local;         /* every rule saw one row at a time */
	const char *open_rule; /* the first whose result may depend on more than the stage, or NULL */
	bool open_push;
	Datum read;
	List *events;
	Datum staged; /* the row as the rules left it */
	Datum pushed;
	Datum kept; /* the row of that number that the stage table held beforehand */
	MemoryContext memory;
} Replay;

/* What to say of an open rule's values, where nothing confirms them. */
extern const char *replay_doubt(const char *rule);

/* Called by the engine. */
extern void replay_begin(Input *input);
extern void replay_read(const Input *input, const Chunk *chunk);
extern void replay_pushed(const Input *input, const Chunk *pushed);
extern void replay_fixed(const Input *input, const Change *change);
extern void replay_target_rules(const Input *input);

/* Between the replay*.c files. */
extern Datum replay_json(const Input *input, TupleDesc desc, const List *columns, RowImage image);
extern const char *replay_try(SubtransactionFunction function, void *arg);

#endif
