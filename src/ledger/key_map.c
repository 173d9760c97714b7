/* The key map's maps, and changes to many of their entries at once. */
#include "postgres.h"

#include "ledger/journal.h"
#include "ledger/journal_read.h"
#include "ledger/key_store.h"
#include "pg/sql.h"

#define COLUMNS "map_id, state, run_id, source_key, target_key, pushed, stored"
#define OF_TARGET "map_id = ANY (ARRAY(SELECT map_id FROM winnow._key_map WHERE target = $1))"
#define OF_SOURCES                                                                                 \
	"map_id = ANY (ARRAY(SELECT map_id FROM winnow._key_map WHERE (target, kind) = ($1, 'source')))"

/* Unlike EXISTS, this always takes the index. */
#define HAS_ENTRIES                                                                                \
	"(SELECT true FROM winnow._key AS k WHERE k.map_id = m.map_id ORDER BY source_key LIMIT 1)"

const char *const key_kind_names[] = {"source", "rekeyed", "unkeyed", "altered", "lost",
                                      "added",  "filled",  "placed",  "awaited"};

int32
key_map_find_kind(const char *target, KeyKind kind, const char *source)
{
	SqlResult *map =
		store_run("SELECT map_id FROM winnow._current_key_map AS m "
	              "WHERE (target, kind, source) = ($1, $2, $3) AND " HAS_ENTRIES,
	              ARGS(arg_text(target), arg_text(key_kind_names[kind]), arg_text(source)));

	return map->nrows > 0 ? (int32) sql_int(map, 0, "map_id") : 0;
}

int32
key_map_find(const char *target, const char *source)
{
	return key_map_find_kind(target, KEYS_OF_SOURCE, source);
}

int64
key_map_run(void)
{
	return journal_current() ? journal_run_id(journal_current()) : 0;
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
key_map_claim(const char *target, KeyKind kind, const char *source)
{
	const SqlArg *args = ARGS(arg_text(target), arg_text(key_kind_names[kind]), arg_text(source));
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
	if (removed->count > 0 && journal_current() != NULL)
		journal_save_rows(journal_current(), "key map", removed);
	spool_free(removed);
}

void
key_map_delete(const char *condition, const SqlArg *args, const List *spools)
{
	char *delete = psprintf("DELETE FROM winnow._key AS k WHERE %s", condition);

	if (journal_current() != NULL)
		key_map_journal(
			store_spool("winnow_removed", psprintf("%s RETURNING " COLUMNS, delete), args, spools));
	else
		store_run_over(delete, args, spools);
}

void
key_map_forget_rows(const char *target, Spool *target_keys)
{
	if (target_keys->count > 0)
		key_map_delete(psprintf(OF_SOURCES " AND target_key IN (TABLE %s)", target_keys->name),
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

bool
key_map_has_sources(const char *target)
{
	return store_run(
			   "SELECT FROM winnow._key_map AS m WHERE (target, kind) = ($1, 'source') AND " HAS_ENTRIES
			   " LIMIT 1",
			   ARGS(arg_text(target)))
	           ->nrows > 0;
}

void
key_map_forget_all(const char *target)
{
	key_map_delete(psprintf(OF_TARGET
	                        " AND state NOT IN ('%c', '%c') AND (state <> '%c' OR EXISTS ("
	                        "SELECT FROM winnow._key WHERE " OF_TARGET " AND state = '%c'))",
	                        KEY_REJECTED, KEY_LEFT_OUT, KEY_PLACE_ONLY, KEY_LOADED),
	               ARGS(arg_text(target)), NIL);
}

void
key_map_forget_other_places(const char *target, const char *source, const char *map)
{
	SqlArg maps = arg_stored(
		store_run("SELECT array_agg(map_id) AS ids FROM winnow._key_map AS m WHERE target = $1 "
	              "AND kind IN ('placed', 'awaited') AND starts_with(source, $2 || '.') "
	              "AND source <> $3 AND " HAS_ENTRIES,
	              ARGS(arg_text(target), arg_text(source), arg_text(map))),
		"ids");

	if (!maps.isnull)
		key_map_delete("map_id = ANY ($1)", ARGS(maps), NIL);
}

/* A later run that still stands may have made an entry under the same key. */
static void
restore_removed(const StoredJournal *journal)
{
	const SqlArg *args = ARGS(arg_text(journal->target), arg_int(journal->run_id));
	Spool *removed = journal_saved_rows(journal, "key map", key_entry_desc());

	if (removed->count > 0)
		store_run_over(
			psprintf("INSERT INTO winnow._key SELECT * FROM %s AS e WHERE " OF_TARGET
		             " AND run_id IS DISTINCT FROM $2 AND NOT EXISTS (SELECT FROM winnow._key AS k "
		             "WHERE (k.map_id, k.source_key) = (e.map_id, e.source_key) AND k.run_id > $2)",
		             removed->name),
			args, list_make1(removed));
	spool_free(removed);
}

void
key_map_undo(const List *journals)
{
	int64 last_run = 0;
	ListCell *cell;

	foreach (cell, journals)
	{
		const StoredJournal *journal = lfirst(cell);

		if (journal->run_id != last_run)
			store_run_over("DELETE FROM winnow._key WHERE " OF_TARGET " AND run_id = $2",
			               ARGS(arg_text(journal->target), arg_int(journal->run_id)), NIL);
		last_run = journal->run_id;
		restore_removed(journal);
	}
}
