/* Regular expressions: PCRE2, compiled to machine code, with a limit on the work of a search. */
#ifndef WINNOW_PATTERN_H
#define WINNOW_PATTERN_H

#include "check/check.h"
#include "value/span.h"

typedef struct Pattern Pattern;

/* Compiles a check's value, or refuses it. The pattern goes with the current memory context. */
extern Pattern *pattern_compile(const CheckDef *check);

/* Is the pattern found in the text? Raises if the search runs away. */
extern bool pattern_search(Pattern *pattern, Span text);

#endif
