/* What the set checks share: SQL on the deferred rows, and findings about them. */
#include "postgres.h"

#include "utils/memutils.h"

#include "catalog/live_rows.h"
#include "check/set_rows.h"
#include "pg/clause.h"
#include "pg/text.h"

#define SHOWN_BYTES 100

typedef struct RowCall
{
	SetChecks *checks;
	SqlRowFunction function;
	void *arg;
} RowCall;

/*
 * The condition that a typed row, r, is one that a check applies to: in its filter, with no null.
 */
char *
set_subject(const SetChecks *checks, const List *values, int filter)
{
	/* IS NOT NULL would look inside a composite value. */
	char *present =
		clause_each(clause_columns("r", checks->typed, values), " IS DISTINCT FROM NULL", " AND ");

	return filter < 0 ? present : psprintf("%s AND r.c%d", present, filter + 1);
}

/* Some values of a typed row, r, as one text. */
char *
set_value_text(const SetChecks *checks, const List *values)
{
	return psprintf("pg_catalog.concat_ws(', ', %s)",
	                strings_join(clause_columns("r", checks->typed, values), ", "));
}

/* The condition that a typed row, r, has the key of a row of the target, t. */
char *
set_same_key(const SetChecks *checks)
{
	const Binding *binding = checks->binding;

	return binding_same_row(binding, checks->typed, binding->nulls_match && checks->saw_null_key);
}

/* Reports a finding. The message goes on from the path and the value. */
void
set_report(const SetChecks *checks, const CheckLabel *label, int64 row, const char *value,
           const char *format, ...)
{
	MemoryContext caller = MemoryContextSwitchTo(checks->scratch);
	const char *shown = value ? psprintf("\"%s\" ", text_shorten(value, SHOWN_BYTES)) : "";
	char *message;
	va_list args;

	va_start(args, format);
	message = psprintf("%s: %s%s", label->label ? label->label : label->path, shown,
	                   vformat(format, args));
	va_end(args);
	checks->fates->sink->add(checks->fates->sink,
	                         &(Finding){row, label->severity, label->name, label->path, label->kind,
	                                    label->code, value, message});
	MemoryContextSwitchTo(caller);
}

/* Handles a row in memory that lasts no longer than that. */
static void
call_in_scratch(TupleTableSlot *row, void *arg)
{
	const RowCall *call = arg;
	MemoryContext caller = MemoryContextSwitchTo(call->checks->scratch);

	call->function(row, call->arg);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(call->checks->scratch);
}

/* Calls a function for each row of a query on the typed rows, or on the given spools. */
void
set_query(SetChecks *checks, const char *sql, const List *spools, SqlRowFunction function,
          void *arg)
{
	sql_each(sql, spools ? spools : list_make1(checks->rows), call_in_scratch,
	         &(RowCall){checks, function, arg});
}

char *
set_values_as_text(const SetChecks *checks, const List *columns, RowImage row)
{
	List *texts = NIL;
	ListCell *cell;

	foreach (cell, columns)
		if (!row.nulls[lfirst_int(cell)])
			texts = lappend(
				texts, datum_to_text(row.values[lfirst_int(cell)],
			                         TupleDescAttr(checks->typed, lfirst_int(cell))->atttypid));
	return strings_join(texts, ", ");
}

Spool *
set_rows_among(const SetChecks *checks, const RowSet *numbers)
{
	Spool *some = spool_create(checks->rows->name, checks->typed);
	const TupleTableSlot *row;

	for (spool_rewind(checks->rows); (row = spool_next(checks->rows)) != NULL;)
		if (rowset_has(numbers, typed_row_number(row)))
			spool_put(some, row->tts_values, row->tts_isnull);
	return some;
}
