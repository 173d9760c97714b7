/* Values that must not repeat: their hashes, and the rows of the target that have them. */
#ifndef WINNOW_SET_UNIQUE_H
#define WINNOW_SET_UNIQUE_H

#include "check/set_rows.h"

extern void set_unique_prepare(const SetChecks *checks, UniqueKey *key);

/* The key must have hashers. Hashing may allocate in the current memory context. */
extern uint64 set_unique_hash(const UniqueKey *key, const Datum *values, const bool *nulls);

/* Adds the keys of a deferred row that has been given other values to the key sets. */
extern void set_unique_note(SetChecks *checks, const Datum *values, const bool *nulls);

/* Rejects the rows whose values are in another row of the target. They are some of all the rows. */
extern void set_unique_in_table(SetChecks *checks, UniqueKey *key, Spool *all);

static inline bool
set_unique_covers(const UniqueKey *key, const Datum *values, const bool *nulls)
{
	return (key->nulls_match || !key_has_null(key->values, nulls)) &&
	       set_filter_passes(key->filter, values, nulls);
}

#endif
