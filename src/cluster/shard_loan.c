/*
 * The definitions that the coordinator lends a worker, which has no catalog or ledger of its own.
 */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "cluster/shard.h"
#include "pg/relation.h"

/* The tables of the catalog that a loan stands in for. One that it lacks is empty. */
static const char *const lent_tables[] = {"_scope",     "_target",    "_source",     "_rule",
                                          "_mapping",   "_check",     "_validation", "_audit",
                                          "_value_map", "_correction"};

/* Refuses a call that no coordinator would make. */
void
shard_require(bool is_fit)
{
	if (!is_fit)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("only a run calls this"));
}

/* A query's rows under a name. */
static Spool *
spool_with(const char *name, const char *sql, const SqlArg *args)
{
	Spool *spool = spool_create(name, sql_run(psprintf("%s LIMIT 0", sql), args)->desc);

	sql_into_with(spool, sql, args);
	return spool;
}

/*
 * A table's rows in a loan. Anyone may call us, so they must have what the table would ask of them.
 */
static Spool *
lent_rows(const char *table, SqlArg loan)
{
	Relation model =
		table_open(relation_find(psprintf("winnow.%s", table), AccessShareLock), NoLock);
	Spool *rows = spool_with(
		table, psprintf("SELECT * FROM jsonb_populate_recordset(NULL::winnow.%s, $1 -> $2)", table),
		ARGS(loan, arg_text(table)));

	while (spool_next(rows) != NULL)
		for (int i = 0; i < rows->desc->natts; i++)
			shard_require(!rows->slot->tts_isnull[i] ||
			              !TupleDescAttr(RelationGetDescr(model), i)->attnotnull);
	table_close(model, NoLock);
	return rows;
}

/* Refuses a loan with a name that is another role's: in the loan, or in this node's own catalog. */
static void
require_own_scopes(SqlArg loan)
{
	shard_require(
		store_run(
			"SELECT FROM jsonb_populate_recordset(NULL::winnow._scope, $1 -> '_scope') AS lent "
			"LEFT JOIN winnow._scope AS here USING (name) WHERE $2 <> lent.owner OR $2 <> here.owner",
			ARGS(loan, arg_role(GetUserId())))
			->nrows == 0);
}

/* The spools that stand in for our tables. Of the open rejects, only the digests are known. */
List *
shard_borrow(FunctionCallInfo fcinfo)
{
	SqlArg loan = arg_passed(fcinfo, 0, JSONBOID);
	List *spools = list_make1(spool_with(
		"_reject",
		"SELECT split_part($1 ->> 'scope', '.', 1) AS target, split_part($1 ->> 'scope', '.', 2) AS source, "
		"$4 AS owner, text 'open' AS state, false AS provisional, row_digest, key_digest "
		"FROM unnest($2, $3) AS d (row_digest, key_digest)",
		ARGS(loan, arg_passed(fcinfo, 1, INT8ARRAYOID), arg_passed(fcinfo, 2, INT8ARRAYOID),
	         arg_role(GetUserId()))));

	require_own_scopes(loan);
	for (size_t i = 0; i < lengthof(lent_tables); i++)
		spools = lappend(spools, lent_rows(lent_tables[i], loan));
	return spools;
}
