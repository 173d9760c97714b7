/*
 * Knowing the rows that have been moved before. A row is known by a hash of the values that its
 * table took, in the types that it had then, so the table's name, types and order of columns may
 * change. Equal rows count apart.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ledger/journal.h"
#include "pg/clause.h"
#include "pg/digest.h"
#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/table.h"
#include "pg/text.h"
#include "rule/moved.h"
#include "value/convert.h"

/* Of an entry, m: how many such rows came before the ones in hand. */
#define EARLIER "CASE WHEN $3 THEN m.rows WHEN m.reading = $2 THEN m.met ELSE 0 END"

/* Is a row of winnow._move about the table with the name $1 and the OID $2, in the database $3? */
#define IS_TABLE "(move_to = $1 OR (relid, database) = ($2, $3))"

/* Turns rows into what a memory knows them by. */
typedef struct Likeness
{
	List *from; /* for each of its columns, the position in a row; -1 for one that does not last */
	Converter **converters;
	Digester *digester;
	Datum *values;
	bool *nulls;
} Likeness;

/* The names of the types in which the table holds the rows. */
static List *
held_types(const Move *move)
{
	List *types = NIL;

	for (int i = 0; i < move->held->natts; i++)
		types = lappend(types, clause_type(getBaseType(TupleDescAttr(move->held, i)->atttypid)));
	return types;
}

/*
 * The id under which the scope remembers rows by the move's columns, and then any others for its
 * table. After a restore, OIDs say nothing, and a table whose name is gone is taken for this one.
 */
static SqlResult *
find_memories(const Move *move)
{
	const SqlArg *args =
		ARGS(arg_text(move->rule->move_to), arg_datum(OIDOID, ObjectIdGetDatum(move->relid)),
	         arg_text(psprintf(UINT64_FORMAT "/%u", GetSystemIdentifier(), MyDatabaseId)),
	         arg_text(rule_scope(move->rule)), arg_list(move->columns), arg_list(held_types(move)));

	store_run("UPDATE winnow._move SET (move_to, relid, database) = ($1, $2, $3) WHERE scope = $4 "
	          "AND (" IS_TABLE " OR database <> $3 AND winnow._relation(move_to) IS NULL) "
	          "AND (move_to, relid, database) <> ($1, $2, $3)",
	          args);
	/* Whoever empties the table between rehearsals wants it filled again. */
	if (table_is_empty(move->relid))
		store_run("WITH gone AS (DELETE FROM winnow._move WHERE " IS_TABLE " RETURNING move_id) "
		          "DELETE FROM winnow._moved WHERE move_id = ANY (ARRAY(TABLE gone))",
		          args);
	store_run(
		"INSERT INTO winnow._move (move_to, relid, database, scope, columns, types) "
		"SELECT $1, $2, $3, $4, $5, $6 WHERE NOT EXISTS "
		"(SELECT FROM winnow._move WHERE (move_to, scope, columns, types) = ($1, $4, $5, $6))",
		args);
	return store_run(
		"SELECT move_id, columns, ARRAY(SELECT coalesce(to_regtype(type), 'text')::oid::text "
		"  FROM unnest(types) AS type) AS types FROM winnow._move AS v WHERE (move_to, scope) = ($1, $4) "
		"AND ((columns, types) = ($5, $6) OR EXISTS (SELECT FROM winnow._moved WHERE move_id = v.move_id)) "
		"ORDER BY (columns, v.types) <> ($5, $6), move_id",
		args);
}

/* Where a row has some columns. It is not known by its number, nor by what the target made up. */
static List *
lasting_positions(const Move *move, const List *columns)
{
	List *all = NIL;
	List *lasting = NIL;
	bool any_lasts = false;
	ListCell *cell;

	foreach (cell, columns)
	{
		bool lasts = move->rule->source ? strcmp(lfirst(cell), ROW_NUMBER) != 0
		                                : strings_find(move->stage->supplied, lfirst(cell)) >= 0;

		all = lappend_int(all, desc_find(move->taken->desc, lfirst(cell)));
		lasting = lappend_int(lasting, lasts ? llast_int(all) : -1);
		any_lasts = any_lasts || lasts;
	}
	return any_lasts ? lasting : all;
}

/* Prepares to know rows as one of the memories does. A type that is gone is taken for text. */
static Likeness
likeness_create(const Move *move, const SqlResult *memories, int memory)
{
	const List *types = sql_list(memories, memory, "types");
	int count = list_length(types);
	TupleDesc held = CreateTemplateTupleDesc(count);
	Likeness likeness = {.from = lasting_positions(move, sql_list(memories, memory, "columns")),
	                     .converters = palloc0(sizeof(Converter *) * count),
	                     .values = palloc0(sizeof(Datum) * count),
	                     .nulls = palloc(sizeof(bool) * count)};

	for (int i = 0; i < count; i++)
	{
		int from = list_nth_int(likeness.from, i);
		Oid type = atooid(list_nth(types, i));

		TupleDescInitEntry(held, (AttrNumber) (i + 1), NULL, type, -1, 0);
		if (from >= 0 && TupleDescAttr(move->taken->desc, from)->atttypid != type)
			likeness.converters[i] =
				converter_create(TupleDescAttr(move->taken->desc, from)->atttypid, type, -1,
			                     move->format, move->rule->move_to);
	}
	likeness.digester = digester_create(held, desc_all(held));
	return likeness;
}

/* Converts a row. False if it does not fit those types, so it cannot have been moved in them. */
static bool
likeness_take(const Likeness *likeness, const TupleTableSlot *row)
{
	for (int i = 0; i < list_length(likeness->from); i++)
	{
		int from = list_nth_int(likeness->from, i);

		likeness->nulls[i] = from < 0 || row->tts_isnull[from];
		if (likeness->nulls[i])
			continue;
		likeness->values[i] = row->tts_values[from];
		if (likeness->converters[i] != NULL &&
		    convert_value(likeness->converters[i], &likeness->values[i], &likeness->nulls[i]) !=
		        NULL)
			return false;
	}
	return true;
}

/* The ordinal of each row that is not in a set, and the hash by which a memory would know it. */
static Spool *
spool_digests(const Move *move, const SqlResult *memories, int memory, const RowSet *left_out)
{
	Likeness likeness = likeness_create(move, memories, memory);
	Spool *digests =
		spool_create("winnow_digests", desc_of("winnow_n", INT8OID, "digest", UUIDOID, NULL));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow moved", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	spool_rewind(move->taken);
	for (int64 n = 0; spool_next(move->taken) != NULL; n++, MemoryContextReset(scratch))
		if (!rowset_has(left_out, n) && likeness_take(&likeness, move->taken->slot))
			spool_put(digests,
			          (Datum[]){Int64GetDatum(n),
			                    digest_row(likeness.digester, likeness.values, likeness.nulls)},
			          (bool[]){false, false});
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return digests;
}

/* Refuses to go on where earlier rows are known by a column that these lack. */
static void
require_known_columns(const Move *move, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
		if (desc_find(move->taken->desc, lfirst(cell)) < 0)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg(
					"the rows that are in %s already cannot be recognized without the column \"%s\"",
					move->rule->move_to, (char *) lfirst(cell)),
				errhint("Bring the column back, empty that table, or move the rows to another."));
}

/* Takes one off a count for each move_id and digest that a query of a spool gives. */
static void
forget_rows(const char *query, const SqlArg *args, Spool *spool)
{
	store_run_over(
		psprintf("WITH d AS (SELECT move_id, digest, count(*) AS n FROM (%s) AS q GROUP BY 1, 2), "
	             "fewer AS (UPDATE winnow._moved AS m SET rows = rows - n FROM d "
	             "  WHERE (m.move_id, m.digest) = (d.move_id, d.digest) AND rows > n) "
	             "DELETE FROM winnow._moved AS m USING d "
	             "WHERE (m.move_id, m.digest) = (d.move_id, d.digest) AND rows <= n",
	             query),
		args, list_make1(spool));
}

/*
 * Finds more rows among those that were moved while the table had other columns or types, and ends
 * that.
 */
static void
carry_over(const Move *move, const SqlResult *memories, int memory, RowSet *moved)
{
	int64 id = sql_int(memories, memory, "move_id");
	Spool *digests;

	require_known_columns(move, sql_list(memories, memory, "columns"));
	digests = spool_digests(move, memories, memory, moved);
	store_each(
		"SELECT winnow_n FROM (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY winnow_n) "
		"FROM winnow_digests) AS d JOIN winnow._moved USING (digest) WHERE move_id = $1 AND row_number <= rows",
		ARGS(arg_int(id)), list_make1(digests), sql_collect_row_number, moved);
	forget_rows("SELECT $1 AS move_id, digest FROM winnow_digests", ARGS(arg_int(id)), digests);
	spool_free(digests);
}

/* Has the scope another rule that moves rows to the same table? */
static bool
shares_table(const Rule *rule)
{
	return store_run("SELECT FROM winnow._rule WHERE (target, source, move_to) = ($1, $2, $3) "
	                 "AND name <> $4",
	                 ARGS(arg_text(rule->target->name), arg_rule_source(rule->source),
	                      arg_text(rule->move_to), arg_text(rule->name)))
	           ->nrows > 0;
}

static TupleDesc
describe_saved(void)
{
	return desc_of("move_id", INT8OID, "digest", UUIDOID, NULL);
}

/* Keeps in the journal which rows are moved for the first time. */
static void
save_new(Journal *journal, int64 move_id, Spool *digests, const RowSet *moved)
{
	Spool *saved = spool_create("winnow_saved", describe_saved());
	const TupleTableSlot *row;

	for (spool_rewind(digests); (row = spool_next(digests)) != NULL;)
		if (!rowset_has(moved, DatumGetInt64(row->tts_values[0])))
			spool_put(saved, (Datum[]){Int64GetDatum(move_id), row->tts_values[1]},
			          (bool[]){false, false});
	journal_save_rows(journal, "moved", saved);
	spool_free(saved);
}

void
moved_forget(const StoredJournal *journal)
{
	Spool *saved = journal_saved_rows(journal, "moved", describe_saved());

	if (saved->count > 0)
		forget_rows("SELECT move_id, digest FROM winnow_saved", NULL, saved);
	spool_free(saved);
}

/* Finds the rows that have been moved, and remembers all of them by the move's columns. */
void
moved_recall(const Move *move, RowSet *moved)
{
	Stage *stage = move->stage;
	const SqlResult *memories = find_memories(move);
	Spool *digests = spool_digests(move, memories, 0, moved);
	int64 reading = stage->reading ? stage->reading : pg_prng_int64(&pg_global_prng_state);
	const SqlArg *args =
		ARGS(arg_stored(memories, "move_id"), arg_int(reading), arg_bool(stage->is_rest));

	stage->reading = reading;
	store_each(
		"SELECT winnow_n FROM (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY winnow_n) "
		"FROM winnow_digests) AS d JOIN winnow._moved AS m USING (digest) "
		"WHERE move_id = $1 AND row_number + " EARLIER " <= rows",
		args, list_make1(digests), sql_collect_row_number, moved);
	if (moved->count < digests->count || shares_table(move->rule))
		store_run_over(
			"INSERT INTO winnow._moved AS m SELECT $1, digest, count(*), $2, count(*) "
			"FROM winnow_digests GROUP BY digest ON CONFLICT (move_id, digest) DO UPDATE "
			"SET (rows, reading, met) = (SELECT greatest(m.rows, n), $2, n "
			"FROM (SELECT excluded.met + " EARLIER ") AS total (n))",
			args, list_make1(digests));
	for (int i = 1; i < memories->nrows && moved->count < digests->count && !stage->is_rest; i++)
		carry_over(move, memories, i, moved);
	if (journal_current() != NULL)
		save_new(journal_current(), sql_int(memories, 0, "move_id"), digests, moved);
	spool_free(digests);
}
