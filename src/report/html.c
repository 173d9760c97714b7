/* Values as HTML. */
#include "postgres.h"

#include "pg/text.h"
#include "report/html.h"
#include "report/report.h"

#define TEXT_BYTES 600
#define DIGITS "0123456789"

/* The page says that it is UTF-8. For any other client it is ASCII, which is that too. */
static bool
client_needs_ascii(void)
{
	return report_encoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII;
}

/* Escapes a text. */
char *
html_text(const char *text)
{
	bool ascii = client_needs_ascii();
	const char *at = text_shorten(text ? text : "", TEXT_BYTES);
	StringInfo out = makeStringInfo();

	if (ascii)
		at = pg_server_to_any(at, (int) strlen(at), PG_UTF8);
	for (; *at != '\0'; at += ascii ? pg_utf_mblen((const unsigned char *) at) : 1)
	{
		if (*at == '<' || *at == '>')
			appendStringInfoString(out, *at == '<' ? "&lt;" : "&gt;");
		else if (*at == '&' || *at == '"')
			appendStringInfoString(out, *at == '&' ? "&amp;" : "&quot;");
		else if (ascii && IS_HIGHBIT_SET(*at))
			appendStringInfo(out, "&#%u;", utf8_to_unicode((const unsigned char *) at));
		else
			appendStringInfoChar(out, *at);
	}
	return repalloc(out->data, out->len + 1);
}

/* Writes a number for people, and for programs. */
char *
html_number(const char *number)
{
	const char *digits = number + (*number == '-');
	size_t whole = strspn(digits, DIGITS);
	StringInfo out = makeStringInfo();

	appendStringInfo(out, "<data value=\"%s\">%s", html_text(number),
	                 *number == '-' ? "&minus;" : "");
	for (size_t i = 0; i < whole; i++)
		appendStringInfo(out, "%s%c", i > 0 && (whole - i) % 3 == 0 ? "," : "", digits[i]);
	appendStringInfo(out, "%s</data>", html_text(digits + whole));
	return out->data;
}

/* Writes a count. */
char *
html_count(int64 count)
{
	return html_number(psprintf(INT64_FORMAT, count));
}

/* Writes a count with its noun. */
char *
html_counted(int64 count, const char *one, const char *many)
{
	return psprintf("%s %s", html_count(count), count == 1 ? one : many);
}

/* Writes a duration in the unit that suits it. */
char *
html_duration(double seconds)
{
	int minutes = (int) (seconds / 60);

	if (seconds < 0.001)
		return pstrdup("&lt;&nbsp;1&nbsp;ms");
	if (seconds < 0.9995)
		return psprintf("%.0f&nbsp;ms", seconds * 1000);
	if (minutes < 1)
		return psprintf("%.1f&nbsp;s", seconds);
	if (minutes < 60)
		return psprintf("%d&nbsp;min %d&nbsp;s", minutes, (int) seconds % 60);
	return psprintf("%d&nbsp;h %d&nbsp;min", minutes / 60, minutes % 60);
}
