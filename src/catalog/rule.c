/* Reading rules from the catalog, and what their views mean. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "common/string.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/binding.h"
#include "catalog/rule.h"
#include "pg/relation.h"
#include "pg/routine.h"
#include "pg/text.h"

const char *const rule_type_names[] = {"update", "insert", "delete", "move", "manual", NULL};
const char *const recon_names[] = {"adds", "deletes", "informational", NULL};

/* A rule from its catalog row. */
static Rule *
rule_read(const Target *target, const Source *source, const SqlResult *rows, int row)
{
	Rule *rule = palloc0(sizeof(Rule));

	rule->target = target;
	rule->source = source;
	rule->name = sql_text(rows, row, "name");
	rule->priority = (int) sql_int(rows, row, "priority");
	rule->type = choice_of("type", sql_text(rows, row, "type"), rule_type_names);
	rule->assign = sql_text(rows, row, "assign");
	rule->filter = sql_text(rows, row, "filter");
	rule->move_to = sql_text(rows, row, "move_to");
	rule->moved = sql_list(rows, row, "moved");
	rule->view = sql_text(rows, row, "view");
	rule->autogen = sql_bool(rows, row, "autogen");
	rule->procedure = sql_text(rows, row, "procedure");
	rule->recon = choice_of("recon", sql_text(rows, row, "recon"), recon_names);
	rule->status = choice_of("status", sql_text(rows, row, "status"), status_names);
	rule->on_error = choice_of("on_error", sql_text(rows, row, "on_error"), on_error_names);
	rule->time_limit = sql_seconds(rows, row, "time_limit");
	rule->description = sql_text(rows, row, "description");
	rule->comment = sql_text(rows, row, "comment");
	rule->search_path = sql_text(rows, row, "search_path");
	rule->date_style = sql_text(rows, row, "date_style");
	rule->time_zone = sql_text(rows, row, "time_zone");
	return rule;
}

/* A source's rules, or a target's own, in running order. */
List *
rules_get(const Target *target, const Source *source)
{
	SqlResult *rows = store_run("SELECT * FROM winnow._rule WHERE target = $1 AND source = $2 "
	                            "ORDER BY priority, name COLLATE \"C\"",
	                            ARGS(arg_text(target->name), arg_rule_source(source)));
	List *rules = NIL;

	for (int i = 0; i < rows->nrows; i++)
		rules = lappend(rules, rule_read(target, source, rows, i));
	return rules;
}

/* One rule, or NULL. */
Rule *
rule_find(const Target *target, const Source *source, const char *name)
{
	SqlResult *rows =
		store_run("SELECT * FROM winnow._rule WHERE target = $1 AND source = $2 AND name = $3",
	              ARGS(arg_text(target->name), arg_rule_source(source), arg_text(name)));

	return rows->nrows > 0 ? rule_read(target, source, rows, 0) : NULL;
}

/* One rule, which must exist. */
Rule *
rule_get(const Target *target, const Source *source, const char *name)
{
	Rule *rule = rule_find(target, source, name);

	if (rule == NULL)
		report_missing(rule_label(&(Rule){.target = target, .source = source, .name = name}),
		               false);
	return rule;
}

/* The scope that a rule was registered under. */
const char *
rule_scope(const Rule *rule)
{
	return rule->source ? rule->source->scope : rule->target->name;
}

/* How messages name a rule. */
char *
rule_label(const Rule *rule)
{
	return psprintf("rule \"%s\" of %s \"%s\"", rule->name, rule->source ? "source" : "target",
	                rule_scope(rule));
}

/* The table that a rule works on. */
const char *
rule_table(const Rule *rule)
{
	return rule->source ? rule->source->stage : rule->target->relation;
}

/* The recon type of a rule that declares none. */
Recon
rule_default_recon(RuleType type)
{
	if (type == RULE_INSERT)
		return RECON_ADDS;
	return type == RULE_DELETE || type == RULE_MOVE ? RECON_DELETES : RECON_INFORMATIONAL;
}

/* A rule's view, locked. */
Oid
rule_view(const Rule *rule)
{
	Oid view = relation_find(rule->view, AccessShareLock);

	if (!OidIsValid(view) || get_rel_relkind(view) != RELKIND_VIEW)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("view %s of %s does not exist", rule->view, rule_label(rule)),
		        errhint("Register the rule again with winnow.add_rule, or drop it with "
		                "winnow.drop_rule."));
	owner_require(relation_owner(view), rule->target->scope->owner, rule->view);
	return view;
}

/* Is the rule's procedure the one that AutoGen wrote, untouched? */
bool
rule_has_generated_procedure(const Rule *rule)
{
	Oid procedure = routine_find(rule->procedure);

	/* The coordinator has looked, and a worker need not have it. */
	if (source_is_shard(rule->source))
		return rule->type != RULE_MANUAL;
	if (!OidIsValid(procedure) || get_func_prokind(procedure) != PROKIND_PROCEDURE)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
		        errmsg("procedure %s() of %s does not exist", rule->procedure, rule_label(rule)),
		        rule->type == RULE_MANUAL
		            ? errhint("A manual rule needs a procedure of that name, with no arguments.")
		            : errhint("Register the rule again with winnow.add_rule to generate it."));
	owner_require(routine_owner(procedure), rule->target->scope->owner, rule->procedure);
	return rule->type != RULE_MANUAL && autogen_wrote(rule, procedure);
}

/* Matches the columns of move_to with those of the moved rows, by name. */
List *
rule_move_columns(Oid move_to, TupleDesc rows)
{
	TupleDesc table = relation_columns(move_to);
	List *sources = NIL;

	for (int column = 0; column < table->natts; column++)
	{
		const char *name = desc_name(table, column);
		int from = desc_find_loosely(rows, name);
		bool fills = from >= 0 && get_attgenerated(move_to, get_attnum(move_to, name)) == '\0' &&
		             desc_find_loosely(table, desc_name(rows, from)) == column;

		sources = lappend_int(sources, fills ? from : -1);
	}
	return sources;
}

/* The keys that can name a target's rows, the surest first, as positions among its live columns. */
static List *
find_target_keys(const Target *target)
{
	Relation table = table_open(target_relation(target, AccessShareLock), NoLock);
	TupleDesc all = RelationGetDescr(table);
	TupleDesc live = relation_columns(RelationGetRelid(table));
	List *found = binding_unique_keys(table);
	List *keys = NIL;
	ListCell *cell;

	if (target->key != NIL)
		found = list_insert_nth(found, OidIsValid(table->rd_pkindex) ? 1 : 0,
		                        binding_registered_key(target, all));
	foreach (cell, found)
	{
		List *key = NIL;

		for (int i = 0; i < list_length(lfirst(cell)); i++)
			key = lappend_int(key, desc_find(live, desc_name(all, list_nth_int(lfirst(cell), i))));
		keys = lappend(keys, key);
	}
	table_close(table, NoLock);
	return keys;
}

/* Has a target any such key? */
bool
rule_target_has_key(const Target *target)
{
	return find_target_keys(target) != NIL;
}

/* Does the first of them always name one row: is it unique, and never null? */
bool
rule_target_key_is_sure(const Target *target)
{
	Relation table = table_open(target_relation(target, AccessShareLock), NoLock);
	List *unique = binding_unique_keys(table);
	List *key = target->key != NIL && !OidIsValid(table->rd_pkindex)
	                ? binding_registered_key(target, RelationGetDescr(table))
	                : (unique ? linitial(unique) : NIL);
	bool is_sure = key_is_among(key, unique) && key_is_required(RelationGetDescr(table), key);

	table_close(table, NoLock);
	return is_sure;
}

/* Those keys, for a rule that needs one. */
static List *
target_keys(const Target *target)
{
	List *keys = find_target_keys(target);

	if (keys == NIL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("target \"%s\" has no key by which a rule could name its rows", target->name),
			errhint("Give the table a primary key, or name the columns with key => ARRAY[...]."));
	return keys;
}

/* The key that names a target's rows for its rules. */
List *
rule_target_key(const Target *target)
{
	return linitial(target_keys(target));
}

/* Finds the view's columns that name a row: _row, or the first key that it has whole. */
static void
find_naming(const Rule *rule, RuleShape *shape)
{
	List *keys = rule->source ? list_make1(list_make1_int(shape->table_columns->natts - 1))
	                          : target_keys(rule->target);
	ListCell *cell;

	foreach (cell, keys)
	{
		List *from = NIL;
		ListCell *name;

		foreach (name, desc_names(desc_select(shape->table_columns, lfirst(cell))))
			from = lappend_int(from, desc_find(shape->view_columns, lfirst(name)));
		if (list_member_int(from, -1))
			continue;
		shape->naming = lfirst(cell);
		shape->naming_from = from;
		return;
	}
	if (rule->type != RULE_INSERT)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		        errmsg("view %s must return %s, to say which rows it means", rule->view,
		               identifiers_join(
						   desc_names(desc_select(shape->table_columns, linitial(keys))))));
}

/* The column of a target rule's view that gives each row's place, or -1. */
static int
find_place(const Rule *rule, const RuleShape *shape)
{
	int column = desc_find(shape->view_columns, ROW_NUMBER);

	if (column < 0 || rule->type == RULE_INSERT ||
	    desc_find(shape->table_columns, ROW_NUMBER) >= 0 ||
	    TupleDescAttr(shape->view_columns, column)->atttypid != TEXTOID)
		return -1;
	return column;
}

/* The table's column that a view's column sets, or -1 if it is only there to be looked at. */
static int
column_written_by(const Rule *rule, const RuleShape *shape, const char *name)
{
	const char *wanted = name;
	int column;

	if (rule->type == RULE_UPDATE && pg_str_endswith(name, "_new"))
		wanted = pnstrdup(name, strlen(name) - strlen("_new"));
	else if (rule->type != RULE_INSERT || (rule->source && strcmp(name, ROW_NUMBER) == 0))
		return -1;
	column = desc_find(shape->table_columns, wanted);
	if (column < 0 && desc_find(shape->table_columns, name) < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("view %s returns \"%s\", but %s has no column \"%s\"", rule->view, name,
		               rule_table(rule), wanted));
	return column;
}

/* Refuses an update of what names the row: it could no longer be accounted for. */
static void
require_naming_kept(const Rule *rule, const RuleShape *shape)
{
	List *naming =
		rule->source ? NIL
					 : list_concat_copy(rule_target_key(rule->target),
	                                    binding_registered_key(rule->target, shape->table_columns));
	List *both = list_intersection_int(shape->written, list_concat_copy(naming, shape->naming));

	if (both != NIL)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		        errmsg("%s cannot set \"%s\", which names the row", rule_label(rule),
		               desc_name(shape->table_columns, linitial_int(both))),
		        rule->source ? 0 : errhint("Change the key in a rule of the source."));
}

/* Works out what a rule's view means, or says why it means nothing. */
RuleShape *
rule_shape(const Rule *rule)
{
	RuleShape *shape = palloc0(sizeof(RuleShape));

	shape->view = rule_view(rule);
	shape->view_columns = relation_columns(shape->view);
	shape->table_columns = rule->source
	                           ? source_stage_columns(rule->source)
	                           : relation_columns(target_relation(rule->target, AccessShareLock));
	if (rule->source == NULL || rule->type != RULE_INSERT)
		find_naming(rule, shape);
	shape->place_from = find_place(rule, shape);
	for (int from = 0; from < shape->view_columns->natts; from++)
	{
		int column = column_written_by(rule, shape, desc_name(shape->view_columns, from));

		if (column < 0)
			continue;
		shape->written = lappend_int(shape->written, column);
		shape->written_from = lappend_int(shape->written_from, from);
	}
	if (shape->written == NIL && (rule->type == RULE_UPDATE || rule->type == RULE_INSERT))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		        errmsg("view %s returns no value to write", rule->view),
		        rule->type == RULE_UPDATE ? errhint("Name each new value <column>_new.") : 0);
	if (rule->type == RULE_UPDATE)
		require_naming_kept(rule, shape);
	return shape;
}

/* The body of a generated procedure. It names no column, so it holds however the view changes. */
char *
autogen_procedure_body(const Rule *rule)
{
	return psprintf(" SELECT winnow.apply_rule('%s', '%s') ", rule_scope(rule), rule->name);
}

/* Is a procedure just as AutoGen writes it for this rule? */
bool
autogen_wrote(const Rule *rule, Oid procedure)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(procedure));
	Form_pg_proc form;
	bool isnull;
	bool same;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", procedure);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	same =
		!form->prosecdef && heap_attisnull(tuple, Anum_pg_proc_proconfig, NULL) &&
		strcmp(TextDatumGetCString(SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull)),
	           autogen_procedure_body(rule)) == 0;
	ReleaseSysCache(tuple);
	return same;
}
