/* Reading targets and sources from the catalog. */
#include "postgres.h"

#include "access/relation.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/varlena.h"

#include "catalog/define.h"
#include "catalog/target.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/text.h"
#include "value/format.h"

const char *const mode_names[] = {"insert", "append", "merge", "replace", "sync", NULL};
const char *const on_error_names[] = {"fail", "reject", NULL};
const char *const on_cancel_names[] = {"abort", "abort_after", "continue", NULL};

/* A target of an area, while they are put in order. */
typedef struct Member
{
	Target *target;
	Oid relid;
	List *checked_parents;
	List *targets_read;
	bool has_priority;
	int64 priority;
	bool placed;
} Member;

/* Looks up a scope that must be a target, or one of its sources. */
static Scope *
target_scope(const char *text)
{
	Scope *scope = scope_find(text);

	if (scope == NULL || scope->kind != SCOPE_TARGET)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("target \"%.*s\" does not exist", (int) strcspn(text, "."), text),
		        errhint("winnow.targets lists them, and winnow.add_target registers one."));
	return scope;
}

/* The target of a scope. */
static Target *
target_read(const Scope *scope)
{
	SqlResult *row =
		store_run("SELECT * FROM winnow._target WHERE name = $1", ARGS(arg_text(scope->name)));
	Target *target = palloc0(sizeof(Target));

	if (row->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("target \"%s\" has been dropped", scope->name));
	target->name = scope->name;
	target->scope = scope;
	target->relation = sql_text(row, 0, "relation");
	target->schema = sql_text(row, 0, "schema_name");
	target->mode = choice_of("mode", sql_text(row, 0, "mode"), mode_names);
	target->key = sql_list(row, 0, "key");
	target->max_rejects = sql_text(row, 0, "max_rejects");
	target->allow_empty = sql_bool(row, 0, "allow_empty");
	target->exclusive = sql_bool(row, 0, "exclusive");
	target->totals = sql_list(row, 0, "totals");
	target->reject_together = sql_list(row, 0, "reject_together");
	target->prefer = sql_text(row, 0, "prefer");
	target->keep_undo = (int) sql_int(row, 0, "keep_undo");
	target->max_missing = sql_text(row, 0, "max_missing");
	target->on_remove = sql_text(row, 0, "on_remove");
	target->history = sql_list(row, 0, "history");
	target->settings = settings_of(row, 0);
	return target;
}

/* Refuses a scope that names a source, where the whole target is meant. */
static void
require_whole_target(const Scope *scope)
{
	if (scope->part != NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"%s\" names a source, where a target is needed", scope->text));
}

/* A target by its name. */
Target *
target_get(const char *name)
{
	Scope *scope = target_scope(name);

	require_whole_target(scope);
	return target_read(scope);
}

/* The target of a scope, and its source if it names one. */
Target *
target_of_scope(const char *text, bool for_edit, Source **source)
{
	Scope *scope = target_scope(text);
	Target *target;

	if (source == NULL)
		require_whole_target(scope);
	if (for_edit)
		scope_lock_for_edit(scope);
	target = target_read(scope);
	if (source != NULL)
		*source = scope->part ? target_source(target, scope->part) : NULL;
	return target;
}

/* A child spells values as its parent does, unless it has such an option of its own. */
static Jsonb *
inherited_options(const Source *child)
{
	List *keys = NIL;
	SqlResult *found;

	for (const char *const *key = value_format_options; *key != NULL; key++)
		keys = lappend(keys, unconstify(char *, *key));
	found = store_run(
		"WITH RECURSIVE line (scope, parent, options, depth) AS ("
		"  SELECT $1, from_source, options, 0 FROM winnow._source WHERE target || '.' || name = $1 UNION ALL "
		"  SELECT parent, from_source, s.options, depth + 1 FROM line JOIN winnow._source AS s ON target || '.' || name = parent"
		") CYCLE scope SET is_cycle USING path "
		"SELECT jsonb_object_agg(key, CASE WHEN key <> 'formats' OR depth = 0 THEN value ELSE coalesce("
		"  (SELECT jsonb_object_agg(f.key, f.value) FROM jsonb_each(o.value) AS f WHERE f.key = ANY ($3)), '{}') END "
		"  ORDER BY depth DESC) AS options FROM line, jsonb_each(options) AS o WHERE depth = 0 OR key = ANY ($2)",
		ARGS(arg_text(child->scope), arg_list(keys), arg_list(child->columns)));

	return sql_is_null(found, 0, "options") ? NULL
	                                        : DatumGetJsonbP(arg_stored(found, "options").value);
}

/* A source from its catalog row. */
static Source *
source_read(const Target *target, const SqlResult *rows, int row)
{
	Source *source = palloc0(sizeof(Source));
	bool isnull;
	Datum options = sql_datum(rows, row, "options", &isnull);

	source->target = target;
	source->name = sql_text(rows, row, "name");
	source->scope = psprintf("%s.%s", target->name, source->name);
	source->origin = sql_text(rows, row, "origin");
	source->columns = sql_list(rows, row, "columns");
	source->options = isnull ? NULL : DatumGetJsonbP(options);
	source->status = choice_of("status", sql_text(rows, row, "status"), status_names);
	source->on_cancel = choice_of("on_cancel", sql_text(rows, row, "on_cancel"), on_cancel_names);
	source->max_cancels = (int) sql_int(rows, row, "max_cancels");
	source->error_profile = sql_text(rows, row, "error_profile");
	source->stage = sql_text(rows, row, "stage");
	source->loaded_fields = sql_list(rows, row, "fed_fields");
	source->loaded_columns = sql_list(rows, row, "fed_columns");
	source->has_loaded_fields = sql_bool(rows, row, "has_fed");
	source->key = sql_list(rows, row, "key");
	source->from_source = sql_text(rows, row, "from_source");
	if (source->from_source != NULL)
		source->options = inherited_options(source);
	source->latest_by = sql_text(rows, row, "latest_by");
	source->delete_when = sql_text(rows, row, "delete_when");
	source->watermark = sql_text(rows, row, "watermark");
	source->overlap = sql_text(rows, row, "overlap");
	source->known_unused = sql_list(rows, row, "known_unused");
	source->settings = settings_of(rows, row);
	return source;
}

/* One of a target's sources, or NULL. */
Source *
target_find_source(const Target *target, const char *name)
{
	SqlResult *rows = store_run("SELECT * FROM winnow._source WHERE target = $1 AND name = $2",
	                            ARGS(arg_text(target->name), arg_text(name)));

	return rows->nrows > 0 ? source_read(target, rows, 0) : NULL;
}

/* One of a target's sources, which must exist. */
Source *
target_source(const Target *target, const char *name)
{
	Source *source = target_find_source(target, name);

	if (source == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("source \"%s.%s\" does not exist", target->name, name),
		        errhint("winnow.sources lists them, and winnow.add_source registers one."));
	return source;
}

/* The source that a scope must name. */
static Source *
source_of_scope(const char *scope, bool for_edit)
{
	Source *source;

	target_of_scope(scope, for_edit, &source);
	if (source == NULL)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("\"%s\" names a target, where a source is needed", scope),
		        errhint("Write it as '%s.<source>'.", scope));
	return source;
}

/* A source by its scope. */
Source *
source_get(const char *scope)
{
	return source_of_scope(scope, false);
}

/* A source by its scope, with its target locked against runs. */
Source *
source_get_for_edit(const char *scope)
{
	return source_of_scope(scope, true);
}

/* All of a target's sources, in running order. */
List *
target_sources(const Target *target)
{
	SqlResult *rows = store_run("SELECT * FROM winnow._source WHERE target = $1 "
	                            "ORDER BY priority, name COLLATE \"C\"",
	                            ARGS(arg_text(target->name)));
	List *sources = NIL;

	for (int i = 0; i < rows->nrows; i++)
		sources = lappend(sources, source_read(target, rows, i));
	return sources;
}

/* Does one table have a foreign key to another? */
bool
table_references(Oid child, Oid parent)
{
	Relation table = relation_open(child, AccessShareLock);
	bool found = false;
	ListCell *cell;

	foreach (cell, RelationGetFKeyList(table))
		found = found || lfirst_node(ForeignKeyCacheInfo, cell)->confrelid == parent;
	relation_close(table, AccessShareLock);
	return found;
}

/* Has a target a references check whose parent is named like a table? */
static bool
checks_refer_to(const Member *child, Oid parent)
{
	return OidIsValid(parent) && strings_find(child->checked_parents, get_rel_name(parent)) >= 0;
}

/* The names, without their schemas, of the parents in a target's references checks. */
static List *
checked_parents(const char *target)
{
	SqlResult *rows = store_run("SELECT substring(value FROM '^(?:\"[^\"]*\"|[^(\"])*') AS parent "
	                            "FROM winnow._check WHERE target = $1 AND kind = 'references'",
	                            ARGS(arg_text(target)));
	List *names = NIL;

	for (int i = 0; i < rows->nrows; i++)
		names = lappend(
			names,
			strVal(llast(textToQualifiedNameList(cstring_to_text(sql_text(rows, i, "parent"))))));
	return names;
}

/* The targets whose sources, or their keys, a target's sources read. */
static List *
targets_read(const char *target)
{
	return sql_list(
		store_run(
			"SELECT ARRAY(SELECT split_part(from_source, '.', 1) FROM winnow._source WHERE target = $1 AND from_source IS NOT NULL "
			"UNION SELECT split_part(key_of, '.', 1) FROM winnow._mapping WHERE target = $1 AND key_of IS NOT NULL) AS names",
			ARGS(arg_text(target))),
		0, "names");
}

bool
target_reads_from(const Target *child, const Target *parent)
{
	return strings_find(targets_read(child->name), parent->name) >= 0;
}

/* Adds a target to the order, after each parent that priorities do not put later. */
static List *
place_member(List *order, Member *members, int count, Member *child)
{
	child->placed = true;
	for (int i = 0; i < count && OidIsValid(child->relid); i++)
	{
		Member *parent = &members[i];
		bool overruled =
			child->has_priority && parent->has_priority && child->priority < parent->priority;

		if (!parent->placed && !overruled &&
		    (table_references(child->relid, parent->relid) ||
		     checks_refer_to(child, parent->relid) ||
		     strings_find(child->targets_read, parent->target->name) >= 0))
			order = place_member(order, members, count, parent);
	}
	return lappend(order, child->target);
}

/* An area's targets, in running order. */
List *
area_targets(const Scope *area)
{
	SqlResult *rows = store_run("SELECT name, priority FROM winnow._target WHERE area = $1 "
	                            "ORDER BY priority, name COLLATE \"C\"",
	                            ARGS(arg_text(area->name)));
	Member *members = palloc0(sizeof(Member) * rows->nrows);
	List *order = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		members[i].target = target_get(sql_text(rows, i, "name"));
		members[i].relid = target_find_relation(members[i].target);
		members[i].checked_parents = checked_parents(members[i].target->name);
		members[i].targets_read = targets_read(members[i].target->name);
		members[i].has_priority = !sql_is_null(rows, i, "priority");
		members[i].priority = sql_int(rows, i, "priority");
	}
	for (int i = 0; i < rows->nrows; i++)
		if (!members[i].placed)
			order = place_member(order, members, rows->nrows, &members[i]);
	return order;
}

/* A target's table, not locked; InvalidOid if it is gone. */
Oid
target_find_relation(const Target *target)
{
	return relation_peek(target->relation);
}

/* A target's table, locked. */
Oid
target_relation(const Target *target, LOCKMODE lock)
{
	return relation_require(target->relation, lock,
	                        psprintf("the table of target \"%s\"", target->name));
}

bool
target_rejects_too_many(const Target *target, int64 rejected, int64 rows)
{
	return limit_is_exceeded(target->max_rejects, rejected, rows);
}

const char *
target_max_missing(const Target *target)
{
	return target->max_missing == NULL && target->mode == MODE_SYNC ? "50%" : target->max_missing;
}

/* A percentage is compared exactly. */
bool
limit_is_exceeded(const char *limit, int64 count, int64 rows)
{
	Datum allowed;

	if (limit == NULL)
		return false;
	allowed = DirectFunctionCall3(numeric_in, CStringGetDatum(pnstrdup(limit, strcspn(limit, "%"))),
	                              ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1));
	if (strchr(limit, '%') != NULL)
	{
		allowed =
			DirectFunctionCall2(numeric_mul, allowed, NumericGetDatum(int64_to_numeric(rows)));
		count *= 100;
	}
	return DatumGetBool(
		DirectFunctionCall2(numeric_gt, NumericGetDatum(int64_to_numeric(count)), allowed));
}

/* The targets in a scope, in running order. */
List *
scope_targets(const Scope *scope)
{
	Source *source;

	if (scope->kind != SCOPE_AREA)
		return list_make1(target_of_scope(scope->text, false, &source));
	if (scope->part != NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("\"%s\" does not exist: \"%s\" is an area, which has no sources",
		               scope->text, scope->name));
	return area_targets(scope);
}
