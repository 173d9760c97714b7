/* What the files that change the key map share. */
#ifndef WINNOW_KEY_STORE_H
#define WINNOW_KEY_STORE_H

#include "ledger/key_map.h"
#include "pg/sql.h"

/* The id of a map that is about to be written to. */
extern int32 key_map_claim(const char *target, const char *kind, const char *source);

/* The row type of winnow._key. */
extern TupleDesc key_entry_desc(void);

/* Keeps entries that have been removed, for an undo, and frees them. An entry is never updated. */
extern void key_map_journal(Spool *removed);

/* Removes the entries, k, that meet a condition, and keeps them so. */
extern void key_map_delete(const char *condition, const SqlArg *args, const List *spools);

#endif
