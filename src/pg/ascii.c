/*
 * Quick versions of the text functions that rules use most. The server's own convert each value to
 * wide characters, or measure each character; these work on bytes, and leave the rest to them. No
 * server encoding has an ASCII byte inside a longer character.
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "pg/args.h"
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
	Oid original;
	const char *name; /* of ours, which has the same arguments */
	Need need;
} Substitute;

/* A regular expression for one character, or for a run of them. */
typedef struct CharacterClass
{
	bool is_usable;
	bool takes_runs;
	bool has[128];
} CharacterClass;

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

SQL_FUNCTION(winnow_ascii_lower)
{
	return change_case(fcinfo, CASE_LOWER, lower);
}

SQL_FUNCTION(winnow_ascii_upper)
{
	return change_case(fcinfo, CASE_UPPER, upper);
}

SQL_FUNCTION(winnow_ascii_initcap)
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

SQL_FUNCTION(winnow_ascii_btrim)
{
	return trim_ends(fcinfo, true, true, btrim);
}

SQL_FUNCTION(winnow_ascii_ltrim)
{
	return trim_ends(fcinfo, true, false, ltrim);
}

SQL_FUNCTION(winnow_ascii_rtrim)
{
	return trim_ends(fcinfo, false, true, rtrim);
}

SQL_FUNCTION(winnow_ascii_translate)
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

SQL_FUNCTION(winnow_ascii_length)
{
	Bytes value = bytes_of(fcinfo, 0);

	return is_ascii(value) ? Int32GetDatum(value.length) : textlen(fcinfo);
}

static inline bool
are_equal(FunctionCallInfo fcinfo)
{
	Bytes a = bytes_of(fcinfo, 0);
	Bytes b = bytes_of(fcinfo, 1);

	return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

SQL_FUNCTION(winnow_ascii_equal)
{
	PG_RETURN_BOOL(are_equal(fcinfo));
}

SQL_FUNCTION(winnow_ascii_unequal)
{
	PG_RETURN_BOOL(!are_equal(fcinfo));
}

/* text LIKE text, for a prefix or a suffix that is plain ASCII. */
SQL_FUNCTION(winnow_ascii_like)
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

/* Is a regular expression one class of characters, such as [^0-9] or \s? */
static bool
is_one_class(const char *pattern, size_t length)
{
	if (length == 2 && pattern[0] == '\\')
		return strchr("dDsSwW", pattern[1]) != NULL;
	return length > 2 && pattern[0] == '[' && strcspn(pattern + 1, "[]") == length - 2 &&
	       pattern[length - 1] == ']';
}

/*
 * Asks the server which ASCII characters a call of regexp_replace replaces, if it is that simple.
 */
static void
read_class(FunctionCallInfo fcinfo, CharacterClass *class)
{
	const FuncExpr *call = (const FuncExpr *) fcinfo->flinfo->fn_expr;
	const char *pattern = text_to_cstring(PG_GETARG_TEXT_PP(1));
	size_t length = strlen(pattern);

	class->takes_runs = length > 0 && pattern[length - 1] == '+';
	if (call == NULL || !IsA(call, FuncExpr) || !IsA(lsecond(call->args), Const) ||
	    !IsA(lfourth(call->args), Const) ||
	    strcmp(text_to_cstring(PG_GETARG_TEXT_PP(3)), "g") != 0 ||
	    !is_one_class(pattern, length - class->takes_runs))
		return;
	for (int c = 1; c < (int) lengthof(class->has); c++)
		class->has[c] = DatumGetBool(DirectFunctionCall2Coll(
			textregexeq, PG_GET_COLLATION(),
			PointerGetDatum(cstring_to_text_with_len(&(char){(char) c}, 1)), PG_GETARG_DATUM(1)));
	class->is_usable = true;
}

SQL_FUNCTION(winnow_ascii_regexp_replace)
{
	CharacterClass *class = fcinfo->flinfo->fn_extra;
	Bytes value = bytes_of(fcinfo, 0);
	Bytes replacement = bytes_of(fcinfo, 2);
	bool in_run = false;
	text *result;
	char *end;

	if (unlikely(class == NULL))
	{
		class = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(CharacterClass));
		read_class(fcinfo, class);
		fcinfo->flinfo->fn_extra = class;
	}
	if (!class->is_usable || replacement.length > 1 || find_byte(replacement, '\\') != NULL ||
	    !is_ascii(value))
		return textregexreplace(fcinfo);
	result = palloc(VARHDRSZ + value.length);
	end = VARDATA(result);
	for (int i = 0; i < value.length; i++)
	{
		bool matches = class->has[(int) value.data[i]];

		if (!matches)
			*end++ = value.data[i];
		else if (replacement.length > 0 && !in_run)
			*end++ = replacement.data[0];
		in_run = matches && class->takes_runs;
	}
	SET_VARSIZE(result, end - (char *) result);
	PG_RETURN_TEXT_P(result);
}

static const Substitute substitutes[] = {
	{F_LOWER_TEXT, "_ascii_lower", NEEDS_ASCII_CASE},
	{F_UPPER_TEXT, "_ascii_upper", NEEDS_ASCII_CASE},
	{F_INITCAP, "_ascii_initcap", NEEDS_ASCII_CASE},
	{F_BTRIM_TEXT, "_ascii_btrim", NEEDS_NOTHING},
	{F_BTRIM_TEXT_TEXT, "_ascii_btrim", NEEDS_NOTHING},
	{F_LTRIM_TEXT, "_ascii_ltrim", NEEDS_NOTHING},
	{F_LTRIM_TEXT_TEXT, "_ascii_ltrim", NEEDS_NOTHING},
	{F_RTRIM_TEXT, "_ascii_rtrim", NEEDS_NOTHING},
	{F_RTRIM_TEXT_TEXT, "_ascii_rtrim", NEEDS_NOTHING},
	{F_TRANSLATE, "_ascii_translate", NEEDS_NOTHING},
	{F_LENGTH_TEXT, "_ascii_length", NEEDS_NOTHING},
	{F_CHAR_LENGTH_TEXT, "_ascii_length", NEEDS_NOTHING},
	{F_TEXTEQ, "_ascii_equal", NEEDS_BYTE_EQUALITY},
	{F_TEXTNE, "_ascii_unequal", NEEDS_BYTE_EQUALITY},
	{F_TEXTLIKE, "_ascii_like", NEEDS_BYTE_EQUALITY},
	{F_REGEXP_REPLACE_TEXT_TEXT_TEXT_TEXT, "_ascii_regexp_replace", NEEDS_NOTHING},
};

/* Does a collation treat ASCII as we do? Turkish ones do not, nor do ICU's words. */
static bool
collation_agrees(const Substitute *substitute, Oid quick, Oid collation)
{
	Datum probe;

	if (substitute->need == NEEDS_NOTHING)
		return true;
	if (substitute->need == NEEDS_BYTE_EQUALITY)
		return OidIsValid(collation) && get_collation_isdeterministic(collation);
	probe = CStringGetTextDatum(CASE_PROBE);
	return OidIsValid(collation) &&
	       strcmp(TextDatumGetCString(OidFunctionCall1Coll(substitute->original, collation, probe)),
	              TextDatumGetCString(OidFunctionCall1Coll(quick, collation, probe))) == 0;
}

/* Our function with a name and another's arguments. This needs no right on our schema. */
static Oid
find_quick(const char *name, Oid original)
{
	Oid *types;
	int count;

	get_func_signature(original, &types, &count);
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum(name),
	                       PointerGetDatum(buildoidvector(types, count)),
	                       ObjectIdGetDatum(get_namespace_oid("winnow", false)));
}

static bool
may_execute(Oid function)
{
	return DatumGetBool(DirectFunctionCall2(has_function_privilege_id, ObjectIdGetDatum(function),
	                                        CStringGetTextDatum("EXECUTE")));
}

/* The function to call in a function's place. */
static Oid
substitute_for(Oid function, Oid collation)
{
	for (size_t i = 0; i < lengthof(substitutes); i++)
	{
		Oid quick = substitutes[i].original == function ? find_quick(substitutes[i].name, function)
		                                                : InvalidOid;

		if (OidIsValid(quick) && may_execute(quick) && may_execute(function) &&
		    collation_agrees(&substitutes[i], quick, collation))
			return quick;
	}
	return function;
}

static bool
redirect_calls(Node *node, void *arg)
{
	if (node == NULL)
		return false;
	if (IsA(node, FuncExpr))
		((FuncExpr *) node)->funcid =
			substitute_for(((FuncExpr *) node)->funcid, ((FuncExpr *) node)->inputcollid);
	else if (IsA(node, OpExpr))
		((OpExpr *) node)->opfuncid =
			substitute_for(((OpExpr *) node)->opfuncid, ((OpExpr *) node)->inputcollid);
	return expression_tree_walker(node, redirect_calls, arg);
}

Node *
ascii_quicken(Node *planned)
{
	Node *copy = copyObjectImpl(planned);

	redirect_calls(copy, NULL);
	return copy;
}
