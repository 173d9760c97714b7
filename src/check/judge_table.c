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

#include "check/judge_state.h"
#include "ledger/place.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"

/* Sets up a column that no field fills. A merge that updates a row leaves its value as it is. */
static void
prepare_default(Judge *judge, Relation table, int column)
{
	TargetColumn *target = &judge->columns[column];
	Node *expression;

	if (mode_merges(judge->binding->source->target->mode) ||
	    TupleDescAttr(judge->binding->columns, column)->attidentity != '\0')
		return;
	expression = build_column_default(table, column + 1);
	target->is_known = expression == NULL || !contain_volatile_functions(expression);
	if (target->is_known)
		target->default_expression = (Expr *) expression;
}

/* Sets up a column that is not generated. */
static void
prepare_column(Judge *judge, Relation table, int column)
{
	const Binding *binding = judge->binding;
	Form_pg_attribute attr = TupleDescAttr(binding->columns, column);
	TargetColumn *target = &judge->columns[column];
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
		prepare_default(judge, table, column);
		return;
	}
	target->is_known = true;
	target->converter =
		converter_create(TupleDescAttr(binding->fields, field)->atttypid, attr->atttypid,
	                     attr->atttypmod, binding_format(binding, field), target->holder);
	judge->check_count += converter_can_refuse(target->converter);
}

/* Sets up a generated column, which is known if all that it is made of is. */
static void
prepare_generated(Judge *judge, Relation table, int column)
{
	TargetColumn *target = &judge->columns[column];

	target->generation =
		formula_create(judge, (Expr *) build_column_default(table, column + 1), target->holder);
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
prepare_constraints(Judge *judge, Relation table)
{
	List *bounds = RelationGetPartitionQual(table);

	for (int column = 0; column < judge->ncolumns; column++)
		if (TupleDescAttr(judge->binding->columns, column)->attgenerated != '\0' &&
		    !TupleDescAttr(judge->binding->columns, column)->attisdropped)
			prepare_generated(judge, table, column);
	for (int column = 0; column < judge->ncolumns; column++)
		judge->columns[column].is_required =
			judge->columns[column].is_known &&
			TupleDescAttr(RelationGetDescr(table), column)->attnotnull;
	judge->constraints = table_constraints(judge, table, table);
	if (bounds != NIL)
		judge->constraints = constraints_add(
			judge, judge->constraints, (Node *) make_ands_explicit(bounds), "partition",
			psprintf("is outside the bounds of the partition %s", RelationGetRelationName(table)));
	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		judge->partitions = partitions_prepare(judge, table);
}

/* Only the table can judge a column that a trigger may set, so it counts as unknown for a while. */
static void
prepare_untouched_constraints(Judge *judge, Relation table)
{
	List *hidden = NIL;
	ListCell *cell;

	foreach (cell, judge->binding->trigger_columns)
	{
		if (judge->columns[lfirst_int(cell)].is_known)
			hidden = lappend_int(hidden, lfirst_int(cell));
		judge->columns[lfirst_int(cell)].is_known = false;
	}
	prepare_constraints(judge, table);
	foreach (cell, hidden)
		judge->columns[lfirst_int(cell)].is_known = true;
}

/* Reads the target's definition. */
void
table_prepare(Judge *judge)
{
	Relation table = table_open(judge->binding->relid, NoLock);
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	judge->ncolumns = judge->binding->columns->natts;
	judge->columns = palloc0(sizeof(TargetColumn) * judge->ncolumns);
	judge->check_count = (constraints ? constraints->num_check : 0) +
	                     table->rd_rel->relispartition +
	                     (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE);
	judge->check_count += count_set_constraints(table);
	for (int column = 0; column < judge->ncolumns; column++)
	{
		prepare_column(judge, table, column);
		judge->check_count += TupleDescAttr(RelationGetDescr(table), column)->attnotnull;
	}
	remote_prepare(judge);
	if (!judge->binding->insert_decides)
		prepare_untouched_constraints(judge, table);
	kept_prepare(judge, table);
	table_close(table, NoLock);
}

/* The value of a column that no field fills. Its default is worked out once, for all rows. */
NullableDatum
table_default(Judge *judge, int column)
{
	TargetColumn *target = &judge->columns[column];
	Form_pg_attribute attr = TupleDescAttr(judge->binding->columns, column);
	NullableDatum *constant = &target->constant;
	MemoryContext caller;

	if (target->default_expression == NULL)
		return *constant;
	caller = MemoryContextSwitchTo(judge->memory);
	constant->value =
		ExecEvalExpr(ExecInitExpr(expression_planner(target->default_expression), NULL),
	                 judge->context, &constant->isnull);
	if (!constant->isnull)
		constant->value = datumCopy(constant->value, attr->attbyval, attr->attlen);
	target->default_expression = NULL;
	MemoryContextSwitchTo(caller);
	return *constant;
}

/* Fills a column from its field, or else with its default. */
static void
fill_column(Judge *judge, int column)
{
	TargetColumn *target = &judge->columns[column];
	Chunk *typed = judge->typed;

	if (target->any_broken)
		memset(target->broken, 0, sizeof(bool) * CHUNK_ROWS);
	if (target->any_refused)
		memset(target->refusals, 0, sizeof(Refusal *) * CHUNK_ROWS);
	place_enter("column", target->holder);
	target->any_refused =
		target->converter != NULL &&
		convert_column(target->converter, judge->pushed, judge->binding->field_of[column], typed,
	                   column, target->refusals) > 0;
	target->any_broken = target->any_refused;
	for (int row = 0; target->any_broken && row < typed->nrows; row++)
		target->broken[row] = target->refusals[row] != NULL;
	table_default(judge, column);
	for (int row = 0; target->converter == NULL && row < typed->nrows; row++)
	{
		chunk_values(typed, row)[column] = target->constant.value;
		chunk_nulls(typed, row)[column] = target->constant.isnull;
	}
}

/* Makes the target's columns of the typed rows. */
void
table_convert(Judge *judge)
{
	for (int column = 0; column < judge->ncolumns; column++)
		fill_column(judge, column);
	remote_convert(judge);
	if (judge->key_finder != NULL && (judge->absences != NULL || judge->kept != NIL))
		judge->key_finder(judge->typed, judge->key_finder_arg);
	if (judge->absences != NULL)
		absent_keep(judge->absences, judge->pushed, judge->typed);
	if (judge->kept != NIL)
		kept_fill(judge);
	for (int column = 0; column < judge->ncolumns; column++)
		if (judge->columns[column].generation != NULL)
			formula_run(judge, judge->columns[column].generation, column);
}

/* Refuses the nulls of a column that allows none. */
static void
require_values(Judge *judge, int column)
{
	TargetColumn *target = &judge->columns[column];
	const bool *nulls = judge->typed->nulls + column;
	int width = judge->typed->width;
	int nrows = judge->typed->nrows;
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

/* Judges the typed rows by the target's constraints. */
void
table_check(Judge *judge)
{
	ListCell *cell;

	for (int column = 0; column < judge->ncolumns; column++)
		if (judge->columns[column].is_required)
			require_values(judge, column);
	foreach (cell, judge->constraints)
		formula_run(judge, lfirst(cell), -1);
	if (judge->partitions != NULL)
		partitions_check(judge);
}
