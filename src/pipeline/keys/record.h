/* Recording in the key map what became of each row of a source with a key. */
#ifndef WINNOW_KEYS_RECORD_H
#define WINNOW_KEYS_RECORD_H

#include "check/source_keys.h"
#include "load/load.h"

typedef struct KeyRecord KeyRecord;

/*
 * Starts an input, with the columns of its rows as read. A target found empty starts afresh. If the
 * source has no key this returns NULL, which the others take too.
 */
extern KeyRecord *key_record_begin(SetChecks *checks, Load *load, TupleDesc read, int64 run_id);

/* In a replace: has the key map still the source's old rows, so that one which it lacks is new? */
extern bool key_record_tells_new_rows(const KeyRecord *record);

/* Takes each chunk once it has been routed, and then as it was read. */
extern void key_record_routed(KeyRecord *record, const Chunk *typed, const bool *deferred);
extern void key_record_read(KeyRecord *record, const Chunk *read);

/* Before the set checks: records the rows that never reached them. */
extern void key_record_end_pass(KeyRecord *record);

/* In place of load_rows. It records the rest, and gives the deferred rows their stored keys. */
extern void key_record_load(KeyRecord *record, Load *load);

#endif
