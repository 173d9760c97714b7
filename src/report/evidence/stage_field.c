/* Getting a field of the push view from a stage row. */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/mapping.h"
#include "pg/relation.h"
#include "report/evidence/stage_field.h"

StageField
stage_field_compile(const Input *input, int field)
{
	const char *name = desc_name(input->binding->fields, field);
	const Mapping *mapping = mappings_find(input->push->mappings, name);
	Oid view = relation_find(source_push_view(input->source), AccessShareLock);
	List *outputs = list_make1_int(get_attnum(view, name) - 1);
	const RowView *compiled = row_view_compile(input->stage, view, outputs);
	StageField way = {.column = -1,
	                  .context = CreateStandaloneExprContext(),
	                  .slot = MakeSingleTupleTableSlot(input->stage->columns, &TTSOpsVirtual)};

	way.context->ecxt_scantuple = ExecStoreVirtualTuple(way.slot);
	if (compiled->barrier == NULL && compiled->outputs[0] != NULL)
		way.expression = compiled->outputs[0];
	else if (compiled->barrier == NULL)
		way.column = compiled->copies[0];
	else if (mapping == NULL || mapping->value_map == NULL)
		way.column = desc_find(input->stage->columns,
		                       mapping && mapping->expression ? mapping->expression : name);
	if (way.column >= 0 && TupleDescAttr(input->stage->columns, way.column)->atttypid !=
	                           TupleDescAttr(input->binding->fields, field)->atttypid)
		way.column = -1;
	way.columns_read = bms_add_member(
		way.expression ? view_columns_read(input->stage, view, outputs) : NULL, Max(way.column, 0));
	return way;
}

Datum
stage_field_value(const StageField *field, RowImage row, bool *isnull)
{
	if (field->expression == NULL)
	{
		*isnull = field->column < 0 || row.nulls[field->column];
		return *isnull ? 0 : row.values[field->column];
	}
	field->slot->tts_values = unconstify(Datum *, row.values);
	field->slot->tts_isnull = unconstify(bool *, row.nulls);
	return ExecEvalExpr(field->expression, field->context, isnull);
}
