/* winnow undo: taking a run back. */
#include "cli/scope.h"
#include "cli/table.h"

/* The last run of the scope $1, or of any, that stands and has left a row, a reject or a file. */
#define LAST_RUN                                                                                            \
	"SELECT run_id FROM winnow.runs AS r WHERE (scope = $1 OR $1 IS NULL AND parent_run_id IS NULL "        \
	"  OR starts_with(scope, $1 || '.')) AND NOT dry_run AND kind <> 'undo' AND undone_by IS NULL "         \
	"AND EXISTS (SELECT FROM winnow.inputs AS i JOIN winnow.runs AS p USING (run_id) "                      \
	"  WHERE run_id = ANY ((SELECT winnow._family(r.run_id))::bigint[]) AND saved AND p.undone_by IS NULL " \
	"  AND (batch_id IS NOT NULL OR i.rows_loaded + i.rows_rejected + i.rows_moved > 0 "                    \
	"       OR i.rows_inserted + i.rows_updated + i.rows_removed > 0)) ORDER BY run_id DESC LIMIT 1"

/* What the run $1 is about to give up, apart from its rows. */
#define BEFORE                                                                                                       \
	"WITH family AS (SELECT run_id FROM winnow.runs WHERE run_id = ANY (winnow._family($1)) AND undone_by IS NULL) " \
	"SELECT (SELECT count(*) FROM winnow.rejects WHERE run_id = ANY (ARRAY(TABLE family)) "                          \
	"        AND state IN ('open', 'fixed') AND NOT provisional) AS rejects, "                                       \
	"(SELECT count(*) FROM winnow.batches WHERE run_id IN (TABLE family) AND state = 'loaded') AS files"

/* Queues the files that the undo $1 has discarded. */
#define REQUEUE                                                                                    \
	"SELECT winnow.requeue_batch(batch_id) FROM winnow.batches WHERE state = 'discarded' "         \
	"AND run_id IN (SELECT run_id FROM winnow.runs WHERE undone_by = $1) ORDER BY batch_id"

#define TARGETS                                                                                                  \
	"SELECT target, sum(rows_removed) AS removed, sum(rows_updated) AS updated, sum(rows_inserted) AS inserted " \
	"FROM winnow.inputs WHERE run_id = ANY (winnow._family($1)) GROUP BY 1 ORDER BY min(input_id)"

static const char *dry_run;
static const char *requeue;
static const char *run_id;

static const Option undo_options[] = {
	{"dry-run", 'n', NULL, "show what would be done, or why it cannot be", &dry_run, NULL},
	{"requeue", 0, NULL, "queue its files for the next run", &requeue, NULL},
	{"run", 0, "ID", "the run to undo, in place of the last", &run_id, NULL},
	{0}};

static const char *
choose_run(const char *name)
{
	const char *last;

	if (run_id != NULL || (name != NULL && is_number(name)))
		return run_id ? run_id : name;
	last = query_value(LAST_RUN, PARAMS(scope_require(name)));
	if (last == NULL)
		fail(EXIT_FAILED,
		     name ? format("\"%s\" has no run to undo", name) : "you have no run to undo", NULL);
	return last;
}

static void
print_count(long long count, const char *one, const char *many)
{
	if (count > 0)
		printf("%lld %s.\n", count, count == 1 ? one : many);
}

static void
print_outcome(const char *id, const PGresult *undo, const PGresult *before)
{
	printf("%s %s of \"%s\"%s.\n\n", dry_run ? "This would undo run" : "Undid run", id,
	       printable(result_text(undo, 0, "scope")),
	       dry_run ? ", but nothing was changed"
	               : format(", as run %s", result_text(undo, 0, "run_id")));
	table_print(query(TARGETS, PARAMS(result_text(undo, 0, "run_id"))));
	if (dry_run || result_number(before, 0, "rejects") + result_number(before, 0, "files") == 0)
		return;
	putchar('\n');
	print_count(result_number(before, 0, "rejects"), "reject is closed", "rejects are closed");
	if (requeue)
		print_count(result_number(before, 0, "files"), "file is queued again",
		            "files are queued again");
	else
		print_count(result_number(before, 0, "files"), "file can be loaded again",
		            "files can be loaded again");
}

static char *
outcome_as_json(const PGresult *undo)
{
	const char *undo_id = result_text(undo, 0, "run_id");

	return format(
		"{\"run_id\": %s, \"undone\": %s, \"scope\": %s, \"dry_run\": %s, \"rows_removed\": %s, "
		"\"rows_updated\": %s, \"rows_inserted\": %s, \"targets\": %s}",
		dry_run ? "null" : undo_id, result_text(undo, 0, "undone"),
		json_string(result_text(undo, 0, "scope")), dry_run ? "true" : "false",
		result_text(undo, 0, "rows_removed"), result_text(undo, 0, "rows_updated"),
		result_text(undo, 0, "rows_inserted"), table_json(TARGETS, PARAMS(undo_id)));
}

/* A dry run is an undo in a transaction that never commits. */
static ExitCode
undo_run(int count, char **arguments)
{
	const char *name = count > 0 ? arguments[0] : NULL;
	const PGresult *before;
	const PGresult *undo;
	const char *id;

	if (run_id != NULL && (name != NULL || !is_number(run_id)))
		fail(EXIT_USAGE, "--run takes the number of a run, in place of a scope", NULL);
	server_connect();
	id = choose_run(name);
	before = query(BEFORE, PARAMS(id));
	execute("BEGIN", NO_PARAMS);
	undo = query("SELECT *, $1::bigint AS undone FROM winnow.undo($1)", PARAMS(id));
	if (requeue)
		execute(REQUEUE, PARAMS(result_text(undo, 0, "run_id")));
	if (!dry_run)
		execute("COMMIT", NO_PARAMS);
	if (common.json != NULL)
		puts(outcome_as_json(undo));
	else if (common.quiet == NULL)
		print_outcome(id, undo, before);
	if (dry_run)
		execute("ROLLBACK", NO_PARAMS);
	return EXIT_CLEAN;
}

const Verb undo_verb = {.name = "undo",
                        .arguments = "[RUN|SCOPE]",
                        .summary =
                            "Take a run back: by default, the last one that changed something.",
                        .min_arguments = 0,
                        .max_arguments = 1,
                        .options = undo_options,
                        .run = undo_run};
