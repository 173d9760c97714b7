/* winnow rejects: the open rejects, as a workbook or as CSV. */
#include <strings.h>

#include "cli/rejects_book.h"
#include "cli/sheet.h"
#include "cli/table.h"

static const char *output;
static const char *run_id;

static const Option rejects_options[] = {
	{"output", 'o', "FILE", "write to this file: a workbook if it ends in .xlsx, else CSV", &output,
     NULL},
	{"run", 0, "ID", "only the rejects of this run", &run_id, NULL},
	{0}};

static bool
output_ends_in(const char *ending)
{
	const char *dot = output ? strrchr(output, '.') : NULL;

	return dot != NULL && strcasecmp(dot, ending) == 0;
}

static void
write_workbook(const char *scope)
{
	long long count = rejects_book_write(output, scope, run_id);

	if (common.json != NULL)
		printf("{\"rejects\": %lld}\n", count);
	else if (common.quiet == NULL)
		printf("%lld reject%s written to %s\n", count, count == 1 ? "" : "s", printable(output));
}

/* Writes the rejects of a scope, or of everything. */
static ExitCode
rejects(int count, char **arguments)
{
	const char *scope;

	if (run_id != NULL && !is_number(run_id))
		fail(EXIT_USAGE, "--run takes the number of a run", NULL);
	if (output_ends_in(".xls") || output_ends_in(".ods"))
		fail(EXIT_USAGE, "a workbook of rejects is written as .xlsx",
		     "Give the file that ending, or .csv.");
	server_connect();
	scope = scope_require(count > 0 ? arguments[0] : NULL);
	if (!output_ends_in(".xlsx"))
		output_to(output);
	execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_PARAMS);
	execute("SET LOCAL jit = off", NO_PARAMS);
	if (output_ends_in(".xlsx"))
		write_workbook(scope);
	else if (common.json == NULL)
		sheet_print(scope, run_id);
	else
	{
		putchar('[');
		table_stream("SELECT to_json(r) FROM (" OPEN_REJECTS ") AS r ORDER BY reject_id",
		             PARAMS(scope, run_id), ",\n", "");
		puts("]");
	}
	execute("COMMIT", NO_PARAMS);
	return EXIT_CLEAN;
}

const Verb rejects_verb = {
	.name = "rejects",
	.arguments = "[SCOPE]",
	.summary = "Write the open rejects as a workbook or CSV, to correct in a spreadsheet.",
	.min_arguments = 0,
	.max_arguments = 1,
	.options = rejects_options,
	.run = rejects};
