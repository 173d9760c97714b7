/* Removing the key map's entries whose rows have gone. A row that is lost may still be there. */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "catalog/binding.h"
#include "catalog/owner.h"
#include "catalog/rule.h"
#include "exec/typed_keys.h"
#include "ledger/key_hashes.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pipeline/keys/prune.h"

#define OF_KIND                                                                                    \
	"k.map_id = ANY (ARRAY(SELECT map_id FROM winnow._key_map WHERE (target, kind) = ($1, $2)))"
#define IS_NOT_LOST(digest)                                                                        \
	"NOT EXISTS (SELECT FROM winnow._key AS l WHERE (l.map_id, l.source_key) = ($3, (" digest      \
	")::text))"

/* Prunes the maps whose target keys hold some of the table's columns. */
static void
prune_by_key(const Target *target, KeyKind kind, TupleDesc key)
{
	const SqlArg *args = ARGS(arg_text(target->name), arg_text(key_kind_names[kind]),
	                          key_hashes_find(target->name, KEYS_LOST));
	List *columns = desc_all(key);
	Spool *keys =
		typed_keys_read("winnow_keys", key,
	                    store_spool("winnow_texts",
	                                "SELECT target_key FROM winnow._key AS k WHERE " OF_KIND
	                                " AND target_key IS NOT NULL",
	                                args, NIL));
	List *typed = clause_columns("r", keys->desc, columns);
	Spool *gone = sql_spool(
		"winnow_gone",
		psprintf(
			"SELECT target_key, %s AS digest FROM winnow_keys AS r WHERE NOT EXISTS (SELECT FROM %s AS t WHERE %s)",
			clause_digest(typed), target->relation,
			(kind == KEYS_ADDED ? clause_not_distinct : clause_equal)(
				clause_columns("t", key, columns), typed, key, columns)),
		list_make1(keys));

	if (gone->count > 0)
		key_map_delete(
			OF_KIND
			" AND target_key IN (SELECT g.target_key FROM winnow_gone AS g WHERE " IS_NOT_LOST(
				"g.digest") ")",
			args, list_make1(gone));
	spool_free(gone);
	spool_free(keys);
}

void
key_map_prune_sources(const Target *target)
{
	Oid relid = target_relation(target, AccessShareLock);
	Relation table = table_open(relid, NoLock);
	List *key = key_map_has_sources(target->name) ? target_table_key(target, table) : NIL;
	TupleDesc columns = desc_select(RelationGetDescr(table), key);

	table_close(table, NoLock);
	if (key != NIL && table_shows_all_rows(relid, key))
		prune_by_key(target, KEYS_OF_SOURCE, columns);
}

/* The identities of the table's rows, as each source sees them. */
static Spool *
spool_identities(const Target *target, const List *bindings)
{
	Spool *identities = spool_create("winnow_present", desc_of("identity", UUIDOID, NULL));
	ListCell *cell;

	foreach (cell, bindings)
	{
		const Binding *binding = lfirst(cell);

		sql_into(identities,
		         psprintf("SELECT %s FROM %s AS t",
		                  binding_identity(binding, binding->columns, "t"), target->relation),
		         NIL);
	}
	return identities;
}

static void
prune_by_identity(const Target *target)
{
	static const KeyKind kinds[] = {KEYS_ALTERED, KEYS_REKEYED, KEYS_UNKEYED};
	List *bindings = target_key_bindings(target);
	Spool *present = NULL;

	for (size_t i = 0; bindings != NIL && i < lengthof(kinds); i++)
	{
		const char *identity = kinds[i] == KEYS_ALTERED ? "k.source_key::uuid" : "k.stored";

		if (key_hashes_find(target->name, kinds[i]).isnull)
			continue;
		if (present == NULL)
			present = spool_identities(target, bindings);
		key_map_delete(
			psprintf(
				"k.ctid = ANY (ARRAY(WITH entry AS MATERIALIZED (SELECT ctid AS place, %s AS identity "
				"FROM winnow._key AS k WHERE " OF_KIND
				") SELECT place FROM entry AS e WHERE NOT EXISTS "
				"(SELECT FROM winnow_present AS p WHERE p.identity = e.identity) AND " IS_NOT_LOST(
					"e.identity") "))",
				identity),
			ARGS(arg_text(target->name), arg_text(key_kind_names[kinds[i]]),
		         key_hashes_find(target->name, KEYS_LOST)),
			list_make1(present));
	}
	spool_free(present);
}

static void
purge_target(const Target *target)
{
	Oid relid = target_find_relation(target);
	SavedUserContext saved_user;

	if (!OidIsValid(relid) || !scope_try_lock(target->scope, false))
		return;
	key_map_delete(
		psprintf(
			"k.map_id = ANY (ARRAY(SELECT map_id FROM winnow._key_map WHERE target = $1)) "
			"AND state IN ('%c', '%c', '%c') "
			"AND NOT EXISTS (SELECT FROM winnow._run WHERE run_id = k.run_id) AND (state <> '%c' "
			"OR NOT EXISTS (SELECT FROM winnow._reject WHERE target = $1 AND state IN ('open', 'fixed')))",
			KEY_PLACE_ONLY, KEY_REJECTED, KEY_LEFT_OUT, KEY_REJECTED),
		ARGS(arg_text(target->name)), NIL);
	saved_user = owner_enter(target->scope, &target->settings);
	if (table_is_empty(relid))
		key_map_forget_all(target->name);
	else if (table_shows_all_rows(relid, desc_all(relation_columns(relid))))
	{
		key_map_prune_sources(target);
		prune_by_identity(target);
		if (!key_hashes_find(target->name, KEYS_ADDED).isnull && rule_target_has_key(target))
			prune_by_key(target, KEYS_ADDED,
			             desc_select(relation_columns(relid), rule_target_key(target)));
	}
	user_context_leave(saved_user);
}

/* The maps of a target that has been dropped go with its last run. */
void
key_maps_purge(void)
{
	const SqlArg *user = ARGS(arg_role(GetUserId()));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow key purge", ALLOCSET_DEFAULT_SIZES);
	ListCell *cell;

	store_run_over(
		"WITH former AS (DELETE FROM winnow._key_map AS m "
		"  WHERE NOT EXISTS (SELECT FROM winnow._target WHERE name = m.target) "
		"  AND NOT EXISTS (SELECT FROM winnow._input WHERE target = m.target) "
		"  AND pg_has_role($1::oid, to_regrole(owner), 'USAGE') IS NOT FALSE RETURNING map_id) "
		"DELETE FROM winnow._key WHERE map_id = ANY (ARRAY(TABLE former))",
		user, NIL);
	foreach (cell,
	         sql_list(store_run("SELECT ARRAY(SELECT DISTINCT target FROM winnow._current_key_map "
	                            "WHERE pg_has_role($1::oid, owner, 'USAGE') ORDER BY 1) AS names",
	                            user),
	                  0, "names"))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		purge_target(target_get(lfirst(cell)));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}
