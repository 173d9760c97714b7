/* The set checks that a foreign target's remote unique indexes and foreign keys give. */
#include "postgres.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_oper.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/triggers.h"
#include "check/set_remote.h"
#include "pg/clause.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/remote_check.h"
#include "pg/table.h"
#include "pg/text.h"

/* For more rows than this, the whole remote table is fetched instead of sending their values. */
#define MAX_SENT_VALUES 100000

/* The keys of a partition hold only within it, so they are left to its server. */
static const RemoteTable *
own_remote(const Binding *binding)
{
	return foreign_is_postgres(binding->relid) ? remote_table(binding->relid) : NULL;
}

static bool
is_spared(const Binding *binding, const List *columns)
{
	return triggers_spare_remote(own_remote(binding), mode_merges(binding->source->target->mode),
	                             desc_names(desc_select(binding->columns, columns)));
}

/*
 * Some columns of the rows of a foreign table in which a value is that of a typed row. postgres_fdw
 * would fetch all rows for a join, but it sends an array along.
 */
static char *
rows_with_values(const char *table, const List *columns, const char *value, int position)
{
	return psprintf(
		"(SELECT %1$s FROM %2$s AS t WHERE %5$s AND %3$s OPERATOR(pg_catalog.=) ANY (ARRAY(SELECT c%4$d FROM winnow_rows)) "
		"UNION ALL SELECT %1$s FROM %2$s AS t WHERE NOT %5$s)",
		strings_join(columns, ", "), table, value, position + 1,
		psprintf("(SELECT pg_catalog.count(*) OPERATOR(pg_catalog.<=) %d FROM winnow_rows)",
	             MAX_SENT_VALUES));
}

static List *
index_columns(const RemoteIndex *index)
{
	return expression_columns((Node *) list_concat_copy(index->expressions, index->predicate));
}

/* NULL if a part of it may mean something else here. */
static RemoteIndex *
parse_index(const Binding *binding, const RemoteTable *table, const RemoteUnique *key)
{
	RemoteIndex *index = palloc(sizeof(RemoteIndex));
	ListCell *cell;

	*index = (RemoteIndex){.name = key->name,
	                       .path = key->columns ? NULL : strings_join(key->values, ", "),
	                       .nulls_match = key->nulls_match};
	foreach (cell, key->columns)
	{
		Form_pg_attribute attr = TupleDescAttr(binding->columns, lfirst_int(cell));

		index->expressions =
			lappend(index->expressions, makeVar(1, attr->attnum, attr->atttypid, attr->atttypmod,
		                                        attr->attcollation, 0));
	}
	/* An expression that is null where it cannot be judged would make all such rows equal. */
	foreach (cell, key->columns == NIL && !key->nulls_match ? key->values : NIL)
		index->expressions =
			lappend(index->expressions,
		            remote_expression_parse(table, lfirst(cell), NULL, binding->columns));
	if (key->predicate != NULL)
		index->predicate =
			list_make1(remote_expression_parse(table, key->predicate, NULL, binding->columns));
	return list_member_ptr(list_concat_copy(index->expressions, index->predicate), NULL) ? NULL
	                                                                                     : index;
}

List *
set_remote_indexes(const Binding *binding)
{
	const RemoteTable *table = own_remote(binding);
	List *indexes = NIL;
	ListCell *cell;

	foreach (cell, table ? table->unique_keys : NIL)
	{
		RemoteIndex *index = parse_index(binding, table, lfirst(cell));

		if (index != NULL && is_spared(binding, index_columns(index)))
			indexes = lappend(indexes, index);
	}
	return indexes;
}

/* The other server compares the values, so it must have the columns in the same types. */
void
set_remote_narrow(const Binding *binding, UniqueKey *key, const RemoteIndex *index)
{
	Node *first = linitial(index->expressions);
	List *columns = list_concat_unique_int(list_union_int(index_columns(index), binding->key),
	                                       binding->table_key);
	ListCell *cell;

	foreach (cell, expression_columns(first))
		if (TupleDescAttr(binding->columns, lfirst_int(cell))->atttypid !=
		    own_remote(binding)->columns[lfirst_int(cell)].type)
			return;
	if (key->in_table != NIL && !key->nulls_match && !type_is_array(exprType(first)) &&
	    table_is_readable(binding->relid, columns))
		key->table = rows_with_values(key->table, clause_columns("t", binding->columns, columns),
		                              linitial(key->in_table), linitial_int(key->values));
}

/* Fills in the operators, unless some types have none that needs no conversion. */
static bool
find_operators(const Binding *binding, Reference *reference)
{
	ListCell *own;
	ListCell *referred;

	forboth (own, reference->values, referred, reference->parent_columns)
	{
		Oid type = getBaseType(TupleDescAttr(binding->columns, lfirst_int(own))->atttypid);
		Oid parent =
			getBaseType(TupleDescAttr(reference->parent_desc, lfirst_int(referred))->atttypid);

		reference->operators = lappend_oid(
			reference->operators,
			type == parent
				? type_equality(type)
				: compatible_oper_opid(list_make2(makeString("pg_catalog"), makeString("=")),
		                               parent, type, true));
	}
	return !list_member_oid(reference->operators, InvalidOid);
}

/* NULL if it cannot be judged here. */
static Reference *
reference_of(const Binding *binding, const RemoteReference *key)
{
	Relation parent = table_open(key->parent, AccessShareLock);
	Reference *reference = palloc(sizeof(Reference));
	List *read = key->columns;
	List *referred;

	*reference =
		(Reference){.label = {.name = pstrdup(key->name),
	                          .path = strings_join(
								  desc_names(desc_select(binding->columns, key->columns)), ", "),
	                          .kind = check_kind_names[CHECK_REFERENCES]},
	                .values = key->columns,
	                .filter = -1,
	                .parent = key->parent,
	                .table = relation_qualified(key->parent),
	                .parent_columns = key->parent_columns,
	                .parent_desc = CreateTupleDescCopy(RelationGetDescr(parent)),
	                .to_itself = key->parent == binding->relid};
	table_close(parent, NoLock);
	if (reference->to_itself)
		read = list_union_int(read, key->parent_columns);
	if (list_difference_int(read, binding->supplied) != NIL || !is_spared(binding, read) ||
	    !find_operators(binding, reference))
		return NULL;
	referred = clause_columns("t", reference->parent_desc, key->parent_columns);
	if (TupleDescAttr(reference->parent_desc, linitial_int(key->parent_columns))->atttypid ==
	        key->parent_type &&
	    !type_is_array(key->parent_type))
		reference->table = rows_with_values(reference->table, referred, linitial(referred),
		                                    linitial_int(key->columns));
	return reference;
}

List *
set_remote_references(const Binding *binding)
{
	const RemoteTable *table = own_remote(binding);
	List *references = NIL;
	ListCell *cell;

	foreach (cell, table ? table->foreign_keys : NIL)
	{
		Reference *reference = reference_of(binding, lfirst(cell));

		if (reference != NULL)
			references = lappend(references, reference);
	}
	return references;
}
