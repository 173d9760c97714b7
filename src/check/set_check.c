/* The order of the set checks. */
#include "postgres.h"

#include "catalog/live_rows.h"
#include "check/self_reference.h"
#include "check/set_absent.h"
#include "check/set_depend.h"
#include "check/set_duplicates.h"
#include "check/set_match.h"
#include "check/set_reference.h"
#include "check/set_unique.h"
#include "ledger/place.h"
#include "pg/table.h"

static void
note_return(TupleTableSlot *row, void *arg)
{
	const Fates *fates = arg;

	rowset_remove(fates->unchanged, DatumGetInt64(row->tts_values[0]));
	rowset_add(fates->changed, DatumGetInt64(row->tts_values[0]));
}

/* A row that on_remove has marked is changed by coming back, even with the values that it had. */
static void
find_returns(const SetChecks *checks)
{
	const Target *target = checks->binding->source->target;

	if (checks->fates->unchanged->count > 0 && binding_return_assignments(checks->binding) != NIL)
		sql_each(psprintf("SELECT r._row FROM winnow_rows AS r JOIN %s AS t ON %s WHERE NOT %s",
		                  target->relation, set_same_key(checks), target_live_row(target)),
		         list_make1(checks->rows), note_return, checks->fates);
}

/*
 * Holds the rows against the target's by one key. Where rows went direct, the target has those too
 * by now, so only the rows are compared that the router found in it before.
 */
static void
compare_by_key(SetChecks *checks, UniqueKey *key)
{
	Spool *all = checks->rows;

	if (key->found != NULL && key->found->count == 0)
		return;
	if (key->found != NULL && key->found->count < all->count)
		checks->rows = set_rows_among(checks, key->found);
	if (key->is_match_key)
	{
		set_match(checks);
		find_returns(checks);
		set_absent_check(checks);
	}
	else
		set_unique_in_table(checks, key, all);
	if (checks->rows != all)
		spool_free(checks->rows);
	checks->rows = all;
}

static void
compare_with_target(SetChecks *checks)
{
	ListCell *cell;

	if (!(checks->is_direct ? checks->was_empty : table_is_empty(checks->binding->relid)))
		foreach (cell, checks->uniques)
			compare_by_key(checks, lfirst(cell));
}

void
set_checks_begin(SetChecks *checks, Spool *rows)
{
	ListCell *cell;

	if (checks->key_clashes != NULL)
		return;
	checks->rows = rows;
	checks->key_clashes = rowset_create();
	self_references_prepare(checks);
	foreach (cell, rows->count > 0 ? checks->references : NIL)
		if (!((const Reference *) lfirst(cell))->is_probed)
			set_reference_check(checks, lfirst(cell));
	place_leave();
}

/*
 * Of rows with the same key, the first that passes its own checks owns it. Then rejections spread.
 */
void
set_checks_run(SetChecks *checks, Spool *rows)
{
	set_checks_begin(checks, rows);
	self_references_resolve_supplied(checks);
	if (checks->uniques != NIL && (checks->is_direct || rows->count > 0))
		compare_with_target(checks);
	place_leave();
	set_duplicates_check(checks);
	if (rows->count == 0)
		return;
	set_together_prepare(checks);
	set_checks_spread(checks);
}
