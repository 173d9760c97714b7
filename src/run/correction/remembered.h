/*
 * Standing fixes and write-offs, applied to a new delivery before its rules.
 *
 * A correction is for one row, so the whole delivery is read before any is applied. It goes to the
 * row that is just as its reject was delivered; failing that, to the only row with that key, if the
 * values that it corrected are still the same. The key is known by the columns that feed it.
 */
#ifndef WINNOW_REMEMBERED_H
#define WINNOW_REMEMBERED_H

#include "lib/bloomfilter.h"

#include "ledger/kept_row.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "run/unit.h"

/* Of a correction: it stands for an input's source. */
#define STANDING "(target, source, owner) = ($1, $2, $3) AND state = 'standing'"

/* The arguments of STANDING, and the stage's columns. */
#define STANDING_ARGS(input)                                                                       \
	ARGS(arg_text((input)->record.target), arg_text((input)->record.source),                       \
	     arg_role((input)->unit->run->record.owner),                                               \
	     arg_list(list_delete_last(desc_names((input)->record.columns))))

/* The columns of the matches: one row for each correction that has met its row, in their order. */
enum
{
	MATCH_ROW,
	MATCH_CORRECTION,
	MATCH_FIRST_REJECT,
	MATCH_COLUMN,
	MATCH_VALUE,
	MATCH_DELIVERED,
	MATCH_PATHS,
	MATCH_PATHS_SUFFICE,
	MATCH_REPEAT_GONE /* it corrected a repeat, and this row repeats none */
};

/* What is known of a source's standing corrections. While a run lasts, they can only lapse. */
typedef struct Standing
{
	MemoryContext memory;
	const char *source;
	int64 count;
	int64 fixes;
	bloom_filter *sieve; /* of the corrected rows' keys; NULL until they are read */
	const char *key;     /* the columns that those keys were made of */
	int64 added;         /* corrections of rows that a rule added */
} Standing;

typedef struct Remembered
{
	RowStream stream;
	Input *input;
	Standing *standing;
	bool has_added; /* some are for rows that a rule added */
	Step *fixes;    /* NULL where there are none */
	Step *write_offs;
	Renderer *renderer;
	Bitmapset *key_fields;
	Bitmapset *key_columns; /* all of them, where there is no key */
	MemoryContext scratch;

	/* Malformed records, whose findings wait until it is known that nothing corrects them. */
	FindingSink sink;
	Spool *malformed;

	Spool *matches;
	Spool *added_fixes; /* of the rows that a rule added and that stay, in their order */
	Spool *lapsed;
	Restorer *restorer;
	Bitmapset **feeding; /* by field, once asked for */
	MemoryContext memory;
} Remembered;

/* Before the intake is opened. NULL if its source has no standing correction. */
extern Remembered *remembered_begin(Input *input);

/* Once all rows are in as_read: gives them again, corrected, without those written off. */
extern RowStream *remembered_rows(Remembered *remembered);

/* With has_added, once the rules have run and the stage table is final. */
extern void remembered_drop_added(Remembered *remembered);

/* After that, if it has set added_fixes: applies them to input->pushed. */
extern void remembered_fix_added(Remembered *remembered);

/* Between the remembered*.c files. */
extern void remembered_match(Remembered *remembered);
extern void remembered_count_written_off(const Remembered *remembered, int64 rows);
extern bool remembered_about_key(const Remembered *remembered, Datum paths);

#endif
