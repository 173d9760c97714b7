/* Rows that spill to disk, and that SQL can read under a name. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/spool.h"

typedef struct SpoolStream
{
	RowStream stream;
	Spool *spool;
} SpoolStream;

/* Makes all of a spool but its store. */
static Spool *
create_without_store(const char *name, TupleDesc desc)
{
	Spool *spool = palloc0(sizeof(Spool));

	spool->name = name;
	spool->desc = CreateTupleDescCopy(desc);
	spool->slot = MakeSingleTupleTableSlot(spool->desc, &TTSOpsMinimalTuple);
	return spool;
}

/* Makes an empty spool. */
Spool *
spool_create(const char *name, TupleDesc desc)
{
	Spool *spool = create_without_store(name, desc);

	spool->store = tuplestore_begin_heap(false, false, work_mem);
	spool->maker = CurrentResourceOwner;
	return spool;
}

/* Makes a spool that belongs to an outer transaction. */
Spool *
spool_create_for(ResourceOwner keeper, const char *name, TupleDesc desc)
{
	ResourceOwner owner = CurrentResourceOwner;
	Spool *spool = create_without_store(name, desc);
	MemoryContext caller;

	spool->memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow spool", ALLOCSET_DEFAULT_SIZES);
	CurrentResourceOwner = spool->owner = ResourceOwnerCreate(keeper, "winnow spool");
	caller = MemoryContextSwitchTo(spool->memory);
	spool->store = tuplestore_begin_heap(false, false, work_mem);
	MemoryContextSwitchTo(caller);
	CurrentResourceOwner = owner;
	return spool;
}

/* Adds a row. */
void
spool_put(Spool *spool, const Datum *values, const bool *nulls)
{
	tuplestore_putvalues(spool->store, spool->desc, unconstify(Datum *, values),
	                     unconstify(bool *, nulls));
	spool->count++;
}

/* Adds all of a chunk's rows. */
void
spool_put_chunk(Spool *spool, const Chunk *chunk)
{
	for (int row = 0; row < chunk->nrows; row++)
		spool_put(spool, chunk_values(chunk, row), chunk_nulls(chunk, row));
}

/* Goes back to the first row. */
void
spool_rewind(Spool *spool)
{
	ExecClearTuple(spool->slot);
	/* A query that read the spool has left its own read pointer active. */
	tuplestore_select_read_pointer(spool->store, 0);
	tuplestore_rescan(spool->store);
}

/* The next row, deformed and valid until the next call, or NULL at the end. */
TupleTableSlot *
spool_next(Spool *spool)
{
	/* A row from the file is allocated here, and freed by the next call. */
	MemoryContext caller = MemoryContextSwitchTo(spool->slot->tts_mcxt);
	bool found;

	CHECK_FOR_INTERRUPTS();
	tuplestore_select_read_pointer(spool->store, 0);
	found = tuplestore_gettupleslot(spool->store, true, false, spool->slot);
	MemoryContextSwitchTo(caller);
	if (!found)
		return NULL;
	slot_getallattrs(spool->slot);
	return spool->slot;
}

/* Fills a chunk from a spool. */
static bool
spool_stream_next(RowStream *stream, Chunk *chunk)
{
	Spool *spool = ((SpoolStream *) stream)->spool;

	chunk_reset(chunk);
	while (!chunk_is_full(chunk) && spool_next(spool) != NULL)
		chunk_add_copy(chunk, spool->slot);
	return chunk->nrows > 0;
}

/* Leaves the spool to its maker. */
static void
spool_stream_close(RowStream *stream)
{
	pfree(stream);
}

/* The spool's rows from the first, as chunks. */
RowStream *
spool_stream(Spool *spool)
{
	SpoolStream *stream = palloc(sizeof(SpoolStream));

	*stream = (SpoolStream){{spool_stream_next, spool_stream_close}, spool};
	spool_rewind(spool);
	return &stream->stream;
}

/* Removes all rows. */
void
spool_clear(Spool *spool)
{
	ExecClearTuple(spool->slot);
	tuplestore_clear(spool->store);
	spool->count = 0;
}

/* Empties a spool into another. Where their stores last equally long, those can change places. */
void
spool_move(Spool *from, Spool *into)
{
	spool_rewind(from);
	if (into->count == 0 && from->maker != NULL && from->maker == into->maker &&
	    GetMemoryChunkContext(from) == GetMemoryChunkContext(into))
	{
		Tuplestorestate *empty = into->store;

		into->store = from->store;
		into->count = from->count;
		from->store = empty;
	}
	while (spool_next(from) != NULL)
		spool_put(into, from->slot->tts_values, from->slot->tts_isnull);
	spool_clear(from);
}

/* Drops a store as an abort would. Ending it would flush its file, which fails on a full disk. */
static void
discard_store(const Spool *spool)
{
	ResourceOwnerRelease(spool->owner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
	ResourceOwnerRelease(spool->owner, RESOURCE_RELEASE_LOCKS, false, false);
	ResourceOwnerRelease(spool->owner, RESOURCE_RELEASE_AFTER_LOCKS, false, false);
	ResourceOwnerDelete(spool->owner);
	MemoryContextDelete(spool->memory);
}

/* Frees the rows and the file. Must be called before the spool's transaction commits. */
void
spool_free(Spool *spool)
{
	if (spool == NULL || spool->store == NULL)
		return;
	ExecClearTuple(spool->slot);
	if (spool->owner != NULL)
		discard_store(spool);
	else
		tuplestore_end(spool->store);
	spool->store = NULL;
}

/* Makes each spool readable by SQL under its name. */
QueryEnvironment *
spools_environment(const List *spools)
{
	QueryEnvironment *environment = create_queryEnv();
	ListCell *cell;

	foreach (cell, spools)
	{
		const Spool *spool = lfirst(cell);
		EphemeralNamedRelation relation = palloc0(sizeof(EphemeralNamedRelationData));

		relation->md.name = unconstify(char *, spool->name);
		relation->md.tupdesc = spool->desc;
		relation->md.enrtype = ENR_NAMED_TUPLESTORE;
		relation->md.enrtuples = (double) spool->count;
		relation->reldata = spool->store;
		register_ENR(environment, relation);
	}
	return environment;
}

/* A row type from pairs of a name and a type's OID, ended by NULL. */
TupleDesc
desc_of(const char *name, ...)
{
	List *names = NIL;
	List *types = NIL;
	TupleDesc desc;
	va_list args;

	va_start(args, name);
	for (; name != NULL; name = va_arg(args, const char *))
	{
		names = lappend(names, unconstify(char *, name));
		types = lappend_oid(types, va_arg(args, Oid));
	}
	va_end(args);
	desc = CreateTemplateTupleDesc(list_length(names));
	for (int i = 0; i < desc->natts; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), list_nth(names, i), list_nth_oid(types, i),
		                   -1, 0);
	return desc;
}
