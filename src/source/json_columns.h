/* JSON that has an object for each column, as pandas writes by default. */
#ifndef WINNOW_JSON_COLUMNS_H
#define WINNOW_JSON_COLUMNS_H

#include "source/json_parse.h"

/*
 * For the members of a record like {"name": {"0": "Ann", "1": "Bo"}}: the same data with a record
 * on each line. Without data if the record is not of that form.
 */
extern Span json_columns_to_lines(const List *members);

/* Are there several members, and are they all objects with the same keys, or arrays? */
extern bool json_may_be_columns(const List *members);

#endif
