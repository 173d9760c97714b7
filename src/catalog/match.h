/* Matches, as registered. */
#ifndef WINNOW_MATCH_H
#define WINNOW_MATCH_H

#include "utils/relcache.h"

#include "catalog/target.h"

typedef struct MatchDef
{
	const char *name;
	List *same;            /* expressions on the target's columns */
	const char *condition; /* on two rows, a and b; or NULL */
	Settings settings;
} MatchDef;

/* A target's matches, by name. */
extern List *matches_get(const Target *target);

/* Has it matches, or rows that one has merged? */
extern bool target_merges_rows(const Target *target);

#endif
