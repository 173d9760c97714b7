/* The judge's steps, and the values that it adds to its output for the checks on sets of rows. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "check/judge_state.h"
#include "ledger/place.h"
#include "pg/relation.h"
#include "pg/text.h"

typedef enum ExtraKind
{
	EXTRA_FIELD,
	EXTRA_CONVERTED,
	EXTRA_FILTER,
	EXTRA_FORMULA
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
	Formula *formula;
	CheckLabel label;
} Extra;

/* Adds a name that conditions can use. */
static void
add_name(Judge *judge, const char *name, int field, int column)
{
	RowName *added = palloc(sizeof(RowName));

	*added = (RowName){name, field, column};
	judge->layout.names = lappend(judge->layout.names, added);
}

/* Conditions see the fields, and the known columns that no field is named like. */
static void
lay_out_names(Judge *judge)
{
	const Binding *binding = judge->binding;

	judge->layout =
		(RowLayout){binding->source->target->name, NIL, binding->fields, binding->columns};
	for (int field = 0; field < binding->fields->natts; field++)
		add_name(judge, desc_name(binding->fields, field), field,
		         binding_column_of(binding, field));
	for (int column = 0; column < judge->ncolumns; column++)
		if ((judge->columns[column].is_known || judge->columns[column].is_kept) &&
		    desc_find(binding->fields, desc_name(binding->columns, column)) < 0)
			add_name(judge, desc_name(binding->columns, column), binding->field_of[column], column);
}

/* Makes a judge with the target's own checks. */
Judge *
judge_create_bare(const Binding *binding)
{
	Judge *judge = palloc0(sizeof(Judge));

	judge->binding = binding;
	judge->memory = CurrentMemoryContext;
	judge->cells = palloc(sizeof(Cells));
	judge->context = CreateStandaloneExprContext();
	judge->fields = palloc(sizeof(Reader) * binding->fields->natts);
	for (int field = 0; field < binding->fields->natts; field++)
		reader_init(&judge->fields[field], TupleDescAttr(binding->fields, field)->atttypid,
		            binding_format(binding, field));
	table_prepare(judge);
	lay_out_names(judge);
	return judge;
}

/* Compiles the target's checks; see the header. */
Judge *
judge_create(const Binding *binding, const List *skip)
{
	Judge *judge = judge_create_bare(binding);
	Place place = current_place;
	ListCell *cell;

	foreach (cell, checks_get(binding->source->target))
	{
		const CheckDef *check = lfirst(cell);

		if (strings_find(skip, check->name) >= 0)
			continue;
		place_enter("check", check->name);
		registered_add(judge, check);
	}
	current_place = place;
	return judge;
}

/* The registered unique and references checks. */
List *
judge_set_checks(const Judge *judge)
{
	return judge->set_checks;
}

/* How many checks judge each row. */
int
judge_check_count(const Judge *judge)
{
	return judge->check_count;
}

/* The fields that registered checks use. */
Bitmapset *
judge_fields_used(const Judge *judge)
{
	return judge->fields_used;
}

/* Is a column's value known before the insert? */
bool
judge_knows_column(const Judge *judge, int column)
{
	return judge->columns[column].is_known &&
	       !list_member_int(judge->binding->trigger_columns, column);
}

void
judge_keep_absent(Judge *judge, const Absences *absences)
{
	judge->absences = absences;
}

/* Adds a value to the typed row, and returns its position. */
static int
add_extra(Judge *judge, Extra extra)
{
	Extra *kept = MemoryContextAlloc(judge->memory, sizeof(Extra));

	*kept = extra;
	judge->extras = lappend(judge->extras, kept);
	return judge->ncolumns + list_length(judge->extras) - 1;
}

/* The position in the typed row of a field that fills no column. */
static int
place_field(Judge *judge, int field)
{
	Form_pg_attribute attr = TupleDescAttr(judge->binding->fields, field);
	ListCell *cell;

	foreach (cell, judge->extras)
	{
		const Extra *extra = lfirst(cell);

		if (extra->kind == EXTRA_FIELD && extra->from == field)
			return judge->ncolumns + foreach_current_index(cell);
	}
	return add_extra(judge, (Extra){EXTRA_FIELD, attr->atttypid, attr->atttypmod,
	                                attr->attcollation, .from = field});
}

/* Adds a name's value to the output; see the header. */
int
judge_add_value(Judge *judge, const RowName *name, Oid type, int filter, const CheckLabel *label)
{
	const Binding *binding = judge->binding;
	int position = name->column >= 0 ? name->column : place_field(judge, name->field);
	Oid held = name->column >= 0 ? TupleDescAttr(binding->columns, name->column)->atttypid
	                             : TupleDescAttr(binding->fields, name->field)->atttypid;

	if (!OidIsValid(type) || type == held)
		return position;
	return add_extra(judge,
	                 (Extra){EXTRA_CONVERTED, type, -1, get_typcollation(type), position, filter,
	                         converter_create(held, type, -1, binding_format(binding, name->field),
	                                          "the column that it refers to"),
	                         .label = *label});
}

/* Adds a set check's filter to the output; -1 if it has none. */
int
judge_add_filter(Judge *judge, const SetCheckDef *check)
{
	if (check->filter == NULL)
		return -1;
	return add_extra(judge, (Extra){EXTRA_FILTER, BOOLOID, -1, .set = check});
}

/* Adds an expression to the output; see the header. */
int
judge_add_expression(Judge *judge, Expr *expression, const CheckLabel *label)
{
	Node *node = (Node *) expression;
	Formula *formula;

	if (IsA(node, Var) && ((Var *) node)->varattno > 0)
		return ((Var *) node)->varattno - 1;
	formula = formula_create(judge, expression, label->name);
	if (formula == NULL)
		elog(ERROR, "\"%s\" reads a column whose value is not known", label->name);
	formula->label = *label;
	return add_extra(judge, (Extra){EXTRA_FORMULA, exprType(node), exprTypmod(node),
	                                exprCollation(node), .formula = formula});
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
judge_output(Judge *judge)
{
	TupleDesc desc = CreateTemplateTupleDesc(judge->ncolumns + list_length(judge->extras));
	ListCell *cell;

	for (int column = 0; column < judge->ncolumns; column++)
	{
		Form_pg_attribute attr = TupleDescAttr(judge->binding->columns, column);

		if (attr->attisdropped)
			describe(desc, column, BOOLOID, -1, InvalidOid);
		else
			describe(desc, column, attr->atttypid, attr->atttypmod, attr->attcollation);
	}
	foreach (cell, judge->extras)
	{
		const Extra *extra = lfirst(cell);

		describe(desc, judge->ncolumns + foreach_current_index(cell), extra->type, extra->typmod,
		         extra->collation);
	}
	return desc_append(desc, ROW_NUMBER, INT8OID);
}

/* Converts a value for a set check, and reports where that fails within its filter. */
static void
fill_converted(Judge *judge, const Extra *extra, int position)
{
	const Refusal *refusals[CHUNK_ROWS];
	Chunk *typed = judge->typed;

	if (convert_column(extra->converter, typed, extra->from, typed, position, refusals) == 0)
		return;
	for (int row = 0; row < typed->nrows; row++)
		if (refusals[row] != NULL &&
		    (extra->filter < 0 || DatumGetBool(chunk_values(typed, row)[extra->filter])))
			judge_report(judge, row, &extra->label, judge_column_text(judge, extra->from, row),
			             psprintf("%s: %s", extra->label.path, refusals[row]->reason));
}

/* Fills in one of the values past the target's columns. */
static void
fill_extra(Judge *judge, const Extra *extra, int position)
{
	bool results[CHUNK_ROWS];

	if (extra->kind == EXTRA_CONVERTED)
		fill_converted(judge, extra, position);
	else if (extra->kind == EXTRA_FORMULA)
		formula_run(judge, extra->formula, position);
	else if (extra->kind == EXTRA_FILTER)
		registered_filter(judge, extra->set, results);
	for (int row = 0; row < judge->typed->nrows; row++)
	{
		Datum *value = &chunk_values(judge->typed, row)[position];
		bool *isnull = &chunk_nulls(judge->typed, row)[position];

		if (extra->kind == EXTRA_FILTER)
		{
			*value = BoolGetDatum(results[row]);
			*isnull = false;
		}
		else if (extra->kind == EXTRA_FIELD)
		{
			*value = chunk_values(judge->pushed, row)[extra->from];
			*isnull = chunk_nulls(judge->pushed, row)[extra->from];
		}
	}
}

/* Makes findings of the refusals of a column that no registered check has told already. */
static void
report_refusals(Judge *judge, int column)
{
	const TargetColumn *target = &judge->columns[column];
	int field = judge->binding->field_of[column];
	CheckLabel label = target->label;

	for (int row = 0; row < judge->pushed->nrows; row++)
	{
		for (const Refusal *refusal = target->refusals[row]; refusal; refusal = refusal->next)
		{
			label.kind = refusal->kind;
			label.name = psprintf("%s.%s", label.path, label.kind);
			judge_report(judge, row, &label, field < 0 ? NULL : judge_field_text(judge, field, row),
			             psprintf("%s: %s", label.path, refusal->reason));
		}
	}
}

/* The chunk's findings, those about single values first. */
static List *
take_findings(Judge *judge)
{
	List *others = judge->findings;
	List *findings;

	judge->findings = NIL;
	for (int column = 0; column < judge->ncolumns; column++)
		if (judge->columns[column].any_refused)
			report_refusals(judge, column);
	findings = list_concat(judge->findings, others);
	judge->findings = NIL;
	return findings;
}

/* Judges a chunk; see the header. */
void
judge_chunk(Judge *judge, const Chunk *pushed, Chunk *typed, FindingSink *sink)
{
	MemoryContext caller = CurrentMemoryContext;
	Place place = current_place;
	List *findings;
	ListCell *cell;

	CHECK_FOR_INTERRUPTS();
	chunk_reset(typed);
	typed->nrows = pushed->nrows;
	judge->pushed = pushed;
	judge->typed = typed;
	for (int row = 0; row < pushed->nrows; row++)
	{
		chunk_values(typed, row)[typed->width - 1] = Int64GetDatum(chunk_row_number(pushed, row));
		chunk_nulls(typed, row)[typed->width - 1] = false;
	}
	MemoryContextSwitchTo(typed->memory);
	table_convert(judge);
	table_check(judge);
	judge->sink = sink;
	registered_check(judge);
	judge->sink = NULL;
	foreach (cell, judge->extras)
		fill_extra(judge, lfirst(cell), judge->ncolumns + foreach_current_index(cell));
	current_place = place;
	findings = take_findings(judge);
	MemoryContextSwitchTo(caller);
	foreach (cell, findings)
		sink->add(sink, lfirst(cell));
}
