/*
 * Quick versions of the text functions that rules use most. The server's own convert each value to
 * wide characters, or measure each character; these work on bytes, and leave the rest to them. No
 * server encoding has an ASCII byte inside a longer character.
 */
#include "postgres.h"

#include "executor/execExpr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/ascii.h"
#include "pg/compat.h"

/* Every letter in both cases, and the neighbours that make collations disagree about words. */
#define CASE_PROBE                                                                                 \
	"abcdefghijklmnopqrstuvwxyz ABCDEFGHIJKLMNOPQRSTUVWXYZ i I ij a'b c.d e_f g1h 2k l:m"

typedef enum Case
{
	CASE_LOWER,
	CASE_UPPER,
	CASE_WORDS
} Case;

typedef struct Bytes
{
	const char *data;
	int length;
} Bytes;

/* What a quick version needs of the collation. */
typedef enum Need
{
	NEEDS_NOTHING,
	NEEDS_BYTE_EQUALITY,
	NEEDS_ASCII_CASE
} Need;

typedef struct Substitute
{
	PGFunction original;
	PGFunction quick;
	Need need;
} Substitute;

/* A text argument's bytes. */
static inline Bytes
bytes_of(FunctionCallInfo fcinfo, int n)
{
	const text *value = PG_GETARG_TEXT_PP(n);

	return (Bytes){VARDATA_ANY(value), (int) VARSIZE_ANY_EXHDR(value)};
}

/* Are these bytes all ASCII? */
static inline bool
is_ascii(Bytes bytes)
{
	uint64 seen = 0;
	int i = 0;

	for (uint64 word; i + (int) sizeof(word) <= bytes.length; i += sizeof(word))
	{
		memcpy(&word, bytes.data + i, sizeof(word));
		seen |= word;
	}
	for (; i < bytes.length; i++)
		seen |= (unsigned char) bytes.data[i];
	return (seen & UINT64CONST(0x8080808080808080)) == 0;
}

/* Changes the case of ASCII text. */
static inline Datum
change_case(FunctionCallInfo fcinfo, Case wanted, PGFunction original)
{
	Bytes value = bytes_of(fcinfo, 0);
	text *result;
	bool in_word = false;

	if (!is_ascii(value))
		return original(fcinfo);
	result = palloc(VARHDRSZ + value.length);
	SET_VARSIZE(result, VARHDRSZ + value.length);
	for (int i = 0; i < value.length; i++)
	{
		unsigned char c = value.data[i];
		bool is_letter = (unsigned) ((c | 0x20) - 'a') < 26;
		bool is_upper = wanted == CASE_UPPER || (wanted == CASE_WORDS && !in_word);

		VARDATA(result)[i] = (char) (!is_letter ? c : (c | 0x20) ^ (is_upper ? 0x20 : 0));
		in_word = is_letter || (unsigned) (c - '0') < 10;
	}
	PG_RETURN_TEXT_P(result);
}

/* lower(text) */
static Datum
quick_lower(PG_FUNCTION_ARGS)
{
	return change_case(fcinfo, CASE_LOWER, lower);
}

/* upper(text) */
static Datum
quick_upper(PG_FUNCTION_ARGS)
{
	return change_case(fcinfo, CASE_UPPER, upper);
}

/* initcap(text) */
static Datum
quick_initcap(PG_FUNCTION_ARGS)
{
	return change_case(fcinfo, CASE_WORDS, initcap);
}

/* Is a byte one of a few? */
static inline const char *
find_byte(Bytes set, char c)
{
	for (int i = 0; i < set.length; i++)
		if (set.data[i] == c)
			return set.data + i;
	return NULL;
}

/* Trims spaces, or the ASCII characters of a second argument. */
static inline Datum
trim_ends(FunctionCallInfo fcinfo, bool left, bool right, PGFunction original)
{
	Bytes value = bytes_of(fcinfo, 0);
	Bytes set = PG_NARGS() > 1 ? bytes_of(fcinfo, 1) : (Bytes){" ", 1};
	int start = 0;
	int end = value.length;

	if (!is_ascii(set))
		return original(fcinfo);
	while (left && start < end && find_byte(set, value.data[start]) != NULL)
		start++;
	while (right && start < end && find_byte(set, value.data[end - 1]) != NULL)
		end--;
	if (end - start == value.length)
		return PG_GETARG_DATUM(0);
	PG_RETURN_TEXT_P(cstring_to_text_with_len(value.data + start, end - start));
}

/* btrim(text [, text]) */
static Datum
quick_btrim(PG_FUNCTION_ARGS)
{
	return trim_ends(fcinfo, true, true, btrim);
}

/* ltrim(text [, text]) */
static Datum
quick_ltrim(PG_FUNCTION_ARGS)
{
	return trim_ends(fcinfo, true, false, ltrim);
}

/* rtrim(text [, text]) */
static Datum
quick_rtrim(PG_FUNCTION_ARGS)
{
	return trim_ends(fcinfo, false, true, rtrim);
}

/* translate(text, text, text) */
static Datum
quick_translate(PG_FUNCTION_ARGS)
{
	Bytes value = bytes_of(fcinfo, 0);
	Bytes from = bytes_of(fcinfo, 1);
	Bytes to = bytes_of(fcinfo, 2);
	text *result;
	int length = 0;

	if (!is_ascii(from) || !is_ascii(to))
		return translate(fcinfo);
	result = palloc(VARHDRSZ + value.length);
	for (int i = 0; i < value.length; i++)
	{
		const char *found = find_byte(from, value.data[i]);

		if (found == NULL)
			VARDATA(result)[length++] = value.data[i];
		else if (found - from.data < to.length)
			VARDATA(result)[length++] = to.data[found - from.data];
	}
	SET_VARSIZE(result, VARHDRSZ + length);
	PG_RETURN_TEXT_P(result);
}

/* length(text) */
static Datum
quick_length(PG_FUNCTION_ARGS)
{
	Bytes value = bytes_of(fcinfo, 0);

	return is_ascii(value) ? Int32GetDatum(value.length) : textlen(fcinfo);
}

/* text = text */
static Datum
quick_equal(PG_FUNCTION_ARGS)
{
	Bytes a = bytes_of(fcinfo, 0);
	Bytes b = bytes_of(fcinfo, 1);

	PG_RETURN_BOOL(a.length == b.length && memcmp(a.data, b.data, a.length) == 0);
}

/* text <> text */
static Datum
quick_unequal(PG_FUNCTION_ARGS)
{
	PG_RETURN_BOOL(!DatumGetBool(quick_equal(fcinfo)));
}

/* text LIKE text, for a prefix or a suffix that is plain ASCII. */
static Datum
quick_like(PG_FUNCTION_ARGS)
{
	Bytes value = bytes_of(fcinfo, 0);
	Bytes fixed = bytes_of(fcinfo, 1);
	bool is_suffix = fixed.length > 0 && fixed.data[0] == '%';

	if (fixed.length == 0 || (!is_suffix && fixed.data[fixed.length - 1] != '%'))
		return textlike(fcinfo);
	fixed = (Bytes){fixed.data + is_suffix, fixed.length - 1};
	for (int i = 0; i < fixed.length; i++)
		if (fixed.data[i] == '%' || fixed.data[i] == '_' || fixed.data[i] == '\\' ||
		    IS_HIGHBIT_SET(fixed.data[i]))
			return textlike(fcinfo);
	PG_RETURN_BOOL(value.length >= fixed.length &&
	               memcmp(value.data + (is_suffix ? value.length - fixed.length : 0), fixed.data,
	                      fixed.length) == 0);
}

static const Substitute substitutes[] = {
	{lower, quick_lower, NEEDS_ASCII_CASE},       {upper, quick_upper, NEEDS_ASCII_CASE},
	{initcap, quick_initcap, NEEDS_ASCII_CASE},   {btrim, quick_btrim, NEEDS_NOTHING},
	{btrim1, quick_btrim, NEEDS_NOTHING},         {ltrim, quick_ltrim, NEEDS_NOTHING},
	{ltrim1, quick_ltrim, NEEDS_NOTHING},         {rtrim, quick_rtrim, NEEDS_NOTHING},
	{rtrim1, quick_rtrim, NEEDS_NOTHING},         {translate, quick_translate, NEEDS_NOTHING},
	{textlen, quick_length, NEEDS_NOTHING},       {texteq, quick_equal, NEEDS_BYTE_EQUALITY},
	{textne, quick_unequal, NEEDS_BYTE_EQUALITY}, {textlike, quick_like, NEEDS_BYTE_EQUALITY},
};

/* Does a collation treat ASCII as we do? Turkish ones do not, nor do ICU's words. */
static bool
collation_agrees(const Substitute *substitute, Oid collation)
{
	Datum probe;

	if (substitute->need == NEEDS_NOTHING)
		return true;
	if (substitute->need == NEEDS_BYTE_EQUALITY)
		return OidIsValid(collation) && get_collation_isdeterministic(collation);
	probe = CStringGetTextDatum(CASE_PROBE);
	return OidIsValid(collation) &&
	       strcmp(
			   TextDatumGetCString(DirectFunctionCall1Coll(substitute->original, collation, probe)),
			   TextDatumGetCString(DirectFunctionCall1Coll(substitute->quick, collation, probe))) ==
	           0;
}

/* Redirects an expression's calls. */
ExprState *
ascii_quicken(ExprState *expression)
{
	for (int i = 0; expression != NULL && i < expression->steps_len; i++)
	{
		ExprEvalStep *step = &expression->steps[i];

		if (!step_is_strict_call(ExecEvalStepOp(expression, step)))
			continue;
		for (size_t s = 0; s < lengthof(substitutes); s++)
			if (step->d.func.fn_addr == substitutes[s].original &&
			    collation_agrees(&substitutes[s], step->d.func.fcinfo_data->fncollation))
				step->d.func.fn_addr = substitutes[s].quick;
	}
	return expression;
}
