/* The options of a target that hold SQL or name columns. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/generated.h"
#include "catalog/target_options.h"
#include "pg/relation.h"
#include "pg/text.h"

static void
refuse(const Target *target, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("target \"%s\" %s", target->name, problem), hint ? errhint("%s", hint) : 0);
}

/* The parse tree of some SQL, or NULL if it is more than one statement. */
static Node *
parse_one(const char *sql)
{
	List *parsed = raw_parser(sql, RAW_PARSE_DEFAULT);

	return list_length(parsed) == 1 ? linitial_node(RawStmt, parsed)->stmt : NULL;
}

/* The last clause shows that the list did not end the statement, or start another clause. */
static void
require_prefer(const Target *target)
{
	const char *sql = psprintf(
		"SELECT FROM (SELECT *, NULL::pg_catalog.text AS _source FROM %s) AS %s ORDER BY %s\nLIMIT 0 OFFSET 0",
		target->relation, quote_identifier(target->name), target->prefer);
	const SelectStmt *select = (SelectStmt *) parse_one(sql);
	const Query *query;

	if (select == NULL || select->lockingClause != NIL)
		refuse(target, "has a prefer that is not an ORDER BY list", NULL);
	query = generated_query_analyze(sql);
	if (query->hasAggs || query->hasWindowFuncs || query->hasTargetSRFs)
		refuse(target, "has a prefer that reads more than one row", NULL);
}

List *
target_removal_values(const Target *target)
{
	const char *sql = psprintf("UPDATE %s SET %s\nWHERE true", target->relation, target->on_remove);
	const UpdateStmt *update = (UpdateStmt *) parse_one(sql);
	SavedUserContext saved_user;
	List *values;
	ListCell *cell;

	if (update == NULL || update->fromClause != NIL)
		refuse(target, "has an on_remove that is not a SET list",
		       "Write it like 'active = false'.");
	saved_user = user_context_enter(InvalidOid, &target->settings);
	values =
		(List *) eval_const_expressions(NULL, (Node *) generated_query_analyze(sql)->targetList);
	user_context_leave(saved_user);
	foreach (cell, values)
	{
		TargetEntry *value = lfirst(cell);

		if (IsA(value->expr, CoerceToDomain) && IsA(((CoerceToDomain *) value->expr)->arg, Const))
			value->expr = evaluate_expr(value->expr, ((CoerceToDomain *) value->expr)->resulttype,
			                            -1, ((CoerceToDomain *) value->expr)->resultcollid);
		if (!IsA(value->expr, Const))
			refuse(
				target, "has an on_remove that sets more than constants",
				"A removed row is known by those values. To note when it was removed, use a trigger or history.");
	}
	return values;
}

static void
require_on_remove(const Target *target, Oid relid)
{
	ListCell *cell;

	if (!mode_merges(target->mode))
		refuse(target, "has an on_remove, which only the modes sync and merge take", NULL);
	if (target->history != NIL)
		refuse(target, "takes either on_remove or history",
		       "With history, a removed row's last version is closed.");
	foreach (cell, target_removal_values(target))
		if (strings_find(target->key,
		                 get_attname(relid, lfirst_node(TargetEntry, cell)->resno, false)) >= 0)
			refuse(target, "has an on_remove that sets a column of its key", NULL);
}

static void
require_history(const Target *target, Oid relid)
{
	Relation table = table_open(relid, NoLock);
	TupleDesc columns = RelationGetDescr(table);
	ListCell *cell;

	if (list_length(target->history) != 2 ||
	    strcmp(linitial(target->history), lsecond(target->history)) == 0)
		refuse(target, "needs two columns for its history",
		       "Write it like '{valid_from,valid_to}'.");
	if (!mode_merges(target->mode))
		refuse(target, "has a history, which only the modes sync and merge take", NULL);
	if (target->key == NIL)
		refuse(target, "has a history, so it needs a key",
		       "Name the columns that all versions of a row share, with key => ARRAY[...].");
	foreach (cell, target->history)
	{
		const char *name = lfirst(cell);
		int column = desc_find(columns, name);
		Oid type = column < 0 ? InvalidOid : getBaseType(TupleDescAttr(columns, column)->atttypid);

		if (type != TIMESTAMPTZOID && type != TIMESTAMPOID && type != DATEOID)
			refuse(target,
			       psprintf("needs a timestamp or date column \"%s\" in %s for its history", name,
			                target->relation),
			       NULL);
		if (strings_find(target->key, name) >= 0)
			refuse(target, psprintf("has \"%s\" both in its key and in its history", name),
			       "The key is what all versions of a row share.");
	}
	if (TupleDescAttr(columns, desc_find(columns, lsecond(target->history)))->attnotnull)
		refuse(target,
		       psprintf("needs NULL in \"%s\" for a current row, but that column is NOT NULL",
		                (char *) lsecond(target->history)),
		       NULL);
	table_close(table, NoLock);
}

void
target_require_options(const Target *target)
{
	Oid relid = target_relation(target, AccessShareLock);

	if (target->keep_undo < 0)
		refuse(target, "needs a keep_undo of 0 or more", NULL);
	if (target->max_missing != NULL && !mode_takes_snapshots(target->mode))
		refuse(target, "has a max_missing, which only the modes sync and replace take", NULL);
	if (target->prefer != NULL)
		require_prefer(target);
	if (target->on_remove != NULL)
		require_on_remove(target, relid);
	if (target->history != NIL)
		require_history(target, relid);
}
