/* What a number's text says of its writer's decimal mark. */
#include "postgres.h"

#include "value/decimal.h"
#include "value/marking.h"

/* Reads a text both ways. */
Marking
marking_of(Span text)
{
	static const ValueFormat continental = {.decimal_mark = ',', .group_mark = "."};
	static const ValueFormat english = {.decimal_mark = '.', .group_mark = ","};
	bool has_point = memchr(text.data, '.', text.length) != NULL;
	Decimal number;

	if (!has_point && memchr(text.data, ',', text.length) == NULL)
		return MARKING_NONE;
	if (!decimal_scan(text, &english, &number))
		return decimal_scan(text, &continental, &number) ? MARKING_COMMA : MARKING_NONE;
	if (!has_point)
		return MARKING_NONE;
	return decimal_scan(text, &continental, &number) ? MARKING_UNSURE : MARKING_POINT;
}
