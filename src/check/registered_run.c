/* Applying the checks that users registered to a chunk. */
#include "postgres.h"

#include "check/registered.h"
#include "ledger/place.h"
#include "pg/text.h"

/* A document being checked. */
typedef struct Visit
{
	Validator *validator;
	const Registered *registered;
	int row;
} Visit;

/* A name's text in a row, or NULL. */
static char *
text_of(Validator *validator, const RowName *name, int row)
{
	return name->field >= 0 ? validator_field_text(validator, name->field, row)
	                        : validator_column_text(validator, name->column, row);
}

/* Reports a row, in the check's own words if it has any. */
static void
report(Validator *validator, const Registered *registered, int row, const char *where,
       const char *value, const char *problem)
{
	const char *label = registered->label.label;
	List *values = NIL;
	ListCell *cell;

	foreach (cell, registered->quoted)
		values = lappend(values, lfirst(cell) ? text_of(validator, lfirst(cell), row)
		                                      : unconstify(char *, value));
	if (registered->message != NULL)
		problem = template_fill(registered->message, values);
	else if (label != NULL && where != NULL)
		problem = psprintf("%s (%s): %s", label, where, problem);
	else
		problem = psprintf("%s: %s",
		                   label   ? label
		                   : where ? where
		                           : registered->label.name,
		                   problem);
	validator_report(validator, row, &registered->label, value, problem);
}

/* The refusal of a name's value by the target, or NULL. */
static inline const Refusal *
refusal_of(const Validator *validator, const RowName *name, int row)
{
	return name->column < 0 ? NULL : validator->columns[name->column].refusals[row];
}

/* Is a name's value NULL only because it could not be made? */
static inline bool
is_broken(const Validator *validator, const RowName *name, int row)
{
	return name->column >= 0 && validator->columns[name->column].broken[row];
}

/*
 * Should a failed check be told? Where the target has refused the value for the same reason, one of
 * them is enough: the check, with its code and label, unless that is only a warning.
 */
static bool
claim_fault(Validator *validator, const Registered *registered, int row)
{
	const Refusal *refusal = refusal_of(validator, registered->subject, row);
	CheckKind kind = registered->check->kind;
	bool repeats =
		refusal != NULL && (strcmp(refusal->kind, registered->label.kind) == 0 ||
	                        (kind == CHECK_TYPE && strcmp(refusal->kind, "precision") == 0));

	if (repeats && registered->label.severity == SEVERITY_ERROR)
		validator->columns[registered->subject->column].refusals[row] = refusal->next;
	else if (repeats)
		return false;
	return true;
}

/* Is a row's value missing? A blank that the target takes for NULL is; a broken value is not. */
static inline bool
is_missing(const Validator *validator, const RowName *name, int row)
{
	if (name->column < 0)
		return chunk_nulls(validator->pushed, row)[name->field];
	return chunk_nulls(validator->typed, row)[name->column] &&
	       (!is_broken(validator, name, row) ||
	        (name->field >= 0 && chunk_nulls(validator->pushed, row)[name->field]));
}

/* Reports the rows that have no value. */
static void
check_required(Validator *validator, const Registered *registered, const bool *wanted)
{
	for (int row = 0; row < validator->pushed->nrows; row++)
		if (wanted[row] && is_missing(validator, registered->subject, row) &&
		    claim_fault(validator, registered, row))
			report(validator, registered, row, registered->check->path, NULL,
			       "no value, but one is required");
}

/*
 * Reports a value that fails; but not a broken one that has no place on the scale, which is told
 * already.
 */
static void
report_value(Validator *validator, Registered *registered, int row, Datum value)
{
	const Predicate *predicate = registered->predicate;
	Decimal key;

	if (is_broken(validator, registered->subject, row) && predicate->scale != SCALE_NONE &&
	    predicate->choices.nstrings == 0 &&
	    !scale_read(predicate->scale, &registered->reader, value, &key))
		return;
	if (claim_fault(validator, registered, row))
		report(validator, registered, row, registered->check->path,
		       text_of(validator, registered->subject, row),
		       predicate_explain(predicate, &registered->reader, value));
}

/* Notes the row whose search ran away. */
static void
note_row(void *arg)
{
	const Validator *validator = arg;

	current_place.row =
		chunk_row_number(validator->pushed, validator->cells->rows[validator->cells->at]);
}

/* Takes a check's values as they were pushed, but for the missing ones and those not wanted. */
static void
gather_values(Validator *validator, Registered *registered, const bool *wanted)
{
	const RowName *subject = registered->subject;
	const Chunk *from = subject->field >= 0 ? validator->pushed : validator->typed;
	int position = subject->field >= 0 ? subject->field : subject->column;
	int nrows = from->nrows;
	int width = from->width;
	const Datum *column = from->values + position;
	bool left_out[CHUNK_ROWS];
	Datum values[CHUNK_ROWS];

	for (int row = 0; row < nrows; row++)
	{
		values[row] = column[row * width];
		left_out[row] = !wanted[row] || is_missing(validator, subject, row);
	}
	cells_gather(validator->cells, &registered->reader, values, left_out, 1, nrows);
	validator->cells_of = registered->filter ? NULL : subject;
}

/* Checks a column's values. Successive checks on one column share their reading of it. */
static void
check_values(Validator *validator, Registered *registered, const bool *wanted)
{
	ErrorContextCallback context = {error_context_stack, note_row, validator};
	Cells *cells = validator->cells;
	uint8 failed[CHUNK_ROWS];
	int nfailed;

	if (registered->filter != NULL || validator->cells_of != registered->subject)
		gather_values(validator, registered, wanted);
	if (registered->predicate->kind == CHECK_PATTERN && cells->count > 0)
		error_context_stack = &context;
	nfailed = predicate_filter(registered->predicate, cells, failed);
	error_context_stack = context.previous;
	for (int i = 0; i < nfailed; i++)
		report_value(validator, registered, cells->rows[failed[i]], cells->datums[failed[i]]);
}

/* Reports a fault within a document. */
static void
report_fault(const Fault *fault, void *arg)
{
	const Visit *visit = arg;
	const char *column = visit->registered->subject->name;
	Span value = fault->value ? json_text(fault->value) : (Span){NULL, 0};

	report(visit->validator, visit->registered, visit->row,
	       fault->value && fault->trail ? psprintf("%s%s", column, fault_path(fault)) : column,
	       value.data ? pnstrdup(value.data, value.length) : NULL, fault_explain(fault));
}

static void
check_document(Visit *visit, Jsonb *document)
{
	const Registered *registered = visit->registered;
	const char *more = document_validate_first(registered->document, document, report_fault, visit);

	if (more != NULL)
		validator_report(visit->validator, visit->row, &registered->label, NULL,
		                 psprintf("%s: %s", registered->subject->name, more));
}

/* Checks a column's documents. */
static void
check_documents(Validator *validator, Registered *registered, const bool *wanted)
{
	const RowName *subject = registered->subject;
	const Chunk *from = registered->to_jsonb ? registered->documents : validator->typed;
	int position = registered->to_jsonb ? 0 : subject->column;
	const Refusal *refusals[CHUNK_ROWS] = {0};

	if (registered->to_jsonb != NULL)
		convert_column(registered->to_jsonb,
		               subject->field >= 0 ? validator->pushed : validator->typed,
		               subject->field >= 0 ? subject->field : subject->column,
		               registered->documents, 0, refusals);
	for (int row = 0; row < validator->pushed->nrows; row++)
	{
		if (!wanted[row] || is_broken(validator, subject, row))
			continue;
		current_place.row = chunk_row_number(validator->pushed, row);
		if (refusals[row] != NULL)
			report(validator, registered, row, subject->name, text_of(validator, subject, row),
			       refusals[row]->reason);
		else
			check_document(&(Visit){validator, registered, row},
			               chunk_nulls(from, row)[position]
			                   ? NULL
			                   : DatumGetJsonbP(chunk_values(from, row)[position]));
	}
}

/*
 * Runs a condition on the wanted rows, but not on one with a broken value, which is unwanted after.
 */
static void
run_query(Validator *validator, RowQuery *query, bool *wanted, bool *results)
{
	ListCell *cell;

	foreach (cell, row_query_names(query))
	{
		const RowName *name = lfirst(cell);

		if (name->column >= 0 && validator->columns[name->column].any_broken)
			for (int row = 0; row < validator->pushed->nrows; row++)
				wanted[row] = wanted[row] && !is_broken(validator, name, row);
	}
	row_query_run(query, validator->pushed, validator->typed, wanted, results);
}

/*
 * What a row that fails an expression is told: the expression, and the first values that it uses.
 */
static char *
explain_expression(Validator *validator, const Registered *registered, int row)
{
	List *names = row_query_names(registered->expression);
	StringInfo out = makeStringInfo();

	appendStringInfo(out, "%s is false", text_shorten(registered->check->value, 200));
	for (int i = 0; i < list_length(names) && i < 5; i++)
	{
		const RowName *name = list_nth(names, i);
		const char *value = text_of(validator, name, row);

		appendStringInfo(out, "%s %s = %s", i == 0 ? " for" : ",", name->name,
		                 value ? span_quote(span_of(value)) : "NULL");
	}
	return out->data;
}

/* Checks rows by an expression. */
static void
check_expression(Validator *validator, const Registered *registered, bool *wanted)
{
	bool passed[CHUNK_ROWS];

	run_query(validator, registered->expression, wanted, passed);
	for (int row = 0; row < validator->pushed->nrows; row++)
		if (wanted[row] && !passed[row])
			report(validator, registered, row, registered->check->path,
			       registered->subject ? text_of(validator, registered->subject, row) : NULL,
			       explain_expression(validator, registered, row));
}

/* Starts a check's turn, and finds the rows within its filter. */
static void
begin_turn(Validator *validator, Registered *registered, bool *wanted)
{
	place_enter("check", registered->check->name);
	if (registered->deadline.limit > 0)
		deadline_start(&registered->deadline);
	memset(wanted, true, sizeof(bool) * CHUNK_ROWS);
	if (registered->filter != NULL)
		run_query(validator, registered->filter, wanted, wanted);
}

/* Ends a check's turn. */
static void
end_turn(Registered *registered)
{
	if (registered->deadline.limit > 0)
		deadline_stop(&registered->deadline);
}

/* Applies each check that looks at one row to the chunk. */
void
registered_check(Validator *validator)
{
	bool wanted[CHUNK_ROWS];
	ListCell *cell;

	validator->cells_of = NULL;
	foreach (cell, validator->registered)
	{
		Registered *registered = lfirst(cell);

		if (registered->set != NULL)
			continue;
		begin_turn(validator, registered, wanted);
		if (registered->predicate != NULL && registered->check->kind == CHECK_REQUIRED)
			check_required(validator, registered, wanted);
		else if (registered->predicate != NULL)
			check_values(validator, registered, wanted);
		else if (registered->document != NULL)
			check_documents(validator, registered, wanted);
		else if (registered->expression != NULL)
			check_expression(validator, registered, wanted);
		end_turn(registered);
	}
}

/* Finds the rows within a set check's filter. */
void
registered_filter(Validator *validator, const SetCheckDef *set, bool *results)
{
	ListCell *cell;

	foreach (cell, validator->registered)
	{
		if (((Registered *) lfirst(cell))->set != set)
			continue;
		begin_turn(validator, lfirst(cell), results);
		end_turn(lfirst(cell));
		return;
	}
	elog(ERROR, "check \"%s\" is not this validator's", set->label.name);
}

/* Ends the queries that checks hold open. */
void
validator_finish(Validator *validator)
{
	ListCell *cell;

	foreach (cell, validator->registered)
	{
		row_query_finish(((Registered *) lfirst(cell))->filter);
		row_query_finish(((Registered *) lfirst(cell))->expression);
	}
}
