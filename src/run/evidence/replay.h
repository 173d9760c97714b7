/* Taking an input through its rules again, to see what they do to one row. Nothing is kept. */
#ifndef WINNOW_REPLAY_H
#define WINNOW_REPLAY_H

#include "run/unit.h"

/*
 * A step that changed, added or removed the row. Values are jsonb objects; 0 where there is none.
 */
typedef struct Event
{
	const char *name;
	const char *type;
	Datum before;
	Datum after;
} Event;

typedef struct Replay
{
	/* What to replay. */
	const Source *source;
	Intake *intake;
	int64 row;
	List *skip_rules;
	bool corrected; /* standing corrections apply */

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

extern void replay_run(Replay *replay);

/* An intake of one row, from a text[] of values under a text[] of the columns' names. */
extern Intake *intake_of_kept_row(const Source *source, int64 row, Datum names, Datum values);

/* Called by the engine. */
extern void replay_begin(Input *input);
extern void replay_read(const Input *input, const Chunk *chunk);
extern void replay_pushed(const Input *input, const Chunk *pushed);

#endif
