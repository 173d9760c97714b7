/* Whole chunks that spill to disk. Each is one value in a spool, so that no row is formed. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "exec/chunk_store.h"
#include "exec/message.h"
#include "pg/compat.h"
#include "pg/spool.h"

struct ChunkStore
{
	RowStream stream;
	Spool *spool;
	Message message; /* a bytea's header, and then the chunk */
	double bytes;
};

ChunkStore *
chunk_store_create(ResourceOwner keeper)
{
	ChunkStore *store = palloc0(sizeof(ChunkStore));

	store->spool = spool_create_for(keeper, "winnow_chunks", desc_of("chunk", BYTEAOID, NULL));
	return store;
}

static void
write_chunk(Message *message, const void *chunk)
{
	Chunk unformed = *(const Chunk *) chunk;

	unformed.formed_width = 0;
	message->position = VARHDRSZ;
	message_put_chunk(message, &unformed);
}

void
chunk_store_put(ChunkStore *store, const Chunk *chunk)
{
	MemoryContext caller;

	if (chunk->nrows == 0)
		return;
	caller = MemoryContextSwitchTo(store->spool->memory);
	message_write(&store->message, write_chunk, chunk);
	MemoryContextSwitchTo(caller);
	if (!AllocSizeIsValid(store->message.position))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("a row takes more than 1 GB"));
	SET_VARSIZE(store->message.bytes, store->message.position);
	spool_put(store->spool, &(Datum){PointerGetDatum(store->message.bytes)}, &(bool){false});
	store->bytes += (double) store->message.position;
}

void
chunk_store_drain(ChunkStore *store, RowStream *rows, TupleDesc desc)
{
	Chunk *chunk = chunk_create(desc);

	while (rows->next(rows, chunk))
		chunk_store_put(store, chunk);
	rows->close(rows);
	chunk_free(chunk);
}

double
chunk_store_bytes(const ChunkStore *store)
{
	return store->bytes;
}

/*
 * A spool does not align a value as a message needs, and may shorten its header, so it is copied.
 */
static bool
store_next(RowStream *stream, Chunk *chunk)
{
	ChunkStore *store = (ChunkStore *) stream;
	const TupleTableSlot *row = spool_next(store->spool);
	const bytea *stored;

	chunk_reset(chunk);
	if (row == NULL)
		return false;
	stored = DatumGetByteaPP(row->tts_values[0]);
	memcpy(store->message.bytes + VARHDRSZ, VARDATA_ANY(stored), VARSIZE_ANY_EXHDR(stored));
	store->message.position = VARHDRSZ;
	message_get_chunk(&store->message, chunk);
	return true;
}

void
chunk_store_free(ChunkStore *store)
{
	if (store != NULL)
		spool_free(store->spool);
}

static void
store_close(RowStream *stream)
{
	chunk_store_free((ChunkStore *) stream);
}

RowStream *
chunk_store_stream(ChunkStore *store)
{
	store->stream = (RowStream){store_next, store_close};
	spool_rewind(store->spool);
	return &store->stream;
}
