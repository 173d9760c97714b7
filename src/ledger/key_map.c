/* The key map's maps, and changes to many of their entries at once. */
#include "postgres.h"

#include "ledger/key_store.h"
#include "pg/sql.h"

#define COLUMNS "map_id, state, run_id, source_key, target_key, pushed, stored"
#define OF_TARGET "map_id = ANY (ARRAY(SELECT map_id FROM winnow._key_map WHERE target = $1))"

/* Unlike EXISTS, this always takes the index. */
#define HAS_ENTRIES                                                                                \
	"(SELECT true FROM winnow._key AS k WHERE k.map_id = m.map_id ORDER BY source_key LIMIT 1)"

int32
key_map_find(const char *target, const char *source)
{
	SqlResult *map = store_run("SELECT map_id FROM winnow._current_key_map AS m "
	                           "WHERE (target, kind, source) = ($1, 'source', $2) AND " HAS_ENTRIES,
	                           ARGS(arg_text(target), arg_text(source)));

	return map->nrows > 0 ? (int32) sql_int(map, 0, "map_id") : 0;
}

/* The maps that a former target of this name has left are of another table. */
static void
drop_former_maps(const char *target)
{
	store_run("WITH former AS (DELETE FROM winnow._key_map WHERE target = $1 AND map_id NOT IN ("
	          "  SELECT map_id FROM winnow._current_key_map WHERE target = $1) RETURNING map_id) "
	          "DELETE FROM winnow._key WHERE map_id = ANY (ARRAY(TABLE former))",
	          ARGS(arg_text(target)));
}

int32
key_map_claim(const char *target, const char *kind, const char *source)
{
	const SqlArg *args = ARGS(arg_text(target), arg_text(kind), arg_text(source));
	SqlResult *map;

	drop_former_maps(target);
	map = store_run(
		"WITH now AS (SELECT lock_id, relation, owner::text FROM winnow._scope JOIN winnow._target "
		"  USING (name) WHERE name = $1), "
		"moved AS (UPDATE winnow._key_map AS m SET (lock_id, relation, owner) = (TABLE now) "
		"  WHERE target = $1 AND (m.lock_id, m.relation, m.owner) <> (TABLE now)), "
		"old AS (SELECT map_id FROM winnow._key_map WHERE (target, kind, source) = ($1, $2, $3)), "
		"new AS (INSERT INTO winnow._key_map (target, kind, source, lock_id, relation, owner) "
		"  SELECT $1, $2, $3, * FROM now WHERE NOT EXISTS (TABLE old) RETURNING map_id) "
		"TABLE old UNION ALL TABLE new",
		args);
	return (int32) sql_int(map, 0, "map_id");
}

TupleDesc
key_entry_desc(void)
{
	return desc_of("map_id", INT4OID, "state", CHAROID, "run_id", INT8OID, "source_key", TEXTOID,
	               "target_key", TEXTOID, "pushed", UUIDOID, "stored", UUIDOID, NULL);
}

void
key_map_journal(Spool *removed)
{
	spool_free(removed);
}

void
key_map_delete(const char *condition, const SqlArg *args, const List *spools)
{
	store_run_over(psprintf("DELETE FROM winnow._key AS k WHERE %s", condition), args, spools);
}

void
key_map_forget_rows(const char *target, Spool *target_keys)
{
	if (target_keys->count > 0)
		key_map_delete(psprintf(OF_TARGET " AND target_key IN (TABLE %s)", target_keys->name),
		               ARGS(arg_text(target)), list_make1(target_keys));
}

bool
key_map_has_entries(const char *target)
{
	return store_run("SELECT FROM winnow._key_map AS m WHERE target = $1 AND " HAS_ENTRIES
	                 " LIMIT 1",
	                 ARGS(arg_text(target)))
	           ->nrows > 0;
}

void
key_map_forget_all(const char *target)
{
	key_map_delete(psprintf(OF_TARGET " AND state NOT IN ('%c', '%c')", KEY_REJECTED, KEY_LEFT_OUT),
	               ARGS(arg_text(target)), NIL);
}
