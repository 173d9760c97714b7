/* Finding the set checks in the target's definition and among the registered ones. */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "utils/rel.h"
#include "utils/memutils.h"

#include "check/change_file.h"
#include "check/key_of.h"
#include "check/self_reference.h"
#include "check/set_remote.h"
#include "check/set_unique.h"
#include "check/set_plan.h"

/* Adds the target's unique indexes and foreign keys. */
static void
add_derived(SetChecks *checks, Validator *validator)
{
	Relation table = table_open(checks->binding->relid, NoLock);
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = index->rd_index;

		if (form->indisunique && !(form->indisvalid && !form->indisexclusion &&
		                           set_plan_index(checks, validator, index)))
			checks->checks_all_uniques = false;
		if (form->indisexclusion || !form->indimmediate)
			checks->left_to_table =
				form->indisexclusion ? "an exclusion constraint" : "a deferrable key";
		checks->table_may_refuse = checks->table_may_refuse || form->indisexclusion;
		index_close(index, NoLock);
	}
	set_plan_foreign_keys(checks, validator, table);
	foreach (cell, set_remote_indexes(checks->binding))
		set_plan_remote_index(checks, validator, lfirst(cell));
	checks->references = list_concat(checks->references, set_remote_references(checks->binding));
	table_close(table, NoLock);
}

/* Asks the validator for the values that make a group. */
static void
add_together(SetChecks *checks, Validator *validator)
{
	const Source *source = checks->binding->source;
	ListCell *cell;

	foreach (cell, source->target->reject_together)
	{
		int field = binding_find_field(checks->binding, lfirst(cell));

		if (field < 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			        errmsg("source \"%s\" has no field \"%s\" for reject_together", source->scope,
			               (char *) lfirst(cell)));
		checks->together =
			lappend_int(checks->together,
		                validator_add_value(validator,
		                                    &(RowName){lfirst(cell), field,
		                                               binding_column_of(checks->binding, field)},
		                                    InvalidOid, -1, NULL));
		checks->fields_used = bms_add_member(checks->fields_used, field);
	}
}

/* Plans the set checks. */
SetChecks *
set_checks_create(const Binding *binding, Validator *validator)
{
	SetChecks *checks = palloc0(sizeof(SetChecks));
	bool is_matched = binding->key != NIL && binding->source->target->mode != MODE_APPEND;
	ListCell *cell;

	checks->binding = binding;
	checks->fields_used = change_file_fields(binding);
	checks->spread = rowset_create();
	checks->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow set checks", ALLOCSET_DEFAULT_SIZES);
	checks->checks_all_uniques = !binding->insert_decides;
	checks->table_may_refuse =
		binding->insert_decides ||
		!equal(list_difference_int(binding->supplied, binding->trigger_columns), binding->supplied);
	if (!binding->insert_decides)
		add_derived(checks, validator);
	checks->source_keys = source_keys_create(checks, validator);
	checks->self_references = self_references_create(checks, validator);
	if (checks->self_references != NIL)
		checks->left_to_table = "a key_of that names its own source";
	if (is_matched && !binding->key_is_generated)
		set_plan_match_key(checks, validator);
	if (checks->source_keys != NULL)
		set_plan_source_key(checks, validator, is_matched);
	foreach (cell, list_concat_copy(validator_set_checks(validator), key_of_references(binding)))
	{
		const SetCheckDef *check = lfirst(cell);

		if (OidIsValid(check->parent))
			set_plan_registered_reference(checks, validator, check);
		else
			set_plan_registered_unique(checks, validator, check);
	}
	add_together(checks, validator);
	checks->typed = validator_output(validator);
	foreach (cell, checks->uniques)
		set_unique_prepare(checks, lfirst(cell));
	return checks;
}
