/* Rows that spill to disk, and that SQL can read under a name. */
#ifndef WINNOW_SPOOL_H
#define WINNOW_SPOOL_H

#include "utils/queryenvironment.h"
#include "utils/resowner.h"
#include "utils/tuplestore.h"

#include "pg/chunk.h"

/* A spool belongs to the (sub)transaction that made it, and outlives the ones begun later. */
typedef struct Spool
{
	const char *name;
	TupleDesc desc;
	Tuplestorestate *store;
	TupleTableSlot *slot; /* the row that spool_next last returned */
	int64 count;
	ResourceOwner owner; /* of its file, if it was made for a keeper */
	MemoryContext memory;
	ResourceOwner maker; /* otherwise */
	bool names_rows;     /* that are to be written, so a join should look each up; see rescan.h */
} Spool;

extern Spool *spool_create(const char *name, TupleDesc desc);
extern Spool *spool_create_for(ResourceOwner keeper, const char *name, TupleDesc desc);
extern void spool_put(Spool *spool, const Datum *values, const bool *nulls);
extern void spool_put_chunk(Spool *spool, const Chunk *chunk);
extern void spool_rewind(Spool *spool);
extern TupleTableSlot *spool_next(Spool *spool);
extern RowStream *spool_stream(Spool *spool);
extern void spool_move(Spool *from, Spool *into);
extern void spool_clear(Spool *spool);
extern void spool_free(Spool *spool);
extern QueryEnvironment *spools_environment(const List *spools);

/* A row type from pairs of a name and a type's OID, ended by NULL. */
extern TupleDesc desc_of(const char *name, ...);

#endif
