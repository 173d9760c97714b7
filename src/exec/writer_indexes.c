/* Index entries that wait for the end of a writer's statement. */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "exec/writer_indexes.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/wal.h"

/* A statement with fewer rows gains nothing by sorting. */
#define FEWEST_ROWS 200

/* So many of a batch's rows show whether they come in an index's order. */
#define SAMPLED_ROWS 16

typedef struct LateIndex
{
	Relation index;
	IndexInfo *info;
	SortSupportData first_column;
	NullableDatum middle;    /* that column in the middle of the last batch */
	ExprState *predicate;    /* of a partial index */
	TupleTableSlot *entry;   /* the index's columns, and the row's TID */
	Tuplesortstate *entries; /* NULL for as long as the rows come in order */
} LateIndex;

struct LateIndexes
{
	Relation table;
	EState *estate;
	MemoryContext memory;
	List *sorted; /* of LateIndex */
	List *built;  /* of OIDs */
	int64 nrows;
};

/* The operator that puts a column's values in the index's order. */
static Oid
ordering_operator(Relation index, int column)
{
	Oid type = index->rd_opcintype[column];

	return get_opfamily_member(index->rd_opfamily[column], type, type,
	                           index->rd_indoption[column] & INDOPTION_DESC
	                               ? BTGreaterStrategyNumber
	                               : BTLessStrategyNumber);
}

/* The order is only for speed. Text sorts several times faster by its bytes, and nearly alike. */
static Oid
sorting_collation(Relation index, int column)
{
	return OidIsValid(index->rd_indcollation[column]) ? C_COLLATION_OID : InvalidOid;
}

/* The types that an index's columns have before it stores them, and the row's TID. */
static TupleDesc
entry_columns(Relation table, const IndexInfo *info)
{
	TupleDesc desc = CreateTemplateTupleDesc(info->ii_NumIndexAttrs + 1);
	int nexpressions = 0;

	for (AttrNumber i = 1; i < (AttrNumber) desc->natts; i++)
		if (info->ii_IndexAttrNumbers[i - 1] != InvalidAttrNumber)
			TupleDescCopyEntry(desc, i, RelationGetDescr(table), info->ii_IndexAttrNumbers[i - 1]);
		else
			TupleDescInitEntry(desc, i, NULL,
			                   exprType(list_nth(info->ii_Expressions, nexpressions++)), -1, 0);
	TupleDescInitEntry(desc, (AttrNumber) desc->natts, NULL, TIDOID, -1, 0);
	return desc;
}

static LateIndex *
late_index_create(const LateIndexes *indexes, Relation index, IndexInfo *info)
{
	LateIndex *late = palloc(sizeof(LateIndex));
	TupleDesc desc = entry_columns(indexes->table, info);

	*late = (LateIndex){.index = index,
	                    .info = info,
	                    .middle.isnull = true,
	                    .entry = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual),
	                    .first_column = {.ssup_cxt = CurrentMemoryContext,
	                                     .ssup_collation = sorting_collation(index, 0)}};
	PrepareSortSupportFromOrderingOp(ordering_operator(index, 0), &late->first_column);
	return late;
}

LateIndexes *
late_indexes_create(ResultRelInfo *result, EState *estate, bool builds)
{
	LateIndexes *indexes = palloc(sizeof(LateIndexes));

	*indexes = (LateIndexes){
		.table = result->ri_RelationDesc, .estate = estate, .memory = CurrentMemoryContext};
	for (int i = 0; i < result->ri_NumIndices; i++)
	{
		Relation index = result->ri_IndexRelationDescs[i];
		IndexInfo *info = result->ri_IndexRelationInfo[i];

		if (!index->rd_index->indisvalid || !index->rd_index->indimmediate ||
		    index->rd_index->indisexclusion)
			continue;
		if (builds)
		{
			indexes->built = lappend_oid(indexes->built, RelationGetRelid(index));
			info->ii_ReadyForInserts = false;
		}
		else if (index->rd_rel->relam == BTREE_AM_OID)
			indexes->sorted = lappend(indexes->sorted, late_index_create(indexes, index, info));
	}
	return indexes;
}

/* Is a row one that an index covers? Its expressions may fail for any other. */
static bool
covers_row(const LateIndexes *indexes, const LateIndex *late, TupleTableSlot *row)
{
	ExprContext *context = GetPerTupleExprContext(indexes->estate);

	context->ecxt_scantuple = row;
	return ExecQual(late->predicate, context);
}

static NullableDatum
first_key(const LateIndexes *indexes, const LateIndex *late, TupleTableSlot *row)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	GetPerTupleExprContext(indexes->estate)->ecxt_scantuple = row;
	FormIndexDatum(late->info, row, indexes->estate, values, nulls);
	return (NullableDatum){values[0], nulls[0]};
}

static bool
rises(LateIndex *late, NullableDatum from, NullableDatum to)
{
	return ApplySortComparator(from.value, from.isnull, to.value, to.isnull, &late->first_column) <
	       0;
}

/*
 * Do most of a sample of rows rise in an index's first column, and on from the last batch? Values
 * that start again, as each customer's dates do, would go all over the index.
 */
static bool
come_in_order(const LateIndexes *indexes, LateIndex *late, TupleTableSlot **rows, int count)
{
	const FormData_pg_attribute *first = TupleDescAttr(late->entry->tts_tupleDescriptor, 0);
	NullableDatum middle = first_key(indexes, late, rows[count / 2]);
	int step = Max(count / SAMPLED_ROWS, 1);
	int falls = 0;
	MemoryContext caller;

	if (middle.isnull || (!late->middle.isnull && !rises(late, late->middle, middle)))
		return false;
	if (!late->middle.isnull && !first->attbyval)
		pfree(DatumGetPointer(late->middle.value));
	caller = MemoryContextSwitchTo(indexes->memory);
	late->middle = (NullableDatum){datumCopy(middle.value, first->attbyval, first->attlen), false};
	MemoryContextSwitchTo(caller);
	for (int i = step; i < count; i += step)
		falls += !rises(late, first_key(indexes, late, rows[i - step]),
		                first_key(indexes, late, rows[i]));
	return falls <= SAMPLED_ROWS / 4;
}

static void
begin_sorting(const LateIndexes *indexes, LateIndex *late)
{
	MemoryContext caller = MemoryContextSwitchTo(indexes->memory);
	int nkeys = late->info->ii_NumIndexKeyAttrs;
	AttrNumber columns[INDEX_MAX_KEYS + 1];
	Oid operators[INDEX_MAX_KEYS + 1];
	Oid collations[INDEX_MAX_KEYS + 1] = {InvalidOid};
	bool nulls_first[INDEX_MAX_KEYS + 1] = {false};
	TupleDesc desc = late->entry->tts_tupleDescriptor;

	for (int i = 0; i < nkeys; i++)
	{
		columns[i] = (AttrNumber) (i + 1);
		operators[i] = ordering_operator(late->index, i);
		collations[i] = sorting_collation(late->index, i);
		nulls_first[i] = (late->index->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0;
	}
	columns[nkeys] = (AttrNumber) desc->natts;
	operators[nkeys] = TIDLessOperator;
	late->entries = tuplesort_begin_heap(
		desc, nkeys + 1, columns, operators, collations, nulls_first,
		Max(maintenance_work_mem / Max(list_length(indexes->sorted), 1), 64), NULL, TUPLESORT_NONE);
	late->predicate = ExecPrepareQual(late->info->ii_Predicate, indexes->estate);
	late->info->ii_ReadyForInserts = false;
	MemoryContextSwitchTo(caller);
}

static void
add_entry(const LateIndexes *indexes, const LateIndex *late, TupleTableSlot *row)
{
	TupleTableSlot *entry = ExecClearTuple(late->entry);
	int last = late->info->ii_NumIndexAttrs;

	if (!covers_row(indexes, late, row))
		return;
	FormIndexDatum(late->info, row, indexes->estate, entry->tts_values, entry->tts_isnull);
	entry->tts_values[last] = PointerGetDatum(&row->tts_tid);
	entry->tts_isnull[last] = false;
	tuplesort_puttupleslot(late->entries, ExecStoreVirtualTuple(entry));
}

/* A partial index is not sampled, as it may cover none of a sample. */
void
late_indexes_add(LateIndexes *indexes, TupleTableSlot **rows, int count)
{
	ListCell *cell;

	indexes->nrows += count;
	foreach (cell, indexes->nrows > FEWEST_ROWS ? indexes->sorted : NIL)
	{
		LateIndex *late = lfirst(cell);

		if (late->entries == NULL && count > 0 &&
		    (late->info->ii_Predicate != NIL || !come_in_order(indexes, late, rows, count)))
			begin_sorting(indexes, late);
		for (int i = 0; late->entries != NULL && i < count; i++)
			add_entry(indexes, late, rows[i]);
	}
}

static void
insert_entries(Relation table, const LateIndex *late)
{
	TupleTableSlot *entry =
		MakeSingleTupleTableSlot(late->entry->tts_tupleDescriptor, &TTSOpsMinimalTuple);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow index entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	tuplesort_performsort(late->entries);
	for (; tuplesort_gettupleslot(late->entries, true, false, entry, NULL);
	     MemoryContextReset(scratch))
	{
		CHECK_FOR_INTERRUPTS();
		slot_getallattrs(entry);
		index_insert(late->index, entry->tts_values, entry->tts_isnull,
		             (ItemPointer) DatumGetPointer(entry->tts_values[late->info->ii_NumIndexAttrs]),
		             table, late->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false,
		             late->info);
		wal_wake_writer();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	tuplesort_end(late->entries);
}

void
late_indexes_insert(const LateIndexes *indexes)
{
	ListCell *cell;

	foreach (cell, indexes->sorted)
		if (((const LateIndex *) lfirst(cell))->entries != NULL)
			insert_entries(indexes->table, lfirst(cell));
}

void
late_indexes_build(const LateIndexes *indexes)
{
	ListCell *cell;

	foreach (cell, indexes->built)
		sql_run(psprintf("REINDEX INDEX %s", relation_qualified(lfirst_oid(cell))), NULL);
}
