/* The set checks that a foreign target's remote unique keys and foreign keys give. */
#include "postgres.h"

#include "access/table.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "check/set_check.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/text.h"

static bool
is_supplied(const Binding *binding, const RemoteKey *key)
{
	return list_difference_int(key->columns, binding->supplied) == NIL;
}

static CheckLabel
key_label(const Binding *binding, const RemoteKey *key, CheckKind kind)
{
	return (CheckLabel){
		.name = pstrdup(key->name),
		.path = strings_join(desc_names(desc_select(binding->columns, key->columns)), ", "),
		.kind = check_kind_names[kind]};
}

/*
 * A large table is read only for the key that matches rows. It refuses the repeats of any other
 * itself.
 */
static void
add_remote_unique(SetChecks *checks, const RemoteTable *table, const RemoteKey *remote)
{
	const Binding *binding = checks->binding;
	bool matches_rows = binding->source->target->mode != MODE_APPEND &&
	                    key_is_among(binding->key, list_make1(remote->columns));
	UniqueKey *key = palloc(sizeof(UniqueKey));

	*key = (UniqueKey){.label = key_label(binding, remote, CHECK_UNIQUE),
	                   .values = remote->columns,
	                   .filter = -1,
	                   .is_indexed = true,
	                   .table = relation_qualified(binding->relid)};
	if (table->is_small || matches_rows)
		key->in_table = clause_columns("t", binding->columns, remote->columns);
	checks->uniques = lappend(checks->uniques, key);
}

static void
add_remote_reference(SetChecks *checks, const RemoteKey *remote)
{
	const Binding *binding = checks->binding;
	Relation parent = table_open(remote->parent, AccessShareLock);
	Reference *reference = palloc(sizeof(Reference));
	ListCell *own;
	ListCell *referred;

	*reference = (Reference){.label = key_label(binding, remote, CHECK_REFERENCES),
	                         .values = remote->columns,
	                         .filter = -1,
	                         .parent = remote->parent,
	                         .table = relation_qualified(remote->parent),
	                         .parent_columns = remote->parent_columns,
	                         .parent_desc = CreateTupleDescCopy(RelationGetDescr(parent)),
	                         .to_itself = remote->parent == binding->relid};
	table_close(parent, NoLock);
	if (reference->to_itself &&
	    list_difference_int(remote->parent_columns, binding->supplied) != NIL)
		return;
	forboth (own, remote->columns, referred, remote->parent_columns)
	{
		Oid type = TupleDescAttr(binding->columns, lfirst_int(own))->atttypid;

		if (type != TupleDescAttr(reference->parent_desc, lfirst_int(referred))->atttypid)
			return;
		reference->operators = lappend_oid(reference->operators, type_equality(getBaseType(type)));
	}
	checks->references = lappend(checks->references, reference);
}

/* The keys of a partition hold only within it, so they are left to its server. */
void
set_remote_add(SetChecks *checks)
{
	const Binding *binding = checks->binding;
	const RemoteTable *table;
	ListCell *cell;

	if (!foreign_is_postgres(binding->relid))
		return;
	table = remote_table(binding->relid);
	if (table->has_before_trigger)
		return;
	foreach (cell, table->unique_keys)
		if (is_supplied(binding, lfirst(cell)))
			add_remote_unique(checks, table, lfirst(cell));
	foreach (cell, table->foreign_keys)
		if (is_supplied(binding, lfirst(cell)))
			add_remote_reference(checks, lfirst(cell));
}
