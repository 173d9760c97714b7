/*
 * The validator's steps, and the values that it adds to its output for the checks on sets of rows.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "check/validator_state.h"
#include "ledger/place.h"
#include "pg/relation.h"
#include "pg/text.h"

typedef enum ExtraKind
{
	EXTRA_FIELD,
	EXTRA_CONVERTED,
	EXTRA_FILTER,
	EXTRA_EXPRESSION
} ExtraKind;

/* A value of the typed row past the target's columns. */
typedef struct Extra
{
	ExtraKind kind;
	Oid type;
	int32 typmod;
	Oid collation;
	int from; /* a field; for a converted value, a position in the typed row */
	int filter;
	Converter *converter;
	const SetCheckDef *set;
	ConstraintExpr *constraint;
	CheckLabel label;
} Extra;

/* Adds a name that conditions can use. */
static void
add_name(Validator *validator, const char *name, int field, int column)
{
	RowName *added = palloc(sizeof(RowName));

	*added = (RowName){name, field, column};
	validator->layout.names = lappend(validator->layout.names, added);
}

/* Conditions see the fields, and the known columns that no field is named like. */
static void
lay_out_names(Validator *validator)
{
	const Binding *binding = validator->binding;

	validator->layout =
		(RowLayout){binding->source->target->name, NIL, binding->fields, binding->columns};
	for (int field = 0; field < binding->fields->natts; field++)
		add_name(validator, desc_name(binding->fields, field), field,
		         binding_column_of(binding, field));
	for (int column = 0; column < validator->ncolumns; column++)
		if ((validator->columns[column].is_known || validator->columns[column].is_kept) &&
		    desc_find(binding->fields, desc_name(binding->columns, column)) < 0)
			add_name(validator, desc_name(binding->columns, column), binding->field_of[column],
			         column);
}

/* Makes a validator with the target's own checks. */
Validator *
validator_create_bare(const Binding *binding)
{
	Validator *validator = palloc0(sizeof(Validator));

	validator->binding = binding;
	validator->memory = CurrentMemoryContext;
	validator->cells = palloc(sizeof(Cells));
	validator->context = CreateStandaloneExprContext();
	validator->fields = palloc(sizeof(Reader) * binding->fields->natts);
	for (int field = 0; field < binding->fields->natts; field++)
		reader_init(&validator->fields[field], TupleDescAttr(binding->fields, field)->atttypid,
		            binding_format(binding, field));
	table_prepare(validator);
	lay_out_names(validator);
	return validator;
}

/* Compiles the target's checks; see the header. */
Validator *
validator_create(const Binding *binding, const List *skip)
{
	Validator *validator = validator_create_bare(binding);
	Place place = current_place;
	ListCell *cell;

	foreach (cell, checks_get(binding->source->target))
	{
		const CheckDef *check = lfirst(cell);

		if (strings_find(skip, check->name) >= 0)
			continue;
		place_enter("check", check->name);
		registered_add(validator, check);
	}
	current_place = place;
	return validator;
}

/* The registered unique and references checks. */
List *
validator_set_checks(const Validator *validator)
{
	return validator->set_checks;
}

/* How many checks apply to each row. */
int
validator_check_count(const Validator *validator)
{
	return validator->check_count;
}

/* The fields that registered checks use. */
Bitmapset *
validator_fields_used(const Validator *validator)
{
	return validator->fields_used;
}

/* Is a column's value known before the insert? */
bool
validator_knows_column(const Validator *validator, int column)
{
	return validator->columns[column].is_known &&
	       !list_member_int(validator->binding->trigger_columns, column);
}

void
validator_keep_absent(Validator *validator, const Absences *absences)
{
	validator->absences = absences;
}

/* Adds a value to the typed row, and returns its position. */
static int
add_extra(Validator *validator, Extra extra)
{
	Extra *kept = MemoryContextAlloc(validator->memory, sizeof(Extra));

	*kept = extra;
	validator->extras = lappend(validator->extras, kept);
	return validator->ncolumns + list_length(validator->extras) - 1;
}

/* The position in the typed row of a field that fills no column. */
static int
place_field(Validator *validator, int field)
{
	Form_pg_attribute attr = TupleDescAttr(validator->binding->fields, field);
	ListCell *cell;

	foreach (cell, validator->extras)
	{
		const Extra *extra = lfirst(cell);

		if (extra->kind == EXTRA_FIELD && extra->from == field)
			return validator->ncolumns + foreach_current_index(cell);
	}
	return add_extra(validator, (Extra){EXTRA_FIELD, attr->atttypid, attr->atttypmod,
	                                    attr->attcollation, .from = field});
}

/* Adds a name's value to the output; see the header. */
int
validator_add_value(Validator *validator, const RowName *name, Oid type, int filter,
                    const CheckLabel *label)
{
	const Binding *binding = validator->binding;
	int position = name->column >= 0 ? name->column : place_field(validator, name->field);
	Oid held = name->column >= 0 ? TupleDescAttr(binding->columns, name->column)->atttypid
	                             : TupleDescAttr(binding->fields, name->field)->atttypid;

	if (!OidIsValid(type) || type == held)
		return position;
	return add_extra(validator,
	                 (Extra){EXTRA_CONVERTED, type, -1, get_typcollation(type), position, filter,
	                         converter_create(held, type, -1, binding_format(binding, name->field),
	                                          "the column that it refers to"),
	                         .label = *label});
}

/* Adds a set check's filter to the output; -1 if it has none. */
int
validator_add_filter(Validator *validator, const SetCheckDef *check)
{
	if (check->filter == NULL)
		return -1;
	return add_extra(validator, (Extra){EXTRA_FILTER, BOOLOID, -1, .set = check});
}

/* Adds an expression to the output; see the header. */
int
validator_add_expression(Validator *validator, Expr *expression, const CheckLabel *label)
{
	Node *node = (Node *) expression;
	ConstraintExpr *constraint;

	if (IsA(node, Var) && ((Var *) node)->varattno > 0)
		return ((Var *) node)->varattno - 1;
	constraint = constraint_expr_create(validator, expression, label->name);
	if (constraint == NULL)
		elog(ERROR, "\"%s\" reads a column whose value is not known", label->name);
	constraint->label = *label;
	return add_extra(validator, (Extra){EXTRA_EXPRESSION, exprType(node), exprTypmod(node),
	                                    exprCollation(node), .constraint = constraint});
}

/* Describes a value of the typed row. */
static void
describe(TupleDesc desc, int position, Oid type, int32 typmod, Oid collation)
{
	AttrNumber number = (AttrNumber) (position + 1);

	TupleDescInitEntry(desc, number, psprintf("c%d", number), type, typmod, 0);
	TupleDescInitEntryCollation(desc, number, collation);
}

/* The typed row. */
TupleDesc
validator_output(Validator *validator)
{
	TupleDesc desc = CreateTemplateTupleDesc(validator->ncolumns + list_length(validator->extras));
	ListCell *cell;

	for (int column = 0; column < validator->ncolumns; column++)
	{
		Form_pg_attribute attr = TupleDescAttr(validator->binding->columns, column);

		if (attr->attisdropped)
			describe(desc, column, BOOLOID, -1, InvalidOid);
		else
			describe(desc, column, attr->atttypid, attr->atttypmod, attr->attcollation);
	}
	foreach (cell, validator->extras)
	{
		const Extra *extra = lfirst(cell);

		describe(desc, validator->ncolumns + foreach_current_index(cell), extra->type,
		         extra->typmod, extra->collation);
	}
	return desc_append(desc, ROW_NUMBER, INT8OID);
}

/* Converts a value for a set check, and reports where that fails within its filter. */
static void
fill_converted(Validator *validator, const Extra *extra, int position)
{
	const Refusal *refusals[CHUNK_ROWS];
	Chunk *typed = validator->typed;

	if (convert_column(extra->converter, typed, extra->from, typed, position, refusals) == 0)
		return;
	for (int row = 0; row < typed->nrows; row++)
		if (refusals[row] != NULL &&
		    (extra->filter < 0 || DatumGetBool(chunk_values(typed, row)[extra->filter])))
			validator_report(validator, row, &extra->label,
			                 validator_column_text(validator, extra->from, row),
			                 psprintf("%s: %s", extra->label.path, refusals[row]->reason));
}

/* Fills in one of the values past the target's columns. */
static void
fill_extra(Validator *validator, const Extra *extra, int position)
{
	bool results[CHUNK_ROWS] = {0};

	if (extra->kind == EXTRA_CONVERTED)
		fill_converted(validator, extra, position);
	else if (extra->kind == EXTRA_EXPRESSION)
		constraint_expr_run(validator, extra->constraint, position);
	else if (extra->kind == EXTRA_FILTER)
		registered_filter(validator, extra->set, results);
	for (int row = 0; row < validator->typed->nrows; row++)
	{
		Datum *value = &chunk_values(validator->typed, row)[position];
		bool *isnull = &chunk_nulls(validator->typed, row)[position];

		if (extra->kind == EXTRA_FILTER)
		{
			*value = BoolGetDatum(results[row]);
			*isnull = false;
		}
		else if (extra->kind == EXTRA_FIELD)
		{
			*value = chunk_values(validator->pushed, row)[extra->from];
			*isnull = chunk_nulls(validator->pushed, row)[extra->from];
		}
	}
}

/* Makes findings of the refusals of a column that no registered check has told already. */
static void
report_refusals(Validator *validator, int column)
{
	const TargetColumn *target = &validator->columns[column];
	int field = validator->binding->field_of[column];
	CheckLabel label = target->label;

	for (int row = 0; row < validator->pushed->nrows; row++)
	{
		for (const Refusal *refusal = target->refusals[row]; refusal; refusal = refusal->next)
		{
			label.kind = refusal->kind;
			label.name = psprintf("%s.%s", label.path, label.kind);
			validator_report(validator, row, &label,
			                 field < 0 ? NULL : validator_field_text(validator, field, row),
			                 psprintf("%s: %s", label.path, refusal->reason));
		}
	}
}

/* The chunk's findings, those about single values first. */
static List *
take_findings(Validator *validator)
{
	List *others = validator->findings;
	List *findings;

	validator->findings = NIL;
	for (int column = 0; column < validator->ncolumns; column++)
		if (validator->columns[column].any_refused)
			report_refusals(validator, column);
	findings = list_concat(validator->findings, others);
	validator->findings = NIL;
	return findings;
}

/* Checks a chunk; see the header. */
void
validator_check_chunk(Validator *validator, const Chunk *pushed, Chunk *typed, FindingSink *sink)
{
	MemoryContext caller = CurrentMemoryContext;
	Place place = current_place;
	List *findings;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	chunk_reset(typed);
	typed->nrows = pushed->nrows;
	validator->pushed = pushed;
	validator->typed = typed;
	for (int row = 0; row < pushed->nrows; row++)
	{
		chunk_values(typed, row)[typed->width - 1] = Int64GetDatum(chunk_row_number(pushed, row));
		chunk_nulls(typed, row)[typed->width - 1] = false;
	}
	MemoryContextSwitchTo(typed->memory);
	table_convert(validator);
	table_check(validator);
	validator->sink = sink;
	registered_check(validator);
	validator->sink = NULL;
	foreach (cell, validator->extras)
		fill_extra(validator, lfirst(cell), validator->ncolumns + foreach_current_index(cell));
	current_place = place;
	findings = take_findings(validator);
	MemoryContextSwitchTo(caller);
	foreach (cell, findings)
		sink->add(sink, lfirst(cell));
}
