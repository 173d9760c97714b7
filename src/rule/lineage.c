/* Which row of the stage an insert rule made each of its rows from. */
#include "postgres.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/text.h"
#include "rule/lineage.h"

/* Where the stage is in a query's range table, if it is there once and can be named; else 0. */
static int
find_only_stage(const Stage *stage, const Query *query)
{
	int found = 0;
	ListCell *cell;

	foreach (cell, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);
		bool is_stage = entry->rtekind == RTE_RELATION && entry->relid == stage->relid;

		if ((is_stage && found != 0) || (entry->rtekind == RTE_JOIN && entry->alias != NULL))
			return 0;
		if (is_stage)
			found = foreach_current_index(cell) + 1;
	}
	return found;
}

static bool
combines_rows(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
	       query->havingQual != NULL || (query->distinctClause != NIL && !query->hasDistinctOn);
}

/* Another role's view has that role's rights, which its query alone would lose. */
char *
lineage_query(const Stage *stage, const Rule *rule, const RuleShape *shape)
{
	int own = desc_find(shape->view_columns, ROW_NUMBER);
	Query *query = view_query(shape->view);
	int index = find_only_stage(stage, query);
	Var *number = makeVar(index, get_attnum(stage->relid, ROW_NUMBER), INT8OID, -1, InvalidOid, 0);

	if (own >= 0)
		return TupleDescAttr(shape->view_columns, own)->atttypid == INT8OID
		           ? psprintf("%s AS v", rule->view)
		           : NULL;
	if (index == 0 || combines_rows(query) || relation_owner(shape->view) != GetUserId())
		return NULL;
	query->targetList =
		lappend(query->targetList,
	            makeTargetEntry((Expr *) number, (AttrNumber) (list_length(query->targetList) + 1),
	                            ROW_NUMBER, false));
	return psprintf("(%s) AS v (%s, " ROW_NUMBER ")", pg_get_querydef(query, false),
	                identifiers_join(desc_names(shape->view_columns)));
}

void
lineage_begin(Stage *stage)
{
	stage->lineage =
		spool_create("winnow_lineage", desc_of("row", INT8OID, "parent", INT8OID, NULL));
}

/* A row that was made from an added one goes back to where that came from. */
void
lineage_add(Stage *stage, Spool *rows)
{
	Spool *added = store_spool(
		"winnow_added",
		"SELECT a.row, coalesce(l.parent, a._row) FROM (SELECT $1 + row_number() OVER () AS row, _row "
		"FROM winnow_named) AS a LEFT JOIN winnow_lineage AS l ON l.row = a._row",
		ARGS(arg_int(stage->last_row)), list_make2(rows, stage->lineage));

	while (spool_next(added) != NULL)
		spool_put(stage->lineage, added->slot->tts_values, added->slot->tts_isnull);
	spool_free(added);
}

Spool *
lineage_of_rejects(Stage *stage, const RowSet *rejected, int64 last_read, ResourceOwner keeper)
{
	Spool *found = NULL;
	const TupleTableSlot *row;

	spool_rewind(stage->lineage);
	while (rejected->count > 0 && (row = spool_next(stage->lineage)) != NULL)
	{
		if (!rowset_has(rejected, DatumGetInt64(row->tts_values[0])) || row->tts_isnull[1] ||
		    DatumGetInt64(row->tts_values[1]) > last_read)
			continue;
		if (found == NULL)
			found = spool_create_for(keeper, "winnow_lineage", stage->lineage->desc);
		spool_put(found, row->tts_values, row->tts_isnull);
	}
	spool_free(stage->lineage);
	stage->lineage = NULL;
	return found;
}
