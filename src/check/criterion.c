/* Testing a value against a criterion. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "check/criterion.h"
#include "check/rfc3339.h"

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

/* Is a string among the choices? */
static inline bool
has_string(const Choices *choices, Span text)
{
	return bsearch(&text, choices->strings, choices->nstrings, sizeof(Span), span_compare) != NULL;
}

/* Is a number among the choices? */
static inline bool
has_key(const Choices *choices, const Decimal *key)
{
	return bsearch(&key, choices->keys, choices->nkeys, sizeof(Decimal *), key_compare) != NULL;
}

/* A moment's place on a scale, in microseconds. */
static bool
moment_key(Moment *moment, Scale scale, pg_tz *zone, int64 *key)
{
	struct pg_tm local;
	fsec_t fraction;
	int west;

	if (moment->has_date == (scale == SCALE_CLOCK))
		return false;
	if (scale == SCALE_CLOCK)
	{
		*key = moment->time;
		return true;
	}
	if (scale == SCALE_INSTANT && !moment->has_offset && !DATE_NOT_FINITE(moment->date))
		moment_place(moment, zone);
	moment_timestamp(moment, true, key);
	if (scale == SCALE_LOCAL && moment->has_offset && !TIMESTAMP_NOT_FINITE(*key) &&
	    timestamp2tm(*key, &west, &local, &fraction, NULL, zone) == 0)
		*key -= west * USECS_PER_SEC;
	return true;
}

/* Works a cell's key out on a scale other than that of numbers. */
static bool
read_other_key(Cell *cell, Scale scale)
{
	Moment moment;
	bool truth = false;
	int64 key = 0;
	bool found;

	if (scale == SCALE_BOOLEAN)
	{
		found = reader_boolean(cell->reader, cell->datum, &truth);
		key = truth;
	}
	else
		found = reader_moment(cell->reader, cell->datum, &moment) == NULL &&
		        moment_key(&moment, scale, cell->reader->format->time_zone, &key);
	decimal_from_int(key, &cell->key);
	return found;
}

/* Puts a cell on a scale, once; false if it has no place there. */
inline bool
cell_read_key(Cell *cell, Scale scale)
{
	if (cell->scale != scale)
	{
		cell->scale = scale;
		cell->on_scale = scale == SCALE_NUMBER
		                     ? reader_number(cell->reader, cell->datum, &cell->key)
		                     : read_other_key(cell, scale);
	}
	return cell->on_scale;
}

/* Is a text JSON that starts with this bracket? */
static bool
text_is_json(Span text, char bracket)
{
	Span trimmed = span_trim(text);

	return trimmed.length > 0 && trimmed.data[0] == bracket && json_is_valid(text);
}

/* Would a cell convert to the date or time type that stands for this one? */
static bool
cell_is_moment(Cell *cell, ValueType type)
{
	Moment moment;

	if (reader_moment(cell->reader, cell->datum, &moment) != NULL ||
	    moment.has_date == (type == TYPE_TIME))
		return false;
	if (type == TYPE_DATE && (moment.time != 0 || moment.too_fine))
		return false;
	return !moment.has_offset || type == TYPE_TIME || type == TYPE_DATE_TIME;
}

/* Is a column's value of a type, or text that converts to it? */
inline bool
cell_has_type(Cell *cell, ValueType type)
{
	Family family = cell->reader->family;
	bool truth;

	switch (type)
	{
		case TYPE_STRING:
			return family == FAMILY_STRING || family == FAMILY_ENUM || family == FAMILY_OTHER;
		case TYPE_NUMBER:
			return cell_read_key(cell, SCALE_NUMBER);
		case TYPE_INTEGER:
			return cell_read_key(cell, SCALE_NUMBER) && decimal_places(&cell->key) <= 0;
		case TYPE_OBJECT:
			return text_is_json(cell_text(cell), '{') && family != FAMILY_ARRAY;
		case TYPE_ARRAY:
			return family == FAMILY_ARRAY || text_is_json(cell_text(cell), '[');
		case TYPE_BOOLEAN:
			return reader_boolean(cell->reader, cell->datum, &truth);
		case TYPE_ANY:
			return true;
		default:
			return cell_is_moment(cell, type);
	}
}

/* Does a criterion on strings hold? The count of bytes often settles one on characters. */
static inline bool
holds_for_text(const Criterion *criterion, Span text)
{
	if (criterion->kind == CHECK_PATTERN)
		return pattern_search(criterion->pattern, text);
	if (criterion->kind == CHECK_MAX_LENGTH)
		return text.length <= criterion->length || span_characters(text) <= criterion->length;
	return text.length / MAX_MULTIBYTE_CHAR_LEN >= criterion->length ||
	       span_characters(text) >= criterion->length;
}

/* Is a number on the right side of a bound? */
static inline bool
within_bound(const Criterion *criterion, const Decimal *key)
{
	int order = decimal_compare(key, &criterion->bound);

	return criterion->kind == CHECK_MINIMUM ? order >= 0 : order <= 0;
}

/* Does a column's value pass? */
bool
criterion_holds(const Criterion *criterion, Cell *cell)
{
	const Choices *choices = &criterion->choices;

	switch (criterion->kind)
	{
		case CHECK_REQUIRED:
			return true;
		case CHECK_TYPE:
			return cell_has_type(cell, criterion->type);
		case CHECK_MINIMUM:
		case CHECK_MAXIMUM:
			return cell_read_key(cell, criterion->scale) && within_bound(criterion, &cell->key);
		case CHECK_ENUM:
			return (choices->nstrings > 0 && has_string(choices, cell_text(cell))) ||
			       (choices->nkeys > 0 && cell_read_key(cell, criterion->scale) &&
			        has_key(choices, &cell->key));
		default:
			return holds_for_text(criterion, cell_text(cell));
	}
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
criterion_holds_json(const Criterion *criterion, const JsonbValue *value)
{
	Decimal number;

	switch (criterion->kind)
	{
		case CHECK_REQUIRED:
			return true;
		case CHECK_TYPE:
			return json_has_type(value, criterion->type);
		case CHECK_MINIMUM:
		case CHECK_MAXIMUM:
			return json_number(value, &number) && within_bound(criterion, &number);
		case CHECK_ENUM:
			return json_is_chosen(&criterion->choices, value);
		default:
			return value->type == jbvString && holds_for_text(criterion, json_string(value));
	}
}
