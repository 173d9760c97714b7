/*
 * Rows by a hash value. Those that outgrow memory are sorted by it into a file, and a directory
 * says where each range of hash values starts, so that a search reads the file once.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "storage/buffile.h"
#include "utils/memutils.h"
#include "utils/tuplesort.h"

#include "pg/compat.h"
#include "pg/relation.h"
#include "rule/lookup/row_hash.h"

#define ROWS_PER_RANGE 4

/* With this bit flipped, hash values sort as signed integers. */
#define SIGN_BIT 0x80000000U

/* A row in memory. Its MinimalTuple follows. */
typedef struct Link
{
	struct Link *next;
} Link;

typedef struct Bucket
{
	Link *first;
	uint32 hash;
	char status;
} Bucket;

#define SH_PREFIX buckets
#define SH_ELEMENT_TYPE Bucket
#define SH_KEY_TYPE uint32
#define SH_KEY hash
#define SH_HASH_KEY(table, key) (key)
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* What precedes a row in the file. */
typedef struct Header
{
	uint32 hash;
	uint32 length;
} Header;

struct RowHash
{
	MemoryContext memory;
	MemoryContext scratch;
	ResourceOwner owner;
	bool drops_copies;
	int width;           /* a stored row has these columns, and then its hash value */
	TupleTableSlot *in;  /* virtual */
	TupleTableSlot *out; /* minimal */
	int64 count;

	/* The rows are in one of these three places. */
	buckets_hash *buckets;
	Tuplesortstate *sort;
	BufFile *file;

	MemoryContext tuples; /* of the buckets */
	const Link *link;     /* the next to be read */

	int shift;     /* a hash value's range is in its first bits */
	int64 *starts; /* of each range in the file, and then its end */
	uint32 sought;
	int64 unread; /* bytes of the range */
	StringInfoData buffer;
};

RowHash *
row_hash_create(TupleDesc desc, bool drops_copies, ResourceOwner owner)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow look-up rows", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	RowHash *rows = palloc0(sizeof(RowHash));
	TupleDesc stored = desc_append(desc, "hash", INT4OID);

	rows->memory = memory;
	rows->scratch = AllocSetContextCreate(memory, "winnow look-up row", ALLOCSET_DEFAULT_SIZES);
	rows->tuples = GenerationContextCreate(memory, "winnow look-up tuples", 0,
	                                       ALLOCSET_DEFAULT_INITSIZE, (Size) 256 * 1024);
	rows->owner = owner;
	rows->drops_copies = drops_copies;
	rows->width = desc->natts;
	rows->in = MakeSingleTupleTableSlot(stored, &TTSOpsVirtual);
	rows->out = MakeSingleTupleTableSlot(stored, &TTSOpsMinimalTuple);
	rows->buckets = buckets_create(rows->tuples, 64, NULL);
	initStringInfo(&rows->buffer);
	MemoryContextSwitchTo(caller);
	return rows;
}

static inline MinimalTuple
tuple_of(const Link *link)
{
	return (MinimalTuple) ((const char *) link + MAXALIGN(sizeof(Link)));
}

static bool
tuples_are_identical(const MinimalTupleData *a, const MinimalTupleData *b)
{
	return a->t_len == b->t_len && memcmp((const char *) a + MINIMAL_TUPLE_DATA_OFFSET,
	                                      (const char *) b + MINIMAL_TUPLE_DATA_OFFSET,
	                                      a->t_len - MINIMAL_TUPLE_DATA_OFFSET) == 0;
}

static void
add_to_memory(RowHash *rows, uint32 hash, const MinimalTupleData *tuple)
{
	bool found;
	Bucket *bucket = buckets_insert(rows->buckets, hash, &found);
	Link *link;

	if (found && rows->drops_copies && tuples_are_identical(tuple_of(bucket->first), tuple))
		return;
	link = MemoryContextAlloc(rows->tuples, MAXALIGN(sizeof(Link)) + tuple->t_len);
	link->next = found ? bucket->first : NULL;
	memcpy(tuple_of(link), tuple, tuple->t_len);
	bucket->first = link;
}

/* Moves the rows from memory into a sort, which takes the further ones too. */
static void
spill(RowHash *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->memory);
	buckets_iterator iterator;
	const Bucket *bucket;

	rows->sort = tuplesort_begin_heap(rows->out->tts_tupleDescriptor, 1,
	                                  &(AttrNumber){(AttrNumber) (rows->width + 1)},
	                                  &(Oid){Int4LessOperator}, &(Oid){InvalidOid}, &(bool){false},
	                                  work_mem, NULL, TUPLESORT_NONE);
	MemoryContextSwitchTo(caller);
	buckets_start_iterate(rows->buckets, &iterator);
	while ((bucket = buckets_iterate(rows->buckets, &iterator)) != NULL)
		for (const Link *link = bucket->first; link != NULL; link = link->next)
			tuplesort_puttupleslot(rows->sort,
			                       ExecStoreMinimalTuple(tuple_of(link), rows->out, false));
	rows->buckets = NULL;
	MemoryContextReset(rows->tuples);
}

void
row_hash_add(RowHash *rows, uint32 hash, const Datum *values, const bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->scratch);
	TupleTableSlot *row = ExecClearTuple(rows->in);

	Assert(rows->file == NULL);
	for (int i = 0; i < rows->width; i++)
	{
		row->tts_isnull[i] = nulls[i];
		row->tts_values[i] = values[i];
		if (!nulls[i] && TupleDescAttr(row->tts_tupleDescriptor, i)->attlen == -1)
			row->tts_values[i] = PointerGetDatum(PG_DETOAST_DATUM_PACKED(values[i]));
	}
	row->tts_isnull[rows->width] = false;
	row->tts_values[rows->width] = Int32GetDatum((int32) (hash ^ SIGN_BIT));
	ExecStoreVirtualTuple(row);
	rows->count++;
	if (rows->sort != NULL)
		tuplesort_puttupleslot(rows->sort, row);
	else
		add_to_memory(rows, hash, ExecCopySlotMinimalTuple(row));
	MemoryContextSwitchTo(caller);
	MemoryContextReset(rows->scratch);
	if (rows->tuples->mem_allocated > get_hash_memory_limit())
		spill(rows);
}

static inline int64
range_of(const RowHash *rows, uint32 hash)
{
	return (int64) ((uint64) hash >> rows->shift);
}

/* Writes the sorted rows, and the directory of their ranges. */
static void
write_file(RowHash *rows, int64 nranges)
{
	int64 written = 0;
	int64 range = 0;

	resetStringInfo(&rows->buffer);
	while (tuplesort_gettupleslot(rows->sort, true, false, rows->out, NULL))
	{
		bool ignored;
		MinimalTuple tuple = ExecFetchSlotMinimalTuple(rows->out, &ignored);
		Header header = {DatumGetUInt32(slot_getattr(rows->out, rows->width + 1, &ignored)) ^
		                     SIGN_BIT,
		                 tuple->t_len};

		CHECK_FOR_INTERRUPTS();
		if (rows->drops_copies && written > 0 &&
		    tuples_are_identical((MinimalTuple) rows->buffer.data, tuple))
			continue;
		resetStringInfo(&rows->buffer);
		appendBinaryStringInfo(&rows->buffer, (char *) tuple, (int) tuple->t_len);
		while (range <= range_of(rows, header.hash))
			rows->starts[range++] = written;
		BufFileWrite(rows->file, &header, sizeof(header));
		BufFileWrite(rows->file, tuple, tuple->t_len);
		written += (int64) sizeof(header) + tuple->t_len;
	}
	while (range <= nranges)
		rows->starts[range++] = written;
}

void
row_hash_finish(RowHash *rows)
{
	ResourceOwner owner = CurrentResourceOwner;
	MemoryContext caller;
	int bits;

	if (rows->sort == NULL)
		return;
	bits =
		pg_leftmost_one_pos64(Min((uint64) rows->count / ROWS_PER_RANGE + 1,
	                              Min(get_hash_memory_limit(), MaxAllocSize / 2) / sizeof(int64)));
	tuplesort_performsort(rows->sort);
	caller = MemoryContextSwitchTo(rows->memory);
	rows->shift = 32 - bits;
	rows->starts = palloc(sizeof(int64) * (((Size) 1 << bits) + 1));
	CurrentResourceOwner = rows->owner;
	rows->file = BufFileCreateTemp(false);
	CurrentResourceOwner = owner;
	MemoryContextSwitchTo(caller);
	write_file(rows, (int64) 1 << bits);
	ExecClearTuple(rows->out);
	tuplesort_end(rows->sort);
	rows->sort = NULL;
}

bool
row_hash_is_nearly_full(const RowHash *rows)
{
	/* The buckets double as they grow, and for a moment both sets are there. */
	return rows->buckets == NULL || rows->tuples->mem_allocated > get_hash_memory_limit() / 2;
}

void
row_hash_seek(RowHash *rows, uint32 hash)
{
	const int64 *start;

	Assert(rows->sort == NULL);
	if (rows->buckets != NULL)
	{
		const Bucket *bucket = buckets_lookup(rows->buckets, hash);

		rows->link = bucket ? bucket->first : NULL;
		return;
	}
	start = &rows->starts[range_of(rows, hash)];
	rows->sought = hash;
	rows->unread = start[1] - start[0];
	if (rows->unread > 0 && BufFileSeek(rows->file, 0, start[0], SEEK_SET) != 0)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not seek in the temporary file of a look-up"));
}

static void
read_exactly(RowHash *rows, void *into, size_t length)
{
	if (BufFileRead(rows->file, into, length) != length)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not read the temporary file of a look-up"));
	rows->unread -= (int64) length;
}

static MinimalTuple
next_in_file(RowHash *rows)
{
	while (rows->unread > 0)
	{
		Header header;

		read_exactly(rows, &header, sizeof(header));
		if (header.hash > rows->sought)
			break;
		resetStringInfo(&rows->buffer);
		enlargeStringInfo(&rows->buffer, (int) header.length);
		read_exactly(rows, rows->buffer.data, header.length);
		if (header.hash == rows->sought)
			return (MinimalTuple) rows->buffer.data;
	}
	rows->unread = 0;
	return NULL;
}

TupleTableSlot *
row_hash_next(RowHash *rows)
{
	MinimalTuple tuple = NULL;

	if (rows->buckets == NULL)
		tuple = next_in_file(rows);
	else if (rows->link != NULL)
	{
		tuple = tuple_of(rows->link);
		rows->link = rows->link->next;
	}
	if (tuple == NULL)
		return NULL;
	slot_getsomeattrs(ExecStoreMinimalTuple(tuple, rows->out, false), rows->width);
	return rows->out;
}

/* A sort is still open only after an error, whose rollback has closed its files. */
void
row_hash_free(RowHash *rows)
{
	if (rows == NULL)
		return;
	if (rows->file != NULL)
		BufFileClose(rows->file);
	MemoryContextDelete(rows->memory);
}
