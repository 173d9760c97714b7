/* The column of an origin by which a run tells new rows from those that it has read. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"

#include "catalog/watermark.h"
#include "pg/citus.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/sql.h"

static void
refuse(const Source *source, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("source \"%s\" %s", source->scope, problem), hint ? errhint("%s", hint) : 0);
}

static Oid
column_type(const Source *source)
{
	TupleDesc columns = relation_columns(relation_require(
		source->origin, AccessShareLock, psprintf("the origin of source \"%s\"", source->scope)));
	int column = desc_find(columns, source->watermark);

	if (column < 0)
		refuse(source,
		       psprintf("has the watermark \"%s\", but %s has no such column", source->watermark,
		                source->origin),
		       NULL);
	return getBaseType(TupleDescAttr(columns, column)->atttypid);
}

/* A bare number would be taken for seconds, which is seldom what was meant. */
static void
require_overlap(const Source *source, bool is_time)
{
	const char *sql = is_time ? "SELECT $1 ~ '[[:alpha:]:]' AND $1::interval >= '0' AS is_fit"
	                          : "SELECT $1 ~ '^ *[0-9]+([.][0-9]+)? *$' AS is_fit";

	if (!sql_bool(store_run(sql, ARGS(arg_text(source->overlap))), 0, "is_fit"))
		refuse(source,
		       psprintf("has the overlap \"%s\", which is not %s of 0 or more", source->overlap,
		                is_time ? "an interval" : "a number"),
		       is_time ? "Write it like '10 minutes'." : "Write it like '1000'.");
}

/* Does a table's column of some name draw from a sequence that hands each session a range? */
static bool
has_cached_sequence(Oid relid, const char *name)
{
	return store_run(
			   "SELECT FROM pg_sequence WHERE seqcache > 1 AND seqrelid IN ("
			   "  SELECT objid FROM pg_depend WHERE (classid, refclassid, refobjid, refobjsubid) = "
			   "  ('pg_class'::regclass, 'pg_class'::regclass, $1, $2) UNION ALL "
			   "  SELECT refobjid FROM pg_attrdef AS a JOIN pg_depend ON (classid, objid) = "
			   "  ('pg_attrdef'::regclass, a.oid) WHERE (adrelid, adnum) = ($1, $2))",
			   ARGS(arg_datum(OIDOID, ObjectIdGetDatum(relid)), arg_int(get_attnum(relid, name))))
	           ->nrows > 0;
}

/* Such a table's rows arrive in the order of their commits on the publisher. */
static bool
is_subscribed(Oid relid)
{
	return store_run("SELECT FROM pg_subscription_rel WHERE srrelid = $1",
	                 ARGS(arg_datum(OIDOID, ObjectIdGetDatum(relid))))
	           ->nrows > 0;
}

WatermarkColumn
watermark_column(const Source *source)
{
	WatermarkColumn column = {0};
	bool is_elsewhere = false;
	ListCell *cell;

	if (source->origin == NULL)
		refuse(source, "has a watermark, so it needs an origin", NULL);
	column.type = column_type(source);
	column.is_time =
		column.type == TIMESTAMPTZOID || column.type == TIMESTAMPOID || column.type == DATEOID;
	if (!column.is_time && column.type != INT2OID && column.type != INT4OID &&
	    column.type != INT8OID && column.type != NUMERICOID)
		refuse(source,
		       psprintf("has the watermark \"%s\", which is neither an exact number nor a time",
		                source->watermark),
		       NULL);
	foreach (cell, query_relations(psprintf("SELECT * FROM %s", source->origin)))
	{
		Oid relid = lfirst_oid(cell);

		if (get_rel_relkind(relid) == RELKIND_FOREIGN_TABLE || citus_has_table(relid) ||
		    is_subscribed(relid))
			is_elsewhere = true;
		else if (get_rel_relkind(relid) != RELKIND_VIEW)
			column.tables = list_append_unique_oid(column.tables, relid);
	}
	if (source->overlap != NULL)
		require_overlap(source, column.is_time);
	else if (column.is_time || is_elsewhere)
		refuse(source,
		       psprintf("needs an overlap, as %s",
		                column.is_time ? "a row may be written long after its time"
		                               : "the writers of another server cannot be waited for"),
		       "Give one that is longer than any transaction that writes to the origin.");
	foreach (cell, source->overlap == NULL ? column.tables : NIL)
		if (has_cached_sequence(lfirst_oid(cell), source->watermark))
			refuse(
				source, "needs an overlap, as its watermark comes from a sequence with a CACHE",
				"A session may use its cached numbers long after higher ones. Give an overlap, or set CACHE 1.");
	return column;
}
