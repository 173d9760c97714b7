/* Removing the target's rows by key. */
#include "postgres.h"

#include "access/table.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/live_rows.h"
#include "load/history.h"
#include "load/removal.h"
#include "load/rewrite.h"
#include "pg/clause.h"
#include "pg/referring.h"
#include "pg/relation.h"
#include "pg/remote.h"
#include "pg/sql.h"
#include "pg/table.h"
#include "pg/text.h"

Spool *
removal_spool(const Binding *binding, const char *name)
{
	const List *history = binding->source->target->history;
	TupleDesc key = desc_select(binding->columns, binding->key);

	for (int i = 0; i < key->natts; i++)
		namestrcpy(&TupleDescAttr(key, i)->attname, psprintf("k%d", i + 1));
	if (history != NIL)
		key = desc_append(
			key, "_time",
			TupleDescAttr(binding->columns, desc_find(binding->columns, linitial(history)))
				->atttypid);
	return spool_create(name, desc_append(key, ROW_NUMBER, INT8OID));
}

void
removal_put(Spool *keys, const Load *load, RowImage row, int64 number)
{
	const Binding *binding = load->binding;
	TupleTableSlot *key = keys->slot;
	int last = list_length(binding->key);

	for (int i = 0; i < last; i++)
	{
		key->tts_values[i] = row.values[list_nth_int(binding->key, i)];
		key->tts_isnull[i] = row.nulls[list_nth_int(binding->key, i)];
	}
	if (load->history != NULL)
	{
		key->tts_values[last] = row.values[load->history->start];
		key->tts_isnull[last++] = row.nulls[load->history->start];
	}
	key->tts_values[last] = Int64GetDatum(number);
	key->tts_isnull[last] = number == 0;
	spool_put(keys, key->tts_values, key->tts_isnull);
}

char *
removal_same_key(const Binding *binding, const char *table_alias, const char *spool_alias)
{
	List *stored = clause_columns(table_alias, binding->columns, binding->key);
	List *given = NIL;

	for (int i = 0; i < list_length(stored); i++)
		given = lappend(
			given,
			collate_as(psprintf("%s.k%d", spool_alias, i + 1),
		               TupleDescAttr(binding->columns, list_nth_int(binding->key, i))->attcollation,
		               list_nth_oid(binding->key_collations, i)));
	return (binding->nulls_match ? clause_not_distinct
	                             : clause_equal)(stored, given, binding->columns, binding->key);
}

/* The condition that a spool's row names the table's. Locked rows are known by their places. */
static char *
same_row(const Binding *binding, const Spool *keys, const char *table_alias,
         const char *spool_alias)
{
	char *same = removal_same_key(binding, table_alias, spool_alias);

	return desc_find(keys->desc, "_place") < 0
	           ? same
	           : psprintf("%1$s AND %2$s.ctid OPERATOR(pg_catalog.=) %3$s._place "
	                      "AND %2$s.tableoid OPERATOR(pg_catalog.=) %3$s._table",
	                      same, table_alias, spool_alias);
}

/*
 * The condition that a row which stays refers to t, by one foreign key. Where that cannot be seen,
 * the key itself will refuse the delete, unless it would cascade.
 */
static char *
is_referred_to(const Binding *binding, const Spool *keys, const ReferringKey *key)
{
	Oid child = key->child;
	const char *refers = key->is_visible ? key->refers : NULL;

	if (refers == NULL && key->cascades)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("rows of %s cannot be removed, as that may cascade to %s",
		               binding->source->target->relation, relation_qualified(child)),
		        errhint("Let the target's owner read all of that table, or use on_remove."));
	if (refers != NULL && key->is_own)
		refers = psprintf("%s AND NOT EXISTS (SELECT FROM winnow_removed AS o WHERE %s)", refers,
		                  same_row(binding, keys, "c", "o"));
	return refers ? psprintf("EXISTS (SELECT FROM %s AS c WHERE %s)",
	                         clause_constrained_table(child), refers)
	              : NULL;
}

/* The keys whose rows meet a condition, or those whose rows do not. */
static Spool *
select_keys(const Binding *binding, Spool *keys, const char *condition, bool meets)
{
	return sql_spool("winnow_removed",
	                 psprintf("SELECT r.* FROM winnow_removed AS r JOIN %s AS t ON %s WHERE %s %s",
	                          binding->source->target->relation, same_row(binding, keys, "t", "r"),
	                          meets ? "" : "NOT", condition),
	                 list_make1(keys));
}

/* Moves the keys whose rows meet a condition to another spool, and returns the rest. */
static Spool *
hold_back(const Binding *binding, Spool *keys, const char *condition, Spool *held)
{
	Spool *found = select_keys(binding, keys, condition, true);
	Spool *rest = found->count > 0 ? select_keys(binding, keys, condition, false) : keys;

	while (spool_next(found) != NULL)
		spool_put(held, found->slot->tts_values, found->slot->tts_isnull);
	spool_free(found);
	if (rest != keys)
		spool_free(keys);
	return rest;
}

/* Locks the keys' rows, so that no new row can come to refer to one. Returns those it found. */
static Spool *
lock_rows(const Binding *binding, Spool *keys)
{
	Spool *locked;

	keys->names_rows = true;
	locked = sql_spool(
		"winnow_removed",
		psprintf("SELECT r.*%s FROM winnow_removed AS r JOIN %s AS t ON %s FOR UPDATE OF t",
	             table_shows_places(binding->relid) ? ", t.ctid AS _place, t.tableoid AS _table"
	                                                : "",
	             binding->source->target->relation, removal_same_key(binding, "t", "r")),
		list_make1(keys));
	spool_free(keys);
	return locked;
}

/* Leaves out the rows that others refer to. One that stays may in turn hold its own parent. */
static Spool *
leave_referred(const Binding *binding, const List *referring, Spool *keys, Spool *held)
{
	bool has_own = false;
	int64 before;
	ListCell *cell;

	remote_require_no_cascade(binding->relid, false);
	if (referring != NIL && table_has_versions(binding->relid))
		keys = lock_rows(binding, keys);
	do
	{
		before = held->count;
		foreach (cell, referring)
		{
			const ReferringKey *key = lfirst(cell);
			const char *condition = is_referred_to(binding, keys, key);

			has_own = has_own || key->is_own;
			if (condition != NULL)
				keys = hold_back(binding, keys, condition, held);
		}
	} while (has_own && held->count > before);
	return keys;
}

/* Runs one statement, and counts its rows. */
static void
remove_by(Load *load, Rewrite rewrite, const char *condition, const char *assignments)
{
	int64 count;

	rewrite.condition = psprintf("%s AND %s", rewrite.condition, condition);
	rewrite.assignments = assignments;
	count = rewrite_rows(&rewrite);
	load->removed += count;
	load->removed_softly += assignments ? count : 0;
	if (rewrite.changes == NULL)
		listeners_miss(load->listeners, count);
}

/* A version that began at the very same time never held, so it is deleted. */
static void
close_versions(Load *load, Rewrite rewrite)
{
	const History *history = load->history;
	const char *time = "r._time";
	bool has_same_time = history_require_order(history, rewrite.rows, rewrite.condition, time);

	rewrite.condition = psprintf("%s AND %s", rewrite.condition,
	                             target_current_version(load->binding->source->target));
	if (has_same_time)
		remove_by(load, rewrite, history_begins(history, "=", time), NULL);
	remove_by(load, rewrite, "true", history_closing(history, time));
}

Spool *
removal_run(Load *load, Spool *keys, RowSet *removed)
{
	const Binding *binding = load->binding;
	const Target *target = binding->source->target;
	Spool *held = removal_spool(binding, "winnow_removed");
	Rewrite rewrite = {.relid = binding->relid};

	if (keys->count > 0 && target->on_remove == NULL && target->history == NIL)
	{
		const List *referring = referring_keys(binding->relid);

		keys = leave_referred(binding, referring, keys, held);
		rewrite.is_unreferenced = table_shows_places(binding->relid) &&
		                          referring_keys_can_be_checked(binding->relid, referring);
	}
	if (keys->count == 0)
	{
		spool_free(keys);
		return held;
	}
	rewrite.rows = keys;
	rewrite.condition = same_row(binding, keys, "t", "r");
	if (removed != NULL)
		rewrite.numbers = spool_create("winnow_numbers", desc_of(ROW_NUMBER, INT8OID, NULL));
	if (load->listeners != NIL && changes_can_be_seen(binding->relid))
		rewrite.changes = changes_create(binding->relid);
	if (target->history != NIL)
		close_versions(load, rewrite);
	else
		remove_by(load, rewrite, target_live_row(target),
		          target->on_remove ? target_removal_assignments(target) : NULL);
	while (removed != NULL && spool_next(rewrite.numbers) != NULL)
		sql_collect_row_number(rewrite.numbers->slot, removed);
	if (rewrite.changes != NULL)
		changes_tell(rewrite.changes, load->listeners, binding->source);
	spool_free(rewrite.changes);
	spool_free(rewrite.numbers);
	spool_free(keys);
	return held;
}
