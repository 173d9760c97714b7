/*
 * Looking values up in a value map. The first few are fetched one by one, so that a small input
 * does not pay for a large map; then the whole table is read once.
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/namespace.h"
#include "common/hashfn.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "catalog/value_map.h"
#include "pg/args.h"
#include "pg/citus_shard.h"
#include "pg/compat.h"
#include "pg/relation.h"

#define SINGLE_FETCHES 128

/* An entry, or the knowledge that there is none. Its target lies right after its legacy value. */
typedef struct Entry
{
	const text *legacy;
	uint32 hash;
	char status;
	bool exists;
	bool has_target;
} Entry;

/* Have two texts the same bytes? */
static inline bool
same_text(const text *a, const text *b)
{
	return VARSIZE_ANY_EXHDR(a) == VARSIZE_ANY_EXHDR(b) &&
	       memcmp(VARDATA_ANY(a), VARDATA_ANY(b), VARSIZE_ANY_EXHDR(a)) == 0;
}

#define SH_PREFIX entries
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE const text *
#define SH_KEY legacy
#define SH_HASH_KEY(table, key)                                                                    \
	hash_bytes((const unsigned char *) VARDATA_ANY(key), (int) VARSIZE_ANY_EXHDR(key))
#define SH_EQUAL(table, a, b) same_text(a, b)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct Lookup
{
	Oid relid;
	const char *query;
	MemoryContext memory;
	entries_hash *entries;
	int fetches;
	CommandId command; /* whose view of the table it holds */
};

/* How many of this transaction's commands the running statement sees. */
static CommandId
seen_command(void)
{
	return ActiveSnapshotSet() ? GetActiveSnapshot()->curcid : InvalidCommandId;
}

/* Makes a look-up that has read nothing yet. */
Lookup *
lookup_create(Oid relid)
{
	Lookup *lookup = palloc0(sizeof(Lookup));

	lookup->relid = relid;
	lookup->command = seen_command();
	lookup->query = psprintf("SELECT legacy::pg_catalog.text, target::pg_catalog.text FROM %s",
	                         relation_qualified(citus_readable(relid)));
	lookup->memory = CurrentMemoryContext;
	lookup->entries = entries_create(CurrentMemoryContext, SINGLE_FETCHES, NULL);
	return lookup;
}

/* Keeps an entry. What is known already stands, so that one query never sees two answers. */
static void
remember(Lookup *lookup, const text *legacy, bool exists, const text *target)
{
	Size offset = INTALIGN(VARSIZE_ANY(legacy));
	char *copy = MemoryContextAlloc(lookup->memory, offset + (target ? VARSIZE_ANY(target) : 0));
	bool known;
	Entry *entry;

	memcpy(copy, legacy, VARSIZE_ANY(legacy));
	if (target != NULL)
		memcpy(copy + offset, target, VARSIZE_ANY(target));
	entry = entries_insert(lookup->entries, (const text *) copy, &known);
	if (known)
		return;
	entry->exists = exists;
	entry->has_target = target != NULL;
}

/* Keeps a row of the map's table. */
static void
remember_row(TupleTableSlot *row, void *lookup)
{
	if (!row->tts_isnull[0])
		remember(lookup, DatumGetTextPP(row->tts_values[0]), true,
		         row->tts_isnull[1] ? NULL : DatumGetTextPP(row->tts_values[1]));
}

/* Reads the entry for one value, or the lack of one. */
static void
fetch_one(Lookup *lookup, const text *legacy)
{
	SqlResult *found =
		sql_run_kept(psprintf("%s WHERE legacy OPERATOR(pg_catalog.=) $1", lookup->query),
	                 ARGS(arg_datum(TEXTOID, PointerGetDatum(legacy))));
	bool isnull = true;
	Datum target = found->nrows > 0 ? sql_datum(found, 0, "target", &isnull) : 0;

	remember(lookup, legacy, found->nrows > 0, isnull ? NULL : DatumGetTextPP(target));
}

/* Finds a value's entry; see the header. */
bool
lookup_find(Lookup *lookup, const text *legacy, const text **target)
{
	const Entry *entry = entries_lookup(lookup->entries, legacy);

	if (entry == NULL && lookup->fetches <= SINGLE_FETCHES)
	{
		if (lookup->fetches < SINGLE_FETCHES)
			fetch_one(lookup, legacy);
		else
			sql_each(lookup->query, NIL, remember_row, lookup);
		/* Only now: after an error that a caller catches, the table must not count as read. */
		lookup->fetches++;
		entry = entries_lookup(lookup->entries, legacy);
	}
	*target = NULL;
	if (entry != NULL && entry->has_target)
		*target =
			(const text *) ((const char *) entry->legacy + INTALIGN(VARSIZE_ANY(entry->legacy)));
	return entry != NULL && entry->exists;
}

/* Is a function winnow.look_up? */
bool
function_is_look_up(Oid function)
{
	return function >= FirstNormalObjectId && strcmp(get_func_name(function), "look_up") == 0 &&
	       get_func_namespace(function) == get_namespace_oid("winnow", false);
}

/*
 * winnow.look_up. What it has read lasts as long as the expression that calls it. PL/pgSQL keeps
 * one for a whole transaction, whose later commands may edit the map.
 */
SQL_FUNCTION(winnow_look_up)
{
	Lookup *lookup = fcinfo->flinfo->fn_extra;
	const text *target;

	if (lookup == NULL || lookup->relid != PG_GETARG_OID(0) || lookup->command != seen_command())
	{
		MemoryContext caller;

		if (lookup != NULL)
			MemoryContextDelete(lookup->memory);
		caller = MemoryContextSwitchTo(AllocSetContextCreate(
			fcinfo->flinfo->fn_mcxt, "winnow value map", ALLOCSET_DEFAULT_SIZES));
		fcinfo->flinfo->fn_extra = NULL;
		fcinfo->flinfo->fn_extra = lookup = lookup_create(PG_GETARG_OID(0));
		MemoryContextSwitchTo(caller);
	}
	lookup_find(lookup, PG_GETARG_TEXT_PP(1), &target);
	if (target == NULL)
		PG_RETURN_NULL();
	PG_RETURN_TEXT_P(memcpy(palloc(VARSIZE_ANY(target)), target, VARSIZE_ANY(target)));
}
