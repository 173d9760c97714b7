/* Keeping each version of a target's rows. */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "catalog/live_rows.h"
#include "load/change.h"
#include "load/history.h"
#include "load/rewrite.h"
#include "load/update.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/table.h"
#include "pg/text.h"

static int
find_column(const Binding *binding, const char *name)
{
	const Target *target = binding->source->target;
	int column = desc_find(binding->columns, name);

	if (column < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("%s has no column \"%s\" for the history of target \"%s\"", target->relation,
		               name, target->name));
	if (binding->field_of[column] >= 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("source \"%s\" fills \"%s\", which the target's history sets",
		               binding->source->scope, name),
		        errhint("Leave the field out with winnow.map_fields."));
	return column;
}

History *
history_create(const Binding *binding)
{
	const List *names = binding->source->target->history;
	History *history = palloc(sizeof(History));

	*history = (History){.binding = binding,
	                     .start = find_column(binding, linitial(names)),
	                     .end = find_column(binding, lsecond(names))};
	return history;
}

Datum
history_time(const History *history, TimestampTz as_of)
{
	Form_pg_attribute attr = TupleDescAttr(history->binding->columns, history->start);
	SqlResult *cast = sql_run(
		psprintf("SELECT $1::%s AS time",
	             format_type_extended(attr->atttypid, attr->atttypmod,
	                                  FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY)),
		ARGS(arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(as_of))));

	return arg_stored(cast, "time").value;
}

static const char *
name_of(const History *history, int column)
{
	return quote_identifier(desc_name(history->binding->columns, column));
}

char *
history_begins(const History *history, const char *operator, const char * time)
{
	return psprintf("t.%s OPERATOR(pg_catalog.%s) %s", name_of(history, history->start), operator,
	                time);
}

char *
history_closing(const History *history, const char *time)
{
	return psprintf("%s = %s", name_of(history, history->end), time);
}

bool
history_require_order(const History *history, Spool *rows, const char *same_key, const char *time)
{
	const char *table = history->binding->source->target->relation;
	SqlResult *later = sql_run_over(
		psprintf(
			"SELECT %1$s AS delivered, coalesce(t.%2$s, t.%3$s) AS stored, "
			"coalesce(t.%2$s, t.%3$s) OPERATOR(pg_catalog.>) %1$s AS is_later FROM %4$s AS r JOIN %5$s AS t "
			"ON %6$s WHERE coalesce(t.%2$s, t.%3$s) OPERATOR(pg_catalog.>=) %1$s ORDER BY 3 DESC LIMIT 1",
			time, name_of(history, history->end), name_of(history, history->start), rows->name,
			table, same_key),
		NULL, list_make1(rows));

	if (later->nrows > 0 && sql_bool(later, 0, "is_later"))
		history->refuse(
			history->refuse_arg,
			psprintf(
				"the delivery is as of %s, but it would change a row of %s that last changed on %s",
				sql_text(later, 0, "delivered"), table, sql_text(later, 0, "stored")));
	return later->nrows > 0;
}

void
history_require_rows_in_order(const History *history, Spool *typed)
{
	const Binding *binding = history->binding;

	history_require_order(
		history, typed, binding_same_key(binding, typed->desc, binding->nulls_match),
		linitial(clause_columns("r", typed->desc, list_make1_int(history->start))));
}

/* A new version keeps its key and the table's own columns, but for those that are made anew for
 * each row. */
static List *
kept_columns(const History *history)
{
	const Binding *binding = history->binding;
	Relation table = table_open(binding->relid, NoLock);
	List *kept = NIL;
	ListCell *cell;

	foreach (cell, list_difference_int(desc_all(binding->columns), binding->supplied))
	{
		int column = lfirst_int(cell);

		if (column != history->start && column != history->end &&
		    TupleDescAttr(binding->columns, column)->attgenerated == '\0' &&
		    (list_member_int(binding->key, column) ||
		     !contain_mutable_functions(build_column_default(table, column + 1))))
			kept = lappend_int(kept, column);
	}
	table_close(table, NoLock);
	return kept;
}

/*
 * The new versions, with the table's names for their columns. The end is null. The old versions
 * are locked, so that what is kept of them cannot change before they are closed.
 */
static Spool *
spool_versions(const History *history, Spool *changed, const char *condition, List **columns)
{
	const Binding *binding = history->binding;
	List *given = list_concat_copy(binding->supplied, list_make2_int(history->start, history->end));
	List *kept = kept_columns(history);
	List *values = list_concat(clause_columns("r", changed->desc, given),
	                           clause_columns("t", binding->columns, kept));

	*columns = clause_columns(NULL, binding->columns, list_concat(given, kept));
	return sql_spool(
		"winnow_versions",
		psprintf(
			"SELECT * FROM (SELECT %s FROM %s AS r JOIN %s AS t ON %s ORDER BY r._row%s) AS v (%s)",
			strings_join(values, ", "), changed->name, binding->source->target->relation, condition,
			table_has_versions(binding->relid) ? " FOR NO KEY UPDATE OF t" : "",
			strings_join(*columns, ", ")),
		list_make1(changed));
}

/* In an INSERT, a Citus shard cannot cast its own row type to the table's, so it builds a row. */
static void
insert_versions(const Binding *binding, Spool *versions, const List *columns, Spool *keys,
                Spool *changes)
{
	const char *returned = rewrite_returning(
		changes ? changes_columns(binding->relid, NULL, NULL, "ROW(t.*)") : NULL, keys);
	Spool *inserted = sql_spool(
		"winnow_inserted",
		psprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE TABLE winnow_versions%s",
	             binding->source->target->relation, strings_join(columns, ", "), returned),
		list_make1(versions));

	rewrite_hand_out(&(Rewrite){.keys = keys, .changes = changes}, inserted);
}

int64
history_merge(const History *history, Spool *changed, bool has_null_key, Spool *keys,
              Spool *changes, int64 *nversions)
{
	const Binding *binding = history->binding;
	const char *same = binding_same_row(binding, changed->desc, has_null_key);
	const char *time = linitial(clause_columns("r", changed->desc, list_make1_int(history->start)));
	const char *is_older = psprintf("%s AND %s", same, history_begins(history, "<", time));
	List *columns;
	Rewrite closing = {.relid = binding->relid,
	                   .rows = changed,
	                   .condition = is_older,
	                   .assignments = history_closing(history, time),
	                   .changes = changes};
	Spool *versions;
	int64 merged = 0;

	if (changes != NULL)
		closing = rewrite_lock(&closing);
	versions = spool_versions(history, closing.rows, closing.condition, &columns);
	if (versions->count < changed->count)
		merged = rewrite_rows(&(Rewrite){
			binding->relid, changed,
			psprintf("%s AND %s", same, history_begins(history, "=", time)),
			update_assignments(binding, changed->desc), .keys = keys, .changes = changes});
	if (versions->count > 0)
	{
		merged += rewrite_rows(&closing);
		insert_versions(binding, versions, columns, keys, changes);
	}
	*nversions += versions->count;
	spool_free(versions);
	if (closing.is_locked)
		spool_free(closing.rows);
	update_require_each(binding, changed, same, merged);
	return merged;
}
