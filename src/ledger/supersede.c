/* Superseding the rejects whose row or key a run has read again. */
#include "postgres.h"

#include "miscadmin.h"

#include "ledger/supersede.h"

#define OPEN_REJECTS "target = $1 AND owner = $2 AND state IN ('open', 'fixed') AND NOT provisional"

/* Adds a reject's digests to those that are awaited. */
static void
await_digests(TupleTableSlot *row, void *arg)
{
	for (int i = 0; i < 2; i++)
	{
		int64 digest = row->tts_isnull[i] ? 0 : DatumGetInt64(row->tts_values[i]);

		bloom_add_element(arg, (unsigned char *) &digest, sizeof(digest));
	}
}

/* Prepares to recognize the target's open rejects. The filter is only a sieve: SQL decides. */
Supersession *
supersession_begin(const RunRecord *run, const char *target)
{
	const SqlArg *args = ARGS(arg_text(target), arg_role(run->owner));
	int64 open = sql_int(store_run("SELECT count(*) FROM winnow._reject WHERE " OPEN_REJECTS, args),
	                     0, "count");
	Supersession *supersession;

	if (open == 0)
		return NULL;
	supersession = palloc(sizeof(Supersession));
	supersession->awaited = bloom_create(2 * open, work_mem, 0);
	supersession->seen =
		spool_create("winnow_seen", desc_of("digest", INT8OID, "sighting", INT4OID, NULL));
	store_each("SELECT row_digest, key_digest FROM winnow._reject WHERE " OPEN_REJECTS, args, NIL,
	           await_digests, supersession->awaited);
	return supersession;
}

/* Might an open reject have this digest? */
bool
supersession_awaits(const Supersession *supersession, uint64 digest)
{
	return !bloom_lacks_element(supersession->awaited, (unsigned char *) &digest, sizeof(digest));
}

/* Notes something that was read. */
void
supersession_note(Supersession *supersession, uint64 digest, Sighting sighting)
{
	if (supersession_awaits(supersession, digest))
		spool_put(supersession->seen, (Datum[]){UInt64GetDatum(digest), Int32GetDatum(sighting)},
		          (bool[]){false, false});
}

/* Supersedes what was seen. This run's own rejects are written later. */
void
supersession_apply(Supersession *supersession, const RunRecord *run, const InputRecord *input)
{
	if (supersession->seen->count > 0)
		store_run_over("WITH seen AS (SELECT DISTINCT digest, sighting FROM winnow_seen) "
		               "UPDATE winnow._reject SET state = 'superseded' WHERE " OPEN_REJECTS
		               " AND reject_id IN ("
		               "  SELECT reject_id FROM winnow._reject JOIN seen ON digest = row_digest "
		               "  WHERE " OPEN_REJECTS " AND sighting = $4 AND source = $3 UNION ALL "
		               "  SELECT reject_id FROM winnow._reject JOIN seen ON digest = key_digest "
		               "  WHERE " OPEN_REJECTS
		               " AND sighting <> $4 AND (source = $3 OR sighting = $5))",
		               ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source),
		                    arg_int(SIGHTING_ROW), arg_int(SIGHTING_KEY_LOADED)),
		               list_make1(supersession->seen));
	spool_clear(supersession->seen);
}

/* Has the input's source any open rejects left? */
bool
supersession_remains(const RunRecord *run, const InputRecord *input)
{
	return store_run("SELECT FROM winnow._reject WHERE " OPEN_REJECTS " AND source = $3 LIMIT 1",
	                 ARGS(arg_text(input->target), arg_role(run->owner), arg_text(input->source)))
	           ->nrows > 0;
}

/* Frees the sieve and the spool. */
void
supersession_end(Supersession *supersession)
{
	spool_free(supersession->seen);
	bloom_free(supersession->awaited);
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
