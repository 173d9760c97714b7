/* The checks that a foreign target's remote definition gives, for one row at a time. */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/triggers.h"
#include "check/validator_state.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/remote_check.h"
#include "pg/text.h"

/* A further conversion of a typed column. */
typedef struct RemoteStep
{
	int column;
	Oid type;
	int32 typmod;
	Converter *converter;
	Chunk *discarded; /* takes the results, where the conversion is only a test */
} RemoteStep;

/* A column of the target as a remote table has it. */
static const RemoteColumn *
remote_column(const Validator *validator, const RemoteTable *remote, int column)
{
	int number = get_attnum(remote->relid, desc_name(validator->binding->columns, column));

	return &remote->columns[number - 1];
}

static bool
has_step(const Validator *validator, int column, const RemoteColumn *remote)
{
	ListCell *cell;

	foreach (cell, validator->remote_steps)
	{
		const RemoteStep *step = lfirst(cell);

		if (step->column == column && step->type == remote->type && step->typmod == remote->typmod)
			return true;
	}
	return false;
}

/*
 * Makes a column's values fit its remote type as well. Text that the other server would parse is
 * read here, in the source's format, and sent as that type spells it.
 */
static void
add_step(Validator *validator, int column, const RemoteColumn *remote, bool is_first)
{
	const Binding *binding = validator->binding;
	Form_pg_attribute attr = TupleDescAttr(binding->columns, column);
	RemoteStep *step = palloc(sizeof(RemoteStep));
	int field = binding->field_of[column];

	*step = (RemoteStep){.column = column, .type = remote->type, .typmod = remote->typmod};
	if (is_first && type_family(attr->atttypid) == FAMILY_STRING &&
	    type_family(remote->type) != FAMILY_STRING)
	{
		validator->columns[column].converter =
			converter_create(TupleDescAttr(binding->fields, field)->atttypid, remote->type,
		                     remote->typmod, binding_format(binding, field), remote->holder);
		step->converter = converter_create(TEXTOID, attr->atttypid, attr->atttypmod,
		                                   value_format(NULL), validator->columns[column].holder);
	}
	else
	{
		step->converter = converter_create(attr->atttypid, remote->type, remote->typmod,
		                                   value_format(NULL), remote->holder);
		step->discarded =
			chunk_create(desc_append(CreateTemplateTupleDesc(0), "value", remote->type));
	}
	validator->remote_steps = lappend(validator->remote_steps, step);
	validator->check_count++;
}

/*
 * A value must fit the column in every partition, as a row's partition is known only from its
 * values.
 */
static void
prepare_column(Validator *validator, int column)
{
	Form_pg_attribute attr = TupleDescAttr(validator->binding->columns, column);
	TargetColumn *target = &validator->columns[column];
	int before = list_length(validator->remote_steps);
	int32 typmod = attr->atttypmod;
	Oid type = getBaseTypeAndTypmod(attr->atttypid, &typmod);
	ListCell *cell;

	foreach (cell, validator->binding->remotes)
	{
		const RemoteTable *table = lfirst(cell);
		const RemoteColumn *remote = remote_column(validator, table, column);

		if (target->converter == NULL)
			target->is_known = target->is_known && (target->default_expression != NULL ||
			                                        !(remote->fills_itself || table->is_view));
		else if (OidIsValid(remote->type) && (remote->type != type || remote->typmod != typmod) &&
		         !has_step(validator, column, remote))
			add_step(validator, column, remote, list_length(validator->remote_steps) == before);
	}
}

void
remote_prepare(Validator *validator)
{
	ListCell *cell;

	if (validator->binding->remotes == NIL)
		return;
	foreach (cell, desc_all(validator->binding->columns))
		prepare_column(validator, lfirst_int(cell));
}

/* Turns values of the remote type into the text that postgres_fdw would read back for them. */
static void
spell_as_remote(Chunk *typed, const RemoteStep *step)
{
	SavedUserContext saved_user =
		user_context_enter(InvalidOid, &(Settings){.date_style = "ISO", .time_zone = "UTC"});

	setting_pin("IntervalStyle", "postgres");
	setting_pin("extra_float_digits", "3");
	for (int row = 0; row < typed->nrows; row++)
	{
		Datum *value = &chunk_values(typed, row)[step->column];

		if (!chunk_nulls(typed, row)[step->column])
			*value = CStringGetTextDatum(datum_to_text(*value, step->type));
	}
	user_context_leave(saved_user);
}

void
remote_convert(Validator *validator)
{
	Chunk *typed = validator->typed;
	ListCell *cell;

	foreach (cell, validator->remote_steps)
	{
		const RemoteStep *step = lfirst(cell);
		TargetColumn *target = &validator->columns[step->column];
		const Refusal *refusals[CHUNK_ROWS];

		if (step->discarded == NULL)
			spell_as_remote(typed, step);
		if (convert_column(step->converter, typed, step->column,
		                   step->discarded ? step->discarded : typed,
		                   step->discarded ? 0 : step->column, refusals) == 0)
			continue;
		for (int row = 0; row < typed->nrows; row++)
		{
			if (refusals[row] == NULL || target->broken[row])
				continue;
			target->refusals[row] = refusals[row];
			target->broken[row] = target->any_broken = target->any_refused = true;
			chunk_nulls(typed, row)[step->column] = true;
		}
	}
}

static List *
add_constraint_expr(Validator *validator, List *constraints, Expr *expression, const char *name,
                    CheckKind kind, const char *demand)
{
	ConstraintExpr *constraint =
		expression ? constraint_expr_create(validator, expression, name) : NULL;

	if (constraint == NULL)
		return constraints;
	constraint->label.kind = check_kind_names[kind];
	constraint->demand = demand;
	validator->check_count++;
	return lappend(constraints, constraint);
}

/* Do the values that an expression reads reach the remote constraints as they were sent? */
static bool
is_spared(const Validator *validator, const RemoteTable *table, Expr *expression)
{
	const Binding *binding = validator->binding;

	return triggers_spare_remote(
		table, mode_merges(binding->source->target->mode),
		desc_names(desc_select(binding->columns, expression_columns((Node *) expression))));
}

/* The test that a column's text is one of some labels. */
static Expr *
is_one_of(Var *column, const List *labels)
{
	ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);

	test->opno = TextEqualOperator;
	test->useOr = true;
	test->inputcollid = C_COLLATION_OID;
	test->args = list_make2(
		coerce_to_target_type(NULL, (Node *) column, column->vartype, TEXTOID, -1,
	                          COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1),
		makeConst(TEXTARRAYOID, -1, C_COLLATION_OID, -1, strings_to_array(labels), false, false));
	return (Expr *) test;
}

/* Adds a remote column's NOT NULL, unless it is declared here too, and the labels of its enum. */
static List *
add_column_constraints(Validator *validator, List *constraints, Relation part,
                       const RemoteTable *table, int column)
{
	Form_pg_attribute attr = TupleDescAttr(validator->binding->columns, column);
	const char *name = NameStr(attr->attname);
	const RemoteColumn *remote = remote_column(validator, table, column);
	Var *value = makeVar(1, attr->attnum, attr->atttypid, attr->atttypmod, attr->attcollation, 0);
	NullTest *is_given = makeNode(NullTest);

	is_given->arg = (Expr *) value;
	is_given->nulltesttype = IS_NOT_NULL;
	if (remote->is_required && is_spared(validator, table, (Expr *) value) &&
	    !TupleDescAttr(RelationGetDescr(part), remote - table->columns)->attnotnull)
		constraints = add_constraint_expr(validator, constraints, (Expr *) is_given,
		                                  psprintf("%s.required", name), CHECK_REQUIRED,
		                                  psprintf("no value, but %s needs one", remote->holder));
	if (remote->labels != NIL)
		constraints =
			add_constraint_expr(validator, constraints, is_one_of(value, remote->labels),
		                        psprintf("%s.enum", name), CHECK_ENUM,
		                        psprintf("is not one of the labels of %s: %s", remote->holder,
		                                 text_shorten(strings_join(remote->labels, ", "), 200)));
	return constraints;
}

List *
remote_constraints(Validator *validator, Relation part)
{
	const RemoteTable *table;
	List *constraints = NIL;
	ListCell *cell;

	if (validator->binding->remotes == NIL || !foreign_is_postgres(RelationGetRelid(part)))
		return NIL;
	table = remote_table(RelationGetRelid(part));
	foreach (cell, desc_all(validator->binding->columns))
		constraints = add_column_constraints(validator, constraints, part, table, lfirst_int(cell));
	foreach (cell, table->checks)
	{
		const RemoteCheck *check = lfirst(cell);
		Expr *test = remote_expression_parse(table, check->sql, check->of_column,
		                                     validator->binding->columns);

		if (check->of_column != NULL ||
		    (!OidIsValid(get_relation_constraint_oid(table->relid, check->name, true)) &&
		     is_spared(validator, table, test)))
			constraints =
				add_constraint_expr(validator, constraints, test, check->name, CHECK_EXPRESSION,
			                        psprintf("fails the remote constraint \"%s\": %s", check->name,
			                                 text_shorten(check->sql, 200)));
	}
	return constraints;
}
