/* winnow load: sending files as batches, and running their source. */
#include <limits.h>
#include <unistd.h>

#include "cli/input.h"
#include "cli/outcome.h"
#include "cli/progress.h"
#include "cli/reading.h"
#include "cli/scope.h"

#define PART_BYTES (1024 * 1024)
#define MEGABYTE 1e6

typedef struct Upload
{
	Destination to;
	const char *options;
	char *buffer;
	char *ids; /* of the batches so far, with a comma on each side of each */
	double lines;
} Upload;

static const char *dry_run;
static const char *mode;
static const char *source;
static const char *again;
static const char *metadata;

static const Option load_options[] = {
	{"dry-run", 'n', NULL, "check everything, but leave the table as it is", &dry_run, NULL},
	{"mode", 0, "MODE", "insert, append, merge or replace, for these files", &mode, NULL},
	{"source", 0, "NAME", "the target's source to use, or to register", &source, NULL},
	{"again", 0, NULL, "load a file even if the same bytes have loaded before", &again, NULL},
	{"metadata", 0, "JSON", "an object to keep with each batch, for rules to read", &metadata,
     NULL},
	{"format", 0, "FORMAT", "csv, tsv, json or jsonl, if the file does not show it",
     &reading.format, NULL},
	OPTION_DELIMITER,
	OPTION_ENCODING,
	{"no-header", 0, NULL, "the fields are the columns, in their order", &reading.no_header, NULL},
	{"nulls", 0, "WORD", "a word that means NULL; may be repeated", NULL, reading_add_null},
	OPTIONS_OF_VALUES,
	{"records", 0, "PATH", "where a JSON file has its array, like data.items", &reading.records,
     NULL},
	{"document", 0, "COLUMN", "the column that takes each JSON record whole", &reading.document,
     NULL},
	{"options", 0, "JSON", "any of a source's options", &reading.options, NULL},
	{0}};

/* Notes how far a file has been read. Its lines are what the run's progress is measured by. */
static void
note_progress(Upload *upload, const Input *input, int length)
{
	const char *end = upload->buffer + length;

	if (!progress_is_shown())
		return;
	for (const char *at = upload->buffer; (at = memchr(at, '\n', end - at)) != NULL; at++)
		upload->lines++;
	progress_show(input->name, input->done / MEGABYTE, input->size / MEGABYTE, "MB sent");
}

/* Sends a file's bytes. The next part is read while the server stores the last. */
static void
send_parts(Upload *upload, Input *input, const char *id)
{
	int length = input_read(input, upload->buffer, PART_BYTES);

	while (length > 0)
	{
		server_send("SELECT winnow.append_batch($1, $2)", PARAMS(id), upload->buffer, length);
		note_progress(upload, input, length);
		length = input_read(input, upload->buffer, PART_BYTES);
		PQclear(result_require(server_result(NULL)));
	}
}

/* Notes a batch that was sent. A copy of an earlier file would come back as that one's batch. */
static void
note_batch(Upload *upload, const char *path, const char *id)
{
	char *earlier = upload->ids;
	char *member = format(",%s,", id);

	if (strstr(earlier, member) != NULL)
		fail(EXIT_FAILED,
		     format("\"%s\" has the same bytes as an earlier one of these files", path),
		     "Nothing was sent. Leave it out, or add --again to load both.");
	upload->ids = format("%s%s,", earlier, id);
	free(earlier);
	free(member);
}

/* Sends a file as a batch. One that was sent before, but did not load, is queued again. */
static void
send_file(Upload *upload, const char *path)
{
	Input *input = input_open(path);
	char *id = query_value("SELECT winnow.begin_batch($1, $2, $3, $4, $5)",
	                       PARAMS(upload->to.scope, input->name, metadata, upload->options, mode));
	PGresult *ended;

	send_parts(upload, input, id);
	input_close(input);
	ended = query_or_error("SELECT winnow.end_batch($1, $2)",
	                       PARAMS(id, again || dry_run ? "allow" : "retry"), NULL);
	if (result_has_state(ended, "23505"))
		fail(EXIT_FAILED, result_message(ended),
		     format(
				 "Nothing was sent. Add --again to load it once more; or, to try only its rejects "
				 "again, type: %s --reprocess",
				 command_line("run", upload->to.scope)));
	note_batch(upload, path, PQgetvalue(result_require(ended), 0, 0));
	PQclear(ended);
}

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
rehearse(const Upload *upload, const char *batches)
{
	Outcome outcome = outcome_of(
		"SELECT run_id FROM winnow.try_run($1, dry_run => true, skip_if_no_rules => false)",
		PARAMS(upload->to.scope), upload->lines);

	discard_pending(batches, "it was sent for a dry run", true);
	execute("COMMIT", NO_PARAMS);
	return outcome;
}

/* Commits the files, and loads them. After Ctrl-C, no later run is to load them unasked. */
static Outcome
run_for_real(const Upload *upload, const char *batches)
{
	Outcome outcome;
	const char *loader;

	execute("COMMIT", NO_PARAMS);
	outcome = outcome_of("CALL winnow.run($1)", PARAMS(upload->to.scope), upload->lines);
	if (outcome.interrupted)
		discard_pending(batches, "its load was interrupted", false);
	/* A scheduled run may have come first. */
	loader = query_value("SELECT max(run_id) FROM winnow.batches WHERE batch_id = ANY ($1) "
	                     "HAVING bool_and(state = 'loaded')",
	                     PARAMS(batches));
	outcome.run_id = loader ? loader : outcome.run_id;
	return outcome;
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

/* Makes the extension if the database lacks it, and the user may. */
static void
require_extension(void)
{
	PGresult *made;

	if (query_value("SELECT 1 FROM pg_extension WHERE extname = 'pg_winnow'", NO_PARAMS) != NULL)
		return;
	made = query_or_error("CREATE EXTENSION pg_winnow", NO_PARAMS, NULL);
	if (result_has_state(made, "42501"))
		fail(EXIT_FAILED, "this database does not have the extension pg_winnow",
		     "Have a superuser run CREATE EXTENSION pg_winnow in it.");
	result_require(made);
	tell("notice", "creating the extension pg_winnow in this database");
}

/* Sends all the files or none, and runs their source. */
static ExitCode
load(int count, char **arguments)
{
	Upload upload = {.buffer = allocate(PART_BYTES), .ids = format(",")};
	const char *batches;
	Outcome outcome;

	if (count == 1 && isatty(STDIN_FILENO))
		fail(EXIT_USAGE, "no file was given", "Name one, or pipe it in.");
	server_connect();
	require_json("metadata", metadata);
	upload.options = reading_json();
	execute("BEGIN", NO_PARAMS);
	require_extension();
	upload.to = destination_of(arguments[0], source);
	for (int i = 1; i < count || i == 1; i++)
		send_file(&upload, i < count ? arguments[i] : "-");
	batches = format("{%.*s}", (int) strlen(upload.ids) - 2, upload.ids + 1);
	outcome = dry_run ? rehearse(&upload, batches) : run_for_real(&upload, batches);
	outcome.batches = batches;
	if (upload.to.is_new)
		outcome.advice = drop_if_misfit(&upload.to, outcome.run_id);
	else if (query_value(
				 "SELECT 1 FROM winnow.batches WHERE batch_id = ANY ($1) AND code = 'bad_header'",
				 PARAMS(batches)))
		outcome.advice =
			"Files with other columns can have a source of their own: add --source NAME.";
	return outcome_report(&outcome);
}

const Verb load_verb = {
	"load", "TABLE [FILE...]", "Load CSV or JSON files, or the standard input, into a table.",
	1,      INT_MAX,           load_options,
	load};
