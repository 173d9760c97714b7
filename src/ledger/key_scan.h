/* Reading winnow._key by its index, without the executor. */
#ifndef WINNOW_KEY_SCAN_H
#define WINNOW_KEY_SCAN_H

#include "access/genam.h"
#include "executor/tuptable.h"

typedef struct KeyScan
{
	Relation table;
	Relation index;
	int32 map_id;
	Snapshot snapshot;
	IndexScanDesc scan;
	TupleTableSlot *entry;
} KeyScan;

extern KeyScan key_scan_open(int32 map_id, Snapshot snapshot, LOCKMODE lock);
extern void key_scan_close(KeyScan *scan);

/* Starts on the entries with a source key. A scan that is given NULL reads all, and only once. */
extern void key_scan_seek(KeyScan *scan, const text *source_key);

/* The next one, with all its columns, or NULL. */
extern const TupleTableSlot *key_scan_next(KeyScan *scan);

#endif
