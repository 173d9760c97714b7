/* A table's keys, each a list of columns counted from 0. */
#ifndef WINNOW_KEY_H
#define WINNOW_KEY_H

#include "utils/relcache.h"

#include "catalog/target.h"

extern List *index_key(Oid index_id, bool *is_primary, bool *nulls_match);
extern List *binding_registered_key(const Target *target, TupleDesc columns);
extern List *binding_unique_keys(Relation table);
extern bool key_is_required(TupleDesc columns, const List *key);
extern bool key_is_among(const List *key, const List *keys);

extern bool collations_agree(Oid of_index, Oid own);

/* SQL: a value that is compared as an index compares it. */
extern char *collate_as(char *value, Oid own, Oid of_index);

static inline bool
key_has_null(const List *key, const bool *nulls)
{
	for (int i = 0; i < list_length(key); i++)
		if (nulls[list_nth_int(key, i)])
			return true;
	return false;
}

#endif
