/* The maps that remember rows by their hashes. */
#include "postgres.h"

#include "ledger/key_hashes.h"
#include "ledger/key_store.h"

SqlArg
key_hashes_find(const char *target, KeyKind kind)
{
	return arg_id(key_map_find_kind(target, kind, ""));
}

void
key_hashes_write(const char *target, KeyKind kind, const char *query, const SqlArg *args,
                 const List *spools)
{
	Spool *entries = store_spool(
		"winnow_entries",
		psprintf("SELECT a::text AS source_key, b::text AS target_key, '%c'::\"char\" AS state, "
	             "c::uuid AS pushed, d::uuid AS stored FROM (%s) AS entry (a, b, c, d)",
	             KEY_LOADED, query),
		args, spools);

	if (kind != KEYS_REKEYED && kind != KEYS_UNKEYED)
		key_entries_write(target, kind, "", entries, key_map_run());
	else if (entries->count > 0)
		store_run_over(
			"INSERT INTO winnow._key SELECT $1, state, $2, source_key, target_key, pushed, stored "
			"FROM winnow_entries",
			ARGS(arg_int(key_map_claim(target, kind, "")), arg_id(key_map_run())),
			list_make1(entries));
	spool_free(entries);
}
