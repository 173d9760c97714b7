/* Narrowing the rows down, by hashes, to those that may match another. */
#ifndef WINNOW_CANDIDATES_H
#define WINNOW_CANDIDATES_H

#include "pipeline/match/state.h"

/* After the live columns of a candidate. */
typedef enum CandidateColumn
{
	CANDIDATE_SOURCE,
	CANDIDATE_ID, /* null for a row of the table */
	CANDIDATE_NAME,
	CANDIDATE_HOME,
	CANDIDATE_RANK, /* _n, from 1, in the order of prefer */
	CANDIDATE_HOST  /* a number for the row of the table that it stands for; 0 if it is new */
} CandidateColumn;

/* Those rows, the table's among them, and the ones that were merged before: winnow_candidates. */
extern Spool *candidates_find(Matching *matching);

/* SQL: a match's expressions, as a list. They call their row by the table's name. */
extern char *match_values(const MatchDef *match);
extern const char *matching_alias(const Matching *matching);

#endif
