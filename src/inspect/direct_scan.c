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
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "inspect/direct_scan.h"
#include "inspect/tally.h"
#include "pg/chunk.h"
#include "pg/citus.h"
#include "pg/compat.h"
#include "pg/relation.h"

#define KEY_JOB 1
#define KEY_LIST 2
#define KEY_TABLES 3
#define KEY_SCANS 4

/* One check of the job, in shared memory. */
typedef struct SharedCount
{
	int index; /* in the list */
	pg_atomic_uint64 failed;
} SharedCount;

typedef struct Job
{
	int ntables;
	Size scan_size; /* of each table's shared scan */
	int nchecks;
	SharedCount checks[FLEXIBLE_ARRAY_MEMBER];
} Job;

/* The rows of one page that wait to be checked. */
typedef struct Batch
{
	Tally *tally;
	int64 *counts;
	TupleDesc desc;
	Chunk *rows;
	Buffer page; /* pinned for them */
} Batch;

extern PGDLLEXPORT void winnow_direct_scan_worker(dsm_segment *segment, shm_toc *toc);

/* Checks the waiting rows, and lets their page go. */
static void
flush(Batch *batch)
{
	tally_chunk(batch->tally, batch->rows, batch->counts);
	if (BufferIsValid(batch->page))
		ReleaseBuffer(batch->page);
	batch->page = InvalidBuffer;
}

/* Compiles the job's checks for a table's columns. A dropped one has no name. */
static void
compile_checks(Batch *batch, const Job *job, Jsonb *list, TupleDesc desc)
{
	Oid *types = palloc(sizeof(Oid) * desc->natts);
	List *names = NIL;
	List *checks = NIL;

	batch->rows = chunk_create(desc);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(batch->rows->desc, i);

		types[i] = attr->atttypid;
		names = lappend(names, attr->attisdropped ? "" : NameStr(attr->attname));
	}
	for (int i = 0; i < job->nchecks; i++)
		checks = lappend(checks, check_from_json(list, job->checks[i].index));
	batch->tally = tally_create(checks, names, types);
}

/* Prepares for a table. Partitions mostly have the same columns, and then share compiled checks. */
static void
turn_to(Batch *batch, const Job *job, Jsonb *list, TupleDesc desc)
{
	if (batch->rows == NULL || !desc_matches(batch->rows->desc, desc))
		compile_checks(batch, job, list, desc);
	batch->desc = desc;
}

/*
 * Counts the rows of a scan. One with a value out of line is checked at once, as that may be large.
 */
static void
count_rows(Batch *batch, TableScanDesc scan)
{
	Chunk *rows = batch->rows;
	HeapTuple tuple;

	while ((tuple = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		if (((HeapScanDesc) scan)->rs_cbuf != batch->page)
		{
			flush(batch);
			batch->page = ((HeapScanDesc) scan)->rs_cbuf;
			IncrBufferRefCount(batch->page);
		}
		heap_deform_tuple(tuple, batch->desc, chunk_values(rows, rows->nrows),
		                  chunk_nulls(rows, rows->nrows));
		if (++rows->nrows == CHUNK_ROWS || HeapTupleHasExternal(tuple))
			flush(batch);
	}
	flush(batch);
	table_endscan(scan);
}

/* The shared scan of one of a job's tables. */
static ParallelTableScanDesc
shared_scan(const Job *job, shm_toc *toc, int table)
{
	return (ParallelTableScanDesc) ((char *) shm_toc_lookup(toc, KEY_SCANS, false) +
	                                job->scan_size * table);
}

/* Takes part in the scan of each table in turn. */
void
winnow_direct_scan_worker(dsm_segment *segment, shm_toc *toc)
{
	Job *job = shm_toc_lookup(toc, KEY_JOB, false);
	const Oid *tables = shm_toc_lookup(toc, KEY_TABLES, false);
	Batch batch = {.counts = palloc0(sizeof(int64) * job->nchecks)};

	for (int i = 0; i < job->ntables; i++)
	{
		Relation table = table_open(tables[i], AccessShareLock);

		turn_to(&batch, job, shm_toc_lookup(toc, KEY_LIST, false), RelationGetDescr(table));
		count_rows(&batch, table_beginscan_parallel(table, shared_scan(job, toc, i)));
		table_close(table, NoLock);
	}
	for (int i = 0; i < job->nchecks; i++)
		pg_atomic_fetch_add_u64(&job->checks[i].failed, batch.counts[i]);
}

/* Makes room in shared memory. */
static void *
share(ParallelContext *parallel, uint64 key, Size size)
{
	void *space = shm_toc_allocate(parallel->toc, size);

	shm_toc_insert(parallel->toc, key, space);
	return space;
}

/* Lays a job out in shared memory, and returns it. All heaps' scans are of one size. */
static Job *
share_job(ParallelContext *parallel, const List *tables, Jsonb *list, const List *indexes)
{
	Size job_size = offsetof(Job, checks) + sizeof(SharedCount) * list_length(indexes);
	Size scan_size = MAXALIGN(table_parallelscan_estimate(linitial(tables), GetActiveSnapshot()));
	int ntables = list_length(tables);
	Oid *relids;
	Job *job;

	shm_toc_estimate_chunk(&parallel->estimator, job_size);
	shm_toc_estimate_chunk(&parallel->estimator, VARSIZE(list));
	shm_toc_estimate_chunk(&parallel->estimator, sizeof(Oid) * ntables);
	shm_toc_estimate_chunk(&parallel->estimator, scan_size * ntables);
	shm_toc_estimate_keys(&parallel->estimator, 4);
	InitializeParallelDSM(parallel);
	job = share(parallel, KEY_JOB, job_size);
	*job = (Job){ntables, scan_size, list_length(indexes)};
	for (int i = 0; i < job->nchecks; i++)
	{
		job->checks[i].index = list_nth_int(indexes, i);
		pg_atomic_init_u64(&job->checks[i].failed, 0);
	}
	memcpy(share(parallel, KEY_LIST, VARSIZE(list)), list, VARSIZE(list));
	relids = share(parallel, KEY_TABLES, sizeof(Oid) * ntables);
	share(parallel, KEY_SCANS, scan_size * ntables);
	for (int i = 0; i < ntables; i++)
	{
		Relation table = list_nth(tables, i);

		relids[i] = RelationGetRelid(table);
		table_parallelscan_initialize(table, shared_scan(job, parallel->toc, i),
		                              GetActiveSnapshot());
	}
	return job;
}

/* Counts some open tables' rows, with as many of these workers as can be had. */
static void
count_tables(const List *tables, Jsonb *list, const List *indexes, int workers, int64 *failed)
{
	ParallelContext *parallel;
	Job *job;

	EnterParallelMode();
	parallel = CreateParallelContext("$libdir/pg_winnow", "winnow_direct_scan_worker", workers);
	job = share_job(parallel, tables, list, indexes);
	LaunchParallelWorkers(parallel);
	winnow_direct_scan_worker(parallel->seg, parallel->toc);
	WaitForParallelWorkersToFinish(parallel);
	for (int i = 0; i < job->nchecks; i++)
		failed[job->checks[i].index] = (int64) pg_atomic_read_u64(&job->checks[i].failed);
	DestroyParallelContext(parallel);
	ExitParallelMode();
}

/* The tables of a plan that counts all their rows and does no more, else NIL; and its workers. */
static List *
planned_tables(const PlannedStmt *statement, int *workers)
{
	Plan *plan = statement->planTree;
	List *relids = NIL;
	ListCell *cell;

	for (; IsA(plan, Agg) || IsA(plan, Gather); plan = plan->lefttree)
		if (IsA(plan, Gather))
			*workers = ((const Gather *) plan)->num_workers;
	foreach (cell, IsA(plan, Append) ? ((Append *) plan)->appendplans : list_make1(plan))
	{
		const Scan *scan = lfirst(cell);

		if (!IsA(scan, SeqScan) || scan->plan.qual != NIL)
			return NIL;
		relids = lappend_oid(relids, rt_fetch(scan->scanrelid, statement->rtable)->relid);
	}
	return relids;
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

/* Counts straight from the pages, if that is all the query would do; see the header. */
bool
direct_scan(Oid relid, const char *query, Jsonb *list, const List *indexes, int64 *failed)
{
	int workers = 0;
	List *tables = NIL;
	bool is_direct;
	ListCell *cell;

	/* A view's columns need not be those of the table that it reads. */
	if (get_rel_relkind(relid) == RELKIND_VIEW || citus_has_table(relid))
		return false;
	foreach (cell, planned_tables(plan_permitted(query), &workers))
		tables = lappend(tables, table_open(lfirst_oid(cell), AccessShareLock));
	is_direct = tables != NIL;
	foreach (cell, tables)
		is_direct = is_direct && is_plain_heap(lfirst(cell));
	if (is_direct)
		count_tables(tables, list, indexes, workers, failed);
	foreach (cell, tables)
		table_close(lfirst(cell), NoLock);
	return is_direct;
}
