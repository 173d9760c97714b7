/*
 * Digests are looked up in the ledger's indexes until that has cost about as much as reading all
 * the open rejects would. Then those are read into a Bloom filter, which answers from there on. So
 * a small delivery costs what its size asks, and a large one a few nanoseconds a row.
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "exec/bloom_filter.h"
#include "ledger/open_digests.h"
#include "ledger/planning.h"
#include "pg/relation.h"

#define TARGETS_REJECTS "winnow._reject WHERE target = $1 AND owner = $2 AND " REJECT_IS_INDEXED

/* A look-up costs about as much as reading so many rejects in order. */
#define REJECTS_PER_LOOKUP 8

/* About how many entries a page of the index on rows' digests has. */
#define ENTRIES_PER_PAGE (BLCKSZ / 30)

struct OpenDigests
{
	SqlArg target;
	SqlArg owner;
	Oid table;
	Oid indexes[2];      /* by DigestKind */
	int64 estimate;      /* of the open rejects of all targets */
	int64 lookups;       /* so far */
	BloomFilter *filter; /* or NULL */
};

static void
add_digests(TupleTableSlot *row, void *filter)
{
	for (int i = 0; i < 2; i++)
		if (!row->tts_isnull[i])
			bloom_filter_add(filter, DatumGetUInt64(row->tts_values[i]));
}

static void
fill_filter(OpenDigests *digests)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(digests));

	digests->filter = bloom_filter_create(2 * digests->estimate);
	store_each("SELECT row_digest, key_digest FROM " TARGETS_REJECTS,
	           ARGS(digests->target, digests->owner), NIL, add_digests, digests->filter);
	MemoryContextSwitchTo(caller);
}

/* The size of an index is up to date, as the table's statistics seldom are after a run. */
static void
find_indexes(OpenDigests *digests)
{
	Relation index;

	digests->table = relation_find("winnow._reject", AccessShareLock);
	digests->indexes[DIGEST_OF_ROW] = relation_find("winnow._reject_open_row", AccessShareLock);
	digests->indexes[DIGEST_OF_KEY] = relation_find("winnow._reject_open_key", AccessShareLock);
	index = index_open(digests->indexes[DIGEST_OF_ROW], NoLock);
	digests->estimate = (int64) RelationGetNumberOfBlocks(index) * ENTRIES_PER_PAGE;
	index_close(index, NoLock);
}

OpenDigests *
open_digests_create(const char *target, Oid owner, bool on_shard)
{
	const SqlArg *args = ARGS(arg_text(target), arg_role(owner));
	OpenDigests *digests;
	SavedUserContext saved_user;

	if (ledger_by_id("SELECT FROM " TARGETS_REJECTS " LIMIT 1", args)->nrows == 0)
		return NULL;
	digests = palloc0(sizeof(OpenDigests));
	digests->target = args[0];
	digests->owner = args[1];
	if (on_shard)
	{
		digests->estimate =
			sql_int(store_run("SELECT count(*) FROM " TARGETS_REJECTS, args), 0, "count");
		fill_filter(digests);
		return digests;
	}
	saved_user = store_enter();
	find_indexes(digests);
	user_context_leave(saved_user);
	return digests;
}

/* Looks in an index. A statement for each digest would cost several times as much. */
static bool
look_up(const OpenDigests *digests, DigestKind kind, uint64 digest)
{
	Relation table = table_open(digests->table, NoLock);
	Relation index = index_open(digests->indexes[kind], NoLock);
	ScanKeyData keys[2];
	int nkeys = IndexRelationGetNumberOfKeyAttributes(index);
	const int16 *columns = index->rd_index->indkey.values;
	SysScanDesc scan;
	bool found;

	if (kind == DIGEST_OF_KEY)
		ScanKeyInit(&keys[0], columns[0], BTEqualStrategyNumber, F_TEXTEQ, digests->target.value);
	ScanKeyInit(&keys[nkeys - 1], columns[nkeys - 1], BTEqualStrategyNumber, F_INT8EQ,
	            UInt64GetDatum(digest));
	scan = systable_beginscan(table, digests->indexes[kind], true, SnapshotSelf, nkeys, keys);
	found = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	index_close(index, NoLock);
	table_close(table, NoLock);
	return found;
}

bool
open_digests_favour_scan(const OpenDigests *digests, int64 lookups)
{
	return lookups * REJECTS_PER_LOOKUP > digests->estimate;
}

bool
open_digests_may_have(OpenDigests *digests, DigestKind kind, uint64 digest)
{
	if (digests->filter == NULL && open_digests_favour_scan(digests, ++digests->lookups))
		fill_filter(digests);
	return digests->filter ? bloom_filter_may_have(digests->filter, digest)
	                       : look_up(digests, kind, digest);
}

void
open_digests_free(OpenDigests *digests)
{
	if (digests->filter != NULL)
		pfree(digests->filter);
	pfree(digests);
}
