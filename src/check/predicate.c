/* Testing a value against a predicate. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "check/predicate.h"
#include "check/rfc3339.h"

/* Up to so many strings are quicker to go through than to halve. */
#define FEW_STRINGS 8

/* Lists the cells for which a test of cell i is false. */
#define FILTER_CELLS(test)                                                                         \
	for (int i = 0; i < count; i++)                                                                \
	{                                                                                              \
		failed[nfailed] = i;                                                                       \
		nfailed += !(test);                                                                        \
	}

/* Orders spans, the shorter first. */
int
span_compare(const void *a, const void *b)
{
	const Span *one = a;
	const Span *other = b;

	if (one->length != other->length)
		return one->length - other->length;
	for (int i = 0; i < one->length; i++)
		if (one->data[i] != other->data[i])
			return one->data[i] - other->data[i];
	return 0;
}

/* Orders pointers to decimals. */
int
key_compare(const void *a, const void *b)
{
	return decimal_compare(*(const Decimal *const *) a, *(const Decimal *const *) b);
}

/* Are two spans the same? Where their lengths are, the bytes make no branch to mispredict. */
static inline bool
span_equals(Span one, Span other)
{
	int difference = 0;

	if (one.length != other.length)
		return false;
	for (int i = 0; i < one.length; i++)
		difference |= one.data[i] ^ other.data[i];
	return difference == 0;
}

/* Is a string among the choices? */
static inline bool
has_string(const Choices *choices, Span text)
{
	bool found = false;

	if (choices->nstrings > FEW_STRINGS)
		return bsearch(&text, choices->strings, choices->nstrings, sizeof(Span), span_compare) !=
		       NULL;
	for (int i = 0; i < choices->nstrings; i++)
		found |= span_equals(text, choices->strings[i]);
	return found;
}

/* Is a number among the choices? */
static inline bool
has_key(const Choices *choices, const Decimal *key)
{
	return bsearch(&key, choices->keys, choices->nkeys, sizeof(Decimal *), key_compare) != NULL;
}

/* A datetime's place on a scale, in microseconds. */
static bool
datetime_key(Datetime *datetime, Scale scale, pg_tz *zone, int64 *key)
{
	struct pg_tm local;
	fsec_t fraction;
	int west;

	if (datetime->has_date == (scale == SCALE_CLOCK))
		return false;
	if (scale == SCALE_CLOCK)
	{
		*key = datetime->time;
		return true;
	}
	if (scale == SCALE_INSTANT && !datetime->has_offset && !DATE_NOT_FINITE(datetime->date))
		datetime_place(datetime, zone);
	datetime_as_timestamp(datetime, true, key);
	if (scale == SCALE_LOCAL && datetime->has_offset && !TIMESTAMP_NOT_FINITE(*key) &&
	    timestamp2tm(*key, &west, &local, &fraction, NULL, zone) == 0)
		*key -= west * USECS_PER_SEC;
	return true;
}

/* Puts a value on a scale. */
bool
scale_read(Scale scale, Reader *reader, Datum value, Decimal *key)
{
	Datetime datetime;
	bool truth = false;
	int64 place = 0;
	bool found;

	if (scale == SCALE_NUMBER)
		return reader_number(reader, value, key);
	if (scale == SCALE_BOOLEAN)
	{
		found = reader_boolean(reader, value, &truth);
		place = truth;
	}
	else
		found = reader_datetime(reader, value, &datetime) == NULL &&
		        datetime_key(&datetime, scale, reader->format->time_zone, &place);
	decimal_from_int(place, key);
	return found;
}

/* The cells' texts, read once. */
static inline const Span *
texts_of(Cells *cells)
{
	Reader *reader = cells->reader;
	int count = cells->has_texts ? 0 : cells->count;

	if (reader->is_text)
		for (int i = 0; i < count; i++)
			cells->texts[i] = span_of_datum(cells->datums[i]);
	else
		for (int i = 0; i < count; i++)
			cells->texts[i] = reader_spell(reader, cells->datums[i]);
	cells->has_texts = true;
	return cells->texts;
}

/* The cells' keys on a scale, read once. */
static const Decimal *
keys_of(Cells *cells, Scale scale)
{
	int count = cells->scale == scale ? 0 : cells->count;

	if (scale == SCALE_NUMBER && cells->reader->family == FAMILY_STRING)
		decimal_scan_many(texts_of(cells), count, cells->reader->format, cells->keys,
		                  cells->on_scale);
	else
		for (int i = 0; i < count; i++)
			cells->on_scale[i] =
				scale_read(scale, cells->reader, cells->datums[i], &cells->keys[i]);
	cells->scale = scale;
	return cells->keys;
}

/* Is a text JSON that starts with this bracket? */
static bool
text_is_json(Span text, char bracket)
{
	Span trimmed = span_trim(text);

	return trimmed.length > 0 && trimmed.data[0] == bracket && json_is_valid(text);
}

/* Would a value convert to the date or time type that stands for this one? */
static bool
is_datetime(Reader *reader, Datum value, ValueType type)
{
	Datetime datetime;

	if (reader_datetime(reader, value, &datetime) != NULL ||
	    datetime.has_date == (type == TYPE_TIME))
		return false;
	if (type == TYPE_DATE && (datetime.time != 0 || datetime.too_fine))
		return false;
	return !datetime.has_offset || type == TYPE_TIME || type == TYPE_DATE_TIME;
}

/* Is a column's value of a type that is no number, or text that converts to it? */
static bool
has_type(Reader *reader, Datum value, ValueType type)
{
	Family family = reader->family;
	bool truth;

	switch (type)
	{
		case TYPE_STRING:
			return family == FAMILY_STRING || family == FAMILY_ENUM || family == FAMILY_OTHER;
		case TYPE_OBJECT:
			return family != FAMILY_ARRAY && text_is_json(reader_text(reader, value), '{');
		case TYPE_ARRAY:
			return family == FAMILY_ARRAY || text_is_json(reader_text(reader, value), '[');
		case TYPE_BOOLEAN:
			return reader_boolean(reader, value, &truth);
		case TYPE_ANY:
			return true;
		default:
			return is_datetime(reader, value, type);
	}
}

/* Is a text a date in the commonest spelling? */
static inline bool
is_iso_date(Span text)
{
	int year;
	int month;
	int day;

	return text.length == 10 && iso_date_at(text.data, &year, &month, &day) && year > 0;
}

/* Is a pattern found in a text? Its table, if it has one, mostly tells. */
static bool
is_found(Pattern *pattern, Span text)
{
	const State *table = pattern_table(pattern, 1);
	State state = STATE_UNSURE;

	if (table != NULL)
		automaton_run(table, &text, 1, &state);
	return state == STATE_UNSURE ? pattern_search(pattern, text) : state == STATE_MATCHED;
}

/* Is a text within a limit on its length? The count of bytes often settles one on characters. */
static inline bool
within_length(CheckKind kind, int length, Span text)
{
	if (kind == CHECK_MAX_LENGTH)
		return text.length <= length || span_characters(text) <= length;
	return text.length / MAX_MULTIBYTE_CHAR_LEN >= length || span_characters(text) >= length;
}

/* Is a number on the right side of a bound? */
static inline bool
within_bound(const Predicate *predicate, const Decimal *key)
{
	int order = decimal_compare(key, &predicate->bound);

	return predicate->kind == CHECK_MINIMUM ? order >= 0 : order <= 0;
}

/* Filters cells by their type. */
static int
filter_by_type(ValueType type, Cells *cells, uint8 *failed)
{
	int count = cells->count;
	int nfailed = 0;

	if (type == TYPE_NUMBER || type == TYPE_INTEGER)
	{
		const Decimal *keys = keys_of(cells, SCALE_NUMBER);

		FILTER_CELLS(cells->on_scale[i] && (type == TYPE_NUMBER || decimal_places(&keys[i]) <= 0));
	}
	else if (type == TYPE_DATE && cells->reader->is_text)
	{
		const Span *texts = texts_of(cells);

		FILTER_CELLS(is_iso_date(texts[i]) || is_datetime(cells->reader, cells->datums[i], type));
	}
	else
		FILTER_CELLS(has_type(cells->reader, cells->datums[i], type));
	return nfailed;
}

/* Filters cells by a pattern. */
static int
filter_by_pattern(Pattern *pattern, Cells *cells, uint8 *failed)
{
	const Span *texts = texts_of(cells);
	int count = cells->count;
	const State *table = pattern_table(pattern, count);
	int nfailed = 0;
	State states[CHUNK_ROWS];

	if (table != NULL)
		automaton_run(table, texts, count, states);
	for (int i = 0; i < count; i++)
		if (unlikely(table == NULL || states[i] == STATE_UNSURE))
			states[i] =
				pattern_search(pattern, texts[cells->at = i]) ? STATE_MATCHED : STATE_FAILED;
	FILTER_CELLS(states[i] == STATE_MATCHED);
	return nfailed;
}

/* Lists the cells that fail. Each kind has a loop of its own, as this is where the time goes. */
int
predicate_filter(const Predicate *predicate, Cells *cells, uint8 *failed)
{
	const Choices *choices = &predicate->choices;
	CheckKind kind = predicate->kind;
	int length = predicate->length;
	int count = cells->count;
	int nfailed = 0;
	const Decimal *keys;
	const Span *texts;

	switch (kind)
	{
		case CHECK_TYPE:
			return filter_by_type(predicate->type, cells, failed);
		case CHECK_PATTERN:
			return filter_by_pattern(predicate->pattern, cells, failed);
		case CHECK_MINIMUM:
		case CHECK_MAXIMUM:
			keys = keys_of(cells, predicate->scale);
			FILTER_CELLS(cells->on_scale[i] && within_bound(predicate, &keys[i]));
			break;
		case CHECK_MIN_LENGTH:
		case CHECK_MAX_LENGTH:
			texts = texts_of(cells);
			FILTER_CELLS(within_length(kind, length, texts[i]));
			break;
		case CHECK_ENUM:
			texts = choices->nstrings > 0 ? texts_of(cells) : NULL;
			keys = choices->nkeys > 0 ? keys_of(cells, predicate->scale) : NULL;
			FILTER_CELLS((texts != NULL && has_string(choices, texts[i])) |
			             (keys != NULL && cells->on_scale[i] && has_key(choices, &keys[i])));
			break;
		default:
			break;
	}
	return nfailed;
}

/* Reads a JSON number; false for any other value. */
static inline bool
json_number(const JsonbValue *value, Decimal *number)
{
	return value->type == jbvNumeric &&
	       decimal_from_numeric(PointerGetDatum(value->val.numeric), number);
}

/* Is a JSON value of a type? */
static bool
json_has_type(const JsonbValue *value, ValueType type)
{
	Decimal number;

	switch (type)
	{
		case TYPE_STRING:
			return value->type == jbvString;
		case TYPE_NUMBER:
			return value->type == jbvNumeric;
		case TYPE_INTEGER:
			return json_number(value, &number) && decimal_places(&number) <= 0;
		case TYPE_OBJECT:
			return json_is_object(value);
		case TYPE_ARRAY:
			return json_is_array(value);
		case TYPE_BOOLEAN:
			return value->type == jbvBool;
		case TYPE_ANY:
			return true;
		default:
			return value->type == jbvString && rfc3339_matches(json_string(value), type);
	}
}

/* Is a JSON value among the choices? */
static bool
json_is_chosen(const Choices *choices, const JsonbValue *value)
{
	Decimal number;
	ListCell *cell;

	if (value->type == jbvString)
		return has_string(choices, json_string(value));
	if (json_number(value, &number))
		return has_key(choices, &number);
	foreach (cell, choices->others)
	{
		const JsonbValue *other = lfirst(cell);

		if (other->type == value->type &&
		    (value->type == jbvBinary
		         ? compareJsonbContainers(other->val.binary.data, value->val.binary.data) == 0
		         : value->type == jbvNull || other->val.boolean == value->val.boolean))
			return true;
	}
	return false;
}

/* Does a value within a document pass? One of the wrong JSON type does not. */
bool
predicate_holds_json(const Predicate *predicate, const JsonbValue *value)
{
	Decimal number;

	switch (predicate->kind)
	{
		case CHECK_REQUIRED:
			return true;
		case CHECK_TYPE:
			return json_has_type(value, predicate->type);
		case CHECK_MINIMUM:
		case CHECK_MAXIMUM:
			return json_number(value, &number) && within_bound(predicate, &number);
		case CHECK_ENUM:
			return json_is_chosen(&predicate->choices, value);
		case CHECK_PATTERN:
			return value->type == jbvString && is_found(predicate->pattern, json_string(value));
		default:
			return value->type == jbvString &&
			       within_length(predicate->kind, predicate->length, json_string(value));
	}
}
