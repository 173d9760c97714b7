-- The coordinator of a Citus cluster calls these on the shards.
CREATE FUNCTION winnow._shard_id(shard oid) RETURNS bigint
LANGUAGE c STABLE STRICT PARALLEL SAFE AS 'MODULE_PATHNAME', 'winnow_shard_id';

CREATE FUNCTION winnow._run_shard(loan jsonb, row_digests bigint[], key_digests bigint[], stage oid, before bigint)
RETURNS SETOF text[] LANGUAGE c AS 'MODULE_PATHNAME', 'winnow_run_shard';
