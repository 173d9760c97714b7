/* winnow rejects: the open rejects, as CSV for a spreadsheet. */
#include "cli/sheet.h"
#include "cli/table.h"

static const char *output;
static const char *run_id;

static const Option rejects_options[] = {
	{"output", 'o', "FILE", "write to this file", &output, NULL},
	{"run", 0, "ID", "only the rejects of this run", &run_id, NULL},
	{0}};

/* Writes the rejects of a scope, or of everything. */
static ExitCode
rejects(int count, char **arguments)
{
	const char *scope;

	if (run_id != NULL && !is_number(run_id))
		fail(EXIT_USAGE, "--run takes the number of a run", NULL);
	server_connect();
	scope = scope_require(count > 0 ? arguments[0] : NULL);
	output_to(output);
	execute("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NO_PARAMS);
	execute("SET LOCAL jit = off", NO_PARAMS);
	if (common.json == NULL)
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
	"rejects",       "[SCOPE]", "Write the open rejects as CSV, to correct in a spreadsheet.", 0, 1,
	rejects_options, rejects};
