/* Exact numbers. */
#include "postgres.h"

#include "value/decimal.h"

/*
 * The stored form of numeric, which pg_upgrade obliges every server version to keep: a header of
 * one or two 16-bit words, then digits in base 10000. Its own parser costs several times as much.
 */
#define FORM_MASK 0xC000
#define FORM_NEGATIVE 0x4000
#define FORM_SHORT 0x8000
#define FORM_SPECIAL 0xC000
#define LONG_SCALE_MAX 0x3FFF
#define SHORT_NEGATIVE 0x2000
#define SHORT_SCALE_SHIFT 7
#define SHORT_SCALE_MAX 0x3F
#define SHORT_WEIGHT_MASK 0x7F
#define SHORT_WEIGHT_MAX 0x3F
#define GROUP_DIGITS 4

/* Far past what any type holds, and far from overflowing an int. */
#define EXPONENT_MAX 100000000

/* U+2212, which typesetting and some locales write. */
#define MINUS_SIGN "\xE2\x88\x92"

/* Does a text start with that sign? */
static inline bool
has_minus_sign(Span text)
{
	return (size_t) text.length > strlen(MINUS_SIGN) &&
	       memcmp(text.data, MINUS_SIGN, strlen(MINUS_SIGN)) == 0 &&
	       GetDatabaseEncoding() == PG_UTF8;
}

/* Makes room for digits. */
static inline void
reserve(Decimal *number, int count)
{
	number->digits = count <= DECIMAL_ROOM ? number->room : palloc(count);
}

/* Drops the zeros at both ends of count digits, of which whole stand before the point. */
static inline void
normalize(Decimal *number, int count, int whole, bool negative)
{
	while (count > 0 && number->digits[count - 1] == 0)
		count--;
	for (; count > 0 && number->digits[0] == 0; count--, whole--)
		number->digits++;
	number->ndigits = count;
	number->point = count > 0 ? whole : 0;
	number->sign = count == 0 ? 0 : negative ? -1 : 1;
}

/* Copies a run of digits, and returns how many there were. */
static inline int
scan_digits(const char *at, const char *end, uint8 *digits)
{
	int count = 0;

	for (; at + count < end && is_digit(at[count]); count++)
		digits[count] = at[count] - '0';
	return count;
}

/* The length of the group mark here, or 0. Any kind of space stands for a space. */
static int
group_mark_at(const char *at, const char *end, const char *mark)
{
	int length = (int) strlen(mark);

	if (mark[0] == ' ')
		return span_space_at(at, end);
	return end - at >= length && memcmp(at, mark, length) == 0 ? length : 0;
}

/* Reads the groups after a first one: threes or, as in India, twos and a last three. Else NULL. */
static const char *
scan_groups(const char *at, const char *end, const char *mark, uint8 *digits, int *count)
{
	int first = *count;
	int inner = 0;
	int size = 0;
	int length;

	while ((length = group_mark_at(at, end, mark)) > 0)
	{
		if (inner != 0 && size != inner)
			return NULL;
		inner = size;
		size = scan_digits(at + length, end, digits + *count);
		if (size != 2 && size != 3)
			return NULL;
		at += length + size;
		*count += size;
	}
	if (size != 0 && (size != 3 || first == 0 || first > (inner ? inner : 3) || digits[0] == 0))
		return NULL;
	return at;
}

/* Reads an exponent, which must end the text. */
static bool
scan_exponent(const char *at, const char *end, int *exponent)
{
	bool negative;

	if ((*at != 'e' && *at != 'E') || ++at == end)
		return false;
	negative = *at == '-';
	if ((*at == '-' || *at == '+') && ++at == end)
		return false;
	for (; at < end && is_digit(*at) && *exponent < EXPONENT_MAX; at++)
		*exponent = *exponent * 10 + (*at - '0');
	if (negative)
		*exponent = -*exponent;
	return at == end;
}

pg_noinline bool
decimal_has_point(Span text)
{
	Decimal number;

	return memchr(text.data, '.', text.length) != NULL && decimal_scan(text, NULL, &number);
}

/* Reads a number: a sign, digits with the format's marks, and an exponent. */
static pg_attribute_always_inline bool
scan(Span text, const ValueFormat *format, Decimal *number)
{
	Span trimmed = span_trim(text);
	const char *at = trimmed.data;
	const char *end = at + trimmed.length;
	bool negative = at < end && *at == '-';
	int whole;
	int places = 0;
	int exponent = 0;

	reserve(number, trimmed.length);
	if (at < end && (*at == '-' || *at == '+'))
		at++;
	else if (unlikely(has_minus_sign(trimmed)))
	{
		negative = true;
		at += strlen(MINUS_SIGN);
	}
	whole = scan_digits(at, end, number->digits);
	at += whole;
	if (unlikely(format != NULL && format->group_mark != NULL))
		at = format->doubts_points && decimal_has_point(text)
		         ? NULL
		         : scan_groups(at, end, format->group_mark, number->digits, &whole);
	if (at == NULL)
		return false;
	if (at < end && *at == (format ? format->decimal_mark : '.'))
	{
		places = scan_digits(at + 1, end, number->digits + whole);
		at += places + 1;
	}
	if (whole + places == 0 || (at < end && !scan_exponent(at, end, &exponent)))
		return false;
	number->scale = Max(places - exponent, 0);
	normalize(number, whole + places, whole + exponent, negative);
	return true;
}

/* Takes a word off a text's start, or else off its end, with any space beside it. */
static bool
strip_word(Span *text, const char *word, bool at_start)
{
	int length = (int) strlen(word);

	if (text->length <= length ||
	    memcmp(text->data + (at_start ? 0 : text->length - length), word, length) != 0)
		return false;
	*text = span_trim((Span){text->data + (at_start ? length : 0), text->length - length});
	return true;
}

static bool
strip_currency(Span *text, const char *currency)
{
	return currency != NULL &&
	       (strip_word(text, currency, true) || strip_word(text, currency, false));
}

/* Takes off a minus on either side, or an accountant's brackets. */
static bool
strip_minus(Span *text)
{
	if (text->length > 2 && text->data[0] == '(' && text->data[text->length - 1] == ')')
		return strip_word(text, "(", true) && strip_word(text, ")", false);
	return strip_word(text, "-", true) || strip_word(text, "-", false) ||
	       (has_minus_sign(*text) && strip_word(text, MINUS_SIGN, true));
}

/* Reads an amount like (12.50), 12.50-, -$12.50 or $(12.50). */
static pg_noinline bool
scan_amount(Span text, const ValueFormat *format, Decimal *number)
{
	Span rest = span_trim(text);
	bool has_currency = strip_currency(&rest, format->currency);
	bool negative = strip_minus(&rest);

	has_currency = has_currency || strip_currency(&rest, format->currency);
	if (!(has_currency || negative) || rest.length == 0 ||
	    (negative && !is_digit(rest.data[0]) && rest.data[0] != format->decimal_mark) ||
	    !scan(rest, format, number))
		return false;
	number->sign = negative ? -number->sign : number->sign;
	return true;
}

/* Reads a number. */
bool
decimal_scan(Span text, const ValueFormat *format, Decimal *number)
{
	return scan(text, format, number) || (format != NULL && scan_amount(text, format, number));
}

/* Reads many, and notes which are numbers. */
void
decimal_scan_many(const Span *texts, int count, const ValueFormat *format, Decimal *numbers,
                  bool *valid)
{
	for (int i = 0; i < count; i++)
		valid[i] = scan(texts[i], format, &numbers[i]) ||
		           (format != NULL && scan_amount(texts[i], format, &numbers[i]));
}

/* Is a text one number to SQL, and another in a format? */
bool
decimal_has_two_readings(Span text, const ValueFormat *format)
{
	Decimal number;

	return format_groups_by_points(format) && decimal_has_point(text) &&
	       decimal_scan(text, format, &number);
}

/* A 16-bit word of a numeric, which need not be aligned. */
static inline uint16
word_at(Span bytes, int n)
{
	uint16 word;

	memcpy(&word, bytes.data + n * sizeof(word), sizeof(word));
	return word;
}

/* Reads a numeric. */
bool
decimal_from_numeric(Datum numeric, Decimal *number)
{
	Span bytes = span_of_datum(numeric);
	uint16 header = word_at(bytes, 0);
	bool is_short = (header & FORM_MASK) == FORM_SHORT;
	int first = is_short ? 1 : 2;
	int ngroups = bytes.length / (int) sizeof(uint16) - first;
	int weight;

	if ((header & FORM_MASK) == FORM_SPECIAL)
		return false;
	weight = is_short ? (header & SHORT_WEIGHT_MAX) - (header & (SHORT_WEIGHT_MAX + 1))
	                  : (int16) word_at(bytes, 1);
	number->scale =
		is_short ? (header >> SHORT_SCALE_SHIFT) & SHORT_SCALE_MAX : header & LONG_SCALE_MAX;
	reserve(number, ngroups * GROUP_DIGITS);
	for (int i = 0; i < ngroups; i++)
	{
		unsigned int group = word_at(bytes, first + i);
		uint8 *digits = number->digits + i * GROUP_DIGITS;

		digits[0] = group / 1000;
		digits[1] = group / 100 % 10;
		digits[2] = group / 10 % 10;
		digits[3] = group % 10;
	}
	normalize(number, ngroups * GROUP_DIGITS, (weight + 1) * GROUP_DIGITS,
	          header & (is_short ? SHORT_NEGATIVE : FORM_NEGATIVE));
	return true;
}

/* Reads an integer. */
void
decimal_from_int(int64 value, Decimal *number)
{
	uint64 rest = value < 0 ? -(uint64) value : (uint64) value;
	int count = 0;

	for (; rest > 0; rest /= 10)
		number->room[DECIMAL_ROOM - ++count] = rest % 10;
	number->digits = number->room + DECIMAL_ROOM - count;
	number->scale = 0;
	normalize(number, count, count, value < 0);
}

/* The digit at an index that may lie outside the significant ones. */
static inline int
digit_at(const Decimal *number, int index)
{
	return index >= 0 && index < number->ndigits ? number->digits[index] : 0;
}

/* The number as a bigint; false if it has a fraction or is out of range. */
bool
decimal_to_int(const Decimal *number, int64 *value)
{
	uint64 size = 0;

	if (decimal_places(number) > 0 || number->point > 19)
		return false;
	for (int i = 0; i < number->point; i++)
		size = size * 10 + digit_at(number, i);
	*value = (int64) (number->sign < 0 ? -size : size);
	return size <= (uint64) PG_INT64_MAX + (number->sign < 0);
}

/* The number as a numeric that shows scale places, which must be enough; false if out of range. */
bool
decimal_to_numeric(const Decimal *number, int scale, Datum *numeric)
{
	int padding = ((-number->point % GROUP_DIGITS) + GROUP_DIGITS) % GROUP_DIGITS;
	int weight = number->sign == 0 ? 0 : (number->point + padding) / GROUP_DIGITS - 1;
	int ngroups = (padding + number->ndigits + GROUP_DIGITS - 1) / GROUP_DIGITS;
	bool is_short =
		scale <= SHORT_SCALE_MAX && weight <= SHORT_WEIGHT_MAX && weight >= -SHORT_WEIGHT_MAX - 1;
	Size size = VARHDRSZ + sizeof(uint16) * (ngroups + (is_short ? 1 : 2));
	struct varlena *result;
	uint16 *word;

	if (scale > LONG_SCALE_MAX || weight > PG_INT16_MAX)
		return false;
	result = palloc(size);
	SET_VARSIZE(result, size);
	word = (uint16 *) VARDATA(result);
	if (is_short)
		*word++ = FORM_SHORT | (number->sign < 0 ? SHORT_NEGATIVE : 0) |
		          (scale << SHORT_SCALE_SHIFT) | (weight & SHORT_WEIGHT_MASK);
	else
	{
		*word++ = (number->sign < 0 ? FORM_NEGATIVE : 0) | scale;
		*word++ = (uint16) weight;
	}
	for (int i = -padding; i < number->ndigits; i += GROUP_DIGITS)
		*word++ = digit_at(number, i) * 1000 + digit_at(number, i + 1) * 100 +
		          digit_at(number, i + 2) * 10 + digit_at(number, i + 3);
	*numeric = PointerGetDatum(result);
	return true;
}

/* The number as strtod reads it. */
char *
decimal_to_scientific(const Decimal *number)
{
	int room = number->ndigits + 20;
	char *text = palloc(room);
	int length = 0;

	if (number->sign < 0)
		text[length++] = '-';
	text[length++] = '0';
	for (int i = 0; i < number->ndigits; i++)
		text[length++] = (char) ('0' + number->digits[i]);
	snprintf(text + length, room - length, "e%d", -decimal_places(number));
	return text;
}
