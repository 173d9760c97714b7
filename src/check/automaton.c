/*
 * Building a pattern's table. Each character or class in the pattern, once for each repeat, is a
 * position; a state is the set of positions that the last byte could have matched (Glushkov).
 */
#include "postgres.h"

#include "port/pg_bitutils.h"

#include "check/automaton.h"

/* One bit for each position. Bit 0 is the start, before any byte. */
#define MAX_POSITIONS 64
#define START_POSITION ((uint64) 1)
#define MAX_STATES 128
#define MAX_DEPTH 8
#define MAX_GROUP_REPEATS 8
#define UNBOUNDED (-1)

/* A piece of the pattern: the positions that can start and end it. */
typedef struct Piece
{
	uint64 first;
	uint64 last;
	bool may_be_empty;
} Piece;

typedef struct Builder
{
	const char *at;
	ClassFunction read_class;
	bool given_up;
	int depth;
	int npositions;
	uint64 follow[MAX_POSITIONS];
	uint64 takers[ASCII_SIZE]; /* the positions that match each character */

	/* The last class that was read, which a repeat reads again. */
	const char *class_at;
	bool class_matches[ASCII_SIZE];
} Builder;

static const Piece empty_piece = {0, 0, true};

static Piece read_alternatives(Builder *builder);

/* Ends the building. */
static Piece
give_up(Builder *builder)
{
	builder->given_up = true;
	builder->at = "";
	return empty_piece;
}

/* Lets some positions be followed by others. */
static void
link_positions(Builder *builder, uint64 from, uint64 to)
{
	for (; from != 0; from &= from - 1)
		builder->follow[pg_rightmost_one_pos64(from)] |= to;
}

/* One piece and then another. */
static Piece
join(Builder *builder, Piece a, Piece b)
{
	link_positions(builder, a.last, b.first);
	return (Piece){a.first | (a.may_be_empty ? b.first : 0), b.last | (b.may_be_empty ? a.last : 0),
	               a.may_be_empty && b.may_be_empty};
}

/*
 * The length of a class in brackets, or 0 if it has anything that would make its end hard to find.
 */
static int
bracket_length(const char *start)
{
	const char *c = start + 1 + (start[1] == '^');

	if (*c == ']')
		return 0;
	for (; *c != ']'; c++)
	{
		if (*c == '\\' && c[1] != '\0' && strchr("QEc", c[1]) == NULL)
			c++;
		else if (*c == '\0' || *c == '[' || *c == '\\')
			return 0;
	}
	return (int) (c + 1 - start);
}

/* The length of what matches one character, or 0 if something else is here. */
static int
class_length(const char *at)
{
	if (*at == '[')
		return bracket_length(at);
	if (*at == '\\')
		return (int8) at[1] > 0 && !is_digit(at[1]) &&
		               (!is_letter(at[1]) || strchr("dDsSwWnrt", at[1]))
		           ? 2
		           : 0;
	return (int8) *at > 0 && strchr("^$*+?{}", *at) == NULL;
}

/* Reads a group, but none with options or other powers. */
static Piece
read_group(Builder *builder)
{
	Piece inside;

	builder->at += strncmp(builder->at, "(?:", 3) == 0 ? 3 : 1;
	if (++builder->depth > MAX_DEPTH)
		return give_up(builder);
	inside = read_alternatives(builder);
	builder->depth--;
	if (*builder->at != ')' || inside.first == 0)
		return give_up(builder);
	builder->at++;
	return inside;
}

/* Reads a group, or else what matches one character, as a new position. */
static Piece
read_atom(Builder *builder)
{
	Span atom = {builder->at, class_length(builder->at)};
	uint64 position;

	if (*builder->at == '(')
		return read_group(builder);
	if (atom.length == 0 || builder->npositions == MAX_POSITIONS ||
	    (builder->class_at != atom.data && !builder->read_class(atom, builder->class_matches)))
		return give_up(builder);
	builder->class_at = atom.data;
	builder->at += atom.length;
	position = (uint64) 1 << builder->npositions++;
	for (int c = 0; c < ASCII_SIZE; c++)
		builder->takers[c] |= builder->class_matches[c] ? position : 0;
	return (Piece){position, position, false};
}

/* Reads a count of repeats. */
static int
read_count(Builder *builder)
{
	int count = 0;

	if (!is_digit(*builder->at))
		give_up(builder);
	for (; is_digit(*builder->at) && count < MAX_POSITIONS; builder->at++)
		count = count * 10 + (*builder->at - '0');
	return count;
}

/* Reads how often an atom comes: ?, *, +, {n}, {n,} or {n,m}. With none of those, once. */
static void
read_repeats(Builder *builder, int *least, int *most)
{
	char c = *builder->at;

	*least = c != '?' && c != '*';
	*most = c == '*' || c == '+' ? UNBOUNDED : 1;
	if (c == '\0' || strchr("?*+{", c) == NULL)
		return;
	builder->at++;
	if (c != '{')
		return;
	*least = *most = read_count(builder);
	if (*builder->at == ',')
		*most = *++builder->at == '}' ? UNBOUNDED : read_count(builder);
	if (*builder->at == '}' && *most != 0)
		builder->at++;
	else
		give_up(builder);
}

/*
 * Reads an atom and its repeats, by reading it again for each. A group that repeats freely is left
 * to PCRE2, so that a pattern which can run away does so on few rows as on many.
 */
static Piece
read_repeated(Builder *builder)
{
	const char *start = builder->at;
	Piece copy = read_atom(builder);
	Piece all = empty_piece;
	const char *end;
	int least;
	int most;
	int copies;

	read_repeats(builder, &least, &most);
	if (*start == '(' && (most == UNBOUNDED || most > MAX_GROUP_REPEATS))
		return give_up(builder);
	end = builder->at;
	copies = most == UNBOUNDED ? Max(least, 1) : most;
	for (int i = 0; i < copies && !builder->given_up; i++)
	{
		if (i > 0)
		{
			builder->at = start;
			copy = read_atom(builder);
		}
		if (most == UNBOUNDED && i == copies - 1)
			link_positions(builder, copy.last, copy.first);
		copy.may_be_empty |= i >= least;
		all = join(builder, all, copy);
	}
	builder->at = builder->given_up ? "" : end;
	return all;
}

/* Reads atoms up to the end of an alternative or of the pattern. */
static Piece
read_sequence(Builder *builder)
{
	Piece all = empty_piece;

	while (*builder->at != '\0' && strchr("|)$", *builder->at) == NULL)
		all = join(builder, all, read_repeated(builder));
	return all;
}

/* Reads what is in a group. */
static Piece
read_alternatives(Builder *builder)
{
	Piece any = read_sequence(builder);

	while (*builder->at == '|')
	{
		Piece next;

		builder->at++;
		next = read_sequence(builder);
		any = (Piece){any.first | next.first, any.last | next.last,
		              any.may_be_empty || next.may_be_empty};
	}
	return any;
}

/* The number of a set's state, which is added if it is new; -1 if there is no room. */
static int
find_state(uint64 *sets, int *count, uint64 set)
{
	for (int state = STATE_START / STATE_ROW; state < *count; state++)
		if (sets[state] == set)
			return state;
	if (*count == MAX_STATES)
		return -1;
	sets[*count] = set;
	return (*count)++;
}

/*
 * Works the table out. A search that is not anchored at the start may start again after any byte.
 */
static State *
tabulate(const Builder *builder, uint64 accepting, bool from_start, bool to_end)
{
	State *table = palloc(sizeof(State) * STATE_ROW * MAX_STATES);
	uint64 sets[MAX_STATES] = {[STATE_START / STATE_ROW] = START_POSITION};
	int count = STATE_START / STATE_ROW + 1;

	for (int i = 0; i < STATE_START; i++)
		table[i] = i / STATE_ROW * STATE_ROW;
	for (int state = STATE_START / STATE_ROW; state < count; state++)
	{
		State *row = table + state * STATE_ROW;
		bool accepts = (sets[state] & accepting) != 0;
		uint64 next = 0;

		for (uint64 rest = sets[state]; rest != 0; rest &= rest - 1)
			next |= builder->follow[pg_rightmost_one_pos64(rest)];
		row[0] = accepts ? STATE_MATCHED : STATE_FAILED;
		for (int c = 1; c < STATE_ROW; c++)
		{
			uint64 set = c < ASCII_SIZE
			                 ? (next & builder->takers[c]) | (from_start ? 0 : START_POSITION)
			                 : 0;
			int target = set == 0 ? 0 : find_state(sets, &count, set);

			if (target < 0)
				return NULL;
			row[c] = accepts && !to_end ? STATE_MATCHED
			         : c >= ASCII_SIZE  ? STATE_UNSURE
			                            : target * STATE_ROW;
		}
	}
	return repalloc(table, sizeof(State) * STATE_ROW * count);
}

/* Builds a pattern's table; see the header. */
State *
automaton_build(const char *pattern, ClassFunction read_class)
{
	bool from_start = pattern[0] == '^';
	Builder builder = {.at = pattern + from_start, .read_class = read_class, .npositions = 1};
	Piece whole = join(&builder, (Piece){0, START_POSITION, false}, read_sequence(&builder));
	bool to_end = *builder.at == '$';

	if (builder.given_up || builder.at[to_end] != '\0')
		return NULL;
	return tabulate(&builder, whole.last, from_start, to_end);
}

/* Reads the rest of a text, and then its end. Once the verdict is in, that is all to know. */
static inline State
finish(const State *table, size_t state, Span text, int from)
{
	for (int i = from; i < text.length && state >= STATE_START; i++)
		state = table[state + (uint8) text.data[i]];
	return table[state];
}

/*
 * Runs four texts abreast as far as the shortest goes, as each look-up must wait for the one
 * before.
 */
void
automaton_run(const State *table, const Span *texts, int count, State *results)
{
	for (; count >= 4; count -= 4, texts += 4, results += 4)
	{
		int shared =
			Min(Min(texts[0].length, texts[1].length), Min(texts[2].length, texts[3].length));
		size_t a = STATE_START;
		size_t b = STATE_START;
		size_t c = STATE_START;
		size_t d = STATE_START;

		shared = Min(shared, MAX_POSITIONS);
		for (int i = 0; i < shared; i++)
		{
			a = table[a + (uint8) texts[0].data[i]];
			b = table[b + (uint8) texts[1].data[i]];
			c = table[c + (uint8) texts[2].data[i]];
			d = table[d + (uint8) texts[3].data[i]];
		}
		results[0] = finish(table, a, texts[0], shared);
		results[1] = finish(table, b, texts[1], shared);
		results[2] = finish(table, c, texts[2], shared);
		results[3] = finish(table, d, texts[3], shared);
	}
	for (int i = 0; i < count; i++)
		results[i] = finish(table, STATE_START, texts[i], 0);
}
