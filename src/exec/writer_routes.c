/* The tables that take batches, and routing rows among those that are partitions. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_am.h"
#include "catalog/pg_inherits.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "utils/rel.h"

#include "exec/writer_routes.h"
#include "pg/foreign_key_triggers.h"

struct Routes
{
	ModifyTableState statement; /* as little of one as the routing reads */
	PartitionTupleRouting *routing;
};

Destination *
destination_create(ResultRelInfo *result, const List *checked_keys)
{
	Destination *destination = palloc(sizeof(Destination));

	foreign_keys_skip_inserts(result, checked_keys);
	*destination = (Destination){result, NIL};
	return destination;
}

/* Are a table's triggers, if any, all of the kind that a batch can queue? */
static bool
triggers_allow_batches(const TriggerDesc *triggers)
{
	return triggers == NULL ||
	       !(triggers->trig_insert_before_row || triggers->trig_insert_before_statement ||
	         triggers->trig_insert_after_statement || triggers->trig_insert_new_table);
}

/* Is a row of the root one of this table's, byte for byte? */
static bool
has_same_rows(Relation table, Relation root)
{
	TupleDesc own = RelationGetDescr(table);
	TupleDesc roots = RelationGetDescr(root);
	bool same = own->natts == roots->natts;

	for (int i = 0; same && i < own->natts; i++)
		same = strcmp(NameStr(TupleDescAttr(own, i)->attname),
		              NameStr(TupleDescAttr(roots, i)->attname)) == 0 &&
		       TupleDescAttr(own, i)->attgenerated == TupleDescAttr(roots, i)->attgenerated;
	return same;
}

/* Does one table of a tree take batches of its root's rows? */
static bool
part_takes_batches(Relation table, Relation root)
{
	return (table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ||
	        (table->rd_rel->relkind == RELKIND_RELATION &&
	         table->rd_rel->relam == HEAP_TABLE_AM_OID)) &&
	       triggers_allow_batches(table->trigdesc) && (table == root || has_same_rows(table, root));
}

/* Does a table take batches? See the header. */
bool
table_takes_batches(Relation table)
{
	bool takes = !table->rd_rel->relispartition && table->rd_rules == NULL &&
	             part_takes_batches(table, table);
	ListCell *cell;

	if (!takes || table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		return takes;
	foreach (cell, find_all_inheritors(RelationGetRelid(table), AccessShareLock, NULL))
	{
		Relation part = table_open(lfirst_oid(cell), NoLock);

		takes = takes && part_takes_batches(part, table);
		table_close(part, NoLock);
	}
	return takes;
}

/* Starts the routing, as COPY does. */
Routes *
routes_create(ResultRelInfo *root, EState *estate)
{
	Routes *routes = palloc0(sizeof(Routes));

	NodeSetTag(&routes->statement, T_ModifyTableState);
	routes->statement.ps.state = estate;
	routes->statement.operation = CMD_INSERT;
	routes->statement.mt_nrels = 1;
	routes->statement.resultRelInfo = routes->statement.rootResultRelInfo = root;
	routes->routing = ExecSetupPartitionTupleRouting(estate, root->ri_RelationDesc);
	return routes;
}

/* A row's partition. Only now is that locked against a new trigger, so it is looked at again. */
Destination *
routes_find(Routes *routes, TupleTableSlot *row, const List *checked_keys)
{
	ResultRelInfo *root = routes->statement.rootResultRelInfo;
	ResultRelInfo *leaf = ExecFindPartition(&routes->statement, root, routes->routing, row,
	                                        routes->statement.ps.state);

	/* A local table has no other use for this field. */
	if (leaf->ri_FdwRoutine == NULL && leaf->ri_FdwState != NULL)
		return leaf->ri_FdwState;
	if (!part_takes_batches(leaf->ri_RelationDesc, root->ri_RelationDesc))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("partition \"%s\" was attached or changed while rows were being loaded",
		               RelationGetRelationName(leaf->ri_RelationDesc)));
	return leaf->ri_FdwState = destination_create(leaf, checked_keys);
}

/* Closes the partitions. */
void
routes_close(Routes *routes)
{
	ExecCleanupTupleRouting(&routes->statement, routes->routing);
}
