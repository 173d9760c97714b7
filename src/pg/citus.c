/* Making our statements fit for Citus's tables. */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "funcapi.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "pg/args.h"
#include "pg/citus.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"

/* Those of the statement that is running. */
static const List *offered_spools;

/* Citus's list of its tables, or InvalidOid. */
static Oid
citus_catalog(void)
{
	return planner_hook ? get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE) : InvalidOid;
}

/* Is Citus loaded, and installed in this database? */
bool
citus_is_present(void)
{
	return OidIsValid(citus_catalog());
}

/* Is a table in Citus's list? */
bool
citus_has_table(Oid relid)
{
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	bool found;

	if (!citus_is_present())
		return false;
	catalog = table_open(citus_catalog(), AccessShareLock);
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(
		catalog, get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE),
		true, NULL, 1, &key);
	found = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return found;
}

/* Does a rewritten query name any of Citus's tables? */
bool
citus_plans_query(Query *query)
{
	List *relations;
	List *others;
	bool has_policies;
	ListCell *cell;

	if (!citus_is_present())
		return false;
	extract_query_dependencies((Node *) query, &relations, &others, &has_policies);
	foreach (cell, relations)
		if (citus_has_table(lfirst_oid(cell)))
			return true;
	return false;
}

/*
 * A spool's columns as a definition list. Without domains, which could refuse a rejected row's
 * NULL.
 */
static char *
column_definitions(TupleDesc desc)
{
	StringInfo list = makeStringInfo();

	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		int32 typmod = attr->atttypmod;
		Oid type = getBaseTypeAndTypmod(attr->atttypid, &typmod);

		append_separator(list, ", ");
		appendStringInfo(list, "%s %s", quote_identifier(desc_name(desc, i)),
		                 format_type_with_typemod(type, typmod));
		if (OidIsValid(attr->attcollation) && attr->attcollation != get_typcollation(type))
			appendStringInfo(list, " COLLATE %s", generate_collation_name(attr->attcollation));
	}
	return list->data;
}

/*
 * Puts a WITH query in each spool's place, which Citus runs here and sends where it is needed. The
 * mention of a local table keeps Citus from sending the whole statement to one node instead.
 */
char *
citus_statement(const char *sql, ParamListInfo parameters, const List *spools)
{
	bool has_with = strncmp(sql, "WITH ", strlen("WITH ")) == 0;
	List *items = NIL;
	List *queries;
	ListCell *cell;

	if (spools == NIL || !citus_is_present())
		return NULL;
	queries = query_analyze(sql, parameters, spools_environment(spools));
	if (queries == NIL || !citus_plans_query(linitial(queries)))
		return NULL;
	foreach (cell, spools)
	{
		const Spool *spool = lfirst(cell);

		items =
			lappend(items, psprintf("%s AS MATERIALIZED (SELECT * FROM winnow._spool(%d) AS s (%s) "
		                            "WHERE EXISTS (SELECT FROM pg_catalog.pg_am))",
		                            spool->name, foreach_current_index(cell),
		                            column_definitions(spool->desc)));
	}
	return psprintf("WITH %s%s %s", strings_join(items, ", "), has_with ? "," : "",
	                has_with ? sql + strlen("WITH ") : sql);
}

/* Lets winnow._spool read some spools, and no others. */
const List *
citus_offer_spools(const List *spools)
{
	const List *replaced = offered_spools;

	offered_spools = spools;
	return replaced;
}

/* Are a caller's columns those of a spool, but for domains? */
static bool
columns_fit(TupleDesc wanted, TupleDesc desc)
{
	bool fit = wanted->natts == desc->natts;

	for (int i = 0; fit && i < desc->natts; i++)
		fit = TupleDescAttr(wanted, i)->atttypid == getBaseType(TupleDescAttr(desc, i)->atttypid);
	return fit;
}

/* winnow._spool(n). It reads with a pointer of its own, as a scan of the spool would. */
SQL_FUNCTION(winnow_spool)
{
	const ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	int n = PG_GETARG_INT32(0);
	const Spool *spool =
		n >= 0 && n < list_length(offered_spools) ? list_nth(offered_spools, n) : NULL;
	TupleTableSlot *row;

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	if (spool == NULL || !columns_fit(result->setDesc, spool->desc))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("only a run calls this"));
	row = MakeSingleTupleTableSlot(spool->desc, &TTSOpsMinimalTuple);
	tuplestore_select_read_pointer(spool->store,
	                               tuplestore_alloc_read_pointer(spool->store, EXEC_FLAG_REWIND));
	tuplestore_rescan(spool->store);
	while (tuplestore_gettupleslot(spool->store, true, false, row))
		tuplestore_puttupleslot(result->setResult, row);
	ExecDropSingleTupleTableSlot(row);
	return 0;
}

/* A relation, or all its rows. OFFSET makes Citus fetch them apart from the rest of a query. */
const char *
citus_fetched(Oid relid)
{
	const char *name = relation_qualified(relid);

	if (!citus_is_present() ||
	    !citus_plans_query(linitial(query_analyze(psprintf("TABLE %s", name), NULL, NULL))))
		return name;
	return psprintf("(SELECT * FROM %s OFFSET 0)", name);
}

/* A table, or those of its rows that a spool's match. */
const char *
citus_lookup(Oid relid, const char *table, const char *alias, const char *spool,
             const char *condition)
{
	if (!citus_has_table(relid))
		return table;
	return psprintf("(SELECT * FROM %s AS %s WHERE EXISTS (SELECT FROM %s WHERE %s) OFFSET 0)",
	                table, alias, spool, condition);
}

/* Silences its warning that a view of a local table stays local, until the user context is left. */
void
citus_hush(void)
{
	if (citus_is_present())
		set_config_option("citus.enable_unsupported_feature_messages", "off", PGC_SUSET,
		                  PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
}
