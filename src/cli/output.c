/* Strings, messages and the way out. */
#include <errno.h>
#include <locale.h>
#include <stdarg.h>

#include "cli/cli.h"
#include "cli/progress.h"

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
static char *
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

/* An option that was given, to be typed again. One that may hold a password is not shown. */
static char *
repeat_option(char letter, const char *value)
{
	if (value == NULL)
		return "";
	if (strstr(value, "password") != NULL || strchr(value, '@') != NULL)
		return format(" -%c ...", letter);
	return format(" -%c %s", letter, shell_word(value));
}

/* A command for the user to type next, with this one's connection. */
char *
command_line(const char *verb, const char *argument)
{
	return format("winnow %s%s%s%s%s %s", verb, repeat_option('h', common.host),
	              repeat_option('p', common.port), repeat_option('U', common.user),
	              repeat_option('d', common.dbname), shell_word(argument));
}

/* Prints a message, if there is one, to the standard error. */
void
tell(const char *label, const char *message)
{
	char *shown;

	if (message == NULL || *message == '\0')
		return;
	shown = printable(message);
	progress_clear();
	fflush(stdout);
	fprintf(stderr, "winnow: %s: %s\n", label, shown);
	free(shown);
}

/* Ends with an error. The server rolls back whatever was not committed. */
void
fail(ExitCode code, const char *message, const char *hint)
{
	tell("error", message);
	tell("hint", hint);
	if (common.json != NULL)
		printf("{\"status\": \"failed\", \"error\": %s, \"hint\": %s}\n",
		       json_string(as_utf8(message)), json_string(as_utf8(hint)));
	exit(code);
}

/* The exit code, once all output is known to have been written. */
ExitCode
finish(ExitCode code)
{
	progress_clear();
	if (fflush(stdout) == 0 && !ferror(stdout))
		return code;
	tell("error", format("could not write the output: %s", strerror(errno)));
	return EXIT_FAILED;
}

/* Sends standard output to a file, if one other than "-" is named. */
void
output_to(const char *path)
{
	if (path != NULL && strcmp(path, "-") != 0 && freopen(path, "w", stdout) == NULL)
		fail(EXIT_FAILED, format("could not write \"%s\": %s", path, strerror(errno)), NULL);
}

/* Is a text all digits, as an id is? */
bool
is_number(const char *text)
{
	return *text != '\0' && text[strspn(text, "0123456789")] == '\0';
}
