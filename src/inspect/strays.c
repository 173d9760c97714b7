/* Counting the rows that depart from the others. */
#include "postgres.h"

#include "inspect/strays.h"

static void
add_example(Strays *strays, Tally value)
{
	int place;

	if (!strays_want(strays, value.first_row))
		return;
	for (int i = 0; i < strays->nexamples; i++)
	{
		const char *known = strays->examples[i].text;

		if (known && value.text ? strcmp(known, value.text) == 0 : known == value.text)
			return;
	}
	strays->nexamples = Min(strays->nexamples + 1, STRAY_EXAMPLES);
	place = strays->nexamples - 1;
	for (; place > 0 && strays->examples[place - 1].first_row > value.first_row; place--)
		strays->examples[place] = strays->examples[place - 1];
	strays->examples[place] = value;
}

void
strays_add(Strays *strays, Tally value)
{
	strays->rows += value.rows;
	add_example(strays, value);
}

void
strays_add_all(Strays *strays, const Strays *others)
{
	strays->rows += others->rows;
	for (int i = 0; i < others->nexamples; i++)
		add_example(strays, others->examples[i]);
}

static int
compare_tallies(const ListCell *a, const ListCell *b)
{
	const Tally *one = lfirst(a);
	const Tally *other = lfirst(b);

	if (one->rows != other->rows)
		return one->rows > other->rows ? -1 : 1;
	return one->first_row < other->first_row ? -1 : one->first_row > other->first_row;
}

void
tallies_sort(List *tallies)
{
	list_sort(tallies, compare_tallies);
}
