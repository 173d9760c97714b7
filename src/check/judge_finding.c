/* Making the findings of the chunk that is being judged. */
#include "postgres.h"

#include "check/judge_state.h"
#include "pg/text.h"

/* How much of a value a finding keeps. The reject has all of it. */
#define FINDING_VALUE_BYTES 1000

#define MAX_WAITING_FINDINGS (64 * CHUNK_ROWS)

/* Notes a finding. Documents can have any number, so past a limit they do not wait their turn. */
void
judge_report(Judge *judge, int row, const CheckLabel *label, const char *value, const char *message)
{
	bool waits = judge->sink == NULL || list_length(judge->findings) < MAX_WAITING_FINDINGS;
	MemoryContext caller =
		MemoryContextSwitchTo(waits ? judge->typed->memory : CurrentMemoryContext);
	Finding *finding = palloc(sizeof(Finding));

	*finding = (Finding){.row_number = chunk_row_number(judge->pushed, row),
	                     .severity = label->severity,
	                     .check = label->name,
	                     .path = label->path,
	                     .kind = label->kind,
	                     .code = label->code,
	                     .value = value ? text_shorten(value, FINDING_VALUE_BYTES) : NULL,
	                     .message = pstrdup(message)};
	if (waits)
		judge->findings = lappend(judge->findings, finding);
	else
		judge->sink->add(judge->sink, finding);
	MemoryContextSwitchTo(caller);
}

/* A field's text, or as much of it as a finding needs; NULL for null. */
char *
judge_field_text(Judge *judge, int field, int row)
{
	Span text;

	if (chunk_nulls(judge->pushed, row)[field])
		return NULL;
	text = reader_text(&judge->fields[field], chunk_values(judge->pushed, row)[field]);
	return pnstrdup(text.data, Min(text.length, FINDING_VALUE_BYTES + MAX_MULTIBYTE_CHAR_LEN));
}

/* The text of a value of the typed row, or NULL. */
char *
judge_column_text(Judge *judge, int column, int row)
{
	if (chunk_nulls(judge->typed, row)[column])
		return NULL;
	return datum_to_text(chunk_values(judge->typed, row)[column],
	                     TupleDescAttr(judge->typed->desc, column)->atttypid);
}

/* Is one of these columns NULL only because its value could not be made? */
bool
judge_any_broken(const Judge *judge, const List *columns, int row)
{
	ListCell *cell;

	foreach (cell, columns)
		if (judge->columns[lfirst_int(cell)].any_broken &&
		    judge->columns[lfirst_int(cell)].broken[row])
			return true;
	return false;
}
