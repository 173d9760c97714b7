/* Reading Citus's reference tables from within a query on a shard, where Citus allows no query. */
#ifndef WINNOW_CITUS_SHARD_H
#define WINNOW_CITUS_SHARD_H

extern bool citus_is_reference_table(Oid relid);

/* Says whether the code that follows works on a shard. Returns the last answer, to be put back. */
extern bool citus_work_on_shard(bool is_on_shard);

/* The table to read for a table: on a shard or a worker, this node's copy of a reference table. */
extern Oid citus_readable(Oid relid);

/* Views name columns by their numbers in the whole table, so a shard must have the same. */
extern void citus_require_same_columns(Oid whole, Oid shard);

#endif
