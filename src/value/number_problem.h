/* Why a text is no number, and which options would read it. */
#ifndef WINNOW_NUMBER_PROBLEM_H
#define WINNOW_NUMBER_PROBLEM_H

#include "value/format.h"

/* For a text that decimal_scan refused. The result follows the quoted text. */
extern const char *number_problem(Span text, const ValueFormat *format);

#endif
