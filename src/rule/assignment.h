/* A rule's values on their way into a table's columns. None is cut or rounded to fit. */
#ifndef WINNOW_ASSIGNMENT_H
#define WINNOW_ASSIGNMENT_H

#include "rule/spelling.h"
#include "value/convert.h"

typedef struct Assignment
{
	Converter *converter; /* NULL where the value fits as it is */
	const char *column;
	Spelling *spelling; /* NULL unless the source's marks could change the value */
} Assignment;

extern Assignment assignment_create(Form_pg_attribute from, Form_pg_attribute to, const char *table,
                                    const ValueFormat *format);

/* Into the stage table, whose text is in its source's format, or into a target rule's table. */
extern Assignment assignment_of_rule(const Rule *rule, Form_pg_attribute from,
                                     Form_pg_attribute to);

/* Converts in place. A value that does not fit is the rule's fault, so it raises. */
extern void assignment_convert(const Assignment *assignment, Datum *value, bool *isnull);

#endif
