/* Parsing a verb's options, and printing their help, from one table. */
#include <getopt.h>

#include "cli/cli.h"

#define MAX_OPTIONS 40
#define FIRST_CODE 256

/* Options, also as getopt wants them. */
typedef struct Table
{
	const Option *all[MAX_OPTIONS];
	struct option words[MAX_OPTIONS];
	char letters[2 * MAX_OPTIONS];
} Table;

Common common;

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
		printf("  %-3s %-22s %s\n", option->letter ? format("-%c,", option->letter) : "",
		       format("--%s%s%s", option->name, option->argument ? "=" : "",
		              option->argument ? option->argument : ""),
		       option->help);
}

/* Prints a verb's options, if given, and the common ones. */
void
options_print(const Option *options)
{
	print_group("Options", options);
	print_group("Options of every command (the PG* variables apply, as for psql)", common_options);
	puts("\nExit status: 0 clean, 1 failed or stopped, 2 bad usage, 3 rows were rejected.");
}

/* Lists some options and the common ones. The mode is the start of getopt's letters. */
static void
list_options(const Option *own, const char *mode, Table *table)
{
	const Option *groups[] = {own, common_options};
	char *letters = stpcpy(table->letters, mode);
	int count = 0;

	for (int group = 0; group < 2; group++)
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

	list_options(NULL, "+:", &table);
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

	list_options(verb->options, ":", &table);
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
			(*found)->add(optarg);
		else
			*(*found)->value = optarg ? optarg : "";
	}
	if (common.help == NULL)
		return optind;
	printf("Usage: winnow %s [OPTION...] %s\n\n%s\n", verb->name, verb->arguments, verb->summary);
	options_print(verb->options);
	exit(finish(EXIT_CLEAN));
}
