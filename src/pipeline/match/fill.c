/* Filling the NULLs of the table's rows from the rows that are merged into them. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "check/set_rewrite.h"
#include "ledger/matches.h"
#include "load/history.h"
#include "load/rewrite.h"
#include "load/statement.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/snapshot.h"
#include "pg/subtransaction.h"
#include "pg/table.h"
#include "pg/text.h"
#include "pipeline/match/fill.h"
#include "pipeline/match/recheck.h"

/*
 * Gifts of one part, each for another row of the table: the key, _home, the values, _id and _row.
 */
typedef struct Filling
{
	const Part *part;
	Spool *gifts;
	Spool *changes;
	int64 updated;
} Filling;

typedef struct Moves
{
	ChangeListener listener;
	const Matching *matching;
	Spool *homes; /* old and new */
} Moves;

void
gift_put(const Matching *matching, int64 id, int64 survivor, const text *home, bool is_given)
{
	TupleTableSlot *slot = matching->gifts->slot;
	int width = list_length(matching->live);

	memcpy(slot->tts_values + width,
	       (Datum[]){Int64GetDatum(id), Int64GetDatum(survivor), PointerGetDatum(home),
	                 BoolGetDatum(is_given)},
	       sizeof(Datum) * GIFT_COLUMNS);
	memcpy(slot->tts_isnull + width, (bool[]){false, survivor == 0, home == NULL, false},
	       GIFT_COLUMNS);
	spool_put(matching->gifts, slot->tts_values, slot->tts_isnull);
}

static const char *
column_name(const Matching *matching, int column)
{
	return quote_identifier(desc_name(matching->columns, column));
}

/* The columns in which some gifts have a value. Their values start at a place. */
static List *
given_columns(const Matching *matching, Spool *gifts, int first)
{
	List *columns = NIL;
	const TupleTableSlot *gift;
	ListCell *cell;

	for (spool_rewind(gifts); (gift = spool_next(gifts)) != NULL;)
		foreach (cell, matching->live)
			if (!gift->tts_isnull[first + foreach_current_index(cell)])
				columns = list_append_unique_int(columns, lfirst_int(cell));
	return columns;
}

/* Where the values start, in gifts whose homes have been read. */
static int
first_value(const Matching *matching)
{
	return list_length(matching->key) + 1;
}

void
gifts_take_time(Part *part)
{
	if (part->load->history != NULL)
		part->time =
			sql_spool("winnow_time",
		              psprintf("SELECT max(c%d) FROM winnow_rows", part->load->history->start + 1),
		              list_make1(part->load->rows));
}

/* SQL: a column of a row as its gift leaves it. A gift from before the current version amends that.
 */
static const char *
versioned_value(const Part *part, int column)
{
	const Binding *binding = part->checks->binding;

	if (column == part->load->history->start)
		return psprintf("greatest(t.%s, (TABLE winnow_time))", column_name(part->matching, column));
	if (list_member_int(binding->supplied, column) || list_member_int(binding->key, column))
		return psprintf("coalesce(t.%s, r.v%d)", column_name(part->matching, column), column);
	return psprintf("NULL::%s", clause_type(TupleDescAttr(part->checks->typed, column)->atttypid));
}

/* With history, a filled value is a change like any other. */
static int64
write_versions(const Filling *filling)
{
	const Part *part = filling->part;
	const Matching *matching = part->matching;
	TupleDesc typed = part->checks->typed;
	Spool *changed = spool_create("winnow_changed", typed);
	List *values = NIL;
	int64 written;

	for (int column = 0; column < typed->natts - 1; column++)
		values = lappend(values, unconstify(char *, versioned_value(part, column)));
	sql_into(changed,
	         psprintf("SELECT %s, r._row FROM %s AS r JOIN %s AS t ON %s%s",
	                  strings_join(values, ", "), filling->gifts->name, matching->target->relation,
	                  matching_at_home(matching, filling->gifts),
	                  table_has_versions(matching->relid) ? " FOR NO KEY UPDATE OF t" : ""),
	         list_make2(filling->gifts, part->time));
	written =
		history_merge(part->load->history, changed, false, NULL, filling->changes, &(int64){0});
	spool_free(changed);
	return written;
}

static bool
write_gifts(void *arg)
{
	Filling *filling = arg;
	const Matching *matching = filling->part->matching;
	List *assignments = NIL;
	ListCell *cell;

	if (filling->part->load->history != NULL)
	{
		filling->updated = write_versions(filling);
		return true;
	}
	foreach (cell, given_columns(matching, filling->gifts, first_value(matching)))
		assignments = lappend(assignments,
		                      psprintf("%1$s = coalesce(t.%1$s, r.v%2$d)",
		                               column_name(matching, lfirst_int(cell)), lfirst_int(cell)));
	filling->updated =
		rewrite_rows(&(Rewrite){.relid = matching->relid,
	                            .rows = filling->gifts,
	                            .condition = matching_at_home(matching, filling->gifts),
	                            .assignments = strings_join(assignments, ", "),
	                            .changes = filling->changes});
	return true;
}

static void fill_rows(const Part *part, Spool *gifts);

static void
fill_by_halves(const Part *part, Spool *gifts)
{
	int64 count = gifts->count;

	spool_rewind(gifts);
	for (int second = 0; second < 2; second++)
	{
		Spool *half = spool_create(gifts->name, gifts->desc);

		while ((second || half->count < count / 2) && spool_next(gifts) != NULL)
			spool_put(half, gifts->slot->tts_values, gifts->slot->tts_isnull);
		fill_rows(part, half);
		spool_free(half);
	}
}

/* A row that has been written cannot be rejected any more. */
static void
refuse_gift(const Part *part, Spool *gifts, ErrorData *error)
{
	int64 row;

	spool_rewind(gifts);
	row = typed_row_number(spool_next(gifts));
	if (!rowset_has(part->merged, row))
		ReThrowError(error);
	refusal_report(part->load, error, row);
}

static void
fill_rows(const Part *part, Spool *gifts)
{
	const Matching *matching = part->matching;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow fill", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	bool is_heard = matching->listeners != NIL && changes_can_be_seen(matching->relid);
	Filling filling = {part, gifts, is_heard ? changes_create(matching->relid) : NULL, 0};
	ErrorData *error = subtransaction_try(write_gifts, &filling);

	if (error != NULL && !refusal_is_about_row(error))
		ReThrowError(error);
	if (error == NULL)
	{
		if (is_heard)
			changes_tell(filling.changes, matching->listeners, part->source);
		else
			listeners_miss(matching->listeners, filling.updated);
		part->counts->updated += filling.updated;
	}
	else if (gifts->count > 1)
		fill_by_halves(part, gifts);
	else
		refuse_gift(part, gifts, error);
	spool_free(filling.changes);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* A row with no key is known by its values, and so is lost if anything else changes those. */
static void
require_homes(const Matching *matching, Spool *homed)
{
	if (sql_run_over(
			psprintf(
				"SELECT FROM winnow_homed AS r WHERE NOT _is_given AND NOT EXISTS (SELECT FROM %s AS t WHERE %s) LIMIT 1",
				matching->target->relation, matching_at_home(matching, homed)),
			NULL, list_make1(homed))
	        ->nrows > 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("a row of %s changed before its match could fill it",
		           matching->target->relation),
			errdetail("A trigger or another session wrote it, and it has no key to be found by."),
			errhint("Give the table a primary key."));
}

/*
 * The gifts of the rows that stand, with their survivors' homes, less the values that are not
 * needed.
 */
static Spool *
spool_needed(const Matching *matching)
{
	List *columns = given_columns(matching, matching->gifts, 0);
	List *values = NIL;
	List *needed = NIL;
	List *names = NIL;
	List *given = NIL;
	const char *key;
	Spool *homed;
	Spool *gifts;
	ListCell *cell;

	foreach (cell, matching->live)
	{
		int column = lfirst_int(cell);

		values = lappend(values, psprintf("g.%s AS v%d", column_name(matching, column), column));
		needed = lappend(needed,
		                 list_member_int(columns, column)
		                     ? psprintf("CASE WHEN num_nulls(t.%1$s) = 1 THEN r.v%2$d END AS v%2$d",
		                                column_name(matching, column), column)
		                     : psprintf("r.v%d", column));
		names = lappend(names, psprintf("v%d", column));
		if (list_member_int(columns, column))
			given = lappend(given, psprintf("num_nonnulls(v%d)", column));
	}
	homed = matching_read_homes(
		matching, "winnow_homed",
		sql_spool(
			"winnow_homed",
			psprintf(
				"SELECT * FROM (SELECT coalesce(g._home, s._home) AS _home, %s, _is_given, _id, _turn "
				"FROM (SELECT *, row_number() OVER () AS _turn FROM winnow_gifts) AS g "
				"LEFT JOIN winnow_survivors AS s USING (_survivor)) AS g WHERE _home IS NOT NULL",
				strings_join(values, ", ")),
			list_make2(matching->gifts, matching->survivors)));
	if (matching->is_keyless)
		require_homes(matching, homed);
	key = strings_join(
		clause_columns("r", homed->desc,
	                   list_truncate(desc_all(homed->desc), list_length(matching->key))),
		", ");
	gifts = sql_spool(
		"winnow_needed",
		psprintf(
			"SELECT %1$s, _home, %2$s, _id, _turn, CASE WHEN _is_given THEN 0 ELSE row_number() OVER "
			"(PARTITION BY _home COLLATE \"C\", _is_given ORDER BY _turn) END AS _round, "
			"_id & ((1::bigint << %6$d) - 1) AS _row FROM (SELECT %1$s, _home, %2$s, _id, _is_given, _turn "
			"FROM winnow_homed AS r WHERE _is_given UNION ALL SELECT %8$s%1$s, r._home, %3$s, r._id, false, r._turn "
			"FROM winnow_homed AS r JOIN %4$s AS t ON %5$s WHERE NOT r._is_given) AS r WHERE %7$s > 0",
			key, strings_join(names, ", "), strings_join(needed, ", "), matching->target->relation,
			matching_at_home(matching, homed), ROW_ID_BITS, strings_join(given, " + "),
			matching->is_keyless ? "DISTINCT ON (r._turn) " : ""),
		list_make1(homed));
	spool_free(homed);
	return gifts;
}

static bool
stands(int64 row, const void *part)
{
	return !part_rejects(part, row);
}

static void
fill_if_valid(const Part *part, Spool *gifts)
{
	Spool *valid;

	recheck_gifts(part, gifts);
	valid = set_pick(gifts, gifts->name, stands, part);
	if (valid->count > 0)
		fill_rows(part, valid);
	spool_free(valid);
}

static void
give_first_round(Matching *matching, Spool *gifts)
{
	ListCell *cell;

	foreach (cell, matching->parts)
	{
		const Part *part = lfirst(cell);
		Spool *some =
			sql_spool("winnow_filling",
		              psprintf("SELECT * FROM winnow_needed WHERE _round = 1 AND _id >> %d = %d",
		                       ROW_ID_BITS, part->index),
		              list_make1(gifts));
		SavedUserContext saved_user = user_context_enter(InvalidOid, &part->source->settings);

		if (some->count > 0)
			fill_if_valid(part, some);
		user_context_leave(saved_user);
		spool_free(some);
	}
}

static void
remember_filled(const Matching *matching, Spool *gifts, int column)
{
	int place = desc_find(gifts->desc, psprintf("v%d", column));
	int id_place = desc_find(gifts->desc, "_id");
	Spool *entries = key_entries_create();
	const TupleTableSlot *gift;

	for (spool_rewind(gifts); (gift = spool_next(gifts)) != NULL;)
	{
		const Part *part = part_of_id(matching, slot_int(gift, id_place));
		const text *home = slot_text(gift, first_value(matching) - 1);

		if (!gift->tts_isnull[place] && rowset_has(part->merged, typed_row_number(gift)) &&
		    !part_rejects(part, typed_row_number(gift)))
			key_entries_put(entries, home, home, KEY_LOADED);
	}
	filled_write(matching->target->name, desc_name(matching->columns, column), entries,
	             matching->run_id);
	spool_free(entries);
}

static void
hear_move(ChangeListener *listener, const RowChange *change)
{
	const Moves *moves = (Moves *) listener;

	spool_put(moves->homes,
	          (Datum[]){PointerGetDatum(matching_home(moves->matching, change->old)),
	                    PointerGetDatum(matching_home(moves->matching, change->new))},
	          (bool[]){false, false});
}

static void
miss_moves(ChangeListener *listener, int64 count)
{
}

/* Filling a row with no key gives it another home, which its remaining gifts must follow. */
static void
give_first_round_moving(Matching *matching, Spool *given)
{
	Moves moves = {{hear_move, miss_moves},
	               matching,
	               spool_create("winnow_moves", desc_of("old", TEXTOID, "new", TEXTOID, NULL))};
	const List *listeners = matching->listeners;
	Spool *before = matching->gifts;

	matching->listeners = lappend(list_copy(listeners), &moves.listener);
	give_first_round(matching, given);
	matching->listeners = listeners;
	matching->gifts = sql_spool(
		before->name,
		psprintf(
			"SELECT %s, _id, _survivor, coalesce(m.new, g._home, s._home) AS _home, _is_given "
			"FROM (SELECT *, row_number() OVER () AS _turn FROM winnow_gifts) AS g "
			"LEFT JOIN winnow_survivors AS s USING (_survivor) LEFT JOIN "
			"(SELECT old, min(new) AS new FROM winnow_moves GROUP BY 1) AS m ON m.old = coalesce(g._home, s._home) ORDER BY _turn",
			matching_columns(matching, "g")),
		list_make3(before, matching->survivors, moves.homes));
	spool_free(before);
	spool_free(moves.homes);
}

/*
 * A row takes one gift at a time. Its next is needed only for the columns that are still NULL then.
 */
static void
give_round(Matching *matching)
{
	Spool *needed = spool_needed(matching);
	Spool *given = sql_spool("winnow_needed", "SELECT * FROM winnow_needed WHERE _round <= 1",
	                         list_make1(needed));
	Spool *before;
	ListCell *cell;

	(matching->is_keyless ? give_first_round_moving : give_first_round)(matching, given);
	before = matching->gifts;
	foreach (cell,
	         matching->is_keyless ? NIL : given_columns(matching, given, first_value(matching)))
		remember_filled(matching, given, lfirst_int(cell));
	matching->gifts = sql_spool(
		before->name,
		psprintf("SELECT %s FROM (SELECT *, row_number() OVER () AS _turn FROM winnow_gifts) AS g "
	             "WHERE _turn IN (SELECT _turn FROM winnow_needed WHERE _round > 1) ORDER BY _turn",
	             identifiers_join(desc_names(before->desc))),
		list_make2(before, needed));
	spool_free(before);
	spool_free(given);
	spool_free(needed);
}

void
gifts_give(Matching *matching)
{
	while (matching->gifts->count > 0)
	{
		snapshot_refresh();
		give_round(matching);
	}
}
