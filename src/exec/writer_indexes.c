/* Index entries that wait for the end of a writer's statement. */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "exec/writer_indexes.h"
#include "pg/relation.h"
#include "pg/sql.h"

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
	TupleTableSlot *entry;   /* the index's columns, and the row's TID */
	Tuplesortstate *entries; /* NULL for as long as the rows come in order */
} LateIndex;

struct LateIndexes
{
	Relation table;
	MemoryContext memory;
	List *sorted; /* of LateIndex */
	List *built;  /* of OIDs */
	int64 nrows;
};

static bool
is_plain_btree(Relation index, const IndexInfo *info)
{
	return index->rd_rel->relam == BTREE_AM_OID && info->ii_Expressions == NIL &&
	       info->ii_Predicate == NIL;
}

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

static LateIndex *
late_index_create(Relation index, IndexInfo *info)
{
	LateIndex *late = palloc(sizeof(LateIndex));

	*late = (LateIndex){.index = index,
	                    .info = info,
	                    .middle.isnull = true,
	                    .first_column = {.ssup_cxt = CurrentMemoryContext,
	                                     .ssup_collation = sorting_collation(index, 0)}};
	PrepareSortSupportFromOrderingOp(ordering_operator(index, 0), &late->first_column);
	return late;
}

LateIndexes *
late_indexes_create(ResultRelInfo *result, bool builds)
{
	LateIndexes *indexes = palloc(sizeof(LateIndexes));

	*indexes = (LateIndexes){.table = result->ri_RelationDesc, .memory = CurrentMemoryContext};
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
		else if (is_plain_btree(index, info))
			indexes->sorted = lappend(indexes->sorted, late_index_create(index, info));
	}
	return indexes;
}

static NullableDatum
first_key(const LateIndex *late, TupleTableSlot *row)
{
	NullableDatum key;

	key.value = slot_getattr(row, late->info->ii_IndexAttrNumbers[0], &key.isnull);
	return key;
}

static bool
rises(LateIndex *late, NullableDatum from, NullableDatum to)
{
	return ApplySortComparator(from.value, from.isnull, to.value, to.isnull, &late->first_column) < 0;
}

/*
 * Do most of a sample of rows rise in an index's first column, and on from the last batch? Values
 * that start again, as each customer's dates do, would go all over the index.
 */
static bool
come_in_order(const LateIndexes *indexes, LateIndex *late, TupleTableSlot **rows, int count)
{
	const FormData_pg_attribute *attr =
		TupleDescAttr(RelationGetDescr(indexes->table), late->info->ii_IndexAttrNumbers[0] - 1);
	NullableDatum middle = first_key(late, rows[count / 2]);
	int step = Max(count / SAMPLED_ROWS, 1);
	int falls = 0;
	MemoryContext caller;

	if (middle.isnull || (!late->middle.isnull && !rises(late, late->middle, middle)))
		return false;
	if (!late->middle.isnull && !attr->attbyval)
		pfree(DatumGetPointer(late->middle.value));
	caller = MemoryContextSwitchTo(indexes->memory);
	late->middle = (NullableDatum){datumCopy(middle.value, attr->attbyval, attr->attlen), false};
	MemoryContextSwitchTo(caller);
	for (int i = step; i < count; i += step)
		falls += !rises(late, first_key(late, rows[i - step]), first_key(late, rows[i]));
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
	List *indexed = NIL;
	TupleDesc desc;

	for (int i = 0; i < late->info->ii_NumIndexAttrs; i++)
		indexed = lappend_int(indexed, late->info->ii_IndexAttrNumbers[i] - 1);
	desc = desc_append(desc_select(RelationGetDescr(indexes->table), indexed), "ctid", TIDOID);
	for (int i = 0; i < nkeys; i++)
	{
		columns[i] = (AttrNumber) (i + 1);
		operators[i] = ordering_operator(late->index, i);
		collations[i] = sorting_collation(late->index, i);
		nulls_first[i] = (late->index->rd_indoption[i] & INDOPTION_NULLS_FIRST) != 0;
	}
	columns[nkeys] = (AttrNumber) desc->natts;
	operators[nkeys] = TIDLessOperator;
	late->entry = MakeSingleTupleTableSlot(desc, &TTSOpsVirtual);
	late->entries = tuplesort_begin_heap(
		desc, nkeys + 1, columns, operators, collations, nulls_first,
		Max(maintenance_work_mem / Max(list_length(indexes->sorted), 1), 64), NULL, TUPLESORT_NONE);
	late->info->ii_ReadyForInserts = false;
	MemoryContextSwitchTo(caller);
}

static void
add_entry(const LateIndex *late, TupleTableSlot *row)
{
	TupleTableSlot *entry = ExecClearTuple(late->entry);
	int last = late->info->ii_NumIndexAttrs;

	FormIndexDatum(late->info, row, NULL, entry->tts_values, entry->tts_isnull);
	entry->tts_values[last] = PointerGetDatum(&row->tts_tid);
	entry->tts_isnull[last] = false;
	tuplesort_puttupleslot(late->entries, ExecStoreVirtualTuple(entry));
}

void
late_indexes_add(LateIndexes *indexes, TupleTableSlot **rows, int count)
{
	ListCell *cell;

	indexes->nrows += count;
	foreach (cell, indexes->nrows > FEWEST_ROWS ? indexes->sorted : NIL)
	{
		LateIndex *late = lfirst(cell);

		if (late->entries == NULL && !come_in_order(indexes, late, rows, count))
			begin_sorting(indexes, late);
		for (int i = 0; late->entries != NULL && i < count; i++)
			add_entry(late, rows[i]);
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
