/* Choosing a column's type from its survey. */
#ifndef WINNOW_TYPING_H
#define WINNOW_TYPING_H

#include "inspect/survey.h"

typedef struct Typing
{
	const char *narrowest; /* takes every value */
	const char *safe;      /* takes every value as the format stands, with room to grow */
	const char *likely;    /* takes most values, given the options */
	const char *options;   /* that the column seems to need, as a JSON object */
	const char *advice;    /* why the safe type is not the likely one, or NULL */

	const Candidate *best; /* of the likely type; NULL for text */
	const char *checked;   /* its name for a type check, if one needs no option */
} Typing;

extern Typing typing_of(const Survey *survey);

#endif
