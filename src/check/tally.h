/* Counting the rows that fail each of some checks on values. */
#ifndef WINNOW_TALLY_H
#define WINNOW_TALLY_H

#include "check/check.h"

typedef struct Tally Tally;

/* Compiles checks, or refuses one, for rows with columns of these names and types. */
extern Tally *tally_create(const List *checks, const List *names, const Oid *types);

#endif
