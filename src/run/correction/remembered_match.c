/* Finding the rows of a delivery that standing corrections are for. */
#include "postgres.h"

#include "common/hashfn.h"
#include "lib/bloomfilter.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "run/correction/feeding.h"
#include "run/correction/remembered.h"
#include "run/evidence/replay.h"

/* The findings that wait. */
enum
{
	HELD_ROW,
	HELD_CHECK,
	HELD_PATH,
	HELD_CODE,
	HELD_VALUE,
	HELD_MESSAGE
};

/* A corrected row, as its latest correction has it. */
enum
{
	KNOWN_FIRST_REJECT,
	KNOWN_ROW_NUMBER,
	KNOWN_DELIVERED,
	KNOWN_RECORD,
	KNOWN_REPEATS
};

typedef struct Matching
{
	Remembered *remembered;
	Renderer texts; /* of a row that is text already */
	bloom_filter *sieve;
	Spool *known;
	Spool *met;
} Matching;

/* Puts a step before those of the rules. */
static Step *
add_step(Input *input, const char *name, const char *type, Recon recon)
{
	MemoryContext caller = MemoryContextSwitchTo(input->unit->memory);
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

/* Holds back the finding of a malformed record. */
static void
hold_finding(FindingSink *sink, const Finding *finding)
{
	Remembered *remembered = ((Rejects *) sink)->holder;
	MemoryContext caller;
	Datum values[HELD_MESSAGE + 1];
	bool nulls[HELD_MESSAGE + 1];

	if (!finding_is_malformed(finding))
	{
		remembered->sink.add(sink, finding);
		return;
	}
	caller = MemoryContextSwitchTo(remembered->scratch);
	args_to_arrays(ARGS(arg_int(finding->row_number), arg_text(finding->check),
	                    arg_text(finding->path), arg_text(finding->code), arg_text(finding->value),
	                    arg_text(finding->message)),
	               values, nulls);
	spool_put(remembered->malformed, values, nulls);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(remembered->scratch);
}

/* Counts the source's standing corrections, unless an earlier batch of the run has. */
static Standing *
find_standing(const Input *input)
{
	Run *run = input->unit->run;
	bool shares = input_shares_sieves(input);
	const SqlResult *counts;
	MemoryContext caller;
	Standing *standing;
	ListCell *cell;

	foreach (cell, run->standing)
		if (shares && strcmp(((Standing *) lfirst(cell))->source, input->record.source) == 0)
			return lfirst(cell);
	counts = store_run(
		"SELECT count(*) AS standing, count(column_name) AS fixes, count(added_digest) AS added "
		"FROM winnow._correction WHERE " STANDING,
		STANDING_ARGS(input));
	caller = MemoryContextSwitchTo(shares ? run->memory : CurrentMemoryContext);
	standing = palloc(sizeof(Standing));
	*standing = (Standing){.memory = CurrentMemoryContext,
	                       .source = pstrdup(input->record.source),
	                       .count = sql_int(counts, 0, "standing"),
	                       .fixes = sql_int(counts, 0, "fixes"),
	                       .added = sql_int(counts, 0, "added")};
	if (shares)
		run->standing = lappend(run->standing, standing);
	MemoryContextSwitchTo(caller);
	return standing;
}

/* Looks for standing corrections. Reprocessing needs none: its rows have theirs in them. */
Remembered *
remembered_begin(Input *input)
{
	Standing *standing;
	Remembered *remembered;
	ListCell *cell;

	if (input->unit->run->options.reprocess ||
	    (input->unit->replay && !input->unit->replay->corrected))
		return NULL;
	standing = find_standing(input);
	if (standing->count == 0)
		return NULL;

	remembered = palloc0(sizeof(Remembered));
	remembered->input = input;
	remembered->memory = CurrentMemoryContext;
	remembered->standing = standing;
	remembered->has_added = standing->added > 0;
	if (standing->count > standing->fixes)
		remembered->write_offs = add_step(input, "write_offs", "write_off", RECON_DELETES);
	if (standing->fixes > 0)
		remembered->fixes = add_step(input, "fixes", "fix", RECON_INFORMATIONAL);
	remembered->renderer = renderer_create(input->record.columns, input->record.columns->natts - 1);
	foreach (cell, fields_of_key(input->binding))
	{
		remembered->key_fields = bms_add_member(remembered->key_fields, lfirst_int(cell));
		remembered->key_columns =
			bms_add_members(remembered->key_columns, columns_feeding(input, lfirst_int(cell)));
	}
	if (bms_is_empty(remembered->key_columns))
		remembered->key_columns = columns_all(input);
	remembered->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow correction", ALLOCSET_DEFAULT_SIZES);
	remembered->malformed = spool_create(
		"winnow_held", desc_of("row", INT8OID, "check", TEXTOID, "path", TEXTOID, "code", TEXTOID,
	                           "value", TEXTOID, "message", TEXTOID, NULL));
	remembered->sink = input->rejects->sink;
	input->rejects->sink.add = hold_finding;
	input->rejects->holder = remembered;
	return remembered;
}

/* Is any of a text[] of paths about a field of the key? */
bool
remembered_about_key(const Remembered *remembered, Datum paths)
{
	Bitmapset *fields = NULL;
	ListCell *cell;

	foreach (cell, strings_from_array(paths))
		fields_of_path(remembered->input->binding, lfirst(cell), &fields);
	return bms_overlap(fields, remembered->key_fields);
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
key_digest(const Remembered *remembered, const Renderer *renderer, const Datum *values,
           const bool *nulls, bool *blank)
{
	uint64 digest = 0;

	*blank = true;
	for (int i = -1; (i = bms_next_member(remembered->key_columns, i)) >= 0;)
	{
		const text *value = nulls[i] ? NULL : render_value(renderer, i, values[i]);

		digest = value ? text_digest(value, digest + 1) : ~digest + i;
		*blank = *blank && (value == NULL || VARSIZE_ANY_EXHDR(value) == 0);
	}
	return digest;
}

/* Notes a corrected row. A malformed record is known by its text alone. */
static void
note_known(TupleTableSlot *row, void *arg)
{
	const Matching *matching = arg;
	const Remembered *remembered = matching->remembered;
	MemoryContext caller = MemoryContextSwitchTo(remembered->scratch);
	const Datum *values = row->tts_values;
	bool repeats =
		!row->tts_isnull[KNOWN_REPEATS] &&
		(remembered->key_fields == NULL || remembered_about_key(remembered, values[KNOWN_REPEATS]));
	bool blank = true;
	uint64 key = 0;
	uint64 digest;

	if (!row->tts_isnull[KNOWN_RECORD])
		key = digest = text_digest(DatumGetTextPP(values[KNOWN_RECORD]), 0);
	else
	{
		const KeptRow kept = kept_row(values[KNOWN_DELIVERED]);

		digest = render_digest(&matching->texts, kept.texts, kept.nulls, 0);
		key = key_digest(remembered, &matching->texts, kept.texts, kept.nulls, &blank);
	}
	bloom_add_element(matching->sieve, (unsigned char *) &key, sizeof(key));
	spool_put(matching->known,
	          (Datum[]){values[KNOWN_FIRST_REJECT], values[KNOWN_ROW_NUMBER],
	                    UInt64GetDatum(digest), UInt64GetDatum(key), BoolGetDatum(repeats)},
	          (bool[]){false, false, false, blank, false});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(remembered->scratch);
}

/* Notes a row that may have a correction. */
static void
note_met(const Matching *matching, Datum row, uint64 digest, uint64 key)
{
	spool_put(matching->met, (Datum[]){row, UInt64GetDatum(digest), UInt64GetDatum(key)},
	          (bool[]){false, false, false});
}

/* Goes through the delivery's rows, and its malformed records. */
static void
survey(const Matching *matching)
{
	const Remembered *remembered = matching->remembered;
	Spool *read = remembered->input->rejects->as_read;
	MemoryContext caller = MemoryContextSwitchTo(remembered->scratch);
	const TupleTableSlot *row;

	for (spool_rewind(read); (row = spool_next(read)) != NULL;
	     MemoryContextReset(remembered->scratch))
	{
		bool blank;
		uint64 key =
			key_digest(remembered, remembered->renderer, row->tts_values, row->tts_isnull, &blank);

		if (!bloom_lacks_element(matching->sieve, (unsigned char *) &key, sizeof(key)))
			note_met(matching, row->tts_values[read->desc->natts - 1],
			         render_digest(remembered->renderer, row->tts_values, row->tts_isnull, 0), key);
	}
	for (spool_rewind(remembered->malformed); (row = spool_next(remembered->malformed)) != NULL;)
	{
		uint64 digest = text_digest(DatumGetTextPP(row->tts_values[HELD_VALUE]), 0);

		if (!bloom_lacks_element(matching->sieve, (unsigned char *) &digest, sizeof(digest)))
			note_met(matching, row->tts_values[HELD_ROW], digest, digest);
	}
	MemoryContextSwitchTo(caller);
}

/* Keeps a match. */
static void
keep_match(TupleTableSlot *row, void *arg)
{
	Remembered *remembered = arg;

	if (remembered->matches == NULL)
		remembered->matches = spool_create("winnow_matches", row->tts_tupleDescriptor);
	spool_put(remembered->matches, row->tts_values, row->tts_isnull);
}

/* Pairs corrections with rows. Equal rows pair off from the last, since the first is no repeat. */
static void
pair(const Matching *matching)
{
	store_each(
		"WITH met AS (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY row DESC) AS n, "
		"  min(row) OVER keyed AS first_row, max(row) OVER keyed AS last_row FROM winnow_met "
		"  WINDOW keyed AS (PARTITION BY key)), "
		"exact AS (SELECT first_reject_id, row, repeats AND row = first_row AS gone FROM met JOIN ("
		"  SELECT *, dense_rank() OVER (PARTITION BY digest ORDER BY row_number DESC) AS n "
		"  FROM winnow_known) AS k USING (digest, n)), "
		"paired AS (TABLE exact UNION ALL "
		"  SELECT first_reject_id, row, repeats FROM winnow_known AS k JOIN met USING (key) "
		"  WHERE first_row = last_row "
		"  AND NOT EXISTS (SELECT FROM exact WHERE exact.first_reject_id = k.first_reject_id)) "
		"SELECT row, correction_id, first_reject_id, column_name, new_value, "
		"winnow._rearrange(delivered, columns, $4), paths, paths_suffice, gone "
		"FROM paired JOIN winnow._correction USING (first_reject_id) WHERE " STANDING
		" ORDER BY row, correction_id",
		STANDING_ARGS(matching->remembered->input), list_make2(matching->known, matching->met),
		keep_match, matching->remembered);
}

/* A text column of a slot, or NULL. */
static const char *
held_text(const TupleTableSlot *row, int column)
{
	return row->tts_isnull[column] ? NULL : TextDatumGetCString(row->tts_values[column]);
}

/* Rejects the malformed records that no correction is for. */
static void
release_findings(const Remembered *remembered)
{
	Input *input = remembered->input;
	RowSet *matched = rowset_create();
	MemoryContext caller = MemoryContextSwitchTo(remembered->scratch);
	const TupleTableSlot *row;

	input->rejects->sink = remembered->sink;
	while (remembered->matches && (row = spool_next(remembered->matches)) != NULL)
		rowset_add(matched, DatumGetInt64(row->tts_values[MATCH_ROW]));
	for (spool_rewind(remembered->malformed); (row = spool_next(remembered->malformed)) != NULL;
	     MemoryContextReset(remembered->scratch))
	{
		int64 number = DatumGetInt64(row->tts_values[HELD_ROW]);

		input->bench->last_row = Max(input->bench->last_row, number);
		if (rowset_has(matched, number))
			rejects_note_malformed(input->rejects, number, held_text(row, HELD_VALUE));
		else
			remembered->sink.add(&input->rejects->sink,
			                     &(Finding){number, SEVERITY_ERROR, held_text(row, HELD_CHECK),
			                                held_text(row, HELD_PATH), "malformed",
			                                held_text(row, HELD_CODE), held_text(row, HELD_VALUE),
			                                held_text(row, HELD_MESSAGE)});
	}
	MemoryContextSwitchTo(caller);
}

/* Reads the corrected rows. */
static void
read_known(Matching *matching)
{
	store_each(
		"SELECT DISTINCT ON (first_reject_id) first_reject_id, row_number, "
		"winnow._rearrange(delivered, columns, $4), max(record) OVER same, max(repeats) OVER same "
		"FROM winnow._correction WHERE " STANDING
		" AND added_digest IS NULL WINDOW same AS (PARTITION BY first_reject_id) "
		"ORDER BY first_reject_id, correction_id DESC",
		STANDING_ARGS(matching->remembered->input), NIL, note_known, matching);
}

/*
 * Sets the sieve: an earlier batch's if that had the same key, or else by reading the corrections.
 */
static void
prepare_sieve(Matching *matching)
{
	const Remembered *remembered = matching->remembered;
	Standing *standing = remembered->standing;
	const char *key = psprintf("%s of %s", bmsToString(remembered->key_columns),
	                           identifiers_join(desc_names(remembered->input->record.columns)));

	if (standing->sieve == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(standing->memory);

		standing->sieve = bloom_create(standing->count, work_mem, 0);
		MemoryContextSwitchTo(caller);
	}
	matching->sieve = standing->sieve;
	if (standing->key != NULL && strcmp(standing->key, key) == 0)
		return;
	read_known(matching);
	standing->key = MemoryContextStrdup(standing->memory, key);
}

/* Sets remembered->matches, unless there are none. */
void
remembered_match(Remembered *remembered)
{
	int ncolumns = remembered->renderer->ncolumns;
	Persona persona = rendering_enter(remembered->input->source);
	Matching matching = {
		remembered,
		{.ncolumns = ncolumns, .outputs = palloc0(sizeof(FmgrInfo) * ncolumns)},
		NULL,
		spool_create("winnow_known",
	                 desc_of("first_reject_id", INT8OID, "row_number", INT8OID, "digest", INT8OID,
	                         "key", INT8OID, "repeats", BOOLOID, NULL)),
		spool_create("winnow_met",
	                 desc_of("row", INT8OID, "digest", INT8OID, "key", INT8OID, NULL))};

	prepare_sieve(&matching);
	survey(&matching);
	if (matching.met->count > 0 && matching.known->count == 0)
		read_known(&matching);
	persona_leave(persona);
	if (matching.met->count > 0)
		pair(&matching);
	release_findings(remembered);
	spool_free(remembered->malformed);
	spool_free(matching.met);
	spool_free(matching.known);
	if (!input_shares_sieves(remembered->input))
		bloom_free(matching.sieve);
}
