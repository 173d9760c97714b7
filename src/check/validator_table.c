/* The checks that the target's own definition gives, for one row at a time. */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "check/validator_state.h"
#include "ledger/place.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"

/* Sets up a column that no field fills. A merge that updates a row leaves its value as it is. */
static void
prepare_default(Validator *validator, Relation table, int column)
{
	TargetColumn *target = &validator->columns[column];
	Node *expression;

	if (mode_merges(validator->binding->source->target->mode) ||
	    TupleDescAttr(validator->binding->columns, column)->attidentity != '\0')
		return;
	expression = build_column_default(table, column + 1);
	target->is_known = expression == NULL || !contain_volatile_functions(expression);
	if (target->is_known)
		target->default_expression = (Expr *) expression;
}

/* Sets up a column that is not generated. */
static void
prepare_column(Validator *validator, Relation table, int column)
{
	const Binding *binding = validator->binding;
	Form_pg_attribute attr = TupleDescAttr(binding->columns, column);
	TargetColumn *target = &validator->columns[column];
	int field = binding->field_of[column];

	target->label.path = NameStr(attr->attname);
	target->holder = psprintf("%s.%s", RelationGetRelationName(table), target->label.path);
	target->refusals = palloc0(sizeof(Refusal *) * CHUNK_ROWS);
	target->broken = palloc0(sizeof(bool) * CHUNK_ROWS);
	target->constant.isnull = true;
	if (attr->attisdropped || attr->attgenerated != '\0')
		return;
	if (field < 0)
	{
		prepare_default(validator, table, column);
		return;
	}
	target->is_known = true;
	target->converter =
		converter_create(TupleDescAttr(binding->fields, field)->atttypid, attr->atttypid,
	                     attr->atttypmod, binding_format(binding, field), target->holder);
	validator->check_count += converter_can_refuse(target->converter);
}

/* Sets up a generated column, which is known if all that it is made of is. */
static void
prepare_generated(Validator *validator, Relation table, int column)
{
	TargetColumn *target = &validator->columns[column];

	target->generation = constraint_expr_create(
		validator, (Expr *) build_column_default(table, column + 1), target->holder);
	target->is_known = target->generation != NULL;
}

/* How many of a table's constraints compare rows. */
static int
count_set_constraints(Relation table)
{
	int count = list_length(RelationGetFKeyList(table));
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		count += index->rd_index->indisunique || index->rd_index->indisexclusion;
		index_close(index, NoLock);
	}
	return count;
}

/* Sets up the constraints on the columns that are known. */
static void
prepare_constraints(Validator *validator, Relation table)
{
	List *bounds = RelationGetPartitionQual(table);

	for (int column = 0; column < validator->ncolumns; column++)
		if (TupleDescAttr(validator->binding->columns, column)->attgenerated != '\0' &&
		    !TupleDescAttr(validator->binding->columns, column)->attisdropped)
			prepare_generated(validator, table, column);
	for (int column = 0; column < validator->ncolumns; column++)
		validator->columns[column].is_required =
			validator->columns[column].is_known &&
			TupleDescAttr(RelationGetDescr(table), column)->attnotnull;
	validator->constraints = table_constraints(validator, table, table);
	if (bounds != NIL)
		validator->constraints = constraints_add(
			validator, validator->constraints, (Node *) make_ands_explicit(bounds), "partition",
			psprintf("is outside the bounds of the partition %s", RelationGetRelationName(table)));
	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		validator->partitions = partitions_prepare(validator, table);
}

/* Only the table can check a column that a trigger may set, so it counts as unknown for a while. */
static void
prepare_untouched_constraints(Validator *validator, Relation table)
{
	List *hidden = NIL;
	ListCell *cell;

	foreach (cell, validator->binding->trigger_columns)
	{
		if (validator->columns[lfirst_int(cell)].is_known)
			hidden = lappend_int(hidden, lfirst_int(cell));
		validator->columns[lfirst_int(cell)].is_known = false;
	}
	prepare_constraints(validator, table);
	foreach (cell, hidden)
		validator->columns[lfirst_int(cell)].is_known = true;
}

/* Reads the target's definition. */
void
table_prepare(Validator *validator)
{
	Relation table = table_open(validator->binding->relid, NoLock);
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	validator->ncolumns = validator->binding->columns->natts;
	validator->columns = palloc0(sizeof(TargetColumn) * validator->ncolumns);
	validator->check_count = (constraints ? constraints->num_check : 0) +
	                         table->rd_rel->relispartition +
	                         (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE);
	validator->check_count += count_set_constraints(table);
	for (int column = 0; column < validator->ncolumns; column++)
	{
		prepare_column(validator, table, column);
		validator->check_count += TupleDescAttr(RelationGetDescr(table), column)->attnotnull;
	}
	remote_prepare(validator);
	if (!validator->binding->insert_decides)
		prepare_untouched_constraints(validator, table);
	kept_prepare(validator, table);
	table_close(table, NoLock);
}

/* The value of a column that no field fills. Its default is worked out once, for all rows. */
NullableDatum
table_default(Validator *validator, int column)
{
	TargetColumn *target = &validator->columns[column];
	Form_pg_attribute attr = TupleDescAttr(validator->binding->columns, column);
	NullableDatum *constant = &target->constant;
	MemoryContext caller;

	if (target->default_expression == NULL)
		return *constant;
	caller = MemoryContextSwitchTo(validator->memory);
	constant->value =
		ExecEvalExpr(ExecInitExpr(expression_planner(target->default_expression), NULL),
	                 validator->context, &constant->isnull);
	if (!constant->isnull)
		constant->value = datumCopy(constant->value, attr->attbyval, attr->attlen);
	target->default_expression = NULL;
	MemoryContextSwitchTo(caller);
	return *constant;
}

/* Fills a column from its field, or else with its default. */
static void
fill_column(Validator *validator, int column)
{
	TargetColumn *target = &validator->columns[column];
	Chunk *typed = validator->typed;

	if (target->any_broken)
		memset(target->broken, 0, sizeof(bool) * CHUNK_ROWS);
	if (target->any_refused)
		memset(target->refusals, 0, sizeof(Refusal *) * CHUNK_ROWS);
	place_enter("column", target->holder);
	target->any_refused =
		target->converter != NULL &&
		convert_column(target->converter, validator->pushed, validator->binding->field_of[column],
	                   typed, column, target->refusals) > 0;
	target->any_broken = target->any_refused;
	for (int row = 0; target->any_broken && row < typed->nrows; row++)
		target->broken[row] = target->refusals[row] != NULL;
	table_default(validator, column);
	for (int row = 0; target->converter == NULL && row < typed->nrows; row++)
	{
		chunk_values(typed, row)[column] = target->constant.value;
		chunk_nulls(typed, row)[column] = target->constant.isnull;
	}
}

/* Makes the target's columns of the typed rows. */
void
table_convert(Validator *validator)
{
	for (int column = 0; column < validator->ncolumns; column++)
		fill_column(validator, column);
	remote_convert(validator);
	if (validator->key_finder != NULL && (validator->absences != NULL || validator->kept != NIL))
		validator->key_finder(validator->typed, validator->key_finder_arg);
	if (validator->absences != NULL)
		absent_keep(validator->absences, validator->pushed, validator->typed);
	if (validator->kept != NIL)
		kept_fill(validator);
	for (int column = 0; column < validator->ncolumns; column++)
		if (validator->columns[column].generation != NULL)
			constraint_expr_run(validator, validator->columns[column].generation, column);
}

/* Refuses the nulls of a column that allows none. */
static void
require_values(Validator *validator, int column)
{
	TargetColumn *target = &validator->columns[column];
	const bool *nulls = validator->typed->nulls + column;
	int width = validator->typed->width;
	int nrows = validator->typed->nrows;
	Refusal *refusal = NULL;

	for (int row = 0; row < nrows; row++)
	{
		if (likely(!nulls[row * width]) || target->broken[row])
			continue;
		if (refusal == NULL)
		{
			refusal = palloc0(sizeof(Refusal));
			refusal->kind = check_kind_names[CHECK_REQUIRED];
			refusal->reason = psprintf("no value, but %s needs one%s", target->holder,
			                           target->converter || target->generation
			                               ? ""
			                               : "; no field fills it, so map one to it");
		}
		target->refusals[row] = refusal;
		target->any_refused = true;
	}
}

/* Checks the typed rows by the target's constraints. */
void
table_check(Validator *validator)
{
	ListCell *cell;

	for (int column = 0; column < validator->ncolumns; column++)
		if (validator->columns[column].is_required)
			require_values(validator, column);
	foreach (cell, validator->constraints)
		constraint_expr_run(validator, lfirst(cell), -1);
	if (validator->partitions != NULL)
		partitions_check(validator);
}
