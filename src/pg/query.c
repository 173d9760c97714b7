/* A query's rows as a stream of chunks, through the executor and in its order. */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/query.h"

typedef struct QueryStream
{
	RowStream stream;
	DestReceiver receiver;
	QueryDesc *query;
	const RowSet *only;
	Chunk *chunk;
	bool paused; /* on a full chunk, not at the end */
} QueryStream;

/* Adds a row to the chunk, and pauses the query when that is full. */
static bool
receive_row(TupleTableSlot *slot, DestReceiver *self)
{
	QueryStream *stream = (QueryStream *) ((char *) self - offsetof(QueryStream, receiver));
	bool isnull;

	if (stream->only != NULL &&
	    !rowset_has(stream->only,
	                DatumGetInt64(slot_getattr(slot, slot->tts_tupleDescriptor->natts, &isnull))))
		return true;
	chunk_add_copy(stream->chunk, slot);
	stream->paused = chunk_is_full(stream->chunk);
	return !stream->paused;
}

/* Fills a chunk. */
static bool
stream_next(RowStream *self, Chunk *chunk)
{
	QueryStream *stream = (QueryStream *) self;

	chunk_reset(chunk);
	if (!stream->paused)
		return false;
	stream->chunk = chunk;
	stream->paused = false;
	PushActiveSnapshot(stream->query->snapshot);
	executor_run(stream->query);
	PopActiveSnapshot();
	return chunk->nrows > 0;
}

/* Ends the query. */
static void
stream_close(RowStream *self)
{
	QueryDesc *query = ((QueryStream *) self)->query;

	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
}

/* Starts a query. It is not run in parallel, which would shuffle its rows and forbid our writes. */
RowStream *
query_stream(const char *sql, const RowSet *only)
{
	QueryStream *stream = palloc0(sizeof(QueryStream));
	PlannedStmt *plan;

	stream->stream = (RowStream){stream_next, stream_close};
	stream->receiver = *None_Receiver;
	stream->receiver.receiveSlot = receive_row;
	stream->receiver.mydest = DestTuplestore;
	stream->only = only;
	stream->paused = true;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	plan = query_plan(sql, NULL);
	stream->query = CreateQueryDesc(plan, sql, GetActiveSnapshot(), InvalidSnapshot,
	                                &stream->receiver, NULL, NULL, 0);
	ExecutorStart(stream->query, 0);
	PopActiveSnapshot();
	return &stream->stream;
}

/* Plans one statement, on a table without rules. */
PlannedStmt *
query_plan(const char *sql, QueryEnvironment *environment)
{
	List *queries = pg_analyze_and_rewrite_fixedparams(linitial(pg_parse_query(sql)), sql, NULL, 0,
	                                                   environment);

	return pg_plan_query(linitial(queries), sql, 0, NULL);
}
