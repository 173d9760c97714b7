/*
 * Replaying a target's rules on one row. The table is not as it was, and is not to be written, so
 * each rule's view reads that row alone, from memory. What the table holds today confirms the
 * result.
 */
#include "postgres.h"

#include "access/table.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/acl.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/text.h"
#include "pipeline/observer.h"
#include "report/evidence/replay.h"
#include "report/evidence/replay_view.h"
#include "rule/assignment.h"

#define ROW_SPOOL "winnow_row"

/* The row on its way through the rules. */
typedef struct LoadedRow
{
	const Input *input;
	Sequel *sequel;
	Oid relid;
	TupleDesc columns;
	Datum *values;
	bool *nulls;
	List *known; /* the columns whose values can be told; the others are NULL here */
	bool is_gone;
	const char *open_rule; /* the first whose result may depend on more than the row */
} LoadedRow;

/* A copy of the row as it is. */
static RowImage
row_image(const LoadedRow *row)
{
	Size count = row->columns->natts;

	return (RowImage){memcpy(palloc(count * sizeof(Datum)), row->values, count * sizeof(Datum)),
	                  memcpy(palloc(count), row->nulls, count)};
}

/* Gives a column a value. */
static void
row_set(LoadedRow *row, int column, Datum value, bool isnull)
{
	Form_pg_attribute attr = TupleDescAttr(row->columns, column);

	row->values[column] = isnull ? 0 : datumCopy(value, attr->attbyval, attr->attlen);
	row->nulls[column] = isnull;
	row->known = list_append_unique_int(row->known, column);
}

/*
 * Gives a column that no field fills its default, if that is always the same. A merge may keep any
 * value.
 */
static void
take_default(LoadedRow *row, int column, AttrNumber attnum)
{
	Relation table = table_open(row->relid, AccessShareLock);
	bool is_generated = TupleDescAttr(RelationGetDescr(table), attnum - 1)->attgenerated != '\0';
	Node *expression = build_column_default(table, attnum);
	bool isnull = true;
	Datum value = 0;

	table_close(table, NoLock);
	if (is_generated || mode_merges(row->input->source->target->mode) ||
	    contain_mutable_functions(expression))
		return;
	if (expression != NULL)
		value = ExecEvalExpr(ExecInitExpr(expression_planner((Expr *) expression), NULL),
		                     CreateStandaloneExprContext(), &isnull);
	row_set(row, column, value, isnull);
}

/* Starts from the row as it was written to the table. False if the replay did not get it so far. */
static bool
take_typed(LoadedRow *row)
{
	const Input *input = row->input;
	int64 number = input->context->replay->row;
	const TupleTableSlot *typed;

	spool_rewind(input->state.typed);
	do
		typed = spool_next(input->state.typed);
	while (typed != NULL &&
	       DatumGetInt64(typed->tts_values[input->state.typed->desc->natts - 1]) != number);
	if (typed == NULL || rowset_has(input->state.fates.rejected, number))
		return false;
	memset(row->nulls, true, row->columns->natts);
	for (int column = 0; column < row->columns->natts; column++)
	{
		AttrNumber attnum = get_attnum(row->relid, desc_name(row->columns, column));

		if (input->binding->field_of[attnum - 1] >= 0)
			row_set(row, column, typed->tts_values[attnum - 1], typed->tts_isnull[attnum - 1]);
		else
			take_default(row, column, attnum);
	}
	return true;
}

/* Runs a query that reads the row as a spool. */
static SqlResult *
query_row(const LoadedRow *row, const char *sql)
{
	Spool *spool = spool_create(ROW_SPOOL, row->columns);
	SqlResult *result;

	spool_put(spool, row->values, row->nulls);
	result = sql_run_over(sql, NULL, list_make1(spool));
	spool_free(spool);
	return result;
}

/* The condition that some columns of v, as many as a key has, are the row's key. */
static char *
has_key(const LoadedRow *row, const List *key, const List *naming)
{
	return psprintf(
		"EXISTS (SELECT FROM " ROW_SPOOL " AS t WHERE %s)",
		clause_equal(clause_columns("t", row->columns, key), naming, row->columns, key));
}

/* Why a rule's view cannot be asked about the row, or NULL. */
static const char *
why_not_asked(const LoadedRow *row, const RuleShape *shape, const LoneView *view)
{
	List *needed = view->is_alone ? NIL : list_copy(shape->naming);
	ListCell *cell;

	if (view->why_not != NULL)
		return view->why_not;
	if (list_intersection_int(shape->written, shape->naming) != NIL)
		return "changes the key";
	foreach (cell, view->reads)
		needed = lappend_int(needed, desc_find(row->columns, lfirst(cell)));
	needed = list_difference_int(needed, row->known);
	if (needed == NIL)
		return NULL;
	return psprintf("needs \"%s\", whose value then came from the table and not from the source",
	                desc_name(row->columns, linitial_int(needed)));
}

/* Notes what a rule did. A column that was not known has no old value. */
static void
note_event(const LoadedRow *row, const Rule *rule, RowImage before, const List *known_before)
{
	List *changed = NIL;
	Happening *event;
	MemoryContext caller;

	for (int column = 0; column < row->columns->natts; column++)
		if (list_member_int(row->known, column) &&
		    (row->is_gone || !list_member_int(known_before, column) ||
		     images_differ(row->columns, column, before, row_image(row))))
			changed = lappend_int(changed, column);
	if (changed == NIL)
		return;
	caller = MemoryContextSwitchTo(row->input->context->replay->memory);
	event = palloc(sizeof(Happening));
	*event = (Happening){
		pstrdup(rule->name), rule_type_names[rule->type],
		replay_json(row->input, row->columns, list_intersection_int(changed, known_before), before),
		row->is_gone ? 0 : replay_json(row->input, row->columns, changed, row_image(row))};
	row->sequel->events = lappend(row->sequel->events, event);
	MemoryContextSwitchTo(caller);
}

/* Does to the row what the first line of a rule's view says. */
static void
apply_line(LoadedRow *row, const Rule *rule, const RuleShape *shape, const SqlResult *lines)
{
	RowImage before = row_image(row);
	List *known_before = list_copy(row->known);
	ListCell *column;
	ListCell *from;

	row->is_gone = rule->type != RULE_UPDATE;
	forboth (column, shape->written, from, shape->written_from)
	{
		Assignment assignment =
			assignment_of_rule(rule, TupleDescAttr(shape->view_columns, lfirst_int(from)),
		                       TupleDescAttr(row->columns, lfirst_int(column)));
		bool isnull;
		Datum value =
			sql_datum(lines, 0, desc_name(shape->view_columns, lfirst_int(from)), &isnull);

		assignment_convert(&assignment, &value, &isnull);
		row_set(row, lfirst_int(column), value, isnull);
	}
	note_event(row, rule, before, known_before);
}

/* Replays a rule that has the generated procedure. Returns why that cannot be done, or NULL. */
static const char *
replay_rule(LoadedRow *row, const Rule *rule)
{
	const RuleShape *shape = rule_shape(rule);
	LoneView view = lone_view(shape, row->relid, ROW_SPOOL);
	const char *why = why_not_asked(row, shape, &view);
	const char *condition = "true";
	SqlResult *lines;

	if (why != NULL)
		return why;
	if (!view.is_alone && list_difference_int(shape->naming, row->known) == NIL)
		condition = has_key(row, shape->naming,
		                    clause_columns("v", shape->view_columns, shape->naming_from));
	lines = query_row(
		row,
		psprintf("SELECT %s FROM (%s) AS v (%s) WHERE %s LIMIT 1",
	             strings_join(clause_columns("v", shape->view_columns, shape->written_from), ", "),
	             view.sql, identifiers_join(desc_names(shape->view_columns)), condition));
	if (lines->nrows > 0)
		apply_line(row, rule, shape, lines);
	if (row->open_rule == NULL && view_is_open(shape->view, row->relid, false))
		row->open_rule = rule->name;
	return NULL;
}

/* Replays the rules until one removes the row, or cannot be replayed. */
static bool
replay_rules(void *arg)
{
	LoadedRow *row = arg;
	Sequel *sequel = row->sequel;

	for (; sequel->replayed < list_length(sequel->rules) && !row->is_gone; sequel->replayed++)
	{
		const Rule *rule =
			rule_get(row->input->context->target, NULL, list_nth(sequel->rules, sequel->replayed));
		SavedUserContext saved_user = user_context_enter_path(rule->search_path);
		const char *why = rule_has_generated_procedure(rule)
		                      ? replay_rule(row, rule)
		                      : "has a procedure of its own, which may do anything";

		user_context_leave(saved_user);
		if (why != NULL)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			        errmsg("\"%s\" %s", rule->name, why));
	}
	sequel->replayed = list_length(sequel->rules);
	return true;
}

/* Looks the row up in the table. Returns whether that is as the replay has it, there or not. */
static bool
table_agrees(const LoadedRow *row)
{
	const Target *target = row->input->context->target;
	const List *key = rule_target_has_key(target) ? rule_target_key(target) : NIL;
	RowImage held = row_image(row);
	List *differing = NIL;
	SqlResult *found;

	if (key == NIL || list_difference_int(key, row->known) != NIL ||
	    pg_class_aclcheck(row->relid, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
		return false;
	found = query_row(row, psprintf("SELECT * FROM %s AS v WHERE %s LIMIT 1", target->relation,
	                                has_key(row, key, clause_columns("v", row->columns, key))));
	if (found->nrows == 0)
		return row->is_gone;
	heap_deform_tuple(linitial(found->rows), found->desc, unconstify(Datum *, held.values),
	                  unconstify(bool *, held.nulls));
	for (int column = 0; column < row->columns->natts; column++)
		if (list_member_int(row->known, column) &&
		    images_differ(row->columns, column, row_image(row), held))
			differing = lappend_int(differing, column);
	row->sequel->differing = replay_json(row->input, row->columns, differing, row_image(row));
	row->sequel->held = replay_json(row->input, row->columns, desc_all(row->columns), held);
	return differing == NIL && !row->is_gone;
}

/* Why a result that nothing confirms may not be the run's, or NULL. */
static const char *
why_doubtful(const LoadedRow *row)
{
	if (row->open_rule != NULL)
		return replay_doubt(row->open_rule);
	if (row->sequel->replayed > 0 && table_has_triggers_or_rules(row->relid))
		return "the table's triggers are not replayed, so its rules may have met other values";
	return NULL;
}

/* A text that may be missing, in the replay's memory. */
static const char *
keep_text(const Replay *replay, const char *text)
{
	return text ? MemoryContextStrdup(replay->memory, text) : NULL;
}

/* Follows the row through the target's rules, as the owner. */
void
replay_target_rules(const Input *input)
{
	Replay *replay = input->context->replay;
	Sequel *sequel = &replay->sequel;
	TupleDesc columns = relation_columns(input->binding->relid);
	LoadedRow row = {input,
	                 sequel,
	                 input->binding->relid,
	                 columns,
	                 palloc0(sizeof(Datum) * columns->natts),
	                 .nulls = palloc(columns->natts)};

	if (sequel->rules == NIL || replay->open_push)
		return;
	if (!take_typed(&row))
	{
		sequel->why_not = "today's checks reject it";
		return;
	}
	sequel->why_not =
		sequel->changed ? sequel->changed : keep_text(replay, replay_try(replay_rules, &row));
	if (!sequel->was_saved || !table_agrees(&row))
		sequel->doubt = keep_text(replay, why_doubtful(&row));
}
