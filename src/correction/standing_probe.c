/*
 * Finding the rows of a delivery that standing corrections are for, by a look-up of each row's key.
 */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "correction/feeding.h"
#include "correction/standing.h"
#include "exec/chunk_store.h"
#include "pg/compat.h"
#include "pg/text.h"
#include "pipeline/rendering.h"
#include "report/evidence/replay.h"

/* The columns of a corrected row, as its latest correction has it. */
enum
{
	KNOWN_FIRST_REJECT,
	KNOWN_ROW_NUMBER,
	KNOWN_DELIVERED,
	KNOWN_RECORD,
	KNOWN_REPEATS
};

/* A corrected row. A malformed record's key and digest are both the hash of its text. */
typedef struct Known
{
	uint64 key;
	uint64 digest;
	int64 row_number;
	int64 first_reject_id;
	bool has_key; /* its key names a row, as a blank one does not */
	bool repeats; /* it was rejected because an earlier row had its key */
} Known;

/*
 * A source's standing corrections. While a run lasts they can only lapse, so its batches share
 * this.
 */
typedef struct Standing
{
	MemoryContext memory;
	const char *source;
	int64 count;
	int64 fixes;
	int64 added; /* corrections of rows that a rule added */

	const char *key; /* the columns that the keys were made of; NULL until they are read */
	Known *known;    /* in the order of their members */
	int64 nknown;
} Standing;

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

/* Puts a step before those of the rules. */
static Step *
add_step(Input *input, const char *name, const char *type, Recon recon)
{
	MemoryContext caller = MemoryContextSwitchTo(input->context->memory);
	Step *step = palloc(sizeof(Step));

	*step = (Step){.priority = -1,
	               .name = name,
	               .type = type,
	               .recon = recon_names[recon],
	               .status = "not_run"};
	input->record.steps = lcons(step, input->record.steps);
	MemoryContextSwitchTo(caller);
	return step;
}

/* Counts the source's standing corrections, unless an earlier batch of the run has. */
static Standing *
find_standing(const Input *input)
{
	RunNotes *notes = input->context->notes;
	bool shares = input_shares_bloom_filters(input);
	const SqlResult *counts;
	MemoryContext caller;
	Standing *standing;
	ListCell *cell;

	foreach (cell, notes->standing)
		if (shares && strcmp(((Standing *) lfirst(cell))->source, input->record.source) == 0)
			return lfirst(cell);
	counts = store_run(
		"SELECT count(*) AS standing, count(column_name) AS fixes, count(added_digest) AS added "
		"FROM winnow._correction WHERE " STANDING,
		ARGS(STANDING_FOR(input)));
	caller = MemoryContextSwitchTo(shares ? input->context->run_memory : CurrentMemoryContext);
	standing = palloc(sizeof(Standing));
	*standing = (Standing){.memory = CurrentMemoryContext,
	                       .source = pstrdup(input->record.source),
	                       .count = sql_int(counts, 0, "standing"),
	                       .fixes = sql_int(counts, 0, "fixes"),
	                       .added = sql_int(counts, 0, "added")};
	if (shares)
		notes->standing = lappend(notes->standing, standing);
	MemoryContextSwitchTo(caller);
	return standing;
}

/* Looks for standing corrections. Reprocessing needs none: its rows have theirs in them. */
Corrections *
corrections_begin(Input *input)
{
	Standing *standing;
	Corrections *corrections;
	ListCell *cell;

	if (input->is_of_rejects || (input->context->replay && !input->context->replay->corrected))
		return NULL;
	standing = find_standing(input);
	if (standing->count == 0)
		return NULL;

	corrections = palloc0(sizeof(Corrections));
	corrections->input = input;
	corrections->standing = standing;
	corrections->has_added = standing->added > 0;
	if (standing->count > standing->fixes)
		corrections->write_offs = add_step(input, "write_offs", "write_off", RECON_DELETES);
	if (standing->fixes > 0)
		corrections->fixes = add_step(input, "fixes", "fix", RECON_INFORMATIONAL);
	corrections->renderer =
		renderer_create(input->record.columns, input->record.columns->natts - 1);
	foreach (cell, fields_of_key(input->binding))
	{
		corrections->key_fields = bms_add_member(corrections->key_fields, lfirst_int(cell));
		corrections->key_columns =
			bms_add_members(corrections->key_columns, columns_feeding(input, lfirst_int(cell)));
	}
	if (bms_is_empty(corrections->key_columns))
		corrections->key_columns = columns_all(input);
	corrections->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow correction", ALLOCSET_DEFAULT_SIZES);
	return corrections;
}

bool
corrections_are_about_key(const Corrections *corrections, Datum paths)
{
	Bitmapset *fields = NULL;
	ListCell *cell;

	foreach (cell, strings_from_array(paths))
		fields_of_path(corrections->input->binding, lfirst(cell), &fields);
	return bms_overlap(fields, corrections->key_fields);
}

/* A hash of a text, going on from another. */
static uint64
text_digest(const text *value, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) VARDATA_ANY(value),
	                           (int) VARSIZE_ANY_EXHDR(value), seed);
}

/* A hash of the columns that feed the key. Sets *blank if that key names no row. */
static uint64
key_digest(const Corrections *corrections, const Renderer *renderer, const Datum *values,
           const bool *nulls, bool *blank)
{
	uint64 digest = 0;

	*blank = true;
	for (int i = -1; (i = bms_next_member(corrections->key_columns, i)) >= 0;)
	{
		const text *value = nulls[i] ? NULL : render_value(renderer, i, values[i]);

		digest = value ? text_digest(value, digest + 1) : ~digest + i;
		*blank = *blank && (value == NULL || VARSIZE_ANY_EXHDR(value) == 0);
	}
	return digest;
}

static int
compare_known(const void *left, const void *right)
{
	const Known *a = left;
	const Known *b = right;

	if (a->key != b->key)
		return a->key < b->key ? -1 : 1;
	if (a->digest != b->digest)
		return a->digest < b->digest ? -1 : 1;
	return (a->row_number > b->row_number) - (a->row_number < b->row_number);
}

static void
add_known(TupleTableSlot *row, void *arg)
{
	const Corrections *corrections = arg;
	Standing *standing = corrections->standing;
	MemoryContext caller = MemoryContextSwitchTo(corrections->scratch);
	const Datum *values = row->tts_values;
	Known known = {.row_number = DatumGetInt64(values[KNOWN_ROW_NUMBER]),
	               .first_reject_id = DatumGetInt64(values[KNOWN_FIRST_REJECT])};

	if (!row->tts_isnull[KNOWN_RECORD])
		known.key = known.digest = text_digest(DatumGetTextPP(values[KNOWN_RECORD]), 0);
	else
	{
		const KeptRow kept = kept_row(values[KNOWN_DELIVERED]);
		Renderer texts = {kept.count, palloc0(sizeof(FmgrInfo) * kept.count)};
		bool blank;

		known.digest = render_digest(&texts, kept.texts, kept.nulls, 0);
		known.key = key_digest(corrections, &texts, kept.texts, kept.nulls, &blank);
		known.has_key = !blank;
		known.repeats = !row->tts_isnull[KNOWN_REPEATS] &&
		                (corrections->key_fields == NULL ||
		                 corrections_are_about_key(corrections, values[KNOWN_REPEATS]));
	}
	if (standing->nknown < standing->count)
		standing->known[standing->nknown++] = known;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(corrections->scratch);
}

/* Reads the corrected rows, unless an earlier batch with the same columns has. */
static void
read_known(const Corrections *corrections)
{
	Standing *standing = corrections->standing;
	const char *key = psprintf("%s of %s", bmsToString(corrections->key_columns),
	                           identifiers_join(desc_names(corrections->input->record.columns)));

	if (standing->key != NULL && strcmp(standing->key, key) == 0)
		return;
	if (standing->known == NULL)
		standing->known = MemoryContextAllocHuge(standing->memory, sizeof(Known) * standing->count);
	standing->key = NULL;
	standing->nknown = 0;
	store_each(
		"SELECT DISTINCT ON (first_reject_id) first_reject_id, row_number, "
		"winnow._rearrange(delivered, columns, $4), max(record) OVER same, max(repeats) OVER same "
		"FROM winnow._correction WHERE " STANDING
		" AND added_digest IS NULL WINDOW same AS (PARTITION BY first_reject_id) "
		"ORDER BY first_reject_id, correction_id DESC",
		ARGS(STANDING_FOR(corrections->input)), NIL, add_known,
		unconstify(Corrections *, corrections));
	qsort(standing->known, standing->nknown, sizeof(Known), compare_known);
	standing->key = MemoryContextStrdup(standing->memory, key);
}

/* The place of the first corrected row whose key and digest are not less than these. */
static int64
seek_known(const Standing *standing, uint64 key, uint64 digest)
{
	Known sought = {key, digest, .row_number = PG_INT64_MIN};
	int64 low = 0;

	for (int64 high = standing->nknown; low < high;)
	{
		int64 middle = low + (high - low) / 2;

		if (compare_known(&standing->known[middle], &sought) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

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
	uint64 key = key_digest(probe->corrections, probe->corrections->renderer,
	                        chunk_values(chunk, row), chunk_nulls(chunk, row), &blank);
	int64 first = seek_known(probe->standing, key, 0);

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

	for (int64 i = seek_known(standing, sought.key, sought.digest);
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

	read_known(corrections);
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
