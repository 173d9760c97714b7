/* Merging changed rows into the target's rows of the same key. */
#include "postgres.h"

#include "catalog/live_rows.h"
#include "load/rewrite.h"
#include "load/update.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/text.h"

List *
fixed_identities(const Binding *binding)
{
	List *fixed = NIL;
	ListCell *cell;

	foreach (cell, list_difference_int(binding->supplied, binding->key))
		if (TupleDescAttr(binding->columns, lfirst_int(cell))->attidentity ==
		    ATTRIBUTE_IDENTITY_ALWAYS)
			fixed = lappend_int(fixed, lfirst_int(cell));
	return fixed;
}

/* A row that was matched a moment ago may have been deleted since. The next try inserts it. */
static void
require_still_there(const Binding *binding, Spool *changed, const char *same)
{
	const char *table = binding->source->target->relation;

	if (sql_run_over(psprintf("SELECT FROM winnow_changed AS r WHERE NOT EXISTS "
	                          "(SELECT FROM %s AS t WHERE %s) LIMIT 1",
	                          citus_lookup(binding->relid, table, "t", "winnow_changed AS r", same),
	                          same),
	                 NULL, list_make1(changed))
	        ->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("a row of %s was deleted while it was being merged", table));
}

char *
update_assignments(const Binding *binding, TupleDesc typed)
{
	List *set = list_difference_int(list_difference_int(binding->supplied, binding->key),
	                                fixed_identities(binding));

	if (set == NIL)
		set = binding->key;
	return strings_join(lcons(clause_assign(clause_columns(NULL, binding->columns, set),
	                                        clause_columns("r", typed, set)),
	                          binding_return_assignments(binding)),
	                    ", ");
}

void
update_require_each(const Binding *binding, Spool *changed, const char *same, int64 updated)
{
	if (updated > changed->count)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
		        errmsg("several rows of %s have the key of one row that is to be merged",
		               binding->source->target->relation),
		        errhint("Remove the repeats from the table, or register a key that is unique."));
	if (updated < changed->count)
		require_still_there(binding, changed, same);
}

int64
update_rows(const Binding *binding, Spool *changed, bool has_null_key, Spool *keys, Spool *changes)
{
	const char *same = binding_same_row(binding, changed->desc, has_null_key);
	int64 updated =
		rewrite_rows(&(Rewrite){.relid = binding->relid,
	                            .rows = changed,
	                            .condition = same,
	                            .assignments = update_assignments(binding, changed->desc),
	                            .keys = keys,
	                            .changes = changes});

	update_require_each(binding, changed, same, updated);
	return updated;
}
