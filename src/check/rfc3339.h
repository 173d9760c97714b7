/* Dates and times as JSON has them. */
#ifndef WINNOW_RFC3339_H
#define WINNOW_RFC3339_H

#include "check/predicate.h"

/* Is a text a date, time, date-time or local-date-time? A time may lack its offset. */
extern bool rfc3339_matches(Span text, ValueType type);

#endif
