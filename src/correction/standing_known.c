/* Reading a source's standing corrections, and searching them by the key of their rows. */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "correction/feeding.h"
#include "correction/standing.h"
#include "report/evidence/replay.h"
#include "pg/text.h"
#include "correction/standing_known.h"

/* The columns of a corrected row, as its latest correction has it. */
enum
{
	KNOWN_FIRST_REJECT,
	KNOWN_ROW_NUMBER,
	KNOWN_DELIVERED,
	KNOWN_RECORD,
	KNOWN_REPEATS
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
	RunNotes *notes = input->context->run.notes;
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
	caller = MemoryContextSwitchTo(shares ? input->context->run.memory : CurrentMemoryContext);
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
uint64
known_key_digest(const Corrections *corrections, const Renderer *renderer, const Datum *values,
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
		known.key = known_key_digest(corrections, &texts, kept.texts, kept.nulls, &blank);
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
void
known_read(const Corrections *corrections)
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
int64
known_seek(const Standing *standing, uint64 key, uint64 digest)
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
