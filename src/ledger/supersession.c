/* Closing the rejects that a later delivery has made obsolete. */
#include "postgres.h"

#include "utils/array.h"

#include "exec/bloom_filter.h"
#include "ledger/planning.h"
#include "ledger/supersession.h"

/* Only a saved run's rejects are superseded by what a delivery holds. */
#define OPEN_REJECTS "target = $1 AND owner = $2 AND state IN ('open', 'fixed') AND NOT provisional"

#define IDS_AT_ONCE 20000

Supersession *
supersession_begin(const RunRecord *run, const char *target, const List *key_names)
{
	OpenDigests *open = open_digests_create(target, run->owner, run_is_on_shard(run));
	TupleDesc noted;
	Supersession *supersession;

	if (open == NULL)
		return NULL;
	noted = desc_of("digest", INT8OID, "what", INT4OID, NULL);
	supersession = palloc(sizeof(Supersession));
	*supersession = (Supersession){open,
	                               key_names,
	                               spool_create("winnow_noted", noted),
	                               spool_create("winnow_noted", noted),
	                               run->seen_rows,
	                               run->id};
	return supersession;
}

void
supersession_digests(const RunRecord *run, const InputRecord *input, SqlArg *rows, SqlArg *keys)
{
	SqlResult *open =
		store_run("SELECT array_agg(DISTINCT row_digest) FILTER (WHERE source = $3) AS rows, "
	              "array_agg(DISTINCT key_digest) AS keys FROM winnow._reject WHERE " OPEN_REJECTS,
	              ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source)));

	rows->value = sql_datum(open, 0, "rows", &rows->isnull);
	keys->value = sql_datum(open, 0, "keys", &keys->isnull);
}

void
supersession_note(Supersession *supersession, uint64 digest, Redelivery what)
{
	Spool *spool = what == REDELIVERED_ROW ? supersession->rows : supersession->keys;

	spool_put(supersession->outbox ? supersession->outbox : spool,
	          (Datum[]){UInt64GetDatum(digest), Int32GetDatum(what)}, (bool[]){false, false});
}

/*
 * Supersedes those of a spool of rejects' ids that are still open, and frees it. Says if there were
 * any.
 */
static bool
supersede_ids(Spool *ids, int64 run_id)
{
	bool any = ids->count > 0;
	Datum *some = palloc(sizeof(Datum) * Min(ids->count, IDS_AT_ONCE));

	for (int64 left = ids->count; left > 0; left -= IDS_AT_ONCE)
	{
		int count = (int) Min(left, IDS_AT_ONCE);
		ArrayType *array;

		for (int i = 0; i < count; i++)
			some[i] = spool_next(ids)->tts_values[0];
		array =
			construct_array(some, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
		ledger_by_id(
			"UPDATE winnow._reject SET state = 'superseded', closed_by = $2, closed_from = state "
			"WHERE reject_id = ANY ($1) AND (state IN ('open', 'fixed')) IS TRUE",
			ARGS(arg_datum(INT8ARRAYOID, PointerGetDatum(array)), arg_int(run_id)));
		pfree(array);
	}
	pfree(some);
	spool_free(ids);
	return any;
}

/*
 * Supersedes the rejects that a query chooses from "matched": the earlier open rejects that have a
 * digest of the summary of the notes. They are updated in the order of their ids, as in the order
 * of a join their pages would be read and written many times over.
 */
static bool
supersede_matches(const Supersession *supersession, DigestKind kind, const char *summary,
                  const char *choice, const SqlArg *args)
{
	Spool *noted = kind == DIGEST_OF_ROW ? supersession->rows : supersession->keys;
	const char *match =
		kind == DIGEST_OF_ROW ? "row_digest = digest" : "target = $1 AND key_digest = digest";
	bool scans = open_digests_favour_scan(supersession->open, noted->count);
	SavedUserContext planning;
	Spool *ids;

	if (noted->count == 0)
		return false;
	planning = scans ? planning_in_bulk() : planning_by_id();
	ids = store_spool(
		"winnow_ids",
		psprintf("WITH matched AS (SELECT * FROM (%s) AS noted, LATERAL ("
	             "  SELECT * FROM winnow._reject WHERE %s AND " REJECT_IS_INDEXED " %s) AS j "
	             "WHERE " OPEN_REJECTS " AND input_id <> $4 OFFSET 0) %s ORDER BY reject_id + 0",
	             summary, match, scans ? "" : "OFFSET 0", choice),
		args, list_make1(noted));
	user_context_leave(planning);
	return supersede_ids(ids, supersession->run_id);
}

/* Each row supersedes the oldest identical reject of its origin or batch that is left. */
static bool
supersede_by_row(const Supersession *supersession, const SqlArg *args)
{
	return supersede_matches(
		supersession, DIGEST_OF_ROW,
		"SELECT digest, count(*) AS copies FROM winnow_noted GROUP BY digest",
		"SELECT reject_id FROM (SELECT reject_id, copies, "
		"  row_number() OVER (PARTITION BY digest ORDER BY reject_id) AS nth FROM matched "
		"  WHERE (input_id IN (SELECT input_id FROM winnow._input WHERE target = $1 AND source = $3 "
		"    AND batch_id IS NOT DISTINCT FROM $5)) IS TRUE) AS j WHERE nth <= copies",
		args);
}

static bool
supersede_by_key(const Supersession *supersession, const SqlArg *args)
{
	return supersede_matches(
		supersession, DIGEST_OF_KEY,
		psprintf("SELECT digest, bool_or(what = %d) AS loaded FROM winnow_noted GROUP BY digest "
	             "HAVING bool_or(what IN (%d, %d)) OR count(*) = 1 AND bool_or(what = %d)",
	             REDELIVERED_KEY_LOADED, REDELIVERED_KEY_LOADED, REDELIVERED_KEY_UNCHANGED,
	             REDELIVERED_KEY_REJECTED),
		"SELECT reject_id FROM matched AS j WHERE (loaded OR source = $3) "
		"AND NOT " REJECT_REPEATS_KEY("$6"),
		args);
}

void
supersession_apply(Supersession *supersession, const RunRecord *run, InputRecord *input)
{
	const SqlArg *args =
		ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source),
	         arg_int(input->id), arg_id(input->batch_id), arg_list(supersession->key_names));

	input->has_superseded |= supersede_by_row(supersession, args);
	input->has_superseded |= supersede_by_key(supersession, args);
}

void
supersession_end(Supersession *supersession)
{
	spool_free(supersession->keys);
	spool_free(supersession->rows);
	open_digests_free(supersession->open);
}

bool
supersession_concerns(const RunRecord *run, const InputRecord *input)
{
	/* A shard has no input_id, and has written none. */
	return store_run(psprintf("SELECT FROM winnow._reject WHERE target = $1 AND owner = $2 AND "
	                          "source = $3 AND " REJECT_IS_INDEXED " %s LIMIT 1",
	                          input->id != 0 ? "AND input_id <> $4" : ""),
	                 ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source),
	                      arg_int(input->id)))
	           ->nrows > 0;
}

bool
supersede_by_snapshot(const RunRecord *run, const InputRecord *first)
{
	return supersede_ids(
		store_spool("winnow_ids",
	                "SELECT reject_id FROM winnow._reject WHERE " OPEN_REJECTS
	                " AND input_id + 0 < $3 ORDER BY reject_id + 0",
	                ARGS(arg_text(first->target), arg_role(run->owner), arg_int(first->id)), NIL),
		run->id);
}

/* Supersedes the provisional rejects of the input's origin or batch, and of discarded batches. */
void
supersede_provisional(const RunRecord *run, const InputRecord *input)
{
	ledger_by_id(
		"UPDATE winnow._reject SET state = 'superseded' "
		"WHERE provisional AND state <> 'superseded' AND (owner = $2) IS TRUE AND input_id = ANY (ARRAY("
		"  SELECT i.input_id FROM (SELECT $4::bigint UNION ALL SELECT batch_id FROM winnow._batch "
		"    WHERE target = $1 AND source = $3 AND state = 'discarded') AS b (id), "
		"  LATERAL (SELECT input_id FROM winnow._input WHERE target = $1 AND source = $3 "
		"    AND coalesce(batch_id, 0) = b.id AND NOT saved OFFSET 0) AS i))",
		ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source),
	         arg_int(input->batch_id)));
}

/* A Bloom filter finds the few keys that may repeat, and the index on keys decides. */
void
supersession_flag_shared_keys(const InputRecord *input, Spool *key_digests)
{
	BloomFilter *seen = bloom_filter_create(2 * key_digests->count);
	Spool *suspects = spool_create("winnow_suspects", key_digests->desc);
	const TupleTableSlot *key;

	for (spool_rewind(key_digests); (key = spool_next(key_digests)) != NULL;)
		if (bloom_filter_add(seen, DatumGetUInt64(key->tts_values[0])))
			spool_put(suspects, key->tts_values, key->tts_isnull);
	if (suspects->count > 0)
	{
		SavedUserContext planning = planning_by_id();

		store_run_over(
			"UPDATE winnow._reject SET shares_key = true WHERE reject_id = ANY (ARRAY("
			"  SELECT reject_id FROM (SELECT DISTINCT digest FROM winnow_suspects) AS s, LATERAL ("
			"    SELECT reject_id, count(*) OVER () FROM winnow._reject WHERE target = $1 AND key_digest = digest "
			"    AND " REJECT_IS_INDEXED " AND input_id + 0 = $2) AS j WHERE count > 1))",
			ARGS(arg_text(input->target), arg_int(input->id)), list_make1(suspects));
		user_context_leave(planning);
	}
	spool_free(suspects);
	pfree(seen);
}
