/* Superseding the rejects whose row or key a run has read again. */
#include "postgres.h"

#include "utils/array.h"

#include "ledger/supersede.h"

#define OPEN_REJECTS "target = $1 AND owner = $2 AND state IN ('open', 'fixed') AND NOT provisional"

/* A rehearsal's rejects too are watched for, so that two runs can be compared. */
#define AWAITED_REJECTS "target = $1 AND owner = $2 AND state IN ('open', 'provisional', 'fixed')"

#define IDS_AT_ONCE 20000

/* Adds a reject's digests to those that are awaited. */
static void
await_digests(TupleTableSlot *row, void *arg)
{
	Awaited *awaited = arg;

	for (int i = 0; i < 2; i++)
	{
		int64 digest = row->tts_isnull[i] ? 0 : DatumGetInt64(row->tts_values[i]);

		sieve_add(awaited->sieve, (uint64) digest);
	}
	awaited->room--;
}

/* Makes a new sieve of all the open rejects, with room for as many again. */
static void
await_all(Awaited *awaited, const SqlArg *args)
{
	int64 open = sql_int(
		store_run("SELECT count(*) FROM winnow._reject WHERE " AWAITED_REJECTS, args), 0, "count");
	MemoryContext caller;

	if (open == 0)
		return;
	caller = MemoryContextSwitchTo(awaited->memory);
	awaited->sieve = sieve_create(4 * open);
	MemoryContextSwitchTo(caller);
	awaited->room = 2 * open;
	store_each("SELECT row_digest, key_digest FROM winnow._reject WHERE " AWAITED_REJECTS, args,
	           NIL, await_digests, awaited);
}

/* Brings a kept sieve up to date. While a run has the target, only its own rejects can open. */
static void
await_new(Awaited *awaited, const RunRecord *run, const char *target)
{
	const SqlArg *args = ARGS(arg_text(target), arg_role(run->owner));
	int64 seen = awaited->last_reject_id;
	int64 last =
		sql_int(store_run("SELECT coalesce(max(reject_id), 0) AS last FROM winnow._reject", NULL),
	            0, "last");

	if (last == seen)
		return;

	/* An error on the way leaves it to be made anew. */
	awaited->last_reject_id = 0;
	if (awaited->sieve != NULL && (seen == 0 || awaited->room < 0))
	{
		pfree(awaited->sieve);
		awaited->sieve = NULL;
	}
	if (awaited->sieve == NULL)
		await_all(awaited, args);
	else
		store_each(
			"SELECT row_digest, key_digest FROM (SELECT * FROM winnow._reject WHERE reject_id > $3 OFFSET 0) AS new "
			"WHERE " AWAITED_REJECTS,
			ARGS(arg_text(target), arg_role(run->owner), arg_int(seen)), NIL, await_digests,
			awaited);
	awaited->last_reject_id = last;
}

/* Prepares to recognize the target's open rejects. The filter is only a sieve: SQL decides. */
Supersession *
supersession_begin(const RunRecord *run, const char *target, Awaited *kept)
{
	Awaited once = {.memory = CurrentMemoryContext};
	const Awaited *awaited = kept ? kept : &once;
	Supersession *supersession;

	if (kept != NULL)
		await_new(kept, run, target);
	else
		await_all(&once, ARGS(arg_text(target), arg_role(run->owner)));
	if (awaited->sieve == NULL)
		return NULL;
	supersession = palloc(sizeof(Supersession));
	supersession->awaited = awaited->sieve;
	supersession->is_kept = kept != NULL;
	supersession->keys =
		spool_create("winnow_seen", desc_of("digest", INT8OID, "loaded", BOOLOID, NULL));
	supersession->outbox = run->sightings;
	supersession->rows = spool_create("winnow_seen", supersession->keys->desc);
	return supersession;
}

/* The digests of a target's open rejects, as two arrays. */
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

/* Might an open reject have this digest? */
bool
supersession_awaits(const Supersession *supersession, uint64 digest)
{
	return sieve_may_have(supersession->awaited, digest);
}

/* Notes something that was read. */
void
supersession_note(Supersession *supersession, uint64 digest, Sighting sighting)
{
	if (!supersession_awaits(supersession, digest))
		return;
	if (supersession->outbox != NULL)
		spool_put(supersession->outbox, (Datum[]){UInt64GetDatum(digest), Int32GetDatum(sighting)},
		          (bool[]){false, false});
	else
		spool_put(sighting == SIGHTING_ROW ? supersession->rows : supersession->keys,
		          (Datum[]){UInt64GetDatum(digest), BoolGetDatum(sighting == SIGHTING_KEY_LOADED)},
		          (bool[]){false, false});
}

/* Adds a row's id to a spool. */
static void
keep_id(TupleTableSlot *row, void *ids)
{
	spool_put(ids, row->tts_values, row->tts_isnull);
}

/* Supersedes those of some rejects, in the order of their ids, that are still open. */
static void
supersede_ids(Spool *ids)
{
	Datum *some = palloc(sizeof(Datum) * Min(ids->count, IDS_AT_ONCE));

	for (int64 left = ids->count; left > 0; left -= IDS_AT_ONCE)
	{
		int count = (int) Min(left, IDS_AT_ONCE);
		ArrayType *array;

		for (int i = 0; i < count; i++)
			some[i] = spool_next(ids)->tts_values[0];
		array =
			construct_array(some, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
		store_run_over("UPDATE winnow._reject SET state = 'superseded' "
		               "WHERE reject_id = ANY ($1) AND (state IN ('open', 'fixed')) IS TRUE",
		               ARGS(arg_datum(INT8ARRAYOID, PointerGetDatum(array))), NIL);
		pfree(array);
	}
	pfree(some);
}

/*
 * Supersedes the rejects that have one of some digests in a column. In the order of a join, their
 * pages would be read and written many times over.
 */
static void
supersede_seen(Spool *seen, const char *column, const RunRecord *run, const InputRecord *input)
{
	Spool *ids;

	if (seen->count == 0)
		return;
	ids = spool_create("winnow_ids", desc_of("reject_id", INT8OID, NULL));
	store_each(
		psprintf(
			"SELECT reject_id FROM winnow._reject WHERE " OPEN_REJECTS
			" AND input_id <> $4 AND EXISTS ("
			"SELECT FROM winnow_seen WHERE digest = %s AND (source = $3 OR loaded)) ORDER BY reject_id + 0",
			column),
		ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source),
	         arg_int(input->id)),
		list_make1(seen), keep_id, ids);
	supersede_ids(ids);
	spool_free(ids);
	spool_clear(seen);
}

/* Supersedes what was seen. Its own rejects are not among them. */
void
supersession_apply(Supersession *supersession, const RunRecord *run, const InputRecord *input)
{
	supersede_seen(supersession->keys, "key_digest", run, input);
	supersede_seen(supersession->rows, "row_digest", run, input);
}

/* Has the input's source any earlier open or provisional rejects left? */
bool
supersession_remains(const RunRecord *run, const InputRecord *input)
{
	/* A shard has no input_id, and has written none. */
	return store_run(psprintf("SELECT FROM winnow._reject WHERE " AWAITED_REJECTS
	                          " AND source = $3 %s LIMIT 1",
	                          input->id != 0 ? "AND input_id <> $4" : ""),
	                 ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source),
	                      arg_int(input->id)))
	           ->nrows > 0;
}

/* Frees the sieve and the spool. */
void
supersession_end(Supersession *supersession)
{
	spool_free(supersession->keys);
	spool_free(supersession->rows);
	if (!supersession->is_kept)
		pfree(supersession->awaited);
}

/* Supersedes the provisional rejects of the input's origin or batch, and of discarded batches. */
void
supersede_provisional(const RunRecord *run, const InputRecord *input)
{
	store_run(
		"UPDATE winnow._reject AS r SET state = 'superseded' FROM winnow._input AS i "
		"WHERE r.target = $1 AND r.owner = $2 AND r.source = $3 AND r.provisional AND r.state <> 'superseded' "
		"AND i.input_id = r.input_id AND (i.batch_id IS NOT DISTINCT FROM $4 OR "
		"(SELECT state FROM winnow._batch AS b WHERE b.batch_id = i.batch_id) = 'discarded')",
		ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source),
	         arg_id(input->batch_id)));
}
