/* What is kept of matching: the pairs, the filled values, and the rows that are kept apart. */
#include "postgres.h"

#include "ledger/key_store.h"
#include "ledger/matches.h"

#define SOURCE_MAPS                                                                                \
	"(SELECT map_id, source FROM winnow._current_key_map WHERE (target, kind) = ($1, 'source'))"

/* Of a row of winnow._apart, a. */
#define STANDS_FOR_TARGET                                                                          \
	"(a.target, a.state, a.owner) = ($1, 'standing', (SELECT owner FROM winnow._scope WHERE name = $1))"

/* Its row's key in the table. A source with no key of its own has the table's. */
#define HOME_OF_APART                                                                              \
	"coalesce((SELECT k.target_key FROM " SOURCE_MAPS                                              \
	" AS m JOIN winnow._key AS k USING (map_id) "                                                  \
	"  WHERE (m.source, k.source_key, k.state) = (a.source, a.source_key, '1') LIMIT 1), "         \
	"(SELECT a.source_key FROM winnow._source WHERE (target, name) = ($1, a.source) AND coalesce(key, '{}') = '{}'))"

StaticAssertDecl(KEY_LOADED == '1' && KEY_MERGED == '2', "the statements here spell these states");

Spool *
matches_create(ResourceOwner keeper)
{
	return spool_create_for(keeper, "winnow_pairs",
	                        desc_of("name", TEXTOID, "source_key", TEXTOID, "survivor_source",
	                                TEXTOID, "survivor_key", TEXTOID, NULL));
}

void
matches_write(int64 input_id, Spool *pairs)
{
	if (pairs != NULL && pairs->count > 0)
		store_run_over("INSERT INTO winnow._matched SELECT $1, * FROM winnow_pairs",
		               ARGS(arg_int(input_id)), list_make1(pairs));
}

void
merging_note(const char *target)
{
	key_map_claim(target, KEYS_FILLED, "");
}

Spool *
homes_origins(const char *target, Spool *homes)
{
	return store_spool(
		"winnow_origins",
		psprintf(
			"SELECT DISTINCT ON (target_key) target_key, source, source_key FROM " SOURCE_MAPS
			" AS m JOIN winnow._key USING (map_id) WHERE $2 AND state = '1' "
			"AND target_key IN (SELECT _home FROM %s) ORDER BY target_key, run_id, source, source_key",
			homes->name),
		ARGS(arg_text(target), arg_bool(homes->count > 0)), list_make1(homes));
}

Spool *
filled_homes(const char *target, const char *column)
{
	int32 map_id = key_map_find_kind(target, KEYS_FILLED, column);

	return map_id == 0
	           ? NULL
	           : store_spool("winnow_filled",
	                         "SELECT source_key AS _home FROM winnow._key WHERE map_id = $1",
	                         ARGS(arg_int(map_id)), NIL);
}

void
filled_write(const char *target, const char *column, Spool *entries, int64 run_id)
{
	key_entries_write(target, KEYS_FILLED, column, entries, run_id);
}

List *
apart_keys(const char *target, const char *source)
{
	return sql_list(
		store_run("SELECT ARRAY(SELECT source_key FROM winnow._apart AS a WHERE " STANDS_FOR_TARGET
	              " AND source = $2 ORDER BY 1) AS keys",
	              ARGS(arg_text(target), arg_text(source))),
		0, "keys");
}

Spool *
apart_homes(const char *target)
{
	return store_spool("winnow_apart",
	                   "SELECT * FROM (SELECT " HOME_OF_APART
	                   " AS _home FROM winnow._apart AS a WHERE " STANDS_FOR_TARGET
	                   ") AS homes WHERE _home IS NOT NULL",
	                   ARGS(arg_text(target)), NIL);
}

int64
apart_add(const char *target, const char *source, const char *key, const char *why)
{
	const SqlArg *args =
		ARGS(arg_text(target), arg_text(source), arg_text(key), arg_text(why), arg_user());

	store_run(
		"INSERT INTO winnow._apart (correction_id, owner, target, source, source_key, state, why, made_by) "
		"SELECT nextval('winnow._correction_correction_id_seq'), owner, $1, $2, $3, 'standing', $4, $5 "
		"FROM winnow._scope WHERE name = $1 AND NOT EXISTS (SELECT FROM winnow._apart AS a WHERE " STANDS_FOR_TARGET
		" AND (source, source_key) = ($2, $3))",
		args);
	return (int64) store_run(
			   "DELETE FROM winnow._key AS e USING " SOURCE_MAPS " AS own "
			   "WHERE e.map_id = own.map_id AND e.state = '2' AND ((own.source, e.source_key) = ($2, $3) "
			   "OR e.target_key = (SELECT " HOME_OF_APART
			   " FROM (SELECT $2, $3) AS a (source, source_key)))",
			   args)
	    ->processed;
}

bool
apart_withdraw(int64 correction_id, const char *why)
{
	return store_run(
			   "UPDATE winnow._apart SET state = 'withdrawn', ended_at = statement_timestamp(), ended_by = $2, "
			   "ended_why = $3 WHERE correction_id = $1 AND state = 'standing'",
			   ARGS(arg_int(correction_id), arg_user(), arg_text(why)))
	           ->processed > 0;
}
