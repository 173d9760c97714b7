/*
 * A table that decides a plain pattern on ASCII text with one look-up for each byte, several times
 * as fast as a call of PCRE2. It knows no syntax but that of sequences, groups and repeats: what
 * each character or class matches, it asks PCRE2.
 */
#ifndef WINNOW_AUTOMATON_H
#define WINNOW_AUTOMATON_H

#include "value/span.h"

#define ASCII_SIZE 128

/*
 * A state is the offset of its row in the table. The first three are final. No text has a zero
 * byte, so that stands for its end.
 */
#define STATE_ROW 256
#define STATE_FAILED (0 * STATE_ROW)
#define STATE_MATCHED (1 * STATE_ROW)
#define STATE_UNSURE (2 * STATE_ROW)
#define STATE_START (3 * STATE_ROW)

typedef uint16 State;

/*
 * Sets which ASCII characters a pattern for one character matches; false if it is no such pattern.
 */
typedef bool (*ClassFunction)(Span atom, bool *matches);

/* The table for a valid pattern, or NULL if that is not a plain one. */
extern State *automaton_build(const char *pattern, ClassFunction read_class);

/* Finds the final state for each of some texts. */
extern void automaton_run(const State *table, const Span *texts, int count, State *results);

#endif
