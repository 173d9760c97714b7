/*
 * Finding the rows of a delivery that standing corrections are for, by a look-up of each row's key.
 */
#include "postgres.h"

#include "common/hashfn.h"

#include "correction/standing.h"
#include "exec/chunk_store.h"
#include "pipeline/rendering.h"
#include "correction/standing_known.h"

/*
 * What one delivery has shown of a corrected row. The counts are kept at the first with each key.
 */
typedef struct SeenRow
{
	uint8 rows_passed; /* with its key, up to two */
	uint8 rows_in_all; /* the same in the whole delivery, once that has been read */
	bool was_met;      /* a row was just like it */
	bool is_matched;
} SeenRow;

struct Probe
{
	const Corrections *corrections;
	const Standing *standing;
	SeenRow *seen_rows;
	RowStream *rows;
	bool has_read_all; /* rows now gives the rest from a store */
	Chunk *chunk;
	int next_row;     /* of that chunk */
	FindingSink sink; /* the input's own, which hears of the records that nothing corrects */
	List *malformed;  /* of Match, in order */
	int next_malformed;
	MemoryContext memory;
};

static bool
has_key_at(const Standing *standing, int64 place, uint64 key)
{
	return place < standing->nknown && standing->known[place].key == key;
}

/* The place of the first corrected row with the key of a chunk's row, or -1. */
static int64
find_key(const Probe *probe, const Chunk *chunk, int row)
{
	bool blank;
	uint64 key = known_key_digest(probe->corrections, probe->corrections->renderer,
	                              chunk_values(chunk, row), chunk_nulls(chunk, row), &blank);
	int64 first = known_seek(probe->standing, key, 0);

	return has_key_at(probe->standing, first, key) ? first : -1;
}

static List *
add_match(const Probe *probe, List *matches, int64 row, int64 place)
{
	Match *match = palloc(sizeof(Match));

	*match = (Match){row, probe->standing->known[place].first_reject_id};
	probe->seen_rows[place].is_matched = true;
	return lappend(matches, match);
}

/*
 * Matches a row with a corrected row that was just like it. Equal rows pair off in order. Several
 * rejects with one number are one row, from several deliveries.
 */
static List *
match_equal(const Probe *probe, List *matches, int64 row, Known sought)
{
	const Standing *standing = probe->standing;
	const Known *chosen = NULL;

	for (int64 i = known_seek(standing, sought.key, sought.digest);
	     has_key_at(standing, i, sought.key) && standing->known[i].digest == sought.digest; i++)
	{
		const Known *known = &standing->known[i];

		probe->seen_rows[i].was_met = true;
		if (chosen != NULL && known->row_number != chosen->row_number)
			break;
		if (probe->seen_rows[i].is_matched || (known->repeats && !sought.repeats))
			continue;
		chosen = known;
		matches = add_match(probe, matches, row, i);
	}
	return matches;
}

/* Stands in for the input's sink, and keeps back the malformed records that have a correction. */
static void
intercept_finding(FindingSink *sink, const Finding *finding)
{
	Probe *probe = ((Rejects *) sink)->holder;
	int before = list_length(probe->malformed);

	if (finding_is_malformed(finding))
	{
		MemoryContext caller = MemoryContextSwitchTo(probe->memory);
		uint64 digest = hash_bytes_extended((const unsigned char *) finding->value,
		                                    (int) strlen(finding->value), 0);

		probe->malformed = match_equal(probe, probe->malformed, finding->row_number,
		                               (Known){.key = digest, .digest = digest});
		MemoryContextSwitchTo(caller);
	}
	if (list_length(probe->malformed) > before)
		rejects_note_malformed((Rejects *) sink, finding->row_number, finding->value);
	else
		probe->sink.add(sink, finding);
}

Probe *
probe_begin(const Corrections *corrections, RowStream *rows)
{
	Rejects *rejects = corrections->input->result.rejects;
	Probe *probe = palloc(sizeof(Probe));

	known_read(corrections);
	*probe = (Probe){.corrections = corrections,
	                 .standing = corrections->standing,
	                 .seen_rows = palloc_extended(sizeof(SeenRow) * corrections->standing->nknown,
	                                              MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO),
	                 .rows = rows,
	                 .chunk = chunk_create(corrections->input->stage->columns),
	                 .sink = rejects->sink,
	                 .memory = CurrentMemoryContext};
	rejects->sink.add = intercept_finding;
	rejects->holder = probe;
	return probe;
}

static void
count_row(uint8 *count)
{
	*count = Min(*count + 1, 2);
}

/* Counts the rows of a chunk, from one on, that have each corrected key. */
static void
count_keys(const Probe *probe, const Chunk *chunk, int from)
{
	SavedUserContext saved_user = rendering_enter(probe->corrections->input->source);
	MemoryContext caller = MemoryContextSwitchTo(chunk->memory);

	for (int row = from; row < chunk->nrows; row++)
	{
		int64 first = find_key(probe, chunk, row);

		if (first >= 0)
			count_row(&probe->seen_rows[first].rows_in_all);
	}
	MemoryContextSwitchTo(caller);
	user_context_leave(saved_user);
}

/* Reads the rest of the delivery into a store, to learn which keys come only once. */
static void
read_all(Probe *probe)
{
	MemoryContext caller = MemoryContextSwitchTo(probe->memory);
	ChunkStore *rest = chunk_store_create(CurrentResourceOwner);
	Chunk *chunk = chunk_create(probe->chunk->desc);

	for (int64 i = 0; i < probe->standing->nknown; i++)
		probe->seen_rows[i].rows_in_all = probe->seen_rows[i].rows_passed;
	count_keys(probe, probe->chunk, probe->next_row);
	while (probe->rows->next(probe->rows, chunk))
	{
		count_keys(probe, chunk, 0);
		chunk_store_put(rest, chunk);
	}
	chunk_free(chunk);
	probe->rows->close(probe->rows);
	probe->rows = chunk_store_stream(rest);
	probe->has_read_all = true;
	MemoryContextSwitchTo(caller);
}

/* Might a corrected row be found by its key, though no row is just like it? */
static bool
is_sought_by_key(const Probe *probe, int64 place)
{
	const Known *known = &probe->standing->known[place];

	return known->has_key && !known->repeats && !probe->seen_rows[place].is_matched;
}

/* Does the next row have the key of a correction that is for other values, and is it the first? */
static bool
needs_whole_delivery(const Probe *probe, int64 first, uint64 digest)
{
	const Standing *standing = probe->standing;

	if (probe->has_read_all || probe->seen_rows[first].rows_passed > 0)
		return false;
	for (int64 i = first; has_key_at(standing, i, standing->known[first].key); i++)
		if (is_sought_by_key(probe, i) && standing->known[i].digest != digest)
			return true;
	return false;
}

/* Matches the next row. Returns false, having done nothing, if that needs the whole delivery. */
static bool
match_row(Probe *probe, List **matches)
{
	const Chunk *chunk = probe->chunk;
	int row = probe->next_row;
	int64 first = find_key(probe, chunk, row);
	SeenRow *counts = &probe->seen_rows[Max(first, 0)];
	Known sought;

	if (first < 0)
		return true;
	sought = (Known){probe->standing->known[first].key,
	                 render_digest(probe->corrections->renderer, chunk_values(chunk, row),
	                               chunk_nulls(chunk, row), 0),
	                 .repeats = counts->rows_passed > 0};
	if (needs_whole_delivery(probe, first, sought.digest))
		return false;
	count_row(&counts->rows_passed);
	*matches = match_equal(probe, *matches, chunk_row_number(chunk, row), sought);
	for (int64 i = first; counts->rows_in_all == 1 && has_key_at(probe->standing, i, sought.key);
	     i++)
		if (is_sought_by_key(probe, i))
			*matches = add_match(probe, *matches, chunk_row_number(chunk, row), i);
	return true;
}

/* The number of the next malformed record that has a correction; past all rows if there is none. */
static int64
next_malformed(const Probe *probe)
{
	if (probe->next_malformed == list_length(probe->malformed))
		return PG_INT64_MAX;
	return ((const Match *) list_nth(probe->malformed, probe->next_malformed))->row;
}

/* Takes the rows before the next malformed record. False if one needs the whole delivery first. */
static bool
take_rows(Probe *probe, Chunk *chunk, List **matches)
{
	SavedUserContext saved_user = rendering_enter(probe->corrections->input->source);
	MemoryContext caller = MemoryContextSwitchTo(chunk->memory);
	int64 end = next_malformed(probe);
	bool is_known = true;

	while (probe->next_row < probe->chunk->nrows &&
	       chunk_row_number(probe->chunk, probe->next_row) < end &&
	       (is_known = match_row(probe, matches)))
		chunk_copy_row(chunk, chunk->nrows++, probe->chunk, probe->next_row++);
	MemoryContextSwitchTo(caller);
	user_context_leave(saved_user);
	return is_known;
}

bool
probe_next(Probe *probe, Chunk *chunk, List **matches)
{
	MemoryContext caller;

	chunk_reset(chunk);
	*matches = NIL;
	if (probe->next_row == probe->chunk->nrows && probe->next_row >= 0)
		probe->next_row = probe->rows->next(probe->rows, probe->chunk) ? 0 : -1;
	while (probe->next_row >= 0 && !take_rows(probe, chunk, matches))
		read_all(probe);
	if (chunk->nrows > 0)
		return true;
	caller = MemoryContextSwitchTo(chunk->memory);
	for (int64 row = next_malformed(probe); row != PG_INT64_MAX && next_malformed(probe) == row;)
		*matches = lappend(*matches, list_nth(probe->malformed, probe->next_malformed++));
	MemoryContextSwitchTo(caller);
	return *matches != NIL;
}

List *
probe_end(Probe *probe)
{
	const Standing *standing = probe->standing;
	List *gone = NIL;

	for (int64 i = 0, first = 0; i < standing->nknown; i++)
	{
		Known *known = &standing->known[i];

		first = known->key == standing->known[first].key ? first : i;
		if (known->repeats && !probe->seen_rows[i].is_matched &&
		    (probe->seen_rows[i].was_met ||
		     (known->has_key && probe->seen_rows[first].rows_passed == 1)))
			gone = lappend(gone, &known->first_reject_id);
	}
	probe->corrections->input->result.rejects->sink = probe->sink;
	probe->rows->close(probe->rows);
	chunk_free(probe->chunk);
	pfree(probe->seen_rows);
	return gone;
}
