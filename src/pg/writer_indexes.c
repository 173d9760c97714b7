/* Index entries that wait for the end of a writer's statement. */
#include "postgres.h"

#include "access/genam.h"
#include "access/itup.h"
#include "access/stratnum.h"
#include "catalog/index.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/sortsupport.h"
#include "utils/tuplesort.h"

#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/writer_indexes.h"

/* A statement with fewer rows gains nothing by sorting. */
#define FEWEST_ROWS 2000

/* So many of a batch's rows show whether they come in an index's order. */
#define SAMPLED_ROWS 16

typedef struct LateIndex
{
	Relation index;
	IndexInfo *info;
	SortSupportData first_column;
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

static LateIndex *
late_index_create(Relation index, IndexInfo *info)
{
	LateIndex *late = palloc(sizeof(LateIndex));
	Oid type = index->rd_opcintype[0];

	*late =
		(LateIndex){index,
	                info,
	                {.ssup_cxt = CurrentMemoryContext, .ssup_collation = index->rd_indcollation[0]},
	                NULL};
	PrepareSortSupportFromOrderingOp(
		get_opfamily_member(index->rd_opfamily[0], type, type, BTLessStrategyNumber),
		&late->first_column);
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

/* Do most of a sample of rows rise in an index's first column? */
static bool
come_in_order(LateIndex *late, TupleTableSlot **rows, int count)
{
	int step = Max(count / SAMPLED_ROWS, 1);
	int falls = 0;

	for (int i = step; i < count; i += step)
	{
		NullableDatum a;
		NullableDatum b;

		a.value = slot_getattr(rows[i - step], late->info->ii_IndexAttrNumbers[0], &a.isnull);
		b.value = slot_getattr(rows[i], late->info->ii_IndexAttrNumbers[0], &b.isnull);
		falls +=
			ApplySortComparator(a.value, a.isnull, b.value, b.isnull, &late->first_column) >= 0;
	}
	return falls <= SAMPLED_ROWS / 4;
}

static void
begin_sorting(const LateIndexes *indexes, LateIndex *late)
{
	MemoryContext caller = MemoryContextSwitchTo(indexes->memory);

	late->entries = tuplesort_begin_index_btree(
		indexes->table, late->index, false, false,
		Max(maintenance_work_mem / list_length(indexes->sorted), 64), NULL, TUPLESORT_NONE);
	late->info->ii_ReadyForInserts = false;
	MemoryContextSwitchTo(caller);
}

void
late_indexes_add(LateIndexes *indexes, TupleTableSlot **rows, int count)
{
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];
	ListCell *cell;

	indexes->nrows += count;
	foreach (cell, indexes->nrows > FEWEST_ROWS ? indexes->sorted : NIL)
	{
		LateIndex *late = lfirst(cell);

		if (late->entries == NULL && !come_in_order(late, rows, count))
			begin_sorting(indexes, late);
		for (int i = 0; late->entries != NULL && i < count; i++)
		{
			FormIndexDatum(late->info, rows[i], NULL, values, nulls);
			tuplesort_putindextuplevalues(late->entries, late->index, &rows[i]->tts_tid, values,
			                              nulls);
		}
	}
}

static void
insert_entries(Relation table, const LateIndex *late)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow index entry", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	Datum values[INDEX_MAX_KEYS];
	bool nulls[INDEX_MAX_KEYS];

	tuplesort_performsort(late->entries);
	for (IndexTuple entry; (entry = tuplesort_getindextuple(late->entries, true)) != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		index_deform_tuple(entry, RelationGetDescr(late->index), values, nulls);
		index_insert(late->index, values, nulls, &entry->t_tid, table,
		             late->info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, late->info);
		MemoryContextReset(scratch);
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
