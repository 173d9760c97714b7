/* Regular expressions. */
#include "postgres.h"

#include <ctype.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "lib/stringinfo.h"
#include "miscadmin.h"

#include "check/pattern.h"

/*
 * PCRE2's match limit holds for each starting point, and it never looks for a cancel. That is
 * enough for a short text. A longer one is searched by a slower copy that reports each step.
 */
#define SHORT_TEXT 256
#define SHORT_MATCH_LIMIT 1000000
#define STEPS_FIXED 50000000
#define STEPS_PER_BYTE 200
#define JIT_STACK_MAX ((size_t) 64 * 1024 * 1024)

/* After so many searches, a table is worth its making. */
#define SEARCHES_FOR_TABLE 500

struct Pattern
{
	const CheckDef *check;
	const char *source; /* in UTF-8, unless the database has no encoding */
	bool recode;        /* the database has another encoding */
	bool is_jitted;
	pcre2_code *code;
	pcre2_code *watched;
	bool watches_steps; /* else only starting points */
	bool watched_is_ready;
	MemoryContext memory;
	MemoryContextCallback cleanup;
	int searches;
	const State *table;
};

/* The work of one watched search. */
typedef struct Effort
{
	int64 left;
	PCRE2_SIZE position;
} Effort;

/* Shared by all patterns, and kept for the session. */
static pcre2_match_data *match_data;
static pcre2_match_context *short_context;
static pcre2_match_context *watched_context;

/* JSON Schema's patterns may spell a Unicode category out, which PCRE2 does not know. */
static const char *const category_names[][2] = {{"{Letter}", "{L}"},
                                                {"{Lowercase_Letter}", "{Ll}"},
                                                {"{Uppercase_Letter}", "{Lu}"},
                                                {"{Mark}", "{M}"},
                                                {"{Number}", "{N}"},
                                                {"{Decimal_Number}", "{Nd}"},
                                                {"{Punctuation}", "{P}"},
                                                {"{Symbol}", "{S}"},
                                                {"{Separator}", "{Z}"}};

/* Frees what PCRE2 allocated. */
static void
free_pattern(void *arg)
{
	Pattern *pattern = arg;

	pcre2_code_free(pattern->code);
	pcre2_code_free(pattern->watched);
}

/* Makes the shared state. */
static void
prepare_session(void)
{
	pcre2_jit_stack *stack;

	if (match_data != NULL)
		return;
	short_context = pcre2_match_context_create(NULL);
	watched_context = pcre2_match_context_create(NULL);
	if (short_context == NULL || watched_context == NULL ||
	    (match_data = pcre2_match_data_create(1, NULL)) == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
	stack = pcre2_jit_stack_create((size_t) 32 * 1024, JIT_STACK_MAX, NULL);
	pcre2_jit_stack_assign(short_context, NULL, stack);
	pcre2_jit_stack_assign(watched_context, NULL, stack);
	pcre2_set_match_limit(short_context, SHORT_MATCH_LIMIT);
	pcre2_set_heap_limit(watched_context, JIT_STACK_MAX / 1024);
}

/* A pattern with the categories' short names. */
static char *
shorten_categories(const char *source)
{
	StringInfo out = makeStringInfo();

	while (*source != '\0')
	{
		bool is_category = source[0] == '\\' && (source[1] == 'p' || source[1] == 'P');
		int length = source[0] == '\\' && source[1] != '\0' ? 2 : 1;

		appendBinaryStringInfo(out, source, length);
		source += length;
		for (size_t i = 0; is_category && i < lengthof(category_names); i++)
		{
			if (strncmp(source, category_names[i][0], strlen(category_names[i][0])) != 0)
				continue;
			appendStringInfoString(out, category_names[i][1]);
			source += strlen(category_names[i][0]);
			break;
		}
	}
	return out->data;
}

static pcre2_code *
try_compile(const char *source, uint32 options, int *error, PCRE2_SIZE *offset)
{
	return pcre2_compile((PCRE2_SPTR) source, PCRE2_ZERO_TERMINATED,
	                     options | PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C |
	                         (GetDatabaseEncoding() != PG_SQL_ASCII ? PCRE2_UTF : PCRE2_NEVER_UTF),
	                     error, offset, NULL);
}

/* Compiles a form of the pattern, or refuses it. */
static pcre2_code *
compile(const Pattern *pattern, const char *source)
{
	bool is_utf = GetDatabaseEncoding() != PG_SQL_ASCII;
	PCRE2_UCHAR message[256];
	PCRE2_SIZE offset;
	int error;
	int position = 0;
	pcre2_code *code = try_compile(source, 0, &error, &offset);

	if (code != NULL)
		return code;
	pcre2_get_error_message(error, message, sizeof(message));
	for (PCRE2_SIZE i = 0; i < offset; i++)
		position += !is_utf || (source[i] & 0xC0) != 0x80;
	check_refuse(pattern->check, ERRCODE_INVALID_REGULAR_EXPRESSION,
	             psprintf("a bad pattern at position %d: %s", Max(position, 1), message),
	             "Patterns are written as in Perl.");
}

/* A pattern that reports each starting point. Settings such as (*CRLF) must stay in front. */
static char *
report_starts(const char *source)
{
	const char *rest = source;

	while (strncmp(rest, "(*", 2) == 0 && isupper((unsigned char) rest[2]) && strchr(rest, ')'))
		rest = strchr(rest, ')') + 1;
	return psprintf("%.*s(?C)%s", (int) (rest - source), source, rest);
}

/* Reports make a pattern several times as large, so a long one has room for only one. */
static void
compile_watched(Pattern *pattern)
{
	pattern->watched =
		try_compile(pattern->source, PCRE2_AUTO_CALLOUT, &(int){0}, &(PCRE2_SIZE){0});
	pattern->watches_steps = pattern->watched != NULL;
	if (!pattern->watches_steps)
		pattern->watched = compile(pattern, report_starts(pattern->source));
}

/* Compiles a check's pattern. */
Pattern *
pattern_compile(const CheckDef *check)
{
	Pattern *pattern = palloc0(sizeof(Pattern));
	const char *source = shorten_categories(check->value);

	prepare_session();
	pattern->check = check;
	pattern->memory = CurrentMemoryContext;
	pattern->recode = GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII;
	pattern->source =
		pattern->recode ? pg_server_to_any(source, (int) strlen(source), PG_UTF8) : source;
	pattern->cleanup = (MemoryContextCallback){free_pattern, pattern, NULL};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &pattern->cleanup);
	pattern->code = compile(pattern, pattern->source);
	compile_watched(pattern);
	/* It can succeed without compiling, where the pattern says (*NO_JIT). */
	pattern->is_jitted = pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE) == 0 &&
	                     strstr(source, "(*NO_JIT)") == NULL;
	return pattern;
}

/* Asks PCRE2 which ASCII characters a class matches. */
static bool
read_class(Span atom, bool *matches)
{
	PCRE2_SIZE offset;
	int error;
	pcre2_code *code =
		pcre2_compile((PCRE2_SPTR) atom.data, atom.length,
	                  GetDatabaseEncoding() == PG_SQL_ASCII ? 0 : PCRE2_UTF, &error, &offset, NULL);

	for (int c = 0; code != NULL && c < ASCII_SIZE; c++)
		matches[c] = pcre2_match(code, (PCRE2_UCHAR[]){c}, 1, 0, PCRE2_NOTEMPTY, match_data,
		                         short_context) >= 0;
	pcre2_code_free(code);
	return code != NULL;
}

/* The pattern's table; see the header. */
const State *
pattern_table(Pattern *pattern, int searches)
{
	if (unlikely(pattern->searches < SEARCHES_FOR_TABLE) &&
	    (pattern->searches += searches) >= SEARCHES_FOR_TABLE)
	{
		MemoryContext caller = MemoryContextSwitchTo(pattern->memory);

		pattern->table = automaton_build(pattern->source, read_class);
		MemoryContextSwitchTo(caller);
	}
	return pattern->table;
}

/*
 * Counts a step and the bytes that it passed. Ends the search if that is too many, or on a cancel.
 */
static int
watch_step(pcre2_callout_block *step, void *arg)
{
	Effort *effort = arg;

	effort->left -= 1 + llabs((long long) (step->current_position - effort->position)) / 4;
	effort->position = step->current_position;
	if (QueryCancelPending || ProcDiePending)
		return PCRE2_ERROR_CALLOUT;
	return effort->left < 0 ? PCRE2_ERROR_MATCHLIMIT : 0;
}

/* Searches with a watch on the whole effort. */
static int
search_watched(Pattern *pattern, Span text)
{
	Effort effort = {STEPS_FIXED + (int64) STEPS_PER_BYTE * text.length, 0};
	int result;

	if (!pattern->watched_is_ready)
		pcre2_jit_compile(pattern->watched, PCRE2_JIT_COMPLETE);
	pattern->watched_is_ready = true;
	pcre2_set_match_limit(watched_context, pattern->watches_steps
	                                           ? PG_UINT32_MAX
	                                           : (uint32) Min(effort.left, PG_UINT32_MAX));
	pcre2_set_callout(watched_context, watch_step, &effort);
	result = pcre2_match(pattern->watched, (PCRE2_SPTR) text.data, text.length, 0, 0, match_data,
	                     watched_context);
	CHECK_FOR_INTERRUPTS();
	return result;
}

/* Searches a text. What a UTF-8 database holds is valid, as the machine code requires. */
bool
pattern_search(Pattern *pattern, Span text)
{
	int result;

	CHECK_FOR_INTERRUPTS();
	if (unlikely(pattern->recode))
		text = span_of(pg_server_to_any(pnstrdup(text.data, text.length), text.length, PG_UTF8));
	if (likely(text.length <= SHORT_TEXT && pattern->is_jitted))
		result = pcre2_jit_match(pattern->code, (PCRE2_SPTR) text.data, text.length, 0, 0,
		                         match_data, short_context);
	else
		result = search_watched(pattern, text);
	if (likely(result >= PCRE2_ERROR_NOMATCH))
		return result >= 0;
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
	        errmsg("the pattern of %s takes too much work on a value of %d bytes",
	               pattern->check->title, text.length),
	        errhint("Start it with ^, and avoid a repeat within a repeat, as in (a+)+."));
}
