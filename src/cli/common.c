/* The options of every verb, and repeating them in a command to type next. */
#include "cli/cli.h"

Common common;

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
