/*
 * Finding the partition that a row would go to, and checking the row by that one's constraints. The
 * executor's own routing would open each partition for writing, and throws where there is none.
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/partition.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/partcache.h"
#include "utils/rel.h"

#include "check/validator_state.h"
#include "pg/compat.h"
#include "value/guard.h"

/* All of it is copied, as an invalidation may free the relation cache's. */
struct Partition
{
	List *constraints; /* of a leaf */
	List *keys;        /* of ConstraintExpr; NIL for a leaf, and where only the insert can tell */
	ConstraintExpr *whole_key; /* only to report with */
	char strategy;
	FmgrInfo *support;
	Oid *collations;
	PartitionBoundInfo bounds; /* NULL if there is no partition */
	Partition **children;
	int nchildren;
};

typedef struct Routing
{
	Validator *validator;
	const ConstraintExpr *current;
} Routing;

static Partition *prepare(Validator *validator, Relation table, Relation root);

/* A table's partition key, as expressions on the root's columns. */
static List *
key_expressions(Relation table, Relation root)
{
	PartitionKey key = RelationGetPartitionKey(table);
	List *expressions = NIL;
	int next = 0;

	for (int i = 0; i < key->partnatts; i++)
		expressions =
			lappend(expressions, key->partattrs[i] == 0
		                             ? copyObjectImpl(list_nth(key->partexprs, next++))
		                             : makeVar(1, key->partattrs[i], key->parttypid[i],
		                                       key->parttypmod[i], key->parttypcoll[i], 0));
	return map_partition_varattnos(expressions, 1, root, table);
}

/* Sets up the routing from a partitioned table to its partitions. */
static void
prepare_routing(Validator *validator, Partition *node, Relation table, Relation root)
{
	PartitionKey key = RelationGetPartitionKey(table);
	PartitionDesc parts = RelationGetPartitionDesc(table, true);
	List *expressions = key_expressions(table, root);
	List *children = NIL;
	ListCell *cell;

	node->whole_key = constraint_expr_create(validator, (Expr *) expressions, "partition");
	if (node->whole_key == NULL)
		return;
	node->whole_key->demand =
		psprintf("fits no partition of %s; add one for it", RelationGetRelationName(table));
	node->strategy = (char) key->strategy;
	node->support = palloc(sizeof(FmgrInfo) * key->partnatts);
	node->collations = palloc(sizeof(Oid) * key->partnatts);
	for (int i = 0; i < key->partnatts; i++)
	{
		fmgr_info_copy(&node->support[i], &key->partsupfunc[i], CurrentMemoryContext);
		node->collations[i] = key->partcollation[i];
	}
	node->bounds = parts->nparts > 0 ? partition_bounds_copy(parts->boundinfo, key) : NULL;
	node->nchildren = parts->nparts;
	node->children = palloc(sizeof(Partition *) * parts->nparts);
	for (int i = 0; i < parts->nparts; i++)
		children = lappend_oid(children, parts->oids[i]);
	foreach (cell, expressions)
		node->keys =
			lappend(node->keys, constraint_expr_create(validator, lfirst(cell), "partition"));
	foreach (cell, children)
	{
		Relation child = table_open(lfirst_oid(cell), AccessShareLock);

		node->children[foreach_current_index(cell)] = prepare(validator, child, root);
		table_close(child, NoLock);
	}
}

/* Reads a table of the tree. */
static Partition *
prepare(Validator *validator, Relation table, Relation root)
{
	Partition *node = palloc0(sizeof(Partition));

	check_stack_depth();
	if (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
		prepare_routing(validator, node, table, root);
	else
		node->constraints = table_constraints(validator, table, root);
	return node;
}

/* Reads the tree of a partitioned target. */
Partition *
partitions_prepare(Validator *validator, Relation root)
{
	return prepare(validator, root, root);
}

/* The constraints of all the leaves under a table. */
List *
partitions_constraints(const Partition *node)
{
	List *constraints = list_copy(node->constraints);

	check_stack_depth();
	for (int i = 0; i < node->nchildren; i++)
		constraints = list_concat(constraints, partitions_constraints(node->children[i]));
	return constraints;
}

/* The number of the partition whose bounds hold a key, or -1. The default one is not considered. */
static int
find_bounded(const Partition *node, Datum *values, bool *nulls)
{
	PartitionBoundInfo bounds = node->bounds;
	int nkeys = list_length(node->keys);
	bool equal = false;
	int offset;

	if (node->strategy == PARTITION_STRATEGY_HASH)
		return bounds->indexes[compute_partition_hash_value(nkeys, node->support, node->collations,
		                                                    values, nulls) %
		                       bounds->nindexes];
	if (memchr(nulls, true, nkeys) != NULL)
		return node->strategy == PARTITION_STRATEGY_LIST ? bounds->null_index : -1;
	if (node->strategy == PARTITION_STRATEGY_RANGE)
		return bounds->indexes[1 + partition_range_datum_bsearch(node->support, node->collations,
		                                                         bounds, nkeys, values, &equal)];
	offset = partition_list_bsearch(node->support, node->collations, bounds, values[0], &equal);
	return offset >= 0 && equal ? bounds->indexes[offset] : -1;
}

/* The partition of a table that a row goes to, or NULL. */
static const Partition *
find_child(Validator *validator, const Partition *node, int row)
{
	Datum values[PARTITION_MAX_KEYS] = {0};
	bool nulls[PARTITION_MAX_KEYS] = {0};
	int found;

	if (node->bounds == NULL)
		return NULL;
	for (int i = 0; i < list_length(node->keys); i++)
	{
		NullableDatum key = constraint_expr_value(validator, list_nth(node->keys, i), row);

		values[i] = key.value;
		nulls[i] = key.isnull;
	}
	found = find_bounded(node, values, nulls);
	if (found < 0)
		found = node->bounds->default_index;
	return found < 0 ? NULL : node->children[found];
}

/* Has a column of the key been refused already, be it only for being null? */
static bool
key_is_refused(const Validator *validator, const ConstraintExpr *key, int row)
{
	ListCell *cell;

	foreach (cell, key->inputs)
		if (validator->columns[lfirst_int(cell)].refusals[row] != NULL)
			return true;
	return validator_any_broken(validator, key->inputs, row);
}

/* Takes a row down the tree. */
static void
route_row(void *arg, int row)
{
	Routing *routing = arg;
	Validator *validator = routing->validator;
	const Partition *node = validator->partitions;
	ListCell *cell;

	ResetExprContext(validator->context);
	while (node->keys != NIL)
	{
		routing->current = node->whole_key;
		if (key_is_refused(validator, node->whole_key, row))
			return;
		node = find_child(validator, node, row);
		if (node == NULL)
		{
			constraint_expr_report(validator, routing->current, row, routing->current->demand);
			return;
		}
	}
	foreach (cell, node->constraints)
	{
		routing->current = lfirst(cell);
		constraint_expr_test(validator, lfirst(cell), row);
	}
}

/* Starts or resumes the routing. */
static void
route_begin(void *arg)
{
	constraint_expr_begin(((Routing *) arg)->validator);
}

/* Takes a row's error. */
static bool
route_failed(void *arg, int row, const ErrorData *error)
{
	const Routing *routing = arg;

	return constraint_expr_threw(routing->validator, routing->current, row, error);
}

/* Checks each row by the partition that it goes to. */
void
partitions_check(Validator *validator)
{
	guard_rows(&(Guarded){route_begin, route_row, route_failed, &(Routing){validator, NULL}},
	           validator->typed->nrows);
}
