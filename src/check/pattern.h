/* Regular expressions: PCRE2, compiled to machine code, with a limit on the work of a search. */
#ifndef WINNOW_PATTERN_H
#define WINNOW_PATTERN_H

#include "check/automaton.h"
#include "check/check.h"

typedef struct Pattern Pattern;

/* Compiles a check's value, or refuses it. The pattern goes with the current memory context. */
extern Pattern *pattern_compile(const CheckDef *check);

/* Is the pattern found in the text? Raises if the search runs away. */
extern bool pattern_search(Pattern *pattern, Span text);

/* Says that so many searches are to come. Returns a table for them, once that pays, or NULL. */
extern const State *pattern_table(Pattern *pattern, int searches);

#endif
