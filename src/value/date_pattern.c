/*
 * Matching a date's pattern. to_date itself will not do: it takes any separator for any other,
 * ignores what is left over, and supplies a century.
 */
#include "postgres.h"

#include "lib/stringinfo.h"
#include "nodes/pg_list.h"
#include "utils/datetime.h"

#include "value/date_pattern.h"

typedef enum Slot
{
	SLOT_WEEKDAY,
	SLOT_DAY,
	SLOT_MONTH,
	SLOT_YEAR,
	SLOT_HOUR,
	SLOT_MINUTE,
	SLOT_SECOND,
	SLOT_FRACTION,
	SLOT_HALF_OF_DAY,
	SLOT_OFFSET,
	SLOT_NONE
} Slot;

#define DIGITS "0123456789"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* A piece of a pattern: a keyword, or with no alphabet, a byte that stands for itself. */
typedef struct Element
{
	const char *name;
	Slot slot;
	const char *alphabet;
	int least; /* bytes */
	int most;
} Element;

struct DatePattern
{
	const char *text;
	List *elements;
};

/* Where one keyword starts another, the longer comes first. */
static const Element keywords[] = {{"YYYY", SLOT_YEAR, DIGITS, 4, 4},
                                   {"RRRR", SLOT_YEAR, DIGITS, 4, 4},
                                   {"YY", SLOT_YEAR, DIGITS, 2, 2},
                                   {"RR", SLOT_YEAR, DIGITS, 2, 2},
                                   {"MONTH", SLOT_MONTH, LETTERS, 3, 9},
                                   {"MON", SLOT_MONTH, LETTERS, 3, 3},
                                   {"MM", SLOT_MONTH, DIGITS, 1, 2},
                                   {"DAY", SLOT_WEEKDAY, LETTERS, 3, 9},
                                   {"DY", SLOT_WEEKDAY, LETTERS, 3, 3},
                                   {"DD", SLOT_DAY, DIGITS, 1, 2},
                                   {"HH24", SLOT_HOUR, DIGITS, 1, 2},
                                   {"HH12", SLOT_HOUR, DIGITS, 1, 2},
                                   {"HH", SLOT_HOUR, DIGITS, 1, 2},
                                   {"MI", SLOT_MINUTE, DIGITS, 2, 2},
                                   {"SS", SLOT_SECOND, DIGITS, 2, 2},
                                   {"MS", SLOT_FRACTION, DIGITS, 1, 3},
                                   {"US", SLOT_FRACTION, DIGITS, 1, 6},
                                   {"FF", SLOT_FRACTION, DIGITS, 1, 9},
                                   {"AM", SLOT_HALF_OF_DAY, "aAmMpP", 2, 2},
                                   {"PM", SLOT_HALF_OF_DAY, "aAmMpP", 2, 2},
                                   {"A.M.", SLOT_HALF_OF_DAY, "aAmMpP.", 4, 4},
                                   {"P.M.", SLOT_HALF_OF_DAY, "aAmMpP.", 4, 4},
                                   {"TZH:TZM", SLOT_OFFSET, "Z+-:" DIGITS, 1, 6},
                                   {"TZHTZM", SLOT_OFFSET, "Z+-" DIGITS, 1, 5},
                                   {"TZH", SLOT_OFFSET, "Z+-" DIGITS, 1, 3},
                                   {"OF", SLOT_OFFSET, "Z+-:" DIGITS, 1, 6},
                                   {"TH", SLOT_NONE, LETTERS, 2, 2},
                                   {"FM", SLOT_NONE, "", 0, 0},
                                   {"FX", SLOT_NONE, "", 0, 0}};

static void
refuse_pattern(const char *text, const char *problem)
{
	ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
	        errmsg("option \"formats\" has the pattern \"%s\", which %s", text, problem),
	        errhint("Write it like DD-MON-YY or YYYYMMDD HH24:MI:SS, with any other letters in "
	                "double quotes."));
}

static const Element *
find_keyword(const char *at)
{
	for (size_t i = 0; i < lengthof(keywords); i++)
		if (pg_strncasecmp(at, keywords[i].name, strlen(keywords[i].name)) == 0)
			return &keywords[i];
	return NULL;
}

static Element *
literal_at(const char *at)
{
	Element *literal = palloc(sizeof(Element));

	*literal = (Element){at, SLOT_NONE, NULL, 1, 1};
	return literal;
}

/* A date needs its year and month. With no day it is the first, as for to_date. */
static void
require_whole(const char *text, const int *uses)
{
	bool has_date = uses[SLOT_YEAR] + uses[SLOT_MONTH] + uses[SLOT_DAY] > 0;

	for (int slot = 0; slot < SLOT_NONE; slot++)
		if (uses[slot] > 1)
			refuse_pattern(text, "gives one part twice");
	if (has_date ? uses[SLOT_YEAR] == 0 || uses[SLOT_MONTH] == 0 : uses[SLOT_HOUR] == 0)
		refuse_pattern(text, "gives neither a year and a month nor a time");
	for (int slot = SLOT_MINUTE; slot <= SLOT_OFFSET; slot++)
		if (uses[slot] > uses[slot <= SLOT_FRACTION ? slot - 1 : SLOT_HOUR])
			refuse_pattern(text, "gives only a part of a time");
}

const DatePattern *
date_pattern_compile(const char *text)
{
	DatePattern *pattern = palloc0(sizeof(DatePattern));
	int uses[SLOT_NONE + 1] = {0};
	bool quoted = false;

	pattern->text = text;
	for (const char *at = text; *at != '\0';)
	{
		const Element *keyword = quoted ? NULL : find_keyword(at);

		if (keyword != NULL)
		{
			pattern->elements = lappend(pattern->elements, unconstify(Element *, keyword));
			uses[keyword->slot]++;
			at += strlen(keyword->name);
			at += strcmp(keyword->name, "FF") == 0 && is_digit(*at);
		}
		else if (*at == '"')
		{
			quoted = !quoted;
			at++;
		}
		else if (!quoted && is_letter(*at) && *at != 'T')
			refuse_pattern(text, psprintf("is not understood from \"%s\" on", at));
		else
			pattern->elements = lappend(pattern->elements, literal_at(at++));
	}
	require_whole(text, uses);
	return pattern;
}

const char *
date_pattern_text(const DatePattern *pattern)
{
	return pattern->text;
}

/* How many bytes at the start of a text are an element's; -1 if too few. Spaces may be padded. */
static int
match_element(const Element *element, Span text)
{
	int length = 0;

	if (element->alphabet == NULL && *element->name == ' ')
		while (length < text.length && text.data[length] == ' ')
			length++;
	else if (element->alphabet == NULL)
		length = text.length > 0 && text.data[0] == *element->name;
	else
		while (length < Min(text.length, element->most) &&
		       strchr(element->alphabet, text.data[length]) != NULL)
			length++;
	return length >= element->least ? length : -1;
}

static bool
is_number(const Element *element)
{
	return element != NULL && element->alphabet != NULL && is_digit(*element->alphabet);
}

/* Splits a text into its slots. Numbers that touch must fill their places: 111 is no 1 and 11. */
static bool
fill_slots(const DatePattern *pattern, Span text, Span *slots)
{
	int count = list_length(pattern->elements);

	for (int i = 0; i < count; i++)
	{
		const Element *element = list_nth(pattern->elements, i);
		int length = match_element(element, text);
		bool touches = (i > 0 && is_number(list_nth(pattern->elements, i - 1))) ||
		               (i + 1 < count && is_number(list_nth(pattern->elements, i + 1)));

		if (length < 0 || (touches && is_number(element) && element->slot != SLOT_FRACTION &&
		                   length < element->most))
			return false;
		slots[element->slot] = (Span){text.data, length};
		text = (Span){text.data + length, text.length - length};
	}
	return text.length == 0;
}

/* Appends a slot after a mark or, if the pattern lacks it, something in its place. */
static void
append_slot(StringInfo out, char mark, Span slot, const char *otherwise)
{
	if (slot.data != NULL)
		appendStringInfo(out, "%c%.*s", mark, slot.length, slot.data);
	else if (otherwise != NULL)
		appendStringInfo(out, "%c%s", mark, otherwise);
}

const char *
date_pattern_respell(const DatePattern *pattern, Span text)
{
	Span slots[SLOT_NONE + 1] = {0};
	Span *month = &slots[SLOT_MONTH];
	StringInfoData out;

	if (!fill_slots(pattern, span_trim(text), slots))
		return NULL;
	if (month->data != NULL && is_digit(*month->data))
	{
		int number = month->data[month->length - 1] - '0';

		number += month->length == 2 ? (*month->data - '0') * 10 : 0;
		if (number < 1 || number > MONTHS_PER_YEAR)
			return NULL;
		*month = span_of(months[number - 1]);
	}
	initStringInfo(&out);
	append_slot(&out, ' ', slots[SLOT_WEEKDAY], NULL);
	append_slot(&out, ' ', slots[SLOT_DAY], month->data != NULL ? "1" : NULL);
	append_slot(&out, ' ', *month, NULL);
	append_slot(&out, ' ', slots[SLOT_YEAR], NULL);
	append_slot(&out, ' ', slots[SLOT_HOUR], NULL);
	append_slot(&out, ':', slots[SLOT_MINUTE], slots[SLOT_HOUR].data != NULL ? "00" : NULL);
	append_slot(&out, ':', slots[SLOT_SECOND], NULL);
	append_slot(&out, '.', slots[SLOT_FRACTION], NULL);
	append_slot(&out, ' ', slots[SLOT_HALF_OF_DAY], NULL);
	append_slot(&out, ' ', slots[SLOT_OFFSET], NULL);
	return out.data;
}
