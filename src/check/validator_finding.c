/* Making the findings of the chunk that is being checked. */
#include "postgres.h"

#include "check/validator_state.h"
#include "pg/text.h"

/* How much of a value a finding keeps. The reject has all of it. */
#define FINDING_VALUE_BYTES 1000

#define MAX_WAITING_FINDINGS (64 * CHUNK_ROWS)

/* Notes a finding. Documents can have any number, so past a limit they do not wait their turn. */
void
validator_report(Validator *validator, int row, const CheckLabel *label, const char *value,
                 const char *message)
{
	bool waits = validator->sink == NULL || list_length(validator->findings) < MAX_WAITING_FINDINGS;
	MemoryContext caller =
		MemoryContextSwitchTo(waits ? validator->typed->memory : CurrentMemoryContext);
	Finding *finding = palloc(sizeof(Finding));

	*finding = (Finding){.row_number = chunk_row_number(validator->pushed, row),
	                     .severity = label->severity,
	                     .check = label->name,
	                     .path = label->path,
	                     .kind = label->kind,
	                     .code = label->code,
	                     .value = value ? text_shorten(value, FINDING_VALUE_BYTES) : NULL,
	                     .message = pstrdup(message)};
	if (waits)
		validator->findings = lappend(validator->findings, finding);
	else
		validator->sink->add(validator->sink, finding);
	MemoryContextSwitchTo(caller);
}

/* A field's text, or as much of it as a finding needs; NULL for null. */
char *
validator_field_text(Validator *validator, int field, int row)
{
	Span text;

	if (chunk_nulls(validator->pushed, row)[field])
		return NULL;
	text = reader_text(&validator->fields[field], chunk_values(validator->pushed, row)[field]);
	return pnstrdup(text.data, Min(text.length, FINDING_VALUE_BYTES + MAX_MULTIBYTE_CHAR_LEN));
}

/* The text of a value of the typed row, or NULL. */
char *
validator_column_text(Validator *validator, int column, int row)
{
	if (chunk_nulls(validator->typed, row)[column])
		return NULL;
	return datum_to_text(chunk_values(validator->typed, row)[column],
	                     TupleDescAttr(validator->typed->desc, column)->atttypid);
}

/* Is one of these columns NULL only because its value could not be made? */
bool
validator_any_broken(const Validator *validator, const List *columns, int row)
{
	ListCell *cell;

	foreach (cell, columns)
		if (validator->columns[lfirst_int(cell)].any_broken &&
		    validator->columns[lfirst_int(cell)].broken[row])
			return true;
	return false;
}
