/* Turning JSON that is laid out by column into records. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/json.h"

#include "source/json_columns.h"

static bool
have_same_keys(const List *a, const List *b)
{
	ListCell *left;
	ListCell *right;

	forboth (left, a, right, b)
		if (strcmp(((const Member *) lfirst(left))->key, ((const Member *) lfirst(right))->key) !=
		    0)
			return false;
	return list_length(a) == list_length(b);
}

/* The members of each member, if all are objects with the same keys in the same order; else NIL. */
static List *
split_columns(const List *members)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, members)
	{
		Span json = ((const Member *) lfirst(cell))->json;
		Parse parse;

		if (json.data == NULL || json.data[0] != '{' || json_parse_members(&parse, json) != NULL ||
		    parse.members == NIL ||
		    (columns != NIL && !have_same_keys(parse.members, linitial(columns))))
			return NIL;
		columns = lappend(columns, parse.members);
	}
	return columns;
}

static bool
has_row_numbers(const List *cells)
{
	ListCell *cell;

	foreach (cell, cells)
	{
		const char *key = ((const Member *) lfirst(cell))->key;

		if (*key == '\0' || key[strspn(key, "0123456789")] != '\0')
			return false;
	}
	return true;
}

/* Outside its strings JSON may have line ends, and inside them it has none. */
static void
append_on_one_line(StringInfo out, Span json)
{
	for (int i = 0; i < json.length; i++)
		if (json.data[i] != '\n' && json.data[i] != '\r')
			appendStringInfoCharMacro(out, json.data[i]);
}

Span
json_columns_to_lines(const List *members)
{
	List *columns = split_columns(members);
	StringInfoData lines;

	if (columns == NIL || !has_row_numbers(linitial(columns)))
		return (Span){NULL, 0};
	initStringInfo(&lines);
	for (int row = 0; row < list_length(linitial(columns)); row++)
	{
		CHECK_FOR_INTERRUPTS();
		for (int column = 0; column < list_length(columns); column++)
		{
			Span value = ((const Member *) list_nth(list_nth(columns, column), row))->json;

			appendStringInfoChar(&lines, column == 0 ? '{' : ',');
			escape_json(&lines, ((const Member *) list_nth(members, column))->key);
			appendStringInfoChar(&lines, ':');
			append_on_one_line(&lines, value.data ? value : span_of("null"));
		}
		appendStringInfoString(&lines, "}\n");
	}
	return (Span){lines.data, lines.len};
}

bool
json_may_be_columns(const List *members)
{
	int arrays = 0;
	ListCell *cell;

	foreach (cell, members)
	{
		Span json = ((const Member *) lfirst(cell))->json;

		arrays += json.data != NULL && json.data[0] == '[';
	}
	return list_length(members) > 1 &&
	       (arrays == list_length(members) || split_columns(members) != NIL);
}
