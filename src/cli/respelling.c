/* Telling a spreadsheet's own rewrite of a cell from an edit. */
#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "cli/respelling.h"

#define DIGITS "0123456789"
#define SPACES " \t\r\n"
#define MAX_VALUE_BYTES 64
#define MAX_PARTS 10

/* A spreadsheet keeps this many digits of a number, and shows it in this many characters. */
#define KEPT_DIGITS 15
#define SHOWN_CHARACTERS 11

typedef struct Number
{
	double value;
	double unit; /* of its last digit */
	bool has_exponent;
} Number;

/* A date or a time as its numbers, in any order. A year is its last two digits. */
typedef struct Datetime
{
	int parts[MAX_PARTS];
	int count;
	int words; /* of other languages, which may be months */
} Datetime;

static const char *const truths[][2] = {
	{"true", "false"},      {"wahr", "falsch"},      {"vrai", "faux"},  {"vero", "falso"},
	{"verdadero", "falso"}, {"verdadeiro", "falso"}, {"waar", "onwaar"}};

/* Compares two texts. A question mark stands for a character past ASCII, or for a byte of one. */
bool
is_same_text(const char *written, const char *cell)
{
	const char *a = written ? written : "";
	const char *b = cell ? cell : "";

	for (;; a++, b++)
	{
		a += strspn(a, "\r");
		b += strspn(b, "\r");
		if (*b == '?' && !isascii(*a))
			a += utf8_length(a) > 0 ? utf8_length(a) - 1 : 0;
		else if (*a != *b || *a == '\0')
			return *a == *b;
	}
}

/* A copy of a text without the spaces at its ends. */
static char *
trim(const char *text)
{
	char *copy = format("%s", text ? text + strspn(text, SPACES) : "");

	for (size_t n = strlen(copy); n > 0 && strchr(SPACES, copy[n - 1]) != NULL; n--)
		copy[n - 1] = '\0';
	return copy;
}

/* Compares two texts without the spaces at their ends. */
static bool
compare_trimmed(const char *written, const char *cell, bool (*is_same)(const char *, const char *))
{
	char *a = trim(written);
	char *b = trim(cell);
	bool result = is_same(a, b);

	free(a);
	free(b);
	return result;
}

/* Do two texts differ only at their ends? */
bool
is_trimmed(const char *written, const char *cell)
{
	return compare_trimmed(written, cell, is_same_text);
}

/* Are both true, or both false? */
static bool
is_same_truth(const char *written, const char *cell)
{
	for (size_t i = 0; i < sizeof(truths) / sizeof(*truths); i++)
		for (int side = 0; side < 2; side++)
			if ((strcasecmp(written, truths[0][side]) == 0 &&
			     strcasecmp(cell, truths[i][side]) == 0) ||
			    (strcasecmp(written, truths[i][side]) == 0 && strcasecmp(written, cell) == 0))
				return true;
	return false;
}

/* Is a character of a number the mark of a group, a currency or a percentage, or a space by one? */
static bool
is_ornament(const char *c)
{
	size_t digits = strspn(c + 1, DIGITS);

	return strchr("$%)", *c) != NULL || (digits == 3 && strchr(" .,'", *c) != NULL) ||
	       (digits == 0 && *c == ' ');
}

/* Reads a number that has this decimal mark. */
static bool
read_number(const char *text, char mark, Number *number)
{
	char plain[MAX_VALUE_BYTES + 1] = {0};
	char *end = plain;
	const char *exponent;
	const char *point;

	for (const char *c = text; *c != '\0'; c++)
		if (*c == mark)
			*end++ = '.';
		else if (strchr(DIGITS "eE+-(", *c) != NULL)
			*end++ = (char) (*c == '(' ? '-' : *c);
		else if (!is_ornament(c))
			return false;
	number->value = strtod(plain, &end);
	exponent = strpbrk(plain, "eE");
	point = strchr(plain, '.');
	number->has_exponent = exponent != NULL;
	number->unit = pow(10, (exponent ? strtod(exponent + 1, NULL) : 0) -
	                           (point ? (double) strspn(point + 1, DIGITS) : 0));
	return end > plain && *end == '\0';
}

/* Is one number another, as far as a spreadsheet keeps and shows its digits? */
static bool
is_rounded(const char *text, Number written, Number cell)
{
	double error = fabs(written.value - cell.value);

	if (cell.has_exponent || (strlen(text) > SHOWN_CHARACTERS && cell.unit < 1))
		return error == 0 || (cell.unit > written.unit && error <= cell.unit * 0.51);
	return error == 0 ||
	       (strlen(text) > KEPT_DIGITS && error < fabs(written.value) * pow(10, 1 - KEPT_DIGITS));
}

/* Are two texts one number, with either decimal mark? Sets whether both are numbers at all. */
static bool
is_same_number(const char *written, const char *cell, bool *are_numbers)
{
	Number a;
	Number b;

	for (const char *mark = ".,"; *mark != '\0'; mark++)
		for (const char *other = ".,"; *other != '\0'; other++)
			if (read_number(written, *mark, &a) && read_number(cell, *other, &b))
			{
				*are_numbers = true;
				if (is_rounded(written, a, b))
					return true;
			}
	return false;
}

/* Adds a word to a datetime: a month, or the half of the day that its hour is in. */
static void
add_word(Datetime *datetime, const char *word, size_t length, int *hour)
{
	static const char months[][4] = {"jan", "feb", "mar", "apr", "may", "jun",
	                                 "jul", "aug", "sep", "oct", "nov", "dec"};

	for (int i = 0; i < 12; i++)
		if (strncasecmp(word, months[i], 3) == 0)
		{
			datetime->parts[datetime->count++] = i + 1;
			return;
		}
	if (hour != NULL && length == 2 && strchr("aApP", word[0]) && strchr("mM", word[1]))
		*hour = *hour % 12 + (strchr("pP", word[0]) ? 12 : 0);
	else if (length > 1 || strchr("TZ", *word) == NULL)
		datetime->words++;
}

/* Splits a text into the numbers of a date and a time. */
static Datetime
read_datetime(const char *text)
{
	Datetime datetime = {0};
	int *hour = NULL;

	while (*text != '\0' && datetime.count < MAX_PARTS)
	{
		size_t digits = strspn(text, DIGITS);
		size_t letters = strcspn(text, DIGITS " -/.:,+");

		if (digits > 0 && text[digits] == ':' && hour == NULL)
			hour = &datetime.parts[datetime.count];
		if (digits > 0)
			datetime.parts[datetime.count++] =
				(int) (strtol(text, NULL, 10) % (digits == 4 ? 100 : 1000000));
		else if (letters > 0)
			add_word(&datetime, text, letters, hour);
		text += digits + letters > 0 ? digits + letters : 1;
	}
	return datetime;
}

/* Do two texts differ in digits alone? A spreadsheet that kept the form has kept those too. */
static bool
has_same_form(const char *a, const char *b)
{
	for (; *a != '\0' && (*a == *b || (isdigit((unsigned char) *a) && isdigit((unsigned char) *b)));
	     a++)
		b++;
	return *a == '\0' && *b == '\0';
}

/* Has a cell a date's own numbers in another form? It may lose seconds, and gain 0:00 or a year. */
static bool
is_same_datetime(const char *written, const char *cell)
{
	Datetime had = read_datetime(written);
	Datetime has = read_datetime(cell);
	int gained = 0;

	if (had.count < 2 || had.words > 0 || has.count + has.words < 2 || has.words > 1 ||
	    has_same_form(written, cell))
		return false;
	for (int i = 0; i < has.count; i++)
	{
		int j = 0;

		while (j < had.count && had.parts[j] != has.parts[i])
			j++;
		if (j < had.count)
			had.parts[j] = -1;
		else
			gained += has.parts[i] != 0;
	}
	return gained <= (had.count == 2 && has.count + has.words > 2);
}

/* Do two texts, with no spaces at their ends, spell one value? */
static bool
is_same_value(const char *written, const char *cell)
{
	bool are_numbers = false;

	if (is_same_text(written, cell))
		return true;
	if (strlen(written) > MAX_VALUE_BYTES || strlen(cell) > MAX_VALUE_BYTES)
		return false;
	return is_same_truth(written, cell) || is_same_number(written, cell, &are_numbers) ||
	       (!are_numbers && is_same_datetime(written, cell));
}

/* Could a spreadsheet have made this cell of that text? */
bool
is_respelled(const char *written, const char *cell)
{
	return compare_trimmed(written, cell, is_same_value);
}
