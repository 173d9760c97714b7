/* What the files that change the key map share. */
#ifndef WINNOW_KEY_STORE_H
#define WINNOW_KEY_STORE_H

#include "ledger/key_map.h"

/* The id of a map, or 0 if it has no entries; and that of one which is about to be written to. */
extern int32 key_map_find_kind(const char *target, KeyKind kind, const char *source);
extern int32 key_map_claim(const char *target, KeyKind kind, const char *source);

/* As key_map_write, for any kind whose entries have no "stored" without "pushed". */
extern void key_entries_write(const char *target, KeyKind kind, const char *source, Spool *entries,
                              int64 run_id);

/* The run whose undo is to remove what is written now, or 0. */
extern int64 key_map_run(void);

/* The row type of winnow._key. */
extern TupleDesc key_entry_desc(void);

/* Keeps entries that have been removed, for an undo, and frees them. An entry is never updated. */
extern void key_map_journal(Spool *removed);

#endif
