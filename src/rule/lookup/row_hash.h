/* Rows by a hash value: in memory up to the server's limit for a hash table, and then in a file. */
#ifndef WINNOW_ROW_HASH_H
#define WINNOW_ROW_HASH_H

#include "executor/tuptable.h"
#include "utils/resowner.h"

typedef struct RowHash RowHash;

/* With drops_copies, a row need not be kept if an identical one is. The owner is the file's. */
extern RowHash *row_hash_create(TupleDesc desc, bool drops_copies, ResourceOwner owner);

/* Not once the rows are in a file. The values are copied, and detoasted. */
extern void row_hash_add(RowHash *rows, uint32 hash, const Datum *values, const bool *nulls);

/* Call this after adding rows, before reading them. */
extern void row_hash_finish(RowHash *rows);

/* Should no more rows be added, if they are to stay in memory? */
extern bool row_hash_is_nearly_full(const RowHash *rows);

/* Reads the rows with a hash value. Each is deformed, and lasts until the next call. */
extern void row_hash_seek(RowHash *rows, uint32 hash);
extern TupleTableSlot *row_hash_next(RowHash *rows);

extern void row_hash_free(RowHash *rows);

#endif
