/* Appending whole pages to an unlogged table. */
#include "postgres.h"

#include "access/heaptoast.h"
#include "access/toast_compression.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "storage/predicate.h"
#include "storage/smgr.h"
#include "utils/rel.h"

#include "pg/pager.h"

/* What direct I/O asks of a buffer. */
#define PAGE_ALIGNMENT 4096

struct Pager
{
	Relation table;
	CommandId command;
	Page page;
	char room[BLCKSZ + PAGE_ALIGNMENT];
};

/* Starts with an empty page. */
Pager *
pager_open(Relation table)
{
	Pager *pager;

	if (table->rd_rel->relpersistence != RELPERSISTENCE_UNLOGGED || table->rd_rel->relhasindex ||
	    table->trigdesc != NULL)
		return NULL;
	pager = palloc(sizeof(Pager));
	pager->table = table;
	pager->command = GetCurrentCommandId(true);
	pager->page = (Page) TYPEALIGN(PAGE_ALIGNMENT, pager->room);
	PageInit(pager->page, BLCKSZ, 0);
	return pager;
}

/* Writes the page at the table's end. Only now can its rows be told their addresses. */
static void
append_page(Pager *pager)
{
	Page page = pager->page;
	OffsetNumber count = PageGetMaxOffsetNumber(page);
	BlockNumber block;

	CheckForSerializableConflictIn(pager->table, NULL, InvalidBlockNumber);
	LockRelationForExtension(pager->table, ExclusiveLock);
	block = RelationGetNumberOfBlocks(pager->table);
	for (OffsetNumber item = FirstOffsetNumber; item <= count; item++)
		ItemPointerSet(&((HeapTupleHeader) PageGetItem(page, PageGetItemId(page, item)))->t_ctid,
		               block, item);
	PageSetChecksumInplace(page, block);
	smgrextend(RelationGetSmgr(pager->table), MAIN_FORKNUM, block, page, false);
	UnlockRelationForExtension(pager->table, ExclusiveLock);
	pgstat_count_heap_insert(pager->table, count);
	PageInit(page, BLCKSZ, 0);
}

/* Marks a stored row as inserted by this command, as heap_insert does. */
static void
stamp(const Pager *pager, HeapTupleHeader row)
{
	row->t_infomask = (row->t_infomask & ~HEAP_XACT_MASK) | HEAP_XMAX_INVALID;
	row->t_infomask2 &= ~HEAP2_XACT_MASK;
	HeapTupleHeaderSetXmin(row, GetCurrentTransactionId());
	HeapTupleHeaderSetCmin(row, pager->command);
	HeapTupleHeaderSetXmax(row, InvalidTransactionId);
}

/* Toasts a row, with lz4 if the server has it: pglz would take as long as all the rest of a run. */
static HeapTuple
toast_quickly(Relation table, HeapTuple tuple)
{
	int method = default_toast_compression;
	HeapTuple volatile toasted = NULL;

#ifdef USE_LZ4
	default_toast_compression = TOAST_LZ4_COMPRESSION;
#endif
	PG_TRY();
	{
		toasted = heap_toast_insert_or_update(table, tuple, NULL, 0);
	}
	PG_FINALLY();
	{
		default_toast_compression = method;
	}
	PG_END_TRY();
	return toasted;
}

/* Adds a row. Toasting a long one allocates in the current memory context. */
void
pager_put(Pager *pager, HeapTuple tuple)
{
	Page page = pager->page;
	OffsetNumber item;

	if (HeapTupleHasExternal(tuple) || tuple->t_len > TOAST_TUPLE_THRESHOLD)
		tuple = toast_quickly(pager->table, tuple);
	if (MAXALIGN(tuple->t_len) > MaxHeapTupleSize)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("a row of %u bytes does not fit a page of %s", tuple->t_len,
		               RelationGetRelationName(pager->table)));
	if (MAXALIGN(tuple->t_len) > PageGetHeapFreeSpace(page))
		append_page(pager);
	item =
		PageAddItem(page, (char *) tuple->t_data, tuple->t_len, InvalidOffsetNumber, false, true);
	if (item == InvalidOffsetNumber)
		elog(ERROR, "could not add a row to a page");
	stamp(pager, (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, item)));
}

/* Writes the last page. */
void
pager_close(Pager *pager)
{
	if (!PageIsEmpty(pager->page))
		append_page(pager);
}
