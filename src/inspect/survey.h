/* What is learnt of a column from its values, one at a time. */
#ifndef WINNOW_SURVEY_H
#define WINNOW_SURVEY_H

#include "utils/tuplesort.h"

#include "inspect/candidate.h"

/* A value with 9 for a digit, A or a for a letter, and + for more letters than three. */
typedef struct Shape
{
	Tally tally;
	const char *example;
} Shape;

typedef struct Survey
{
	const char *name;
	Reader reader;
	int64 rows;
	int64 values; /* those that are not NULL, blank or a null word */
	Strays nulls;
	Strays blanks;
	Strays null_words;
	Strays negatives;
	int min_length;
	int max_length;
	Candidate candidates[CANDIDATE_KINDS];

	/* These are set by survey_finish. The lists have the commonest first. */
	int64 distinct;
	List *common; /* of Tally: the first distinct values, with long ones shortened */
	List *shapes; /* of Shape */
	List *words;  /* of strings: the null words */

	MemoryContext memory;
	int columns;                /* that share the memory */
	struct tallies_hash *known; /* the first distinct values */
	Tuplesortstate *others;     /* the digests of the rest, or NULL */
	struct tallies_hash *known_shapes;
	int64 checked; /* how many values were tried as each type */
} Survey;

/* Longer values are shortened where they are kept. */
#define SURVEY_VALUE_BYTES 100

extern Survey *survey_create(const char *name, Oid type, const ValueFormat *format, int columns);

/* What it keeps is in the memory context of survey_create; the rest is in the current one. */
extern void survey_add(Survey *survey, NullableDatum datum, int64 row);
extern void survey_finish(Survey *survey);

#endif
