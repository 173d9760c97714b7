/*
 * Learning about a column from its values. The first distinct values are remembered with what was
 * found of them, so that a repeat costs one probe. The digests of all others are sorted to be
 * counted, which keeps the memory flat.
 */
#include "postgres.h"

#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"

#include "inspect/survey.h"
#include "pg/text.h"
#include "value/convert.h"

/* How many values and shapes of a column are remembered, and how many values of all columns. */
#define MAX_VALUES 10000
#define MAX_SHAPES 1000
#define MAX_VALUES_IN_ALL 300000

#define SHAPE_SIZE 40
#define MIN_SORT_KB 64

/* A type is no longer tried once so many values, and nine in ten, have not fitted it. */
#define HOPELESS_MISFITS 1000

/* A value, and where it is counted. */
typedef struct Value
{
	Tally tally;
	Shape *shape;    /* or NULL */
	Strays *strays;  /* the blanks, the null words or the negatives, if it is one */
	uint16 misfits;  /* a bit for each candidate */
	bool is_nothing; /* it is blank or a null word */
	Span text;       /* only while it is first checked */
} Value;

/* Texts are told apart by a hash of 64 bits. */
typedef struct Entry
{
	uint64 key;
	void *item;
	char status;
} Entry;

#define SH_PREFIX tallies
#define SH_ELEMENT_TYPE Entry
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

Survey *
survey_create(const char *name, Oid type, const ValueFormat *format, int columns)
{
	Survey *survey = palloc(sizeof(Survey));

	*survey = (Survey){.name = name,
	                   .min_length = PG_INT32_MAX,
	                   .memory = CurrentMemoryContext,
	                   .columns = columns,
	                   .known = tallies_create(CurrentMemoryContext, 16, NULL),
	                   .known_shapes = tallies_create(CurrentMemoryContext, 16, NULL)};
	reader_init(&survey->reader, type, format);
	for (CandidateKind kind = 0; kind < CANDIDATE_KINDS; kind++)
		candidate_init(&survey->candidates[kind], kind, type, format);
	return survey;
}

static inline uint64
digest_of(Span text)
{
	return hash_bytes_extended((const unsigned char *) text.data, text.length, 0);
}

/* A value's text, in the survey's memory. */
static const char *
kept_text(const Survey *survey, Value *value)
{
	if (value->tally.text == NULL)
	{
		int length = Min(value->text.length, SURVEY_VALUE_BYTES + MAX_MULTIBYTE_CHAR_LEN);

		value->tally.text = MemoryContextStrdup(
			survey->memory, text_shorten(pnstrdup(value->text.data, length), SURVEY_VALUE_BYTES));
	}
	return value->tally.text;
}

static void
add_stray(const Survey *survey, Strays *strays, Value *value)
{
	if (strays_want(strays, value->tally.first_row))
		kept_text(survey, value);
	strays_add(strays, value->tally);
}

/* Writes a text's shape, and returns its length. A long one ends in three dots. */
static int
write_shape(Span text, char *shape)
{
	int length = 0;
	int run = 0;
	char last = '\0';

	for (int i = 0; i < text.length;
	     i += IS_HIGHBIT_SET(text.data[i]) ? pg_mblen(text.data + i) : 1)
	{
		char c = text.data[i];
		char symbol = is_digit(c)                         ? '9'
		              : c >= 'A' && c <= 'Z'              ? 'A'
		              : is_letter(c) || IS_HIGHBIT_SET(c) ? 'a'
		                                                  : c;

		run = symbol == last && is_letter(symbol) ? run + 1 : 1;
		last = symbol;
		if (run > 4)
			continue;
		if (length == SHAPE_SIZE - 4)
			return length + (int) strlcpy(shape + length, "...", 4);
		length -= run == 4 ? 2 : 0;
		shape[length++] = run == 4 ? '+' : symbol;
	}
	shape[length] = '\0';
	return length;
}

static void
note_shape(Survey *survey, Value *value)
{
	char text[SHAPE_SIZE];
	uint64 key = digest_of((Span){text, write_shape(value->text, text)});
	bool found = true;
	Entry *entry = survey->known_shapes->members < MAX_SHAPES
	                   ? tallies_insert(survey->known_shapes, key, &found)
	                   : tallies_lookup(survey->known_shapes, key);

	if (entry == NULL)
		return;
	if (!found)
	{
		Shape *shape = entry->item = MemoryContextAlloc(survey->memory, sizeof(Shape));

		*shape = (Shape){{MemoryContextStrdup(survey->memory, text), 0, value->tally.first_row},
		                 kept_text(survey, value)};
	}
	value->shape = entry->item;
	value->shape->tally.rows++;
}

static void
try_candidates(Survey *survey, Value *value, Datum datum, Span trimmed)
{
	survey->values++;
	survey->checked++;
	for (CandidateKind kind = 0; kind < CANDIDATE_KINDS; kind++)
	{
		Candidate *candidate = &survey->candidates[kind];
		Verdict verdict =
			candidate->is_ruled_out ? VERDICT_FITS : candidate_try(candidate, datum, trimmed);

		if (verdict == VERDICT_NEGATIVE && kind == AS_NUMBER)
			value->strays = &survey->negatives;
		if (verdict != VERDICT_MISFIT)
			continue;
		value->misfits |= 1 << kind;
		add_stray(survey, &candidate->misfits, value);
		if (candidate->misfits.rows > HOPELESS_MISFITS &&
		    candidate->misfits.rows * 10 > survey->checked * 9)
			candidate->is_ruled_out = true;
	}
}

/* Counts a value that is not remembered. */
static void
validator(Survey *survey, Value *value, Datum datum)
{
	Span trimmed = span_trim(value->text);
	int length = span_characters(value->text);

	survey->min_length = Min(survey->min_length, length);
	survey->max_length = Max(survey->max_length, length);
	note_shape(survey, value);
	if (trimmed.length == 0)
		value->strays = &survey->blanks;
	else if (survey->reader.family == FAMILY_STRING && may_mean_null(trimmed))
		value->strays = &survey->null_words;
	value->is_nothing = value->strays != NULL;
	if (!value->is_nothing)
		try_candidates(survey, value, datum, trimmed);
	if (value->strays != NULL)
		add_stray(survey, value->strays, value);
}

static void
remember(Survey *survey, Value *value, uint64 digest)
{
	bool found;

	kept_text(survey, value);
	tallies_insert(survey->known, digest, &found)->item =
		memcpy(MemoryContextAlloc(survey->memory, sizeof(Value)), value, sizeof(Value));
}

static void
add_other(Survey *survey, uint64 digest)
{
	if (survey->others == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(survey->memory);

		survey->others = tuplesort_begin_datum(
			INT8OID, Int8LessOperator, InvalidOid, false,
			Max(maintenance_work_mem / survey->columns, MIN_SORT_KB), NULL, TUPLESORT_NONE);
		MemoryContextSwitchTo(caller);
	}
	tuplesort_putdatum(survey->others, UInt64GetDatum(digest), false);
}

void
survey_add(Survey *survey, NullableDatum datum, int64 row)
{
	Value value = {.tally = {NULL, 1, row}};
	const Entry *entry;
	uint64 digest;

	survey->rows++;
	if (datum.isnull)
	{
		strays_add(&survey->nulls, value.tally);
		return;
	}
	value.text = reader_text(&survey->reader, datum.value);
	digest = digest_of(value.text);
	entry = tallies_lookup(survey->known, digest);
	if (entry != NULL)
	{
		((Value *) entry->item)->tally.rows++;
		return;
	}
	validator(survey, &value, datum.value);

	/* An example is remembered even when there is no more room, so that it is copied only once. */
	if (value.tally.text != NULL ||
	    (int) survey->known->members < Min(MAX_VALUES, MAX_VALUES_IN_ALL / survey->columns))
		remember(survey, &value, digest);
	else
		add_other(survey, digest);
}

/* Counts a remembered value's later rows wherever its first was counted. */
static void
count_repeats(Survey *survey, const Value *value)
{
	int64 repeats = value->tally.rows - 1;

	if (value->shape != NULL)
		value->shape->tally.rows += repeats;
	if (value->strays != NULL)
		value->strays->rows += repeats;
	if (!value->is_nothing)
		survey->values += repeats;
	for (CandidateKind kind = 0; kind < CANDIDATE_KINDS; kind++)
		if (value->misfits & (1 << kind))
			survey->candidates[kind].misfits.rows += repeats;
}

static int64
count_others(Tuplesortstate *others)
{
	int64 distinct = 0;
	Datum last = 0;
	Datum digest;
	bool isnull;

	tuplesort_performsort(others);
	for (; sort_next_datum(others, &digest, &isnull); last = digest)
		distinct += distinct == 0 || DatumGetInt64(digest) != DatumGetInt64(last);
	tuplesort_end(others);
	return distinct;
}

/* The items of a table, each of which starts with a Tally. */
static List *
items_of(tallies_hash *table)
{
	List *items = NIL;
	tallies_iterator each;
	Entry *entry;

	tallies_start_iterate(table, &each);
	while ((entry = tallies_iterate(table, &each)) != NULL)
		items = lappend(items, entry->item);
	tallies_sort(items);
	return items;
}

void
survey_finish(Survey *survey)
{
	ListCell *cell;

	survey->common = items_of(survey->known);
	foreach (cell, survey->common)
	{
		const Value *value = lfirst(cell);

		count_repeats(survey, value);
		if (value->strays == &survey->null_words)
			survey->words = lappend(survey->words, pstrdup(value->tally.text));
	}
	survey->shapes = items_of(survey->known_shapes);
	survey->distinct = list_length(survey->common);
	if (survey->others != NULL)
		survey->distinct += count_others(survey->others);
}
