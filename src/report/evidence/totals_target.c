/* Holding control totals against the target itself. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/table.h"
#include "pg/text.h"
#include "report/amount.h"
#include "report/evidence/evidence.h"

/* What a unit's inputs loaded of an amount. */
static Datum
sum_loaded(const InputContext *context, const char *name)
{
	Datum sum = sum_value(&(Sum){0});
	ListCell *input;
	ListCell *cell;

	foreach (input, context->inputs)
		foreach (cell, ((Input *) lfirst(input))->result.evidence->total_lines)
		{
			const TotalLine *line = lfirst(cell);

			if (strcmp(line->name, name) == 0 && strcmp(line->fate, "loaded") == 0)
				sum = DirectFunctionCall2(numeric_add, sum, line->amount.value);
		}
	return sum;
}

/* The totals that are numbers in the target, which its owner may read. */
static List *
measurable_totals(const Target *target, Oid relid, StringInfo sums)
{
	TupleDesc columns = relation_columns(relid);
	List *names = NIL;
	ListCell *cell;

	foreach (cell, table_shows_all_rows(relid, NIL) ? target->totals : NIL)
	{
		int column = desc_find(columns, lfirst(cell));
		Family family = column < 0
		                    ? FAMILY_OTHER
		                    : type_family(getBaseType(TupleDescAttr(columns, column)->atttypid));

		if (!family_is_number(family) || strings_find(names, lfirst(cell)) >= 0)
			continue;
		/* A float's own cast to numeric drops digits. */
		appendStringInfo(sums, ", COALESCE(pg_catalog.sum(t.%s%s::numeric), 0) AS total%d",
		                 quote_identifier(lfirst(cell)),
		                 family == FAMILY_FLOAT ? "::pg_catalog.text" : "", list_length(names));
		names = lappend(names, lfirst(cell));
	}
	return names;
}

/* The sums of what went direct, if that is all that the unit stored; else NIL. */
static List *
sums_as_stored(const InputContext *context, const List *names)
{
	List *held = NIL;
	ListCell *cell;

	foreach (cell, list_length(context->inputs) == 1 ? names : NIL)
	{
		Datum sum = totals_of_direct(linitial(context->inputs), lfirst(cell));

		if (sum == 0)
			return NIL;
		held = lappend(held, DatumGetPointer(sum));
	}
	return held;
}

/* The sums that the table gives for the unit's rows; NIL if another session has added some. */
static List *
sums_read_back(const InputContext *context, const char *sums, int count)
{
	Spool *loaded = context->state.target_stage->loaded;
	SqlResult *found =
		sql_run_over(psprintf("SELECT pg_catalog.count(*)%s FROM %s AS t WHERE %s", sums,
	                          context->target->relation,
	                          loaded ? stage_loaded_clause(context->state.target_stage) : "true"),
	                 NULL, loaded ? list_make1(loaded) : NIL);
	List *held = NIL;
	int64 rows = 0;
	bool isnull;
	ListCell *cell;

	foreach (cell, context->inputs)
		rows += ((Input *) lfirst(cell))->record.counts.loaded;
	if (loaded == NULL && rows != sql_int(found, 0, "count"))
		return NIL;
	for (int i = 0; i < count; i++)
		held = lappend(held, DatumGetPointer(sql_datum(found, 0, psprintf("total%d", i), &isnull)));
	return held;
}

/*
 * Sums the unit's rows in the target itself, where they can be told from others: by their keys, or
 * as all that it holds. What its rules, triggers and defaults did to an amount is the difference.
 */
void
totals_of_target(InputContext *context)
{
	StringInfo sums = makeStringInfo();
	List *names = NIL;
	List *held;
	ListCell *name;
	ListCell *cell;

	if (context->target->totals != NIL &&
	    (stage_knows_loaded(context->state.target_stage) || context->state.found_empty))
		names = measurable_totals(context->target, target_relation(context->target, NoLock), sums);
	if (names == NIL)
		return;
	held = sums_as_stored(context, names);
	if (held == NIL)
		held = sums_read_back(context, sums->data, list_length(names));
	forboth (name, names, cell, held)
	{
		Datum sum = PointerGetDatum(lfirst(cell));

		totals_add_line(llast(context->inputs), lfirst(name), "altered",
		                DirectFunctionCall2(numeric_sub, sum, sum_loaded(context, lfirst(name))),
		                0);
		totals_add_line(llast(context->inputs), lfirst(name), "in_target", sum, 0);
	}
}
