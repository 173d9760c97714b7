/* A query's rows as a stream of chunks, through the executor and in its order. */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "optimizer/optimizer.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/compat.h"
#include "pg/expression.h"
#include "pg/query.h"
#include "pg/reshape.h"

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

/* Starts the executor, in memory that lasts as long as the stream. */
static void
start_query(QueryDesc *query)
{
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(query));

	ExecutorStart(query, 0);
	MemoryContextSwitchTo(caller);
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
	if (stream->query->estate == NULL)
		start_query(stream->query);
	executor_run(stream->query);
	PopActiveSnapshot();
	return chunk->nrows > 0;
}

/* Ends the query. */
static void
stream_close(RowStream *self)
{
	QueryDesc *query = ((QueryStream *) self)->query;

	if (query->estate != NULL)
	{
		ExecutorFinish(query);
		ExecutorEnd(query);
	}
	FreeQueryDesc(query);
}

/* A stream of a plan's rows under a snapshot. It starts when it is first read. */
static RowStream *
stream_of_plan(PlannedStmt *plan, const char *sql, Snapshot snapshot, const RowSet *only)
{
	QueryStream *stream = palloc0(sizeof(QueryStream));

	stream->stream = (RowStream){stream_next, stream_close};
	stream->receiver = *None_Receiver;
	stream->receiver.receiveSlot = receive_row;
	stream->receiver.mydest = DestTuplestore;
	stream->only = only;
	stream->paused = true;
	stream->query =
		CreateQueryDesc(plan, sql, snapshot, InvalidSnapshot, &stream->receiver, NULL, NULL, 0);
	return &stream->stream;
}

/* Opens a query. It is not run in parallel, which would shuffle its rows and forbid our writes. */
static RowStream *
open_stream(const char *sql, const RowSet *only, bool reshapes)
{
	Query *query;
	RowStream *stream;

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	query = linitial(query_analyze(sql, NULL, NULL));
	if (reshapes)
		query_reshape(query);
	stream = stream_of_plan(pg_plan_query(query, sql, 0, NULL), sql, GetActiveSnapshot(), only);
	PopActiveSnapshot();
	return stream;
}

RowStream *
query_stream(const char *sql, const RowSet *only)
{
	return open_stream(sql, only, false);
}

RowStream *
query_stream_reshaped(const char *sql)
{
	return open_stream(sql, NULL, true);
}

/* Is a plan nothing but scans of whole tables, with expressions that always give the same? */
static bool
is_repeatable(const Plan *plan)
{
	bool repeatable = (IsA(plan, SeqScan) || IsA(plan, Append)) &&
	                  !contain_mutable_functions((Node *) plan->qual) &&
	                  !contain_mutable_functions((Node *) plan->targetlist);
	ListCell *cell;

	foreach (cell, IsA(plan, Append) ? ((const Append *) plan)->appendplans : NIL)
		repeatable = repeatable && is_repeatable(lfirst(cell));
	return repeatable;
}

/*
 * Under one snapshot, and with scans that start at a table's first page, such a plan repeats
 * itself.
 */
RowStream *
query_stream_again(const RowStream *stream)
{
	const QueryDesc *query = ((const QueryStream *) stream)->query;

	if (synchronize_seqscans || query->plannedstmt->subplans != NIL ||
	    !is_repeatable(query->plannedstmt->planTree))
		return NULL;
	return stream_of_plan(query->plannedstmt, query->sourceText, query->snapshot, NULL);
}

/* The plan's estimate of a stream's rows, and of their bytes together. */
double
query_stream_rows(const RowStream *stream, double *bytes)
{
	const Plan *plan = ((const QueryStream *) stream)->query->plannedstmt->planTree;

	*bytes = plan->plan_rows * plan->plan_width;
	return plan->plan_rows;
}

/* Analyzes one statement, and returns the queries that it is rewritten to. */
List *
query_analyze(const char *sql, ParamListInfo parameters, QueryEnvironment *environment)
{
	RawStmt *parsed = linitial(pg_parse_query(sql));

	if (parameters == NULL)
		return pg_analyze_and_rewrite_fixedparams(parsed, sql, NULL, 0, environment);
	return pg_analyze_and_rewrite_withcb(parsed, sql, parameters->parserSetup,
	                                     parameters->parserSetupArg, environment);
}

/* Plans one statement, on a table without rules. */
PlannedStmt *
query_plan(const char *sql, QueryEnvironment *environment)
{
	return pg_plan_query(linitial(query_analyze(sql, NULL, environment)), sql, 0, NULL);
}

/*
 * The relations that a query reads. Only its plan has the partitions, but Citus's lacks the tables.
 */
List *
query_relations(const char *sql)
{
	List *named;
	List *others;
	bool has_policies;

	extract_query_dependencies(linitial(query_analyze(sql, NULL, NULL)), &named, &others,
	                           &has_policies);
	return list_concat_unique_oid(named, query_plan(sql, NULL)->relationOids);
}
