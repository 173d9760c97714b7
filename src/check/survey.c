/* Learning about a column from its values. */
#include "postgres.h"

#include "common/hashfn.h"

#include "check/survey.h"

/* Shapes first met after so many others are not common ones. */
#define MAX_SHAPES 1000

/* Distinct values are told apart by a hash of 64 bits. */
typedef struct Digest
{
	uint64 key;
	char status;
} Digest;

typedef struct ShapeEntry
{
	uint64 key;
	char status;
	Shape shape;
} ShapeEntry;

#define SH_PREFIX digests
#define SH_ELEMENT_TYPE Digest
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

#define SH_PREFIX shapes
#define SH_ELEMENT_TYPE ShapeEntry
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h" /* NOLINT(readability-duplicate-include) */

/* Starts a survey. */
void
survey_init(Survey *survey, Oid type, Size *room)
{
	*survey = (Survey){.memory = CurrentMemoryContext, .min_length = PG_INT32_MAX, .fits = ~0};
	reader_init(&survey->reader, type, value_format(NULL));
	survey->room = room;
	survey->seen = digests_create(survey->memory, 16, NULL);
	survey->shapes = shapes_create(survey->memory, 16, NULL);
}

/* A text's hash. */
static inline uint64
digest_of(Span text)
{
	return hash_bytes_extended((const unsigned char *) text.data, text.length, 0);
}

/* Remembers a value, while there is room. False if it is known to have come before. */
static bool
note_distinct(Survey *survey, Span text)
{
	bool found;

	if (survey->seen == NULL)
		return true;
	digests_insert(survey->seen, digest_of(text), &found);
	if (found)
		return false;
	if (survey->seen->members <= SURVEY_FEW_VALUES && text.length <= SHAPE_SIZE)
	{
		MemoryContext caller = MemoryContextSwitchTo(survey->memory);

		survey->few = lappend(survey->few, pnstrdup(text.data, text.length));
		MemoryContextSwitchTo(caller);
	}
	if (*survey->room > 0)
		(*survey->room)--;
	else if (survey->seen->members > SURVEY_FEW_VALUES)
	{
		*survey->room += survey->seen->members;
		digests_destroy(survey->seen);
		survey->seen = NULL;
	}
	return true;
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

/* Counts a value's shape. */
static void
note_shape(Survey *survey, Span text)
{
	Shape shape = {.count = 0};
	uint64 key = digest_of((Span){shape.text, write_shape(text, shape.text)});
	bool found = true;
	ShapeEntry *entry = survey->shapes->members < MAX_SHAPES
	                        ? shapes_insert(survey->shapes, key, &found)
	                        : shapes_lookup(survey->shapes, key);

	if (!found)
		entry->shape = shape;
	if (entry != NULL)
		entry->shape.count++;
}

/* Notes a number. One written with a 0 or + in front is a code, and would lose that as a number. */
static bool
note_number(Survey *survey, Datum value, Span text)
{
	Decimal number;
	int64 whole;

	if (text.data[0] == '+' || (text.length > 1 && text.data[0] == '0' && is_digit(text.data[1])) ||
	    !reader_number(&survey->reader, value, &number))
		return false;
	survey->whole_digits = Max(survey->whole_digits, number.point);
	survey->places = Max(survey->places, decimal_places(&number));
	survey->has_negative |= number.sign < 0;
	if (!decimal_to_int(&number, &whole))
		survey->past_bigint = true;
	else
	{
		survey->lowest = Min(survey->lowest, whole);
		survey->highest = Max(survey->highest, whole);
	}
	return true;
}

/* What a value fits as a date or time. */
static int
moment_fits(Survey *survey, Datum value, Span text)
{
	Moment moment;
	Moment other;
	int fits = FITS_NO_ORDER | FITS_DMY | FITS_MDY;

	if (reader_moment(&survey->reader, value, &moment) != NULL)
	{
		if (moment_scan(text, DAY_ORDER_DMY, &moment) != NULL)
			return 0;
		fits = FITS_DMY | FITS_MDY;
	}
	else if (survey->reader.family == FAMILY_STRING && text.length > 4 && text.data[4] != '-')
		fits = FITS_NO_ORDER | (moment_scan(text, DAY_ORDER_DMY, &other) ? 0 : FITS_DMY) |
		       (moment_scan(text, DAY_ORDER_MDY, &other) ? 0 : FITS_MDY);
	if (moment.too_fine || (!moment.has_date && moment.has_offset))
		return 0;
	if (!moment.has_date)
		return fits | FITS_TIME;
	return fits | FITS_TIMESTAMPTZ |
	       (moment.has_offset ? 0 : FITS_TIMESTAMP | (moment.time == 0 ? FITS_DATE : 0));
}

/* Is a text a UUID, in the usual spelling? */
static bool
is_uuid(Span text)
{
	for (int i = 0; i < text.length; i++)
		if (i == 8 || i == 13 || i == 18 || i == 23 ? text.data[i] != '-'
		                                            : !isxdigit((unsigned char) text.data[i]))
			return false;
	return text.length == 36;
}

/* Strikes out the types that a value does not fit. */
static void
note_types(Survey *survey, Datum value, Span text)
{
	int open = survey->fits;
	int fits = 0;
	bool truth;

	if ((open & FITS_BOOLEAN) && is_letter(text.data[0]) &&
	    reader_boolean(&survey->reader, value, &truth))
		fits |= FITS_BOOLEAN;
	if ((open & FITS_NUMBER) && note_number(survey, value, text))
		fits |= FITS_NUMBER;
	if (open & (FITS_TIME | FITS_TIMESTAMPTZ))
		fits |= moment_fits(survey, value, text);
	if ((open & FITS_UUID) && is_uuid(text))
		fits |= FITS_UUID;
	if ((open & FITS_JSON) && (text.data[0] == '{' || text.data[0] == '[') && json_is_valid(text))
		fits |= FITS_JSON;
	survey->fits &= fits;
}

/* Takes in a value that is not null. */
void
survey_add(Survey *survey, Datum value)
{
	Span text = reader_text(&survey->reader, value);
	Span trimmed = span_trim(text);
	bool is_new = note_distinct(survey, text);

	survey->blanks += trimmed.length == 0;
	survey->values += trimmed.length > 0;
	note_shape(survey, text);
	if (is_new)
	{
		int length = span_characters(text);

		survey->min_length = Min(survey->min_length, length);
		survey->max_length = Max(survey->max_length, length);
		if (trimmed.length > 0 && survey->fits != 0)
			note_types(survey, value, trimmed);
	}
}

/* The number of distinct values, if it is known. */
int64
survey_distinct(const Survey *survey)
{
	return survey->seen ? (int64) survey->seen->members : -1;
}

/* Orders shapes, the commonest first. */
static int
compare_shapes(const ListCell *a, const ListCell *b)
{
	const Shape *one = lfirst(a);
	const Shape *other = lfirst(b);

	if (one->count != other->count)
		return one->count > other->count ? -1 : 1;
	return strcmp(one->text, other->text);
}

/* The shapes, the commonest first. */
List *
survey_shapes(const Survey *survey)
{
	List *shapes = NIL;
	shapes_iterator each;
	ShapeEntry *entry;

	shapes_start_iterate(survey->shapes, &each);
	while ((entry = shapes_iterate(survey->shapes, &each)) != NULL)
		shapes = lappend(shapes, &entry->shape);
	list_sort(shapes, compare_shapes);
	return shapes;
}
