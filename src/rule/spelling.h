/*
 * Keeping the stage's text in its source's format. Where points group the digits, SQL's 1.125 would
 * be read as 1125, so what a rule writes is spelt anew where it is known to be SQL's, and refused
 * where it could be either's.
 */
#ifndef WINNOW_SPELLING_H
#define WINNOW_SPELLING_H

#include "rule/stage.h"

typedef struct Spelling Spelling;

/*
 * For a column of a rule's view on its way into the stage; NULL if its text can be taken as it is.
 */
extern Spelling *spelling_create(const Rule *rule, Form_pg_attribute from, Form_pg_attribute to);
extern Datum spelling_apply(Spelling *spelling, Datum value);

/* Why a generated rule must be a barrier for its spelling's sake, or NULL. */
extern const char *spelling_barrier(const Stage *stage, const Rule *rule);

/*
 * Around a source's barrier, within a user context. Code that cannot be read is judged by what it
 * did: it may keep a number with two readings, but not make one. The first may return NULL.
 */
typedef struct SpellingWatch SpellingWatch;
extern SpellingWatch *spelling_watch(const Stage *stage, const Rule *rule, bool generated);
extern void spelling_verify(SpellingWatch *watch);

#endif
