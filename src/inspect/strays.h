/* The rows of a column that depart from the others in some way, with the first few as examples. */
#ifndef WINNOW_STRAYS_H
#define WINNOW_STRAYS_H

#include "nodes/pg_list.h"

#define STRAY_EXAMPLES 3

/* A value or a shape, and how often it came. */
typedef struct Tally
{
	const char *text; /* NULL for NULL */
	int64 rows;
	int64 first_row;
} Tally;

typedef struct Strays
{
	int64 rows;
	int nexamples;
	Tally examples[STRAY_EXAMPLES]; /* distinct, in the order of their rows */
} Strays;

/* Would a value that is first met in this row be kept as an example? */
static inline bool
strays_want(const Strays *strays, int64 row)
{
	return strays->nexamples < STRAY_EXAMPLES ||
	       row < strays->examples[STRAY_EXAMPLES - 1].first_row;
}

/* The text is not copied. */
extern void strays_add(Strays *strays, Tally value);
extern void strays_add_all(Strays *strays, const Strays *others);

/* Are so many rows at most this share of a column? From ten rows upwards, one always is. */
static inline bool
is_few(int64 rows, int64 total, int percent)
{
	return rows * 100 <= total * percent || (rows == 1 && total >= 10);
}

/* The share of a column that may depart from what the great majority do. */
#define MINORITY_PERCENT 10

/* Sorts a list of Tally, the commonest first, and then as they came. */
extern void tallies_sort(List *tallies);

#endif
