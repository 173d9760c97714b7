/* A rule's values on their way into a table's columns. */
#include "postgres.h"

#include "rule/assignment.h"

/* Prepares to put one column's values into another. */
Assignment
assignment_create(Form_pg_attribute from, Form_pg_attribute to, const char *table,
                  const ValueFormat *format)
{
	Assignment assignment = {NULL, pstrdup(NameStr(to->attname)), NULL};

	if (from->atttypid != to->atttypid || (to->atttypmod >= 0 && from->atttypmod != to->atttypmod))
		assignment.converter = converter_create(from->atttypid, to->atttypid, to->atttypmod, format,
		                                        psprintf("%s.%s", table, assignment.column));
	return assignment;
}

/* Prepares to put a column of a rule's view into the rule's table. */
Assignment
assignment_of_rule(const Rule *rule, Form_pg_attribute from, Form_pg_attribute to)
{
	Assignment assignment = assignment_create(
		from, to, rule_table(rule), value_format(rule->source ? rule->source->options : NULL));

	if (rule->source == NULL)
		return assignment;
	if (assignment.converter != NULL)
		converter_spell_in_format(assignment.converter);
	assignment.spelling = spelling_create(rule, from, to);
	return assignment;
}

/* Converts a value, or raises. */
void
assignment_convert(const Assignment *assignment, Datum *value, bool *isnull)
{
	const Refusal *refusal;

	if (unlikely(assignment->spelling != NULL) && !*isnull)
		*value = spelling_apply(assignment->spelling, *value);
	if (assignment->converter == NULL)
		return;
	refusal = convert_value(assignment->converter, value, isnull);
	if (refusal != NULL)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg("%s: %s", assignment->column, refusal->reason));
}
