/* winnow load: sending files as batches, and running their source. */
#include <limits.h>
#include <unistd.h>

#include "cli/create.h"
#include "cli/outcome.h"
#include "cli/reading.h"
#include "cli/upload.h"

static const char *create;
static const char *dry_run;
static const char *queue;
static const char *mode;
static const char *source;
static const char *again;
static const char *metadata;

static const Option load_options[] = {
	{"create", 0, NULL, "make the table first, with names and types from the files", &create, NULL},
	{"dry-run", 'n', NULL, "check everything, but leave the table as it is", &dry_run, NULL},
	{"queue", 0, NULL, "only send the files, for a later winnow run", &queue, NULL},
	{"mode", 0, "MODE", "insert, append, merge, sync or replace, for these files", &mode, NULL},
	{"source", 0, "NAME", "the target's source to use, or to register", &source, NULL},
	{"again", 0, NULL, "load a file even if the same bytes have loaded before", &again, NULL},
	{"metadata", 0, "JSON", "an object to keep with each batch, for rules to read", &metadata,
     NULL},
	{0}};

/* Discards those of the batches that are still queued. */
static void
discard_pending(const char *batches, const char *why, bool forget)
{
	execute("SELECT winnow.discard_batch(batch_id, $2, $3) FROM winnow.batches "
	        "WHERE batch_id = ANY ($1) AND state = 'pending'",
	        PARAMS(batches, why, forget ? "true" : "false"));
}

/* Rehearses inside the transaction that sent the files, so that no other run can load them. */
static Outcome
rehearse(const Upload *upload)
{
	Outcome outcome = outcome_of(
		"SELECT run_id FROM winnow.try_run($1, dry_run => true, skip_if_no_rules => false)",
		PARAMS(upload->scope), upload->lines);

	discard_pending(upload->batches, "it was sent for a dry run", true);
	outcome.is_forgotten = create != NULL;
	if (!outcome.is_forgotten)
		execute("COMMIT", NO_PARAMS);
	return outcome;
}

/* Commits the files, and loads them. After Ctrl-C, no later run is to load them unasked. */
static Outcome
run_for_real(const Upload *upload)
{
	Outcome outcome;
	const PGresult *sent;

	execute("COMMIT", NO_PARAMS);
	outcome = outcome_of("CALL winnow.run($1)", PARAMS(upload->scope), upload->lines);
	if (outcome.interrupted)
		discard_pending(upload->batches, "its load was interrupted", false);
	sent = query(
		"SELECT max(run_id) AS run_id, bool_and(state = 'loaded') AS have_loaded, "
		"count(*) FILTER (WHERE state = 'pending') AS pending FROM winnow.batches WHERE batch_id = ANY ($1)",
		PARAMS(upload->batches));
	outcome.pending = (int) result_number(sent, 0, "pending");

	/* A scheduled run may have come first. */
	if (result_is_true(sent, 0, "have_loaded"))
		outcome.run_id = result_text(sent, 0, "run_id");
	return outcome;
}

/* Commits the files, and leaves them to the next run. */
static ExitCode
leave_queued(const Upload *upload)
{
	const PGresult *sent =
		query("SELECT cardinality($1::bigint[]) AS count, "
	          "json_build_object('status', 'queued', 'batch_ids', $1::bigint[]) AS json",
	          PARAMS(upload->batches));
	long long count = result_number(sent, 0, "count");

	execute("COMMIT", NO_PARAMS);
	if (common.json != NULL)
		puts(result_text(sent, 0, "json"));
	else if (common.quiet == NULL)
		printf("%s: %lld file%s queued\n", printable(upload->scope), count, count == 1 ? "" : "s");
	return EXIT_CLEAN;
}

/*
 * Drops a new source whose file fits none of the table: its columns would stand in the next one's
 * way.
 */
static const char *
drop_if_misfit(const Destination *to, const char *run_id)
{
	const char *header =
		query_value("SELECT array_to_string(columns, ', ') FROM winnow.sources, winnow.runs "
	                "WHERE (target, name, run_id, sqlstate) = ($1, $2, $3, '42703')",
	                PARAMS(to->target, to->source, run_id));

	if (header == NULL)
		return NULL;
	execute("SELECT winnow.drop_source($1, $2)", PARAMS(to->target, to->source));
	return format("The file's columns were read as: %s. Nothing was kept. Rename them, or see "
	              "--delimiter, --no-header and --records; winnow.add_source and winnow.map give "
	              "a source names of its own.",
	              header);
}

/* Sends all the files or none, and runs their source. */
static ExitCode
load(int count, char **arguments)
{
	Upload upload = {.metadata = metadata, .mode = mode, .allows_copies = again || dry_run};
	const char *definition = NULL;
	Destination to;
	Outcome outcome;

	if (count == 1 && isatty(STDIN_FILENO))
		fail(EXIT_USAGE, "no file was given", "Name the table and then the file, or pipe it in.");
	if (queue && (dry_run || create))
		fail(EXIT_USAGE, "--queue cannot be given with --dry-run or --create",
		     "To rehearse queued files, use winnow run --dry-run.");
	server_connect();
	require_json("metadata", metadata);
	upload_begin(!(create && dry_run));
	if (create)
	{
		/* A source that outlived its table has been sent these files for that one. */
		to = create_empty(arguments[0], source, reading_json());
		upload.allows_copies = upload.allows_copies || !to.is_new;
	}
	else
	{
		upload.options = reading_json();
		to = destination_of(arguments[0], source);
	}
	upload.scope = to.scope;
	upload_files(&upload, count - 1, arguments + 1);
	if (queue)
		return leave_queued(&upload);
	if (create)
		definition = create_columns(&to, upload.batches, dry_run == NULL);
	outcome = dry_run ? rehearse(&upload) : run_for_real(&upload);
	outcome.batches = upload.batches;
	outcome.definition = definition;
	if (to.is_new)
		outcome.advice = drop_if_misfit(&to, outcome.run_id);
	else if (outcome_code(&outcome) == EXIT_FAILED &&
	         query_value(
				 "SELECT 1 FROM winnow.batches WHERE batch_id = ANY ($1) AND code = 'bad_header'",
				 PARAMS(upload.batches)))
		outcome.advice =
			"Files with other columns can have a source of their own: add --source NAME.";
	return outcome_report(&outcome);
}

const Verb load_verb = {.name = "load",
                        .arguments = "TABLE [FILE...]",
                        .summary = "Load files, or the standard input, into a table.",
                        .min_arguments = 1,
                        .max_arguments = INT_MAX,
                        .options = load_options,
                        .run = load,
                        .file_options = file_options,
                        .value_options = value_options};
