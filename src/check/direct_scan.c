/* Counting straight from a table's pages. */
#include "postgres.h"

#include "access/heapam.h"
#include "access/parallel.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "parser/parser.h"
#include "parser/parsetree.h"
#include "storage/bufmgr.h"
#include "tcop/tcopprot.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "check/direct_scan.h"
#include "check/tally.h"
#include "pg/chunk.h"
#include "pg/citus.h"
#include "pg/compat.h"
#include "pg/relation.h"

#define KEY_JOB 1
#define KEY_LIST 2
#define KEY_SCAN 3

/* One check of the job, in shared memory. */
typedef struct SharedCount
{
	int index; /* in the list */
	pg_atomic_uint64 failed;
} SharedCount;

typedef struct Job
{
	Oid relid;
	int nchecks;
	SharedCount checks[FLEXIBLE_ARRAY_MEMBER];
} Job;

/* How a column is stored. */
typedef struct Storage
{
	int16 length;
	char alignment;
	bool by_value;
} Storage;

/* The rows of one page that wait to be judged. */
typedef struct Batch
{
	Tally *tally;
	int64 *counts;
	TupleDesc desc;
	Storage *storage;
	int needed; /* columns, from the first */
	Chunk *rows;
	Buffer page; /* pinned for them */
} Batch;

extern PGDLLEXPORT void winnow_direct_scan_worker(dsm_segment *segment, shm_toc *toc);

/*
 * Splits a tuple into its first columns. Nearly all text has a header of one byte, and no padding.
 */
static inline void
deform(const Batch *batch, HeapTuple tuple, Datum *values, bool *nulls)
{
	const bits8 *present = HeapTupleHasNulls(tuple) ? tuple->t_data->t_bits : NULL;
	char *data = (char *) tuple->t_data + tuple->t_data->t_hoff;
	const Storage *storage = batch->storage;
	int needed = batch->needed;
	uintptr_t offset = 0;

	if (unlikely((int) HeapTupleHeaderGetNatts(tuple->t_data) < needed))
	{
		heap_deform_tuple(tuple, batch->desc, values, nulls);
		return;
	}
	for (int i = 0; i < needed; i++)
	{
		nulls[i] = present != NULL && att_isnull(i, present);
		if (nulls[i])
			continue;
		if (likely(storage[i].length == -1 && VARATT_IS_SHORT(data + offset) &&
		           !VARATT_IS_EXTERNAL(data + offset)))
		{
			values[i] = PointerGetDatum(data + offset);
			offset += VARSIZE_SHORT(data + offset);
			continue;
		}
		offset = att_align_pointer(offset, storage[i].alignment, storage[i].length, data + offset);
		values[i] = fetch_att(data + offset, storage[i].by_value, storage[i].length);
		offset = att_addlength_pointer(offset, storage[i].length, data + offset);
	}
}

/* Judges the waiting rows, and lets their page go. */
static void
flush(Batch *batch)
{
	tally_chunk(batch->tally, batch->rows, batch->counts);
	if (BufferIsValid(batch->page))
		ReleaseBuffer(batch->page);
	batch->page = InvalidBuffer;
}

/* Compiles the job's checks for a table's columns. A dropped one has no name. */
static Batch
prepare_batch(const Job *job, Jsonb *list, TupleDesc desc)
{
	Batch batch = {.desc = desc, .rows = chunk_create(desc)};
	Oid *types = palloc(sizeof(Oid) * desc->natts);
	List *names = NIL;
	List *checks = NIL;

	batch.storage = palloc(sizeof(Storage) * desc->natts);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);

		batch.storage[i] = (Storage){attr->attlen, attr->attalign, attr->attbyval};
		types[i] = attr->atttypid;
		names = lappend(names, attr->attisdropped ? "" : NameStr(attr->attname));
	}
	for (int i = 0; i < job->nchecks; i++)
		checks = lappend(checks, check_from_json(list, job->checks[i].index));
	batch.tally = tally_create(checks, names, types);
	batch.needed = tally_columns_needed(batch.tally);
	batch.counts = palloc0(sizeof(int64) * job->nchecks);
	return batch;
}

/*
 * Counts the rows of a scan. One with a value out of line is judged at once, as that may be large.
 */
static void
count_rows(Job *job, Jsonb *list, TableScanDesc scan)
{
	Batch batch = prepare_batch(job, list, RelationGetDescr(scan->rs_rd));
	Chunk *rows = batch.rows;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		if (((HeapScanDesc) scan)->rs_cbuf != batch.page)
		{
			flush(&batch);
			batch.page = ((HeapScanDesc) scan)->rs_cbuf;
			IncrBufferRefCount(batch.page);
		}
		deform(&batch, tuple, chunk_values(rows, rows->nrows), chunk_nulls(rows, rows->nrows));
		if (++rows->nrows == CHUNK_ROWS || HeapTupleHasExternal(tuple))
			flush(&batch);
	}
	flush(&batch);
	table_endscan(scan);
	for (int i = 0; i < job->nchecks; i++)
		pg_atomic_fetch_add_u64(&job->checks[i].failed, batch.counts[i]);
}

/* Takes part in a parallel scan. */
void
winnow_direct_scan_worker(dsm_segment *segment, shm_toc *toc)
{
	Job *job = shm_toc_lookup(toc, KEY_JOB, false);
	Relation table = table_open(job->relid, AccessShareLock);

	count_rows(job, shm_toc_lookup(toc, KEY_LIST, false),
	           table_beginscan_parallel(table, shm_toc_lookup(toc, KEY_SCAN, false)));
	table_close(table, NoLock);
}

/* Notes the counts of a job that is done. */
static void
collect(Job *job, int64 *failed)
{
	for (int i = 0; i < job->nchecks; i++)
		failed[job->checks[i].index] = (int64) pg_atomic_read_u64(&job->checks[i].failed);
}

/* Makes room in shared memory. */
static void *
share(ParallelContext *parallel, uint64 key, Size size)
{
	void *space = shm_toc_allocate(parallel->toc, size);

	shm_toc_insert(parallel->toc, key, space);
	return space;
}

/* Runs a job with as many of these workers as can be had. */
static void
run_in_parallel(Relation table, const Job *job, Size job_size, Jsonb *list, int workers,
                int64 *failed)
{
	Size scan_size = table_parallelscan_estimate(table, GetActiveSnapshot());
	ParallelContext *parallel;
	Job *shared;

	EnterParallelMode();
	parallel = CreateParallelContext("$libdir/pg_winnow", "winnow_direct_scan_worker", workers);
	shm_toc_estimate_chunk(&parallel->estimator, job_size);
	shm_toc_estimate_chunk(&parallel->estimator, VARSIZE(list));
	shm_toc_estimate_chunk(&parallel->estimator, scan_size);
	shm_toc_estimate_keys(&parallel->estimator, 3);
	InitializeParallelDSM(parallel);
	shared = memcpy(share(parallel, KEY_JOB, job_size), job, job_size);
	memcpy(share(parallel, KEY_LIST, VARSIZE(list)), list, VARSIZE(list));
	table_parallelscan_initialize(table, share(parallel, KEY_SCAN, scan_size), GetActiveSnapshot());
	LaunchParallelWorkers(parallel);
	winnow_direct_scan_worker(parallel->seg, parallel->toc);
	WaitForParallelWorkersToFinish(parallel);
	collect(shared, failed);
	DestroyParallelContext(parallel);
	ExitParallelMode();
}

/* The workers that a plan has, if it counts all rows of this table and no more; else -1. */
static int
planned_workers(const PlannedStmt *statement, Oid relid)
{
	const Plan *plan = statement->planTree;
	int workers = 0;

	for (; IsA(plan, Agg) || IsA(plan, Gather); plan = plan->lefttree)
		if (IsA(plan, Gather))
			workers = ((const Gather *) plan)->num_workers;
	if (!IsA(plan, SeqScan) || plan->qual != NIL ||
	    rt_fetch(((const Scan *) plan)->scanrelid, statement->rtable)->relid != relid)
		return -1;
	return plan->parallel_aware ? workers : 0;
}

/* Are a table's values all in its heap? */
static bool
is_plain_heap(Relation table)
{
	for (int i = 0; i < RelationGetNumberOfAttributes(table); i++)
		if (TupleDescAttr(RelationGetDescr(table), i)->attgenerated == 'v')
			return false;
	return table->rd_rel->relam == HEAP_TABLE_AM_OID && RelationIsScannable(table) &&
	       !citus_has_table(RelationGetRelid(table));
}

/* Plans a query, and has the executor check its privileges. */
static PlannedStmt *
plan_permitted(const char *query)
{
	RawStmt *parsed = linitial_node(RawStmt, raw_parser(query, RAW_PARSE_DEFAULT));
	List *analyzed = pg_analyze_and_rewrite_fixedparams(parsed, query, (Oid[]){JSONBOID}, 1, NULL);
	PlannedStmt *plan =
		pg_plan_query(linitial_node(Query, analyzed), query, CURSOR_OPT_PARALLEL_OK, NULL);
	QueryDesc *trial = CreateQueryDesc(plan, query, GetActiveSnapshot(), InvalidSnapshot,
	                                   None_Receiver, NULL, NULL, 0);

	ExecutorStart(trial, EXEC_FLAG_EXPLAIN_ONLY);
	ExecutorEnd(trial);
	FreeQueryDesc(trial);
	return plan;
}

/* Counts straight from the table, if that is all the query would do; see the header. */
bool
direct_scan(Oid relid, const char *query, Jsonb *list, const List *indexes, int64 *failed)
{
	Relation table = table_open(relid, AccessShareLock);
	int workers = is_plain_heap(table) ? planned_workers(plan_permitted(query), relid) : -1;
	Size size = offsetof(Job, checks) + sizeof(SharedCount) * list_length(indexes);
	Job *job = palloc(size);

	*job = (Job){relid, list_length(indexes)};
	for (int i = 0; i < job->nchecks; i++)
	{
		job->checks[i].index = list_nth_int(indexes, i);
		pg_atomic_init_u64(&job->checks[i].failed, 0);
	}
	if (workers > 0)
		run_in_parallel(table, job, size, list, workers, failed);
	else if (workers == 0)
	{
		count_rows(job, list, table_beginscan(table, GetActiveSnapshot(), 0, NULL));
		collect(job, failed);
	}
	table_close(table, NoLock);
	return workers >= 0;
}
