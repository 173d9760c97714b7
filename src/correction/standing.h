/*
 * Standing fixes and write-offs, applied to a new delivery before its rules.
 *
 * A correction is for one row. It goes to the first row that is just as its reject was delivered.
 * Failing that, it goes to the only row with that key, if the values that it corrected are still
 * the same. The key is known by the columns that feed it, and each row's is looked up as it is
 * read.
 */
#ifndef WINNOW_STANDING_H
#define WINNOW_STANDING_H

#include "ledger/kept_row.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pipeline/feed.h"
#include "pipeline/input.h"

/* Of a correction: it stands for an input's source. */
#define STANDING "(target, source, owner) = ($1, $2, $3) AND state = 'standing'"

/* The arguments of STANDING, and the stage's columns. */
#define STANDING_FOR(input)                                                                        \
	arg_text((input)->record.target), arg_text((input)->record.source),                            \
		arg_role((input)->context->run.record->owner),                                             \
		arg_list(list_delete_last(desc_names((input)->record.columns)))

/* A row of a delivery, and the reject whose corrections may be for it. */
typedef struct Match
{
	int64 row;
	int64 first_reject_id;
} Match;

typedef struct Corrections
{
	Input *input;
	struct Standing *standing;
	bool has_added; /* some are for rows that a rule added */
	Step *fixes;    /* NULL where there are none */
	Step *write_offs;
	Renderer *renderer;
	Bitmapset *key_fields;
	Bitmapset *key_columns; /* all of them, where there is no key */
	Spool *added_fixes;     /* of the rows that a rule added and that stay, in their order */
	MemoryContext scratch;
} Corrections;

/* Before the source reader is opened. NULL if its source has no standing correction. */
extern Corrections *corrections_begin(Input *input);

/* The rows of a delivery, with the corrections applied. */
extern Feed *corrections_feed(Corrections *corrections, RowStream *rows);

/* With has_added, once the rules have run and the stage table is final. */
extern void corrections_drop_added(Corrections *corrections);

/* After that, if it has set added_fixes: applies them to input->pushed. */
extern void corrections_fix_added(Corrections *corrections);

extern void corrections_count_written_off(const Corrections *corrections, int64 rows);

/* Is any of a text[] of paths about a field of the key? */
extern bool corrections_are_about_key(const Corrections *corrections, Datum paths);

/* Finds the rows that have corrections, while it reads a delivery. */
typedef struct Probe Probe;
extern Probe *probe_begin(const Corrections *corrections, RowStream *rows);

/*
 * Reads a chunk, and returns the matches of its rows, in order. A malformed record that has a
 * correction comes alone: the chunk is empty, and the matches have its number.
 */
extern bool probe_next(Probe *probe, Chunk *chunk, List **matches);

/* Closes the rows. Returns the first_reject_id of each repeat whose row no longer repeats a key. */
extern List *probe_end(Probe *probe);

#endif
