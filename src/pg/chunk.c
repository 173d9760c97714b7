/* Rows in memory, a few hundred at a time. */
#include "postgres.h"

#include "access/detoast.h"
#include "access/htup_details.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "pg/chunk.h"
#include "pg/compat.h"

/* Kept across resets, so that a usual chunk never goes back to malloc. */
#define CHUNK_BLOCK ((Size) 256 * 1024)

#define LARGE_VALUE 256

/* Makes an empty chunk in the current memory context. */
Chunk *
chunk_create(TupleDesc desc)
{
	Chunk *chunk = palloc0(sizeof(Chunk));

	chunk->desc = CreateTupleDescCopy(desc);
	chunk->width = desc->natts;
	chunk->values = palloc(sizeof(Datum) * CHUNK_ROWS * chunk->width);
	chunk->nulls = palloc(sizeof(bool) * CHUNK_ROWS * chunk->width);
	chunk->memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow chunk", 0, CHUNK_BLOCK, CHUNK_BLOCK);
	chunk->slot = ExecStoreVirtualTuple(MakeSingleTupleTableSlot(chunk->desc, &TTSOpsVirtual));
	return chunk;
}

/* Forgets the rows and frees their values. */
void
chunk_reset(Chunk *chunk)
{
	chunk->nrows = 0;
	chunk->formed_width = 0;
	chunk->large = NULL;
	chunk->large_in_use = 0;
	MemoryContextReset(chunk->memory);
}

/* Frees the rows and the arrays. */
void
chunk_free(Chunk *chunk)
{
	MemoryContextDelete(chunk->memory);
	pfree(chunk->values);
	pfree(chunk->nulls);
}

/* Has the chunk as many rows, or as many bytes, as it should hold? */
bool
chunk_is_full(const Chunk *chunk)
{
	return chunk->nrows == CHUNK_ROWS || chunk->memory->mem_allocated >= CHUNK_BYTES;
}

/*
 * Adds a copy of the slot's row and returns its index. Columns that the slot lacks are left to the
 * caller. Values are detoasted, so that they outlive their table and count towards CHUNK_BYTES.
 */
int
chunk_add_copy(Chunk *chunk, TupleTableSlot *slot)
{
	TupleDesc desc = slot->tts_tupleDescriptor;
	int natts = Min(desc->natts, chunk->width);
	Datum *values = chunk_values(chunk, chunk->nrows);
	const bool *nulls = slot->tts_isnull;
	MemoryContext caller = MemoryContextSwitchTo(chunk->memory);
	Size sizes[MaxTupleAttributeNumber];
	Size total = 0;
	char *space;

	slot_getsomeattrs(slot, natts);
	memcpy(chunk_nulls(chunk, chunk->nrows), nulls, natts * sizeof(bool));
	for (int i = 0; i < natts; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, i);
		struct varlena *pointer = (struct varlena *) DatumGetPointer(slot->tts_values[i]);

		values[i] = slot->tts_values[i];
		sizes[i] = 0;
		if (nulls[i] || attr->attbyval)
			continue;
		if (attr->attlen == -1 && (VARATT_IS_EXTERNAL(pointer) || VARATT_IS_COMPRESSED(pointer)))
			values[i] = PointerGetDatum(detoast_attr(pointer));
		else
			sizes[i] = att_addlength_pointer((Size) 0, attr->attlen, pointer);
		total += MAXALIGN(sizes[i]);
	}
	space = palloc(total);
	for (int i = 0; i < natts; i++)
	{
		if (sizes[i] == 0)
			continue;
		values[i] = PointerGetDatum(memcpy(space, DatumGetPointer(values[i]), sizes[i]));
		space += MAXALIGN(sizes[i]);
	}
	MemoryContextSwitchTo(caller);
	return chunk->nrows++;
}

static inline bool
is_large(Form_pg_attribute attr, Datum value)
{
	return attr->attlen == -1 && VARSIZE_ANY(DatumGetPointer(value)) >= LARGE_VALUE;
}

Datum
chunk_keep(Chunk *chunk, int column, Datum value)
{
	Form_pg_attribute attr = TupleDescAttr(chunk->desc, column);
	bool large = is_large(attr, value);
	MemoryContext caller;

	if (large && chunk->large == NULL)
		chunk->large =
			AllocSetContextCreate(chunk->memory, "winnow large values", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(large ? chunk->large : chunk->memory);
	value = datumCopy(value, attr->attbyval, attr->attlen);
	MemoryContextSwitchTo(caller);
	return value;
}

void
chunk_compact(Chunk *chunk)
{
	MemoryContext old = chunk->large;

	if (old == NULL || old->mem_allocated < 2 * chunk->large_in_use + 4 * CHUNK_BYTES)
		return;
	chunk->large = NULL;
	for (int row = 0; row < chunk->nrows; row++)
	{
		Datum *values = chunk_values(chunk, row);

		for (int i = 0; i < chunk->width; i++)
			if (!chunk_nulls(chunk, row)[i] && is_large(TupleDescAttr(chunk->desc, i), values[i]))
				values[i] = chunk_keep(chunk, i, values[i]);
	}
	chunk->large_in_use = chunk->large ? chunk->large->mem_allocated : 0;
	MemoryContextDelete(old);
}

/* Makes the rows into tuples, which spares a writer that work. They must change no more. */
void
chunk_form(Chunk *chunk, TupleDesc first_columns)
{
	MemoryContext caller = MemoryContextSwitchTo(chunk->memory);

	chunk->formed_width = first_columns->natts;
	chunk->tuples = palloc(sizeof(HeapTupleData) * chunk->nrows);
	for (int row = 0; row < chunk->nrows; row++)
		chunk->tuples[row] =
			*heap_form_tuple(first_columns, chunk_values(chunk, row), chunk_nulls(chunk, row));
	MemoryContextSwitchTo(caller);
}

/* Copies a row between chunks of one shape, sharing its by-reference values. */
void
chunk_copy_row(Chunk *to, int to_row, const Chunk *from, int from_row)
{
	memmove(chunk_values(to, to_row), chunk_values(from, from_row), to->width * sizeof(Datum));
	memmove(chunk_nulls(to, to_row), chunk_nulls(from, from_row), to->width * sizeof(bool));
}

/* Copies all the rows in that way. */
void
chunk_share(Chunk *to, const Chunk *from)
{
	to->nrows = from->nrows;
	memcpy(to->values, from->values, sizeof(Datum) * from->nrows * from->width);
	memcpy(to->nulls, from->nulls, sizeof(bool) * from->nrows * from->width);
}
