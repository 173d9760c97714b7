/* Proving that a look-up gives, whenever in a pass it is made, what SQL would give before it. */
#include "postgres.h"

#include "catalog/partition.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "pg/citus.h"
#include "pg/citus_shard.h"
#include "pg/expression.h"
#include "rule/lookup/compat.h"
#include "rule/lookup/state.h"
#include "rule/lookup/tree.h"

typedef struct Proof
{
	const Lookups *lookups;
	bool reads_local;
	bool reads_citus;
} Proof;

/* Is a table the target, or a partition of it? The pass writes those as it goes. */
static bool
is_in_target(const Stage *stage, Oid relid)
{
	Oid target = target_find_relation(stage->source->target);

	return relid == target || (get_rel_relispartition(relid) &&
	                           list_member_oid(get_partition_ancestors(relid), target));
}

static void
prove_table(Proof *proof, Oid relid)
{
	const Lookups *lookups = proof->lookups;
	const Stage *stage = lookups->stage;

	if (relid == stage->relid || relid == stage->source->whole_stage)
		lookups_doubt(lookups, "its view reads other rows of the stage table");
	else if (is_in_target(stage, relid))
		lookups_doubt(lookups, "its view reads the target");
	*(citus_is_reference_table(relid) ? &proof->reads_citus : &proof->reads_local) = true;
	if (proof->reads_local && (proof->reads_citus || citus_has_table(relid)))
		lookups_refuse(
			lookups,
			"a look-up reads a distributed table, or both a reference table and a local one");
	verdict_add_table(lookups->verdict, relid);
}

static void
prove_entry(Proof *proof, const RangeTblEntry *entry)
{
	ListCell *cell;

	if (entry->rtekind != RTE_RELATION || entry->relkind == RELKIND_VIEW)
		return;
	if (entry->tablesample != NULL)
		lookups_refuse(proof->lookups, "its view has TABLESAMPLE");
	foreach (cell, entry->inh ? find_all_inheritors(entry->relid, AccessShareLock, NULL)
	                          : list_make1_oid(entry->relid))
		prove_table(proof, lfirst_oid(cell));
}

static bool
prove_function(Oid function, void *proof)
{
	lookups_doubt(((const Proof *) proof)->lookups, function_why_barrier(function));
	return false;
}

static bool
prove_node(Node *node, void *arg)
{
	Proof *proof = arg;

	if (node == NULL)
		return false;
	if (IsA(node, RangeTblEntry))
	{
		prove_entry(proof, (RangeTblEntry *) node);
		return false;
	}
	if (IsA(node, Query))
	{
		if (((Query *) node)->rowMarks != NIL)
			lookups_refuse(proof->lookups, "its view has a locking clause");
		if (!query_is_permitted((Query *) node))
			lookups_refuse(proof->lookups, "a right to read it is missing");
		return query_tree_walker((Query *) node, prove_node, arg, QTW_EXAMINE_RTES_BEFORE);
	}
	/* A domain's constraints may call anything. */
	if (IsA(node, CoerceToDomain))
		lookups_doubt(proof->lookups, "it has a kind of expression that only SQL can run");
	check_functions_in_node(node, prove_function, arg);
	return expression_tree_walker(node, prove_node, arg);
}

/* What is proven is the query as it will run, with its views and policies. */
void
prove_match(Match *match)
{
	Node *query = (Node *) select_rewrite(match->select);

	prove_node(query, &(Proof){.lookups = match->lookups});
	verdict_add_calls(match->lookups->verdict, query);
}
