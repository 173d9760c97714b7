/* Parsing a verb's options, and printing their help, from one table. */
#include <getopt.h>

#include "cli/cli.h"

#define MAX_OPTIONS 64
#define FIRST_CODE 256

/* Options, also as getopt wants them. */
typedef struct Table
{
	const Option *all[MAX_OPTIONS];
	struct option words[MAX_OPTIONS];
	char letters[2 * MAX_OPTIONS];
} Table;

static const Option common_options[] = {
	{"dbname", 'd', "DBNAME", "database name, connection string or URI", &common.dbname, NULL},
	{"host", 'h', "HOST", "server host or socket folder", &common.host, NULL},
	{"port", 'p', "PORT", "server port", &common.port, NULL},
	{"username", 'U', "USER", "role to connect as", &common.user, NULL},
	{"no-password", 'w', NULL, "never ask for a password", &common.no_password, NULL},
	{"password", 'W', NULL, "ask for a password before connecting", &common.password, NULL},
	{"json", 0, NULL, "print the result as JSON", &common.json, NULL},
	{"quiet", 'q', NULL, "print no summary and no progress bar", &common.quiet, NULL},
	{"help", 0, NULL, "show this help", &common.help, NULL},
	{0}};

/* Prints some options under a heading. */
static void
print_group(const char *heading, const Option *options)
{
	if (options == NULL || options->name == NULL)
		return;
	printf("\n%s:\n", heading);
	for (const Option *option = options; option->name != NULL; option++)
		printf("  %-3s %-24s %s\n", option->letter ? format("-%c,", option->letter) : "",
		       format("--%s%s%s", option->name, option->argument ? "=" : "",
		              option->argument ? option->argument : ""),
		       option->help);
}

/* Prints a verb's options, if given, and the common ones. */
void
options_print(const Verb *verb)
{
	if (verb != NULL)
	{
		print_group("Options", verb->options);
		print_group("How the file is read", verb->file_options);
		print_group("How values are spelled", verb->value_options);
	}
	print_group("Options of every command (the PG* variables apply, as for psql)", common_options);
	puts("\nExit status: 0 clean, 1 failed or stopped, 2 bad usage, 3 rows were rejected.");
}

/* Lists a verb's options and the common ones. The mode is the start of getopt's letters. */
static void
list_options(const Verb *verb, const char *mode, Table *table)
{
	const Option *groups[] = {verb->options, verb->file_options, verb->value_options,
	                          common_options};
	char *letters = stpcpy(table->letters, mode);
	int count = 0;

	for (size_t group = 0; group < lengthof(groups); group++)
		for (const Option *option = groups[group]; option != NULL && option->name != NULL; option++)
		{
			table->words[count] =
				(struct option){option->name, option->argument ? required_argument : no_argument,
			                    NULL, option->letter ? option->letter : FIRST_CODE + count};
			table->all[count++] = option;
			if (option->letter)
				*letters++ = option->letter;
			if (option->letter && option->argument)
				*letters++ = ':';
		}
	optind = 0;
}

/* The common options may stand before the verb, as those of the connection do for psql. */
int
options_find_verb(int argc, char **argv)
{
	Table table = {0};

	list_options(&(Verb){0}, "+:", &table);
	while (getopt_long(argc, argv, table.letters, table.words, NULL) != -1)
		continue;
	return optind;
}

/* Parses the options, wherever they stand among the arguments. */
int
options_parse(const Verb *verb, int argc, char **argv)
{
	Table table = {0};
	int code;

	list_options(verb, ":", &table);
	while ((code = getopt_long(argc, argv, table.letters, table.words, NULL)) != -1)
	{
		const Option *const *found = table.all;

		while (*found != NULL && table.words[found - table.all].val != code)
			found++;
		if (*found == NULL)
			fail(EXIT_USAGE,
			     format(code == ':' ? "option \"%s\" needs a value" : "unknown option \"%s\"",
			            optopt > 0 && optopt < FIRST_CODE ? format("-%c", optopt)
			                                              : argv[optind - 1]),
			     format("Try \"winnow %s --help\".", verb->name));
		if ((*found)->add != NULL)
			(*found)->add(*found, optarg);
		else
			*(*found)->value = optarg ? optarg : "";
	}
	if (common.help == NULL)
		return optind;
	printf("Usage: winnow %s [OPTION...] %s\n\n%s\n", verb->name, verb->arguments, verb->summary);
	options_print(verb);
	exit(finish(EXIT_CLEAN));
}
