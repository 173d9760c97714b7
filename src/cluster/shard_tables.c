/* Finding the shards that lie side by side on a worker, and pointing definitions at them. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "cluster/shard.h"
#include "pg/args.h"
#include "pg/citus_shard.h"
#include "pg/relation.h"

/* The number of a shard, which ends its table's name. */
int64
shard_id(Oid relid)
{
	const char *name = get_rel_name(relid);
	const char *suffix = name ? strrchr(name, '_') : NULL;

	if (suffix == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("relation %u is not a shard", relid));
	return pg_strtoint64(suffix + 1);
}

/* winnow._shard_id(tableoid), which is called for each row. */
SQL_FUNCTION(winnow_shard_id)
{
	int64 *known = fcinfo->flinfo->fn_extra;

	if (known == NULL)
		known = fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, 2 * sizeof(int64));
	if (known[0] != PG_GETARG_OID(0))
	{
		known[1] = shard_id(PG_GETARG_OID(0));
		known[0] = PG_GETARG_OID(0);
	}
	PG_RETURN_INT64(known[1]);
}

/* The shards, s, that lie beside the shard $2. A reference table's lies beside all. */
#define BESIDE                                                                                     \
	"FROM pg_dist_shard AS s, pg_dist_shard AS ours WHERE ours.shardid = $2 "                      \
	"AND coalesce(s.shardminvalue, ours.shardminvalue) = ours.shardminvalue "

/* The shard of a table that lies beside the stage's. */
static Oid
shard_beside(const char *table, Oid stage)
{
	SqlResult *found =
		store_run("SELECT shard_name(s.logicalrelid, s.shardid, false) AS name " BESIDE
	              "AND s.logicalrelid = $1::regclass",
	              ARGS(arg_text(table), arg_int(shard_id(stage))));

	if (found->nrows != 1)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("this node knows of no shard of %s beside %s", table ? table : "the table",
		               get_rel_name(stage)));
	return relation_require(sql_text(found, 0, "name"), AccessShareLock, "a shard");
}

/*
 * The names that messages may use: of the stage, the target, its partitions, parents and
 * constraints.
 */
static SqlResult *
shard_names(const Source *source, Oid stage)
{
	return store_run(
		"SELECT known || '_' || shardid AS ours, known FROM (SELECT s.logicalrelid AS rel, s.shardid " BESIDE
		"AND s.logicalrelid IN (SELECT unnest(ARRAY[$1, $3]::regclass[]) "
		"  UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = $1::regclass "
		"  UNION SELECT confrelid FROM pg_constraint WHERE conrelid = $1::regclass)) AS shards, LATERAL ("
		"  SELECT relname::text FROM pg_class WHERE oid = rel "
		"  UNION SELECT conname FROM pg_constraint WHERE conrelid = rel "
		"  UNION SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = rel) AS n (known)",
		ARGS(arg_text(source->target->relation), arg_int(shard_id(stage)),
	         arg_text(source->stage)));
}

/* The push view as a subquery on the stage's shard. */
static char *
push_of_shard(const Source *source, Oid stage)
{
	Query *query =
		view_query(relation_require(source_push_view(source), AccessShareLock, "the push view"));
	ListCell *cell;

	foreach (cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->relid == source->whole_stage)
			lfirst_node(RangeTblEntry, cell)->relid = stage;
	return psprintf("(%s) AS pushed", pg_get_querydef(query, false));
}

/*
 * Turns a source and its target to their shards. The views go on naming the whole stage table. No
 * whole table may be locked here: another connection of this transaction may have truncated it.
 */
void
shard_turn(Shard *shard, Source *source, Oid stage)
{
	Target *target = unconstify(Target *, source->target);
	SavedUserContext saved_user = unit_enter_source(target, source);

	shard->names = shard_names(source, stage);
	source->whole_stage = relation_require(source->stage, NoLock, "the stage table");
	source->stage = relation_qualified(shard_beside(source->stage, stage));
	citus_require_same_columns(source->whole_stage, stage);
	source->shard_push = push_of_shard(source, stage);
	source->origin = relation_qualified(shard_beside(source->origin, stage));
	target->relation = relation_qualified(shard_beside(target->relation, stage));
	/* The limit is on the sum. */
	target->max_rejects = NULL;
	user_context_leave(saved_user);
}
