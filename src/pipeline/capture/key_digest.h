/* Hashing a pushed row's key as the target would hold it, so that 7 and 07 are one key. */
#ifndef WINNOW_KEY_DIGEST_H
#define WINNOW_KEY_DIGEST_H

#include "catalog/binding.h"
#include "pg/sql.h"

typedef struct KeyDigester KeyDigester;

extern KeyDigester *key_digester_create(const Binding *binding);

/*
 * Null if the row has no key. A value that does not convert counts as it is. Call it under
 * rendering_enter. Rejects store these digests, so they must stay the same in every version.
 */
extern SqlArg key_digest_of(const KeyDigester *digester, const Datum *values, const bool *nulls);

/* The names under which a finding may speak of the key's columns; see Rejects.key_names. */
extern List *key_finding_names(const Binding *binding);

#endif
