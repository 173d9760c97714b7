/*
 * Applying a rule's view as SQL: what a generated procedure does. The view is read once, into a
 * spool, so that no row can be seen one way by a check and another way by the statement.
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ledger/journal.h"
#include "ledger/place.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/foreign.h"
#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/table.h"
#include "pg/text.h"
#include "rule/added.h"
#include "rule/lineage.h"
#include "rule/move.h"
#include "rule/view_rows.h"

typedef struct Application
{
	Stage *stage;
	const Rule *rule;
	const RuleShape *shape;
	bool names_nulls;    /* a target's rows, by keys that have some */
	bool may_name_older; /* rows of the target than those that this run loaded */
	Spool *named;        /* see view_rows.h */
	List *spools;        /* for the statement to read */
} Application;

/* Some of the table's columns under an alias. */
static List *
table_columns(const Application *application, const char *alias, const List *columns)
{
	return clause_columns(alias, application->shape->table_columns, columns);
}

/* That a row of the table, t, has the key of a row of the view, v. */
static char *
equal_key(const Application *application, bool with_nulls)
{
	const List *key = application->shape->naming;

	return (with_nulls ? clause_not_distinct : clause_equal)(
		table_columns(application, "t", key), table_columns(application, "v", key),
		application->shape->table_columns, key);
}

/* That it is the one that the view's row names. */
static char *
same_key(const Application *application)
{
	char *equal = equal_key(application, application->names_nulls);

	if (application->shape->place_from < 0)
		return equal;
	return psprintf("%s AND pg_catalog.concat(t.tableoid, t.ctid) OPERATOR(pg_catalog.=) v._row",
	                equal);
}

/* That, and for a target rule that this run loaded it. */
static char *
is_named(const Application *application)
{
	if (!application->may_name_older)
		return same_key(application);
	return psprintf("%s AND %s", same_key(application), stage_loaded_clause(application->stage));
}

/* The query of the keys with a null that several rows of a table have. */
static char *
shared_null_keys(const Application *application, const char *table)
{
	const List *key = table_columns(application, NULL, application->shape->naming);

	return psprintf("SELECT %1$s FROM %2$s WHERE %3$s GROUP BY %1$s "
	                "HAVING pg_catalog.count(*) OPERATOR(pg_catalog.>) 1",
	                strings_join(key, ", "), table, clause_any_null(key));
}

/*
 * Refuses a view that names a loaded row by a key with a null, unless that can mean only one thing.
 */
static void
require_one_row(const Application *application)
{
	const Rule *rule = application->rule;
	char *shared = shared_null_keys(application, rule_table(rule));

	if (rule->type == RULE_UPDATE)
		shared = psprintf("%s UNION ALL %s", shared, shared_null_keys(application, "winnow_named"));
	if (sql_run_over(psprintf("SELECT FROM %s AS t, winnow_named AS v WHERE %s "
	                          "AND EXISTS (SELECT FROM (%s) AS v WHERE %s) LIMIT 1",
	                          rule_table(rule), is_named(application), shared,
	                          same_key(application)),
	                 NULL, application->spools)
	        ->nrows > 0)
		ereport(
			ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			errmsg("view %s names a row by a key with a null, which several rows have", rule->view),
			errhint("Have it also return " RULE_PLACE
		            " AS _row, or give the table a primary key."));
}

/* The journal that is to hear of the rows, or NULL. */
static Journal *
journal_of(const Application *application)
{
	return application->rule->source == NULL ? journal_current() : NULL;
}

static bool
is_heard(const Application *application)
{
	return journal_of(application) != NULL || application->stage->changes != NULL;
}

/* Tells of updated rows, which start with their old and new forms, or of deleted ones. */
static void
tell_changes(const Application *application, Spool *rows, bool are_deleted)
{
	Spool *changes = application->stage->changes;

	if (journal_of(application) != NULL)
		journal_put_spool(journal_of(application), rows, are_deleted ? ROWS_DELETED : ROWS_UPDATED);
	if (changes != NULL)
	{
		const char *type = clause_type(TupleDescAttr(changes->desc, 1)->atttypid);

		sql_into(
			changes,
			are_deleted
				? psprintf(
					  "SELECT NULL::bigint, ROW(c.*)::%1$s, NULL::%1$s, NULL::pg_catalog.text FROM %2$s AS c",
					  type, rows->name)
				: psprintf(
					  "SELECT NULL::bigint, c.winnow_old, c.winnow_new, NULL::pg_catalog.text FROM %s AS c",
					  rows->name),
			list_make1(rows));
	}
	spool_rewind(rows);
}

static char *
update_statement(const Application *application, const char *condition, const char *returning)
{
	const List *written = application->shape->written;

	return psprintf("UPDATE %s AS t SET %s FROM winnow_named AS v WHERE %s%s",
	                rule_table(application->rule),
	                clause_assign(table_columns(application, NULL, written),
	                              table_columns(application, "v", written)),
	                condition, returning);
}

/* An UPDATE cannot return a row's old form, so each named row is first given that. */
static int64
update_heard(const Application *application, const char *condition, Spool *keys)
{
	const char *type =
		clause_type(get_rel_type_id(target_find_relation(application->rule->target)));
	Spool *named = sql_spool(
		"winnow_named",
		psprintf("SELECT v.*, ROW(t.*)::%s AS winnow_old FROM %s AS t, winnow_named AS v WHERE %s",
	             type, rule_table(application->rule), condition),
		application->spools);
	List *returned =
		list_concat(list_make2("v.winnow_old", psprintf("ROW(t.*)::%s AS winnow_new", type)),
	                keys ? clause_columns("t", keys->desc, desc_all(keys->desc)) : NIL);
	Spool *changed;

	if (!application->stage->key_is_sure || application->names_nulls)
		condition = psprintf(
			"%s AND winnow._row_hash(ROW(t.*)) OPERATOR(pg_catalog.=) winnow._row_hash(v.winnow_old)",
			condition);
	changed = sql_spool("winnow_changed",
	                    update_statement(application, condition,
	                                     psprintf(" RETURNING %s", strings_join(returned, ", "))),
	                    lcons(named, list_copy_tail(application->spools, 1)));
	tell_changes(application, changed, false);
	while (keys != NULL && spool_next(changed) != NULL)
		spool_put(keys, changed->slot->tts_values + 2, changed->slot->tts_isnull + 2);
	spool_free(changed);
	spool_free(named);
	return changed->count;
}

/* Updates the named rows whose values would change. */
static int64
update_rows(const Application *application)
{
	const List *written = application->shape->written;
	Spool *keys = application->stage->updated;
	const char *condition = psprintf("%s AND NOT %s", is_named(application),
	                                 clause_same(table_columns(application, "t", written),
	                                             table_columns(application, "v", written)));

	if (is_heard(application))
		return update_heard(application, condition, keys);
	return sql_into(
		keys,
		update_statement(application, condition, clause_returning("t", keys ? keys->desc : NULL)),
		application->spools);
}

/* The statement that deletes the named rows. */
static char *
delete_statement(const Application *application)
{
	return psprintf("DELETE FROM %s AS t WHERE EXISTS (SELECT FROM winnow_named AS v WHERE %s)%s",
	                rule_table(application->rule), same_key(application),
	                !application->may_name_older
	                    ? ""
	                    : psprintf(" AND %s", stage_loaded_clause(application->stage)));
}

static int64
delete_rows(const Application *application)
{
	Spool *gone;

	if (!is_heard(application))
		return sql_into(NULL, delete_statement(application), application->spools);
	gone = sql_spool("winnow_gone", psprintf("%s RETURNING t.*", delete_statement(application)),
	                 application->spools);
	tell_changes(application, gone, true);
	spool_free(gone);
	return gone->count;
}

/* Deletes the named rows, and puts just those into the rule's table. */
static int64
move_rows(const Application *application)
{
	TupleDesc columns = application->shape->table_columns;
	Mover *mover = mover_create(application->stage, application->rule, columns);
	Spool *gone = sql_spool(
		"winnow_gone",
		psprintf("WITH gone AS (%s RETURNING %s) SELECT * FROM gone ORDER BY %s",
	             delete_statement(application), identifiers_join(desc_names(columns)),
	             strings_join(table_columns(application, NULL, application->shape->naming), ", ")),
		application->spools);
	const TupleTableSlot *row;

	tell_changes(application, gone, true);
	while ((row = spool_next(gone)) != NULL)
	{
		if (application->rule->source != NULL)
			current_place.row = DatumGetInt64(row->tts_values[columns->natts - 1]);
		mover_put(mover, row->tts_values, row->tts_isnull);
	}
	mover_finish(mover);
	spool_free(gone);
	return gone->count;
}

/* Adds the view's rows to the stage, under new numbers. */
static int64
insert_into_stage(const Application *application)
{
	Stage *stage = application->stage;
	const char *columns =
		strings_join(table_columns(application, NULL, application->shape->written), ", ");
	SqlResult *result =
		sql_run_over(psprintf("INSERT INTO %s (%s, _row) SELECT %s, $1 OPERATOR(pg_catalog.+) "
	                          "pg_catalog.row_number() OVER () FROM winnow_named",
	                          stage->source->stage, columns, columns),
	                 ARGS(arg_int(stage->last_row)), application->spools);

	if (desc_find(application->named->desc, ROW_NUMBER) >= 0)
		lineage_add(stage, application->named);
	stage->last_row += application->named->count;
	return (int64) result->processed;
}

/* The condition that no row of the target, t, meets a condition with a row of the view. */
static char *
is_absent(const Rule *rule, const char *present)
{
	return psprintf("NOT EXISTS (SELECT FROM %s AS t WHERE %s)",
	                citus_lookup(target_find_relation(rule->target), rule_table(rule), "t",
	                             "winnow_named AS v", present),
	                present);
}

/* The view's rows that the target lacks, after FROM. Without a whole key, their values tell. */
static char *
absent_rows(const Application *application)
{
	const Rule *rule = application->rule;
	const RuleShape *shape = application->shape;
	char *same = psprintf("%s OPERATOR(pg_catalog.=) %s",
	                      clause_digest(table_columns(application, "t", shape->written)),
	                      clause_digest(table_columns(application, "v", shape->written)));
	List *conditions = list_make1("true");

	if (shape->naming != NIL)
	{
		conditions = lappend(conditions, is_absent(rule, equal_key(application, false)));
		same = psprintf("%s AND %s",
		                clause_any_null(table_columns(application, "t", shape->naming)), same);
	}
	if (rule->target->mode != MODE_APPEND && (shape->naming == NIL || application->names_nulls))
		conditions = lappend(conditions, is_absent(rule, same));
	return psprintf("winnow_named AS v WHERE %s", strings_join(conditions, " AND "));
}

/* Inserts some rows into the target, and adds their keys to a spool. */
static int64
insert_from(const Application *application, const char *from, Spool *rows, Spool *keys)
{
	Journal *journal = journal_of(application);
	Spool *added = sql_spool(
		"winnow_added",
		psprintf(
			"INSERT INTO %1$s (%2$s) OVERRIDING SYSTEM VALUE SELECT %2$s FROM %3$s RETURNING %4$s%5$s",
			rule_table(application->rule), identifiers_join(desc_names(rows->desc)), from,
			journal ? "*, " : "", identifiers_join(desc_names(keys->desc))),
		list_make1(rows));
	int keys_at = added->desc->natts - keys->desc->natts;

	if (journal != NULL)
		journal_put_spool(journal, added, ROWS_INSERTED);
	while (spool_next(added) != NULL)
		spool_put(keys, added->slot->tts_values + keys_at, added->slot->tts_isnull + keys_at);
	spool_free(added);
	return added->count;
}

/* Adds the view's rows to the target, but for those that an earlier run added. */
static int64
insert_into_target(const Application *application)
{
	const Rule *rule = application->rule;
	Oid relid = target_find_relation(rule->target);
	Spool *loaded = application->stage->loaded;
	Spool *rows;
	Spool *keys;
	int64 count;

	/* Citus returns the keys in no order. */
	if (rule->target->mode == MODE_APPEND || citus_has_table(relid) ||
	    (application->shape->naming != NIL && !application->names_nulls &&
	     !table_has_triggers_or_rules(relid)))
		return insert_from(application, absent_rows(application), application->named, loaded);
	rows = sql_spool("winnow_absent", psprintf("SELECT * FROM %s", absent_rows(application)),
	                 list_make1(application->named));
	rows = added_leave_out(rule, rows, loaded->desc);
	keys = spool_create("winnow_keys", loaded->desc);
	count = insert_from(application, rows->name, rows, keys);
	added_remember(rule, rows, keys);
	for (spool_rewind(keys); spool_next(keys) != NULL;)
		spool_put(loaded, keys->slot->tts_values, keys->slot->tts_isnull);
	spool_free(keys);
	spool_free(rows);
	return count;
}

/* Runs the statement of the rule's type. */
static Effect
change_rows(const Application *application)
{
	const Rule *rule = application->rule;

	if (rule->source == NULL && rule->type != RULE_INSERT &&
	    !stage_knows_loaded(application->stage))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("this run's rows of %s cannot be told from older ones", rule_table(rule)),
		        errdetail(
					"A procedure or a trigger has changed an older row with the key of a new one."),
		        errhint("Give the table a primary key, or run this rule before that procedure."));
	if (rule->source == NULL && rule->type != RULE_INSERT)
		foreign_require_addresses(target_relation(rule->target, RowExclusiveLock));
	if (application->names_nulls && rule->type != RULE_INSERT && application->shape->place_from < 0)
		require_one_row(application);
	if (rule->type == RULE_UPDATE)
		return (Effect){.changed = update_rows(application)};
	if (rule->type == RULE_DELETE)
		return (Effect){.vanished = delete_rows(application)};
	if (rule->type == RULE_MOVE)
		return (Effect){.vanished = move_rows(application)};
	return (Effect){.appeared = rule->source ? insert_into_stage(application)
	                                         : insert_into_target(application)};
}

/* Applies a rule's view to its table. */
Effect
rule_apply_view(Stage *stage, const Rule *rule)
{
	const RuleShape *shape = rule_shape(rule);
	Application application = {.stage = stage, .rule = rule, .shape = shape};
	Effect effect = {0};
	const char *numbered = rule->type == RULE_INSERT && stage->lineage != NULL
	                           ? lineage_query(stage, rule, shape)
	                           : NULL;
	bool is_chosen;

	if (rule->source == NULL && stage->loaded == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("%s had no key when its rows were loaded", rule_table(rule)));
	is_chosen = rule->source == NULL && stage->key_is_sure && view_rows_can_be_chosen(rule, shape);
	application.may_name_older = rule->source == NULL && !is_chosen;
	application.named = numbered
	                        ? view_rows_read_numbered(rule, shape, numbered)
	                        : view_rows_read_chosen(rule, shape, is_chosen ? stage->loaded : NULL);
	application.names_nulls =
		rule->source == NULL &&
		spool_has_null(application.named,
	                   desc_names(desc_select(shape->table_columns, shape->naming)));
	application.spools =
		lcons(application.named, application.may_name_older ? list_make1(stage->loaded) : NIL);
	if (application.named->count > 0)
		effect = change_rows(&application);
	stage->updates += effect.changed;
	stage->has_added = stage->has_added || effect.appeared > 0;
	stage->in_order = stage->in_order && effect.changed == 0 && effect.appeared == 0;
	spool_free(application.named);
	return effect;
}
