/* A stage table that Citus distributes, beside its origin's shards. */
#ifndef WINNOW_STAGE_SPREAD_H
#define WINNOW_STAGE_SPREAD_H

#include "catalog/target.h"

/* How Citus spreads a table over shards, by the hash of a column. */
typedef struct Spread
{
	const char *column; /* NULL for any other table */
	int64 group;        /* tables of one group have their shards for a value on one node */
	bool has_copies;    /* of each shard */
} Spread;

extern Spread table_spread(Oid relid);

/* Is the stage table spread as the origin is? */
extern bool stage_is_beside_origin(const Source *source);

/*
 * These run as the owner, and return whether they had anything to do. The table's OID may change.
 */
extern bool stage_spread(const Source *source);
extern bool stage_gather(const Source *source, bool keep_rows);

#endif
