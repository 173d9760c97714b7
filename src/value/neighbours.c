/*
 * A number's neighbours in its column. Where a source names no marks, 2.500 is two and a half; but
 * not among 7,25 and 1.100,00, which are rejected, and would leave it in the table a thousand times
 * too small.
 */
#include "postgres.h"

#include "value/converter.h"

/* One stray comma says nothing of a column of prices like 3.459. */
#define UNSURE_FOR_EACH_COMMA 4

typedef enum Marking
{
	MARKING_NONE,
	MARKING_POINT, /* like 7.25 */
	MARKING_COMMA, /* like 7,25 or 1.250.000 */
	MARKING_UNSURE /* like 2.500 */
} Marking;

/* What a text says of its writer's decimal mark. */
static Marking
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

/* The marking of a row's value. */
static Marking
marking_at(Converter *converter, const Chunk *from, int column, int row)
{
	int at = row * from->width + column;

	return from->nulls[at] ? MARKING_NONE
	                       : marking_of(reader_text(&converter->from, from->values[at]));
}

/* Counts a chunk's markings. Among whole numbers, 2.500 itself speaks for grouping by points. */
static void
survey(Converter *converter, const Chunk *from, int column, const Refusal **refusals)
{
	Neighbours *seen = &converter->neighbours;

	for (int row = 0; row < from->nrows && seen->watched; row++)
	{
		Marking marking = marking_at(converter, from, column, row);

		if (marking == MARKING_UNSURE && refusals[row] != NULL && holds_whole_numbers(converter) &&
		    strcmp(refusals[row]->kind, "precision") == 0)
			marking = MARKING_COMMA;
		seen->commas += marking == MARKING_COMMA;
		seen->unsure += marking == MARKING_UNSURE;
		seen->watched = marking != MARKING_POINT;
	}
}

/* Refuses the numbers that their neighbours put in doubt; see the header. */
int
refuse_by_neighbours(Converter *converter, const Chunk *from, int column, const Refusal **refusals)
{
	const Neighbours *seen = &converter->neighbours;
	int more = 0;

	survey(converter, from, column, refusals);
	if (!seen->watched || seen->commas == 0 || seen->unsure > seen->commas * UNSURE_FOR_EACH_COMMA)
		return 0;
	for (int row = 0; row < from->nrows; row++)
	{
		if (marking_at(converter, from, column, row) != MARKING_UNSURE)
			continue;
		more += refusals[row] == NULL;
		refusals[row] = refuse_value(
			converter, from->values[row * from->width + column], "type",
			"has a point that may group thousands, to judge by its column; set group_mark \".\" on the source");
	}
	return more;
}
