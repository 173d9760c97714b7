/*
 * Finding a line's edits. Each cell is set beside what the sheet had there, and what the row has.
 */
#include "cli/edit.h"
#include "cli/respelling.h"

typedef enum CellState
{
	CELL_KEPT,      /* it is as exported, and asks for nothing */
	CELL_RESPELLED, /* the same, in another spelling */
	CELL_DONE,      /* it was edited, and the row has that already */
	CELL_EDITED
} CellState;

/* Is a cell a mere respelling of a value? No spreadsheet reads a value behind an apostrophe. */
static bool
respells(const PGresult *cells, int row, const char *column)
{
	return (result_is_true(cells, row, "is_guarded") ? is_trimmed : is_respelled)(
		result_text(cells, row, column), result_text(cells, row, "value"));
}

/* What was done to a cell. A value that failed was guarded, so there any difference is meant. */
static CellState
state_of(const PGresult *cells, int row, bool as_typed)
{
	const char *value = result_text(cells, row, "value");
	const char *exported = result_text(cells, row, "exported");

	if (is_same_text(exported, value))
		return CELL_KEPT;
	if (is_same_text(result_text(cells, row, "present"), value))
		return CELL_DONE;
	if (as_typed)
		return CELL_EDITED;
	if (!result_is_true(cells, row, "failed") && respells(cells, row, "exported"))
		return CELL_RESPELLED;
	return !result_is_true(cells, row, "fails") &&
	               !is_same_text(result_text(cells, row, "present"), exported) &&
	               respells(cells, row, "present")
	           ? CELL_DONE
	           : CELL_EDITED;
}

/*
 * Could a cell undo a fix that was made since the export? One that has failed may be replaced. An
 * untouched cell leaves another role's fix alone; over one's own, it may have been changed back.
 */
static bool
clashes(const PGresult *cells, int row, CellState state)
{
	if (state == CELL_DONE ||
	    is_same_text(result_text(cells, row, "present"), result_text(cells, row, "exported")))
		return false;
	if (state == CELL_EDITED)
		return !result_is_true(cells, row, "fails");
	return !result_is_true(cells, row, "is_anothers") ||
	       result_text(cells, row, "write_off") != NULL;
}

/* Adds a cell to the changes. Of equal keys, the server keeps the last. */
static void
add_change(Edit *edit, const char *name, const char *value)
{
	char *earlier = edit->changes;

	edit->changes =
		format("%.*s%s%s: %s}", earlier ? (int) strlen(earlier) - 1 : 0, earlier ? earlier : "",
	           earlier ? ", " : "{", json_string(name), json_string(value));
	free(earlier);
}

/* Checks a line. One that nobody has touched asks for nothing, whatever has become of its row. */
Edit
edit_of_line(const PGresult *cells, int first, bool as_typed)
{
	long long line = result_number(cells, first, "line");
	bool is_touched = result_text(cells, first, "write_off") != NULL;
	Edit edit = {0};

	for (int row = first; row < PQntuples(cells) && result_number(cells, row, "line") == line;
	     row++, edit.rows++)
	{
		const char *name = result_text(cells, row, "name");
		CellState state;

		if (name == NULL || result_is_true(cells, row, "is_remark"))
		{
			edit.remarks = edit.remarks ? edit.remarks : name;
			continue;
		}
		state = state_of(cells, row, as_typed);
		is_touched = is_touched || state == CELL_EDITED ||
		             (state == CELL_DONE && result_is_true(cells, row, "is_open"));
		if (clashes(cells, row, state))
			edit.clash = name;
		if (state == CELL_EDITED && edit.changes == NULL)
			edit.changes = as_utf8(result_text(cells, row, "unread"));
		if (state == CELL_EDITED)
			add_change(&edit, name, result_text(cells, row, "value"));
		else if (state == CELL_RESPELLED && edit.respelled++ == 0)
			edit.first_respelled = row;
	}
	edit.clash = is_touched ? edit.clash : NULL;
	return edit;
}
