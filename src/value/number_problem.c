/* Advice on a text that is no number. An option is named only if it has been tried on the text. */
#include "postgres.h"

#include "common/string.h"

#include "pg/text.h"
#include "value/decimal.h"
#include "value/number_problem.h"

/* Only what is known to be money: other letters may be a sign, like CR, or a scale, like k. */
static const char *const currencies[] = {
	"US$", "R$",  "C$",  "A$",  "$",   "€",   "£",   "¥",   "₹",   "₩",   "₽", "₺",   "₪",
	"zł",  "Kč",  "kr",  "USD", "EUR", "GBP", "JPY", "CHF", "CAD", "AUD", "NZD", "CNY", "INR",
	"SEK", "NOK", "DKK", "PLN", "CZK", "HUF", "BRL", "MXN", "ZAR", "SGD", "HKD", "KRW", "TRY"};

static const char *
find_currency(Span text)
{
	for (size_t i = 0; i < lengthof(currencies); i++)
		if ((GetDatabaseEncoding() == PG_UTF8 || pg_is_ascii(currencies[i])) &&
		    memmem(text.data, text.length, currencies[i], strlen(currencies[i])) != NULL)
			return currencies[i];
	return NULL;
}

/* The options that lead from one format to another, like: decimal_mark "," and group_mark ".". */
static char *
describe_change(const ValueFormat *from, const ValueFormat *to)
{
	List *options = NIL;

	if (to->decimal_mark != from->decimal_mark)
		options = lappend(options, psprintf("decimal_mark \"%c\"", to->decimal_mark));
	if (to->group_mark != NULL &&
	    (from->group_mark == NULL || strcmp(to->group_mark, from->group_mark) != 0))
		options = lappend(options, psprintf("group_mark \"%s\"", to->group_mark));
	if (to->currency != from->currency)
		options = lappend(options, psprintf("currency \"%s\"", to->currency));
	return strings_join(options, " and ");
}

/* For each decimal mark, the least change of options that reads a text. */
static List *
find_cures(Span text, const ValueFormat *format)
{
	static const char *const groups[] = {NULL, ",", ".", " ", "'"};
	const char *currency = format->currency ? format->currency : find_currency(text);
	List *cures = NIL;

	for (const char *mark = ".,"; *mark != '\0'; mark++)
	{
		if (*mark != format->decimal_mark && memchr(text.data, *mark, text.length) == NULL)
			continue;
		for (size_t i = 0; i < lengthof(groups); i++)
		{
			ValueFormat other = {
				.decimal_mark = *mark, .group_mark = groups[i], .currency = currency};
			Decimal number;

			if ((groups[i] != NULL && groups[i][0] == *mark) ||
			    !decimal_scan(text, &other, &number))
				continue;
			cures = lappend(cures, describe_change(format, &other));
			break;
		}
	}
	return cures;
}

const char *
number_problem(Span text, const ValueFormat *format)
{
	List *cures;

	if (format->doubts_points && decimal_has_point(text))
		return "has a point that its mapping may have written, while the source has decimal commas; "
			   "map a number and not text";
	text = span_trim(text);
	cures = find_cures(text, format);
	if (cures != NIL)
		return psprintf("is not a number as this source writes them; set %s on the source",
		                strings_join(cures, ", or "));
	if (text.length >= 2 && memcmp(text.data, "\xEF\xBC", 2) == 0 &&
	    GetDatabaseEncoding() == PG_UTF8)
		return "is not a number in the digits 0 to 9; use normalize(..., NFKC) in a rule";
	/* Removing a percent sign may leave a number a hundred times too large. */
	if (text.length > 1 && text.data[text.length - 1] == '%')
		return "is not a number, but a percentage; remove the sign in a rule, and divide by 100 if the column holds fractions";
	return "is not a number";
}
