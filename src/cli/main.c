/* The winnow command: choosing the verb. */
#include "cli/cli.h"

#ifndef WINNOW_VERSION
#define WINNOW_VERSION "unknown"
#endif

static const Verb *const verbs[] = {&load_verb,    &profile_verb, &run_verb,  &status_verb,
                                    &rejects_verb, &fix_verb,     &undo_verb, &report_verb,
                                    &export_verb,  NULL};

/* Prints the verbs, and the options that all have. */
static void
print_help(void)
{
	puts(
		"winnow loads files into PostgreSQL tables. Good rows load; bad rows wait, with their reasons.\n\n"
		"Usage: winnow COMMAND [OPTION...] [ARGUMENT...]\n\nCommands:");
	for (int i = 0; verbs[i] != NULL; i++)
		printf("  %-24s %s\n", format("%s %s", verbs[i]->name, verbs[i]->arguments),
		       verbs[i]->summary);
	options_print(NULL);
	puts("\n\"winnow COMMAND --help\" has each command's own options.");
}

/* Runs a verb on the arguments other than its name. */
static ExitCode
run(const Verb *verb, int position, int argc, char **argv)
{
	int first;

	memmove(argv + position, argv + position + 1, sizeof(char *) * (argc-- - position));
	first = options_parse(verb, argc, argv);
	if (argc - first < verb->min_arguments || argc - first > verb->max_arguments)
		fail(EXIT_USAGE, format("usage: winnow %s [OPTION...] %s", verb->name, verb->arguments),
		     format("Try \"winnow %s --help\".", verb->name));
	return verb->run(argc - first, argv + first);
}

/* The entry point. */
int
main(int argc, char **argv)
{
	int position = options_find_verb(argc, argv);
	const char *first = argc > 1 ? argv[1] : "";

	if (strcmp(first, "--help") == 0 || strcmp(first, "-?") == 0 || strcmp(first, "help") == 0 ||
	    (strcmp(first, "-h") == 0 && argc == 2))
		print_help();
	else if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0)
		puts("winnow (pg_winnow) " WINNOW_VERSION);
	else
	{
		for (int i = 0; position < argc && verbs[i] != NULL; i++)
			if (strcmp(argv[position], verbs[i]->name) == 0)
				return finish(run(verbs[i], position, argc, argv));
		fail(EXIT_USAGE,
		     position < argc ? format("unknown command \"%s\"", argv[position])
		                     : "no command was given",
		     "Try \"winnow --help\".");
	}
	return finish(EXIT_CLEAN);
}
