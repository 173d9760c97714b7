/* What the verbs of the winnow command share. It is short-lived, so only results are ever freed. */
#ifndef WINNOW_CLI_H
#define WINNOW_CLI_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PRINTF_LIKE(n) __attribute__((format(printf, (n), (n) + 1)))
#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

typedef enum ExitCode
{
	EXIT_CLEAN,
	EXIT_FAILED,
	EXIT_USAGE,
	EXIT_REJECTS
} ExitCode;

/* One option. It sets *value to its argument, or to "" if it takes none; or it calls add. */
typedef struct Option
{
	const char *name;
	char letter;          /* or zero */
	const char *argument; /* its name in the help, or NULL */
	const char *help;
	const char **value;
	void (*add)(const struct Option *option, const char *argument);
} Option;

/* To add a verb: define one in a file of its own, and list it in main.c and winnow.1. */
typedef struct Verb
{
	const char *name;
	const char *arguments;
	const char *summary;
	int min_arguments;
	int max_arguments;
	const Option *options; /* ended by one with no name */
	ExitCode (*run)(int count, char **arguments);
	const Option *file_options; /* those of reading.h, if it takes them */
	const Option *value_options;
} Verb;

extern const Verb load_verb;
extern const Verb profile_verb;
extern const Verb run_verb;
extern const Verb status_verb;
extern const Verb rejects_verb;
extern const Verb fix_verb;
extern const Verb undo_verb;
extern const Verb report_verb;
extern const Verb export_verb;

/* The options of every verb. */
typedef struct Common
{
	const char *dbname;
	const char *host;
	const char *port;
	const char *user;
	const char *no_password;
	const char *password;
	const char *json;
	const char *quiet;
	const char *help;
} Common;

extern Common common;

/*
 * options.c: both return an index, of the verb and of its first argument. --help prints and exits.
 */
extern int options_find_verb(int argc, char **argv);
extern int options_parse(const Verb *verb, int argc, char **argv);
extern void options_print(const Verb *verb);

/* A string that grows. It starts as {0}. */
typedef struct Text
{
	char *data;
	size_t length;
	size_t size;
} Text;

static inline int
larger(int a, int b)
{
	return a > b ? a : b;
}

/* text.c */
extern void text_add(Text *text, const char *more);
extern char *format(const char *pattern, ...) PRINTF_LIKE(1);
extern void *allocate(size_t size);
extern const char *list_add(const char *list, const char *item);
extern int utf8_length(const char *text);
extern char *as_utf8(const char *text);
extern char *json_string(const char *text);
extern char *printable(const char *text);
extern char *shell_word(const char *word);
extern bool is_number(const char *text);

/* common.c */
extern char *command_line(const char *verb, const char *argument);

/* output.c */
extern void output_to(const char *path);
extern void tell(const char *label, const char *message);
extern _Noreturn void fail(ExitCode code, const char *message, const char *hint);
extern ExitCode finish(ExitCode code);

#endif
