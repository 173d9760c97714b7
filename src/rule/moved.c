/*
 * Knowing the rows that have been moved before. A row is known by a hash of the columns that its
 * table took, as the rule found them, so the table's name, types and order of columns may change.
 * Equal rows count apart.
 */
#include "postgres.h"

#include "access/xlog.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "pg/census.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "rule/moved.h"

/* Of an entry, m: how many such rows came before the ones in hand. */
#define EARLIER "CASE WHEN $3 THEN m.rows WHEN m.reading = $2 THEN m.met ELSE 0 END"

/* Is a row of winnow._move about the table with the name $1 and the OID $2, in the database $3? */
#define IS_TABLE "(move_to = $1 OR (relid, database) = ($2, $3))"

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
	         arg_text(rule_scope(move->rule)), arg_list(move->columns));

	store_run("UPDATE winnow._move SET (move_to, relid, database) = ($1, $2, $3) WHERE scope = $4 "
	          "AND (" IS_TABLE " OR database <> $3 AND winnow._relation(move_to) IS NULL) "
	          "AND (move_to, relid, database) <> ($1, $2, $3)",
	          args);
	/* Whoever empties the table between rehearsals wants it filled again. */
	if (table_is_empty(move->relid))
		store_run("WITH gone AS (DELETE FROM winnow._move WHERE " IS_TABLE " RETURNING move_id) "
		          "DELETE FROM winnow._moved WHERE move_id = ANY (ARRAY(TABLE gone))",
		          args);
	store_run("INSERT INTO winnow._move (move_to, relid, database, scope, columns) "
	          "SELECT $1, $2, $3, $4, $5 WHERE NOT EXISTS "
	          "(SELECT FROM winnow._move WHERE (move_to, scope, columns) = ($1, $4, $5))",
	          args);
	return store_run(
		"SELECT move_id, columns FROM winnow._move AS v WHERE (move_to, scope) = ($1, $4) "
		"AND (columns = $5 OR EXISTS (SELECT FROM winnow._moved WHERE move_id = v.move_id)) "
		"ORDER BY columns <> $5, move_id",
		args);
}

/* What a row is known by among some columns: not its number, nor what the target made up for it. */
static List *
lasting_values(const Move *move, const List *columns)
{
	List *values = NIL;
	bool any_lasts = false;
	ListCell *cell;

	foreach (cell, columns)
	{
		bool lasts = move->rule->source ? strcmp(lfirst(cell), ROW_NUMBER) != 0
		                                : strings_find(move->bench->supplied, lfirst(cell)) >= 0;

		values = lappend(values, pstrdup(lasts ? quote_identifier(lfirst(cell)) : "NULL"));
		any_lasts = any_lasts || lasts;
	}
	return any_lasts ? values : list_make1(identifiers_join(columns));
}

/* The ordinal of each row that is not in a set, and a hash of some of its columns. */
static Spool *
spool_digests(const Move *move, const List *columns, const RowSet *left_out)
{
	Spool *all = sql_spool("winnow_digests",
	                       psprintf("SELECT winnow_n, %s AS digest FROM winnow_taken",
	                                clause_digest(lasting_values(move, columns))),
	                       list_make1(move->taken));
	Spool *rest;

	if (left_out->count == 0)
		return all;
	rest = spool_create(all->name, all->desc);
	while (spool_next(all) != NULL)
		if (!rowset_has(left_out, DatumGetInt64(all->slot->tts_values[0])))
			spool_put(rest, all->slot->tts_values, all->slot->tts_isnull);
	spool_free(all);
	return rest;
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

/* Finds more rows among those that were moved while the table took other columns, and ends that. */
static void
carry_over(const Move *move, int64 id, const List *columns, RowSet *moved)
{
	Spool *digests;

	require_known_columns(move, columns);
	digests = spool_digests(move, columns, moved);
	store_each(
		"SELECT winnow_n FROM (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY winnow_n) "
		"FROM winnow_digests) AS d JOIN winnow._moved USING (digest) WHERE move_id = $1 AND row_number <= rows",
		ARGS(arg_int(id)), list_make1(digests), sql_collect_row_number, moved);
	store_run_over(
		"WITH d AS (SELECT digest, count(*) AS n FROM winnow_digests GROUP BY 1), "
		"fewer AS (UPDATE winnow._moved AS m SET rows = rows - n FROM d "
		"  WHERE (move_id, m.digest) = ($1, d.digest) AND rows > n) "
		"DELETE FROM winnow._moved AS m USING d WHERE (move_id, m.digest) = ($1, d.digest) AND rows <= n",
		ARGS(arg_int(id)), list_make1(digests));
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

/* Finds the rows that have been moved, and remembers all of them by the move's columns. */
void
moved_recall(const Move *move, RowSet *moved)
{
	Workbench *bench = move->bench;
	const SqlResult *memories = find_memories(move);
	Spool *digests = spool_digests(move, move->columns, moved);
	int64 reading = bench->reading ? bench->reading : pg_prng_int64(&pg_global_prng_state);
	const SqlArg *args =
		ARGS(arg_stored(memories, "move_id"), arg_int(reading), arg_bool(bench->is_rest));

	bench->reading = reading;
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
	for (int i = 1; i < memories->nrows && moved->count < digests->count && !bench->is_rest; i++)
		carry_over(move, sql_int(memories, i, "move_id"), sql_list(memories, i, "columns"), moved);
	spool_free(digests);
}
