/* Moving the target's sequences past the values that a source supplied. */
#include "postgres.h"

#include "access/htup_details.h"
#include "utils/memutils.h"

#include "catalog/rule.h"
#include "load/load.h"

static bool
rules_add_rows(const Target *target)
{
	ListCell *cell;

	foreach (cell, rules_get(target, NULL))
		if (status_runs(((Rule *) lfirst(cell))->status) &&
		    ((Rule *) lfirst(cell))->recon == RECON_ADDS)
			return true;
	return false;
}

Bitmapset *
load_defaulted_columns(const Target *target, bool sources_follow)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow bindings", ALLOCSET_DEFAULT_SIZES);
	Bitmapset *columns = NULL;
	ListCell *cell;

	if (rules_add_rows(target))
		columns = bms_add_range(NULL, 0, MaxHeapAttributeNumber);
	foreach (cell, sources_follow && columns == NULL ? target_sources(target) : NIL)
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		const Binding *binding =
			source_runs(lfirst(cell)) ? binding_create(lfirst(cell), AccessShareLock) : NULL;

		MemoryContextSwitchTo(caller);
		for (int column = 0; binding != NULL && column < binding->columns->natts; column++)
			if (binding->field_of[column] < 0)
				columns = bms_add_member(columns, column);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	return columns;
}

void
load_lend_sequences(const Load *load, const Bitmapset *columns)
{
	ListCell *cell;

	foreach (cell, load->spans)
		if (bms_is_member(((Extent *) lfirst(cell))->column, columns))
			sequence_pass(load->binding, lfirst(cell), false);
}

void
load_move_sequences(const Load *load, bool for_good)
{
	ListCell *cell;

	foreach (cell, load->sent > 0 ? load->spans : NIL)
		sequence_pass(load->binding, lfirst(cell), for_good);
}
