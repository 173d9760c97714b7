/* Planning the checks of values that must be in another table: foreign keys and registered checks.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "check/set_plan.h"

/* A reference to some columns of a table, with no values yet. */
static Reference *
add_reference(SetChecks *checks, CheckLabel label, Oid parent)
{
	Reference *reference = palloc0(sizeof(Reference));
	Relation table = table_open(parent, AccessShareLock);

	reference->label = label;
	reference->filter = -1;
	reference->parent = parent;
	reference->table = relation_qualified(parent);
	reference->parent_desc = CreateTupleDescCopy(RelationGetDescr(table));
	table_close(table, NoLock);
	checks->references = lappend(checks->references, reference);
	return reference;
}

/*
 * Does a unique index find a reference's parent, here, and before any of the input's rows is
 * written?
 */
static bool
can_probe(const SetChecks *checks, const Reference *reference)
{
	Relation parent = table_open(reference->parent, NoLock);
	bool is_indexed = key_is_among(reference->parent_columns, binding_unique_keys(parent));

	table_close(parent, NoLock);
	return is_indexed && reference->parent != checks->binding->relid &&
	       reference->time_limit == 0 && table_has_versions(reference->parent) &&
	       !citus_has_table(checks->binding->relid);
}

static FormData_pg_constraint
read_constraint(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	FormData_pg_constraint form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", constraint);
	form = *(Form_pg_constraint) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	return form;
}

/* Did the user declare a foreign key, or is it the copy for a partition of the parent? */
static bool
is_declared(const ForeignKeyCacheInfo *key, const List *all)
{
	FormData_pg_constraint form = read_constraint(key->conoid);
	bool declared = foreign_key_is_plain(&form);
	ListCell *cell;

	foreach (cell, all)
		declared = declared && lfirst_node(ForeignKeyCacheInfo, cell)->conoid != form.conparentid;
	return declared;
}

/* Adds a foreign key as a check, where the owner can see all of the parent. */
static bool
add_foreign_key(SetChecks *checks, const Validator *validator, const ForeignKeyCacheInfo *key)
{
	const Binding *binding = checks->binding;
	bool to_itself = key->confrelid == binding->relid;
	List *columns = NIL;
	List *parent_columns = NIL;
	Reference *reference;

	for (int i = 0; i < key->nkeys; i++)
	{
		columns = lappend_int(columns, key->conkey[i] - 1);
		parent_columns = lappend_int(parent_columns, key->confkey[i] - 1);
	}
	if (!knows_columns(validator, columns) ||
	    (to_itself && !knows_columns(validator, parent_columns)) ||
	    !table_shows_all_rows(key->confrelid, parent_columns))
		return false;
	reference = add_reference(checks,
	                          derived_label(get_constraint_name(key->conoid),
	                                        column_names(binding, columns), "references"),
	                          key->confrelid);
	reference->table = clause_constrained_table(key->confrelid);
	reference->values = columns;
	reference->parent_columns = parent_columns;
	reference->to_itself = to_itself;
	for (int i = 0; i < key->nkeys; i++)
		reference->operators = lappend_oid(reference->operators, key->conpfeqop[i]);
	reference->constraint = key->conoid;
	reference->matches_full = read_constraint(key->conoid).confmatchtype == FKCONSTR_MATCH_FULL;
	reference->is_probed =
		can_probe(checks, reference) &&
		check_enable_rls(key->confrelid, relation_owner(key->confrelid), true) != RLS_ENABLED;
	return true;
}

/* Adds a registered references check. Its values are converted to the parent's types. */
void
set_plan_registered_reference(SetChecks *checks, Validator *validator, const SetCheckDef *check)
{
	Reference *reference = add_reference(checks, check->label, check->parent);

	reference->time_limit = check->time_limit;
	reference->filter = validator_add_filter(validator, check);
	for (int i = 0; i < list_length(check->names); i++)
	{
		int column = desc_find(reference->parent_desc, list_nth(check->parent_columns, i));
		Oid type = getBaseType(TupleDescAttr(reference->parent_desc, column)->atttypid);

		reference->parent_columns = lappend_int(reference->parent_columns, column);
		reference->operators = lappend_oid(reference->operators, type_equality(type));
		reference->values = lappend_int(
			reference->values, validator_add_value(validator, list_nth(check->names, i), type,
		                                           reference->filter, &reference->label));
	}
	reference->to_itself = check->parent == checks->binding->relid &&
	                       knows_columns(validator, reference->parent_columns);
	reference->is_probed = can_probe(checks, reference);
}

/* Adds the target's foreign keys, or notes that one is left to the table. */
void
set_plan_foreign_keys(SetChecks *checks, const Validator *validator, Relation table)
{
	List *foreign_keys = copyObjectImpl(RelationGetFKeyList(table));
	ListCell *cell;

	foreach (cell, foreign_keys)
		if (is_declared(lfirst(cell), foreign_keys) &&
		    !add_foreign_key(checks, validator, lfirst(cell)))
			checks->left_to_table = "a foreign key";
}
