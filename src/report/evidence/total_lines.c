/* The lines of an input's control totals. */
#include "postgres.h"

#include "utils/datum.h"

#include "report/evidence/evidence.h"

/* Adds a line to an input's evidence, in the unit's memory. An amount of 0 is one not measured. */
void
totals_add_line(const Input *input, const char *name, const char *fate, Datum amount,
                int64 unreadable)
{
	MemoryContext caller = MemoryContextSwitchTo(input->context->memory);
	TotalLine *line = palloc(sizeof(TotalLine));

	*line = (TotalLine){pstrdup(name),
	                    fate,
	                    {NUMERICOID, amount ? datumCopy(amount, false, -1) : 0, amount == 0},
	                    unreadable};
	input->result.evidence->total_lines = lappend(input->result.evidence->total_lines, line);
	MemoryContextSwitchTo(caller);
}

/* Records an input's totals. */
void
totals_record(const Input *input)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->total_lines)
	{
		const TotalLine *line = lfirst(cell);

		store_run("INSERT INTO winnow._total VALUES ($1, $2, $3, $4, $5)",
		          ARGS(arg_int(input->record.id), arg_text(line->name), arg_text(line->fate),
		               line->amount, arg_int(line->unreadable)));
	}
}
