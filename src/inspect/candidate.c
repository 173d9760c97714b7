/* Trying a column's values as each type. */
#include "postgres.h"

#include "check/json_value.h"
#include "inspect/candidate.h"
#include "value/marking.h"

#define UUID_CHARACTERS 36

void
candidate_init(Candidate *candidate, CandidateKind kind, Oid type, const ValueFormat *format)
{
	bool is_string = type_family(type) == FAMILY_STRING;

	*candidate = (Candidate){.kind = kind, .format = *format};
	reader_init(&candidate->reader, type, &candidate->format);
	if (kind == AS_GROUPED_NUMBER || kind == AS_COMMA_NUMBER)
	{
		candidate->is_ruled_out = !is_string || format->has_marks;
		candidate->format.decimal_mark = kind == AS_COMMA_NUMBER ? ',' : '.';
		candidate->format.group_mark = kind == AS_COMMA_NUMBER ? "." : ",";
	}
	else if (kind == AS_DMY_DATE || kind == AS_MDY_DATE)
	{
		candidate->is_ruled_out = !is_string || format->date_order != DAY_ORDER_UNKNOWN;
		candidate->format.date_order = kind == AS_DMY_DATE ? DAY_ORDER_DMY : DAY_ORDER_MDY;
	}
	if (candidate->reader.family >= FAMILY_ENUM || (format->pattern != NULL && kind != AS_DATE))
		candidate->is_ruled_out = true;
}

static bool
try_boolean(Candidate *candidate, Datum value, Span text)
{
	bool truth;

	if (!is_letter(text.data[0]) || !reader_boolean(&candidate->reader, value, &truth))
		return false;
	candidate->initials |= 1U << (pg_ascii_tolower(text.data[0]) - 'a');
	return true;
}

static bool
has_character(Span text, char wanted)
{
	return memchr(text.data, wanted, text.length) != NULL;
}

/* Would a number lose its meaning as one? 007, +49301234 and 12E3 are codes. */
static bool
is_code(Span text)
{
	if (text.data[0] == '+' || (text.length > 1 && text.data[0] == '0' && is_digit(text.data[1])))
		return true;
	return (has_character(text, 'e') || has_character(text, 'E')) && !has_character(text, '.') &&
	       !has_character(text, ',') && !has_character(text, '-') && !has_character(text, '+');
}

/* Notes what a number's spelling says of the meaning of a point in its column. */
static void
note_marking(Candidate *candidate, Span text)
{
	Marking marking = marking_of(text);

	candidate->has_plain |= marking == MARKING_NONE;
	candidate->has_clear_point |= marking == MARKING_POINT;
	candidate->has_padded |= marking == MARKING_UNSURE && text.data[text.length - 1] == '0';
}

static Verdict
try_number(Candidate *candidate, Datum value, Span text)
{
	Decimal number;
	int64 whole;

	if (!reader_number(&candidate->reader, value, &number))
		return VERDICT_MISFIT;
	if (candidate->reader.family == FAMILY_STRING)
	{
		candidate->is_ruled_out |= is_code(text);
		if (candidate->kind == AS_NUMBER && !candidate->format.has_marks &&
		    !candidate->has_clear_point)
			note_marking(candidate, text);
	}
	candidate->whole_digits = Max(candidate->whole_digits, number.point);
	candidate->places = Max(candidate->places, decimal_places(&number));
	candidate->has_decimals |= number.scale > 0 || candidate->places > 0 ||
	                           has_character(text, candidate->format.decimal_mark);
	if (!decimal_to_int(&number, &whole))
		candidate->past_bigint = true;
	else
	{
		candidate->lowest = Min(candidate->lowest, whole);
		candidate->highest = Max(candidate->highest, whole);
	}
	return number.sign < 0 ? VERDICT_NEGATIVE : VERDICT_FITS;
}

static bool
try_datetime(Candidate *candidate, Datum value)
{
	Datetime datetime;

	if (reader_datetime(&candidate->reader, value, &datetime) != NULL || datetime.too_fine)
		return false;
	if (candidate->kind == AS_TIME)
		return !datetime.has_date && !datetime.has_offset;
	if (!datetime.has_date)
		return false;
	candidate->has_time |= datetime.has_time;
	candidate->has_time_past_midnight |= datetime.time != 0;
	candidate->has_offset |= datetime.has_offset;
	candidate->lacks_offset |= !datetime.has_offset;
	return true;
}

/* Is a text a UUID, in the usual spelling? */
static bool
is_uuid(Span text)
{
	for (int i = 0; i < text.length; i++)
		if (i == 8 || i == 13 || i == 18 || i == 23 ? text.data[i] != '-'
		                                            : !isxdigit((unsigned char) text.data[i]))
			return false;
	return text.length == UUID_CHARACTERS;
}

Verdict
candidate_try(Candidate *candidate, Datum value, Span text)
{
	bool fits;

	if (candidate_is_number(candidate))
		return try_number(candidate, value, text);
	if (candidate->kind == AS_BOOLEAN)
		fits = try_boolean(candidate, value, text);
	else if (candidate->kind == AS_UUID)
		fits = is_uuid(text);
	else if (candidate->kind == AS_JSON)
		fits = (text.data[0] == '{' || text.data[0] == '[') && json_is_valid(text);
	else
		fits = (candidate->format.pattern != NULL || !is_all_digits(text)) &&
		       try_datetime(candidate, value);
	return fits ? VERDICT_FITS : VERDICT_MISFIT;
}
