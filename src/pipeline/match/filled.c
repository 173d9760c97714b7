/* Survivors that come again, without the values that other rows have filled in. */
#include "postgres.h"

#include "utils/builtins.h"

#include "check/set_rewrite.h"
#include "check/set_rows.h"
#include "ledger/key_hashes.h"
#include "ledger/matches.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pipeline/match/filled.h"

static void
keep_filled_column(const Part *part, int column, Spool *homes)
{
	const Matching *matching = part->matching;
	int pending = part_pending_position(part, column);
	Spool *filled = matching_read_homes(matching, "winnow_filled", homes);

	set_replace(
		part->load->rows, list_make1_int(column),
		sql_spool(
			"winnow_kept",
			psprintf(
				"SELECT DISTINCT ON (r._row) r._row, t.%s FROM winnow_rows AS r JOIN %s AS t ON %s "
				"WHERE num_nonnulls(r.c%d, r.c%d) = 0 AND EXISTS (SELECT FROM winnow_filled AS r WHERE %s) ORDER BY 1",
				quote_identifier(desc_name(matching->columns, column)), matching->target->relation,
				set_same_key(part->checks), column + 1, (pending < 0 ? column : pending) + 1,
				matching_at_home(matching, filled)),
			list_make2(part->load->rows, filled)));
	spool_free(filled);
}

/*
 * The hashes of a row that a trigger or a rule changed may be from before it was filled. It is
 * unchanged if it has them once the filled columns are left out again.
 */
static void
excuse_altered_then_filled(const Part *part, const List *filled)
{
	const Binding *binding = part->checks->binding;
	const Target *target = part->matching->target;
	SqlArg map = key_hashes_find(target->name, KEYS_ALTERED);
	List *rest = list_difference_int(binding->supplied, binding->key);
	List *pushed = clause_columns("r", part->checks->typed, rest);
	List *stored = clause_columns("t", binding->columns, rest);
	Spool *digests;

	if (map.isnull)
		return;
	for (int i = 0; i < list_length(rest); i++)
		if (list_member_int(filled, list_nth_int(rest, i)))
			lfirst(list_nth_cell(stored, i)) =
				psprintf("CASE WHEN num_nulls(%s) = 0 THEN %s END", (char *) list_nth(pushed, i),
			             (char *) list_nth(stored, i));
	digests = sql_spool(
		"winnow_digests",
		psprintf(
			"SELECT r._row, %s AS key_digest, %s AS pushed, %s AS stored FROM winnow_rows AS r JOIN %s AS t ON %s",
			clause_digest(clause_columns("r", part->checks->typed, binding->key)),
			clause_digest(pushed), clause_digest(stored), target->relation,
			set_same_key(part->checks)),
		list_make1(part->load->rows));
	store_each(
		"SELECT _row FROM winnow_digests AS d JOIN winnow._key AS k ON (k.pushed, k.stored) = (d.pushed, d.stored) AND " KEY_IS_UNDER(
			"key_digest"),
		ARGS(map), list_make1(digests), sql_collect_row_number, part->checks->fates->unchanged);
	spool_free(digests);
}

void
filled_values_keep(const Part *part)
{
	const Matching *matching = part->matching;
	const Binding *binding = part->checks->binding;
	List *columns = NIL;
	List *spools = NIL;
	ListCell *cell;

	if (part->placed->count == part->remembered->count)
		return;
	foreach (cell, list_difference_int(binding->supplied, binding->key))
	{
		Spool *homes =
			filled_homes(matching->target->name, desc_name(matching->columns, lfirst_int(cell)));

		if (homes == NULL)
			continue;
		columns = lappend_int(columns, lfirst_int(cell));
		spools = lappend(spools, homes);
	}
	if (columns != NIL)
		excuse_altered_then_filled(part, columns);
	foreach (cell, columns)
		keep_filled_column(part, lfirst_int(cell), list_nth(spools, foreach_current_index(cell)));
}
