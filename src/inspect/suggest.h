/* Checks that the great majority of a column's rows pass, and that seem more than chance. */
#ifndef WINNOW_SUGGEST_H
#define WINNOW_SUGGEST_H

#include "check/predicate.h"
#include "inspect/typing.h"

typedef struct Suggestion
{
	CheckKind kind;
	const char *value; /* or NULL */
	Strays rejects;
} Suggestion;

/* A list of Suggestion. */
extern List *suggest_checks(const Survey *survey, const Typing *typing);

/* Could the column name its row? */
extern bool suggest_as_key(const Survey *survey, const Typing *typing);

#endif
