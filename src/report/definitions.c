/* The definitions that a run runs with: gathered once for the run, and stored once for all runs. */
#include "postgres.h"

#include "access/xact.h"
#include "utils/datum.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "catalog/value_map.h"
#include "exec/checksum.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "report/called_functions.h"
#include "report/definitions.h"

#define MAX_KNOWN 256

#define WITH_HASH                                                                                  \
	"SELECT items, encode(sha256(convert_to(items::text, getdatabaseencoding())), 'hex') AS hash FROM "

typedef struct Stored
{
	SqlArg hash;
	int64 id; /* or 0 */
} Stored;

/*
 * Reading definitions takes longer than a small run, so a session keeps them while nothing changes.
 */
typedef struct Known
{
	const char *stamp;
	const Definitions *definitions;
} Known;

static List *known;
static MemoryContext known_memory;
static uint64 catalog_changes;

/* Takes the settings under which definitions are written. */
SavedUserContext
definitions_enter(void)
{
	SavedUserContext saved_user =
		user_context_enter(InvalidOid, &(Settings){"pg_catalog, pg_temp", "ISO", "UTC"});

	setting_pin("IntervalStyle", "postgres");
	setting_pin("quote_all_identifiers", "off");
	setting_pin("standard_conforming_strings", "on");
	setting_pin("plan_cache_mode", "force_generic_plan");
	setting_pin("jit", "off");
	return saved_user;
}

/* Adds a value map's entry to its checksum. */
static void
sum_entry(TupleTableSlot *row, void *arg)
{
	ListCell cells[] = {{.int_value = 0}, {.int_value = 1}};
	List both = {.type = T_IntList, .length = 2, .max_length = 2, .elements = cells};

	*(uint64 *) arg += checksum_number(
		checksum_columns(row->tts_tupleDescriptor, &both, row->tts_values, row->tts_isnull), 0);
}

/* The names of a target's value maps, each followed by the checksum of its entries. */
static List *
value_map_checksums(const Target *target)
{
	SqlResult *maps = store_run("SELECT DISTINCT value_map FROM winnow._mapping "
	                            "WHERE target = $1 AND value_map IS NOT NULL",
	                            ARGS(arg_text(target->name)));
	List *pairs = NIL;

	for (int i = 0; i < maps->nrows; i++)
	{
		char *name = sql_text(maps, i, "value_map");
		uint64 sum = 0;

		sql_each(psprintf("SELECT legacy, target FROM %s",
		                  relation_qualified(value_map_relation(name, target))),
		         NIL, sum_entry, &sum);
		pairs = lappend(lappend(pairs, name), checksum_text(sum));
	}
	return pairs;
}

/* Notes that something in the server's catalog has changed, which a definition may show. */
static void
note_change(Datum arg, int cache, uint32 hash)
{
	catalog_changes++;
}

/* Forgets what was gathered before the server's catalog last changed. */
static void
forget_stale(void)
{
	static const int watched[] = {RELOID,  ATTNUM,       RULERELNAME, CONSTROID, PROCOID,
	                              TYPEOID, NAMESPACEOID, OPEROID,     COLLOID,   ENUMOID};
	static uint64 changes_seen;

	if (known_memory == NULL)
	{
		known_memory =
			AllocSetContextCreate(TopMemoryContext, "winnow definitions", ALLOCSET_DEFAULT_SIZES);
		for (size_t i = 0; i < lengthof(watched); i++)
			CacheRegisterSyscacheCallback(watched[i], note_change, 0);
	}
	AcceptInvalidationMessages();
	if (changes_seen == catalog_changes && list_length(known) < MAX_KNOWN)
		return;
	known = NIL;
	MemoryContextReset(known_memory);
	changes_seen = catalog_changes;
}

/*
 * A text that differs once any of our rows for a target has changed. A row's place and writer tell
 * that.
 */
static char *
stamp_of(const Target *target)
{
	return sql_text(
		store_run(
			"SELECT concat($1, ' ', (SELECT status FROM winnow._scope WHERE name = $1), ARRAY("
			"  SELECT (ctid, xmin) FROM winnow._target WHERE name = $1 "
			"  UNION ALL SELECT (ctid, xmin) FROM winnow._source WHERE target = $1 "
			"  UNION ALL SELECT (ctid, xmin) FROM winnow._rule WHERE target = $1 "
			"  UNION ALL SELECT (ctid, xmin) FROM winnow._check WHERE target = $1 "
			"  UNION ALL SELECT (ctid, xmin) FROM winnow._match WHERE target = $1 "
			"  UNION ALL SELECT (ctid, xmin) FROM winnow._audit WHERE target = $1 "
			"  UNION ALL SELECT (ctid, xmin) FROM winnow._validation WHERE scope = $1 "
			"  UNION ALL SELECT (ctid, xmin) FROM winnow._mapping WHERE target = $1 "
			"  UNION ALL SELECT (ctid, xmin) FROM winnow._value_map)) AS stamp",
			ARGS(arg_text(target->name))),
		0, "stamp");
}

/* A copy of some definitions. */
static Definitions *
definitions_copy(const Definitions *definitions, MemoryContext memory)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Definitions *copy = palloc(sizeof(Definitions));

	*copy = (Definitions){pstrdup(definitions->hash), datumCopy(definitions->items, false, -1)};
	MemoryContextSwitchTo(caller);
	return copy;
}

/* Adds the functions that some definitions call. A rule's own procedure is among them already. */
static SqlResult *
add_functions(SqlResult *row)
{
	SqlArg items = arg_stored(row, "items");
	List *oids = NIL;
	ListCell *cell;

	foreach (cell, items.isnull ? NIL : called_functions(DatumGetJsonbP(items.value)))
		oids = lappend(oids, psprintf("%u", lfirst_oid(cell)));
	if (oids == NIL)
		return row;
	return store_run(
		WITH_HASH
		"(SELECT $1 || coalesce(jsonb_agg(jsonb_build_object('kind', 'function', 'scope', NULL, 'name', name, "
		"    'definition', jsonb_build_object('sql', pg_get_functiondef(f))) ORDER BY name COLLATE \"C\"), '[]') AS items "
		"  FROM unnest($2::oid[]) AS f, LATERAL (SELECT f::regprocedure::text AS name) AS n "
		"  WHERE NOT $1 @> jsonb_build_array(jsonb_build_object('kind', 'procedure', 'name', f::regproc::text))) AS gathered",
		ARGS(items, arg_list(oids)));
}

/* Reads a target's definitions, given the checksums of its value maps. */
static Definitions
definitions_read(const Target *target, const List *checksums)
{
	SqlResult *row = store_run(
		WITH_HASH
		"("
		"  SELECT jsonb_agg(jsonb_build_object('kind', kind, 'scope', scope, 'name', name, 'definition', "
		"    jsonb_strip_nulls(definition || jsonb_build_object('entries', "
		"      CASE kind WHEN 'value_map' THEN jsonb_object($2) -> name END))) "
		"    ORDER BY rank, scope COLLATE \"C\", position, name COLLATE \"C\", kind) AS items "
		"  FROM winnow._definitions($1)) AS gathered",
		ARGS(arg_text(target->name), arg_list(checksums)));

	row = add_functions(row);
	return (Definitions){sql_text(row, 0, "hash"), arg_stored(row, "items").value};
}

/* The definitions that this session knows under a stamp, which it reads if need be. */
static const Definitions *
definitions_known(const Target *target, const List *checksums)
{
	const char *stamp = psprintf("%s %s", stamp_of(target), strings_join(checksums, " "));
	Definitions read;
	MemoryContext caller;
	Known *entry;
	ListCell *cell;

	forget_stale();
	foreach (cell, known)
		if (strcmp(((Known *) lfirst(cell))->stamp, stamp) == 0)
			return ((Known *) lfirst(cell))->definitions;
	read = definitions_read(target, checksums);
	caller = MemoryContextSwitchTo(known_memory);
	entry = palloc(sizeof(Known));
	*entry = (Known){pstrdup(stamp), definitions_copy(&read, known_memory)};
	known = lappend(known, entry);
	MemoryContextSwitchTo(caller);
	return entry->definitions;
}

/*
 * Gathers a target's definitions. What an old snapshot shows is not kept: no change would end it.
 */
Definitions *
definitions_gather(const Target *target, MemoryContext memory)
{
	SavedUserContext saved_user = definitions_enter();
	const List *checksums = value_map_checksums(target);
	Definitions now = IsolationUsesXactSnapshot() ? definitions_read(target, checksums)
	                                              : *definitions_known(target, checksums);

	user_context_leave(saved_user);
	return definitions_copy(&now, memory);
}

/* Locks the stored copy of some definitions, if there is one, against a purge. */
static bool
lock_stored(void *arg)
{
	Stored *stored = arg;
	SqlResult *found = store_run("SELECT definition_id FROM winnow._definition WHERE hash = $1 "
	                             "ORDER BY definition_id DESC LIMIT 1 FOR KEY SHARE",
	                             ARGS(stored->hash));

	stored->id = found->nrows > 0 ? sql_int(found, 0, "definition_id") : 0;
	return true;
}

/* Stores a run's definitions. The copy that an old snapshot shows may have been purged since. */
int64
definitions_store(const Definitions *definitions)
{
	Stored stored = {.hash = arg_text(definitions->hash)};
	ErrorData *error = NULL;

	if (IsolationUsesXactSnapshot())
		error = subtransaction_try(lock_stored, &stored);
	else
		lock_stored(&stored);
	if (error != NULL && error->sqlerrcode != ERRCODE_T_R_SERIALIZATION_FAILURE)
		ReThrowError(error);
	if (stored.id != 0)
		return stored.id;
	return sql_int(store_run("INSERT INTO winnow._definition (hash, items) VALUES ($1, $2) "
	                         "RETURNING definition_id",
	                         ARGS(stored.hash, arg_datum(JSONBOID, definitions->items))),
	               0, "definition_id");
}
