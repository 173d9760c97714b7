/* winnow report and winnow export: a document that the server writes. */
#include "cli/scope.h"

/* The last run of the scope $1, or of any, that had something to do if one had. */
#define LAST_RUN                                                                                   \
	"SELECT run_id FROM winnow.runs WHERE scope = $1 OR $1 IS NULL AND parent_run_id IS NULL "     \
	"OR starts_with(scope, $1 || '.') ORDER BY status = 'skipped', run_id DESC LIMIT 1"

static const char *output;
static const char *run_id;
static const char *redact;

static const Option report_options[] = {
	{"output", 'o', "FILE", "write to this file", &output, NULL},
	{"run", 0, "ID", "the run to report on, in place of the last", &run_id, NULL},
	{0}};

static const Option export_options[] = {
	{"output", 'o', "FILE", "write to this file", &output, NULL},
	{"redact", 0, NULL, "leave out fixes, write-offs and plugins' commands", &redact, NULL},
	{0}};

/* Prints a document. The file is opened only now, so an error leaves an earlier one as it was. */
static ExitCode
print_document(const char *document)
{
	output_to(output);
	fputs(document, stdout);
	return EXIT_CLEAN;
}

/* Prints the page of a run. */
static ExitCode
report(int count, char **arguments)
{
	const char *name = count > 0 ? arguments[0] : NULL;

	if (run_id != NULL && (name != NULL || !is_number(run_id)))
		fail(EXIT_USAGE, "--run takes the number of a run, in place of a scope", NULL);
	server_connect();
	if (name != NULL && is_number(name))
		run_id = name;
	if (run_id == NULL)
		run_id = query_value(LAST_RUN, PARAMS(scope_resolve(name)));
	if (run_id == NULL)
		fail(EXIT_FAILED, name ? format("you have no run of \"%s\"", name) : "you have no runs yet",
		     "A page is about one run. \"winnow status\" shows each target's last.");
	return print_document(
		as_utf8(query_value("SELECT winnow.report($1) || chr(10)", PARAMS(run_id))));
}

/* Prints a scope's definitions. */
static ExitCode
export_scope(int count, char **arguments)
{
	server_connect();
	return print_document(query_value(redact ? "SELECT winnow.export($1, redact => true)"
	                                         : "SELECT winnow.export($1)",
	                                  PARAMS(scope_resolve(arguments[0]))));
}

const Verb report_verb = {.name = "report",
                          .arguments = "[RUN|SCOPE]",
                          .summary =
                              "Write a run's sign-off page as HTML: by default, the last run's.",
                          .min_arguments = 0,
                          .max_arguments = 1,
                          .options = report_options,
                          .run = report};

const Verb export_verb = {.name = "export",
                          .arguments = "SCOPE",
                          .summary = "Write a scope's definitions as a psql script.",
                          .min_arguments = 1,
                          .max_arguments = 1,
                          .options = export_options,
                          .run = export_scope};
