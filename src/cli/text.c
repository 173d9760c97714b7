/* Strings, and quoting them for JSON, a terminal and a shell. */
#include <locale.h>
#include <stdarg.h>

#include "cli/cli.h"

#define LAST_CHARACTER 0x10FFFF

/* Zeroed memory. */
void *
allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (memory != NULL)
		return memory;
	fputs("winnow: error: out of memory\n", stderr);
	exit(EXIT_FAILED);
}

/* A new string, as printf would write it. */
char *
format(const char *pattern, ...)
{
	va_list args;
	size_t size;
	char *text;

	va_start(args, pattern);
	size = (size_t) vsnprintf(NULL, 0, pattern, args) + 1;
	va_end(args);
	text = allocate(size);
	va_start(args, pattern);
	vsnprintf(text, size, pattern, args);
	va_end(args);
	return text;
}

void
text_add(Text *text, const char *more)
{
	size_t length = strlen(more);

	if (text->length + length >= text->size)
	{
		char *earlier = text->data;

		text->size = 2 * (text->length + length) + 1;
		text->data = allocate(text->size);
		if (earlier != NULL)
			memcpy(text->data, earlier, text->length);
		free(earlier);
	}
	memcpy(text->data + text->length, more, length + 1);
	text->length += length;
}

/* A list with commas between its items, and one more item. The empty list is NULL. */
const char *
list_add(const char *list, const char *item)
{
	return list ? format("%s, %s", list, item) : item;
}

/* The bytes of a text's first character, or 0 if they are not UTF-8. */
int
utf8_length(const char *text)
{
	static bool has_locale;
	wchar_t character;
	int length;

	if ((unsigned char) *text < 0x80)
		return 1;
	if (!has_locale)
		setlocale(LC_CTYPE, "C.UTF-8");
	has_locale = true;
	mbtowc(NULL, NULL, 0);
	length = mbtowc(&character, text, strnlen(text, MB_CUR_MAX));
	return length > 0 && character <= LAST_CHARACTER ? length : 0;
}

/* A copy of some text with a question mark for each byte that is not UTF-8. NULL stays NULL. */
char *
as_utf8(const char *text)
{
	char *copy = text ? format("%s", text) : NULL;

	for (char *at = copy; at != NULL && *at != '\0'; at += utf8_length(at))
		if (utf8_length(at) == 0)
			*at = '?';
	return copy;
}

/* A string, or NULL, as JSON. */
char *
json_string(const char *text)
{
	char *json;
	char *end;

	if (text == NULL)
		return "null";
	end = json = allocate(6 * strlen(text) + 3);
	*end++ = '"';
	for (; *text != '\0'; text++)
		if (*text == '"' || *text == '\\')
			end += sprintf(end, "\\%c", *text);
		else if ((unsigned char) *text < ' ')
			end += sprintf(end, "\\u%04x", *text);
		else
			*end++ = *text;
	*end = '"';
	return json;
}

/* A copy of text from a file or a table, in which nothing can steer a terminal. */
char *
printable(const char *text)
{
	char *copy = as_utf8(text);

	for (unsigned char *c = (unsigned char *) copy; *c != '\0'; c++)
		if (*c < ' ' || *c == 0x7f)
			*c = ' ';
		else if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0)
			c[0] = c[1] = ' ';
	return copy;
}

/* A word as a shell must be given it. */
char *
shell_word(const char *word)
{
	char *quoted = allocate(4 * strlen(word) + 3);
	char *end = quoted;

	if (*word != '\0' &&
	    word[strspn(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:-")] ==
	        '\0')
		return memcpy(quoted, word, strlen(word) + 1);
	*end++ = '\'';
	for (; *word != '\0'; word++)
		end += *word == '\'' ? sprintf(end, "'\\''") : sprintf(end, "%c", *word);
	*end = '\'';
	return quoted;
}

/* Is a text all digits, as an id is? */
bool
is_number(const char *text)
{
	return *text != '\0' && text[strspn(text, "0123456789")] == '\0';
}
