/*
 * Sifting into a target that has rows. Its keys are hashed first. A row with one of those hashes
 * waits to be matched as usual; no other can be the twin of such a row, or be in the target.
 */
#include "postgres.h"

#include "check/met.h"
#include "check/set_check.h"
#include "pg/census.h"
#include "pg/clause.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"

/* Hashing a key of the target costs about a quarter of what streaming a row saves. */
#define MOST_KEYS_PER_ROW 3
#define FEWEST_ROWS 1000

/* Is a row's one key all that tells whether the target has it? */
static bool
key_decides(const SetChecks *checks, const UniqueKey *key)
{
	const Binding *binding = checks->binding;

	return list_length(checks->uniques) == 1 && key->is_match_key && key->is_indexed &&
	       key_is_required(binding->columns, key->values) && table_shows_places(binding->relid) &&
	       table_shows_all_rows(binding->relid, NIL) &&
	       store_run("SELECT FROM winnow._stray WHERE target = $1 LIMIT 1",
	                 ARGS(arg_text(binding->source->target->name)))
	               ->nrows == 0;
}

/* Are most of some rows new? An input that is read again has none to stream. */
static bool
are_mostly_new(const SetChecks *checks, const Chunk *typed)
{
	Spool *some = spool_create("winnow_some", checks->typed);
	int64 found;

	spool_put_chunk(some, typed);
	found = sql_int(
		sql_run_over(psprintf("SELECT pg_catalog.count(*) FROM winnow_some AS r "
	                          "WHERE EXISTS (SELECT FROM %s AS t WHERE %s OFFSET 0)",
	                          checks->binding->source->target->relation, set_same_key(checks)),
	                 NULL, list_make1(some)),
		0, "count");
	spool_free(some);
	return 2 * found < typed->nrows;
}

/* Adds all the keys of a stream. NULL if they do not fit. */
static Met *
meet_keys(const UniqueKey *key, RowStream *rows, TupleDesc desc, Met *had)
{
	Chunk *chunk = chunk_create(desc);
	UniqueKey alone = *key;

	alone.values = desc_all(desc);
	while (!met_is_full(had) && rows->next(rows, chunk))
	{
		MemoryContext caller = MemoryContextSwitchTo(chunk->memory);
		uint64 hashes[CHUNK_ROWS] = {0};
		int count = 0;

		for (int i = 0; i < chunk->nrows; i++)
			count += set_unique_hash(&alone, chunk_values(chunk, i), chunk_nulls(chunk, i),
			                         &hashes[count]);
		MemoryContextSwitchTo(caller);
		met_add(had, count, hashes);
	}
	chunk_free(chunk);
	met_end(had);
	return met_is_full(had) ? NULL : had;
}

/* Hashes the target's keys, if that is enough to sift by and will pay. */
bool
set_had_begin(const SetChecks *checks, const Inflow *input, Size bytes, bool may_sieve)
{
	UniqueKey *key = linitial(checks->uniques);
	TupleDesc desc;
	RowStream *rows;
	double keys;
	double size;

	if (input->likely_rows < FEWEST_ROWS || !key_decides(checks, key))
		return false;
	desc = desc_select(checks->binding->columns, key->values);
	rows = query_stream(psprintf("SELECT %s FROM %s", identifiers_join(desc_names(desc)),
	                             checks->binding->source->target->relation),
	                    NULL);
	keys = query_stream_rows(rows, &size);
	if (keys <= MOST_KEYS_PER_ROW * input->likely_rows && are_mostly_new(checks, input->first))
		key->had = meet_keys(key, rows, desc, met_create(keys, bytes, may_sieve));
	rows->close(rows);
	return key->had != NULL;
}

/* Matches the spooled rows with the target's, but for those that may have a streamed twin. */
void
set_had_match(SetChecks *checks)
{
	const UniqueKey *key = linitial(checks->uniques);
	Spool *all = checks->rows;
	const TupleTableSlot *row;

	if (key->met_again->count > 0)
	{
		checks->rows = spool_create(all->name, checks->typed);
		for (spool_rewind(all); (row = spool_next(all)) != NULL;)
			if (!rowset_has(key->met_again,
			                DatumGetInt64(row->tts_values[checks->typed->natts - 1])))
				spool_put(checks->rows, row->tts_values, row->tts_isnull);
	}
	set_match(checks);
	if (checks->rows != all)
		spool_free(checks->rows);
	checks->rows = all;
}
