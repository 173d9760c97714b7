/*
 * Values that a record lacks, as against those that it gives as null. By the source's option
 * "absent", such a value is kept as the table has it, or else must not erase one.
 */
#ifndef WINNOW_ABSENT_H
#define WINNOW_ABSENT_H

#include "catalog/binding.h"
#include "pg/chunk.h"
#include "pg/rowset.h"

typedef struct Absences
{
	const Binding *binding;

	/* The reader's sets of rows, by the stage's column. It makes them as it needs them. */
	RowSet **const *rows;

	/* For each of the target's columns, those of the stage that it is made of. */
	Bitmapset **feeding;
} Absences;

/*
 * Is a row's value null as its record lacks one of the columns behind it or, if asked, all of them?
 */
extern bool value_is_absent(const Absences *absences, int column, int64 row, bool wholly);

/* Puts the stored value, or for a new row the default, in place of each absent one. */
extern void absent_keep(const Absences *absences, const Chunk *pushed, Chunk *typed);

#endif
