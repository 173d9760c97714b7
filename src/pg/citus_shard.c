/* This node's copies of Citus's reference tables. */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "pg/citus.h"
#include "pg/citus_shard.h"
#include "pg/relation.h"
#include "pg/sql.h"

static bool works_on_shard;

bool
citus_is_reference_table(Oid relid)
{
	return citus_has_table(relid) &&
	       store_run("SELECT FROM pg_dist_partition WHERE logicalrelid = $1 AND repmodel = 't'",
	                 ARGS(arg_datum(REGCLASSOID, ObjectIdGetDatum(relid))))
	               ->nrows > 0;
}

bool
citus_work_on_shard(bool is_on_shard)
{
	bool was = works_on_shard;

	works_on_shard = is_on_shard;
	return was;
}

Oid
citus_readable(Oid relid)
{
	SqlResult *copy;
	Oid shard;

	if (!citus_is_reference_table(relid))
		return relid;
	copy =
		store_run("SELECT shard_name(logicalrelid, shardid, false) AS name FROM pg_dist_shard "
	              "WHERE logicalrelid = $1 AND ($2 OR NOT citus_is_coordinator())",
	              ARGS(arg_datum(REGCLASSOID, ObjectIdGetDatum(relid)), arg_bool(works_on_shard)));
	if (copy->nrows == 0)
		return relid;
	shard =
		relation_require(sql_text(copy, 0, "name"), AccessShareLock, "a reference table's copy");
	citus_require_same_columns(relid, shard);
	return shard;
}

void
citus_require_same_columns(Oid whole, Oid shard)
{
	ListCell *cell;

	foreach (cell, desc_names(relation_columns(shard)))
		if (get_attnum(whole, lfirst(cell)) != get_attnum(shard, lfirst(cell)))
			elog(ERROR, "the columns of %s differ from its table's", get_rel_name(shard));
}
