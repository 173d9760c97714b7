/* What is learnt of a column from its values, one at a time. */
#ifndef WINNOW_SURVEY_H
#define WINNOW_SURVEY_H

#include "check/criterion.h"

/* A column with no more values than this has them listed. */
#define SURVEY_FEW_VALUES 10
#define SHAPE_SIZE 40

/* What every value so far could be. */
typedef enum Fit
{
	FITS_BOOLEAN = 1 << 0,
	FITS_NUMBER = 1 << 1,
	FITS_DATE = 1 << 2,
	FITS_TIME = 1 << 3,
	FITS_TIMESTAMP = 1 << 4,
	FITS_TIMESTAMPTZ = 1 << 5,
	FITS_UUID = 1 << 6,
	FITS_JSON = 1 << 7,
	FITS_DMY = 1 << 8, /* the orders in which its dates can be read */
	FITS_MDY = 1 << 9,
	FITS_NO_ORDER = 1 << 10
} Fit;

/* A value with 9 for a digit, A or a for a letter, and + for more letters than three. */
typedef struct Shape
{
	char text[SHAPE_SIZE];
	int64 count;
} Shape;

typedef struct Survey
{
	Reader reader;
	MemoryContext memory;
	int64 nulls;
	int64 blanks;
	int64 values; /* neither null nor blank */
	int min_length;
	int max_length;
	int fits;
	int whole_digits;
	int places;
	int64 lowest; /* of whole numbers */
	int64 highest;
	bool past_bigint;
	bool has_negative;

	struct digests_hash *seen; /* NULL once it has outgrown its room */
	Size *room;                /* in digests, shared by all columns */
	List *few;                 /* the first distinct values */
	struct shapes_hash *shapes;
} Survey;

extern void survey_init(Survey *survey, Oid type, Size *room);

/* What it keeps is in the memory context of survey_init; the rest is in the current one. */
extern void survey_add(Survey *survey, Datum value);

/* The number of distinct values, or -1 if there were too many to remember. */
extern int64 survey_distinct(const Survey *survey);

/* The shapes, the commonest first. */
extern List *survey_shapes(const Survey *survey);

#endif
