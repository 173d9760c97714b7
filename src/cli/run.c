/* winnow run: running a scope. */
#include "cli/outcome.h"
#include "cli/reading.h"
#include "cli/scope.h"

static const char *dry_run;
static const char *reprocess;
static const char *rule;
static const char *stop_on_error;
static const char *skipped;

/* Adds a rule or check to skip, to the elements of an SQL array. */
static void
add_skipped(const Option *flag, const char *name)
{
	skipped = list_add(skipped, json_string(name));
}

static const Option run_options[] = {
	{"dry-run", 'n', NULL, "check everything, but leave the tables as they are", &dry_run, NULL},
	{"reprocess", 0, NULL, "take the open rejects through today's rules instead", &reprocess, NULL},
	{"rule", 0, "NAME", "run this rule alone, on the stage table as it stands", &rule, NULL},
	{"skip", 0, "NAME", "leave out a rule or check; may be repeated", NULL, add_skipped},
	{"stop-on-error", 0, NULL, "load nothing if any row is rejected", &stop_on_error, NULL},
	{0}};

/*
 * The source that the options are meant for: the scope's only one, or else the only one that lacks
 * them and has open rejects that ask for one. Setting them on any other would change its values.
 */
static const char *
source_to_alter(const char *scope, const char *options)
{
	const PGresult *sources = query(
		"SELECT target || '.' || source AS scope, NOT coalesce(options, '{}') ?| keys AND EXISTS ("
		"  SELECT FROM winnow.rejects AS r, unnest(keys) AS key WHERE (r.target, r.source) = (s.target, s.source) "
		"  AND state IN ('open', 'fixed', 'provisional') AND reasons ~ ('(set|and|option) ' || key)) AS asks "
		"FROM (SELECT target, name AS source, options FROM winnow.sources) AS s, "
		"  (SELECT ARRAY(SELECT jsonb_object_keys($2)) AS keys) AS given "
		"WHERE " IN_SCOPE " ORDER BY 2 DESC, 1",
		PARAMS(scope, options));

	if (PQntuples(sources) == 0)
		fail(EXIT_USAGE, format("\"%s\" has no source to set these options on", scope), NULL);
	if (PQntuples(sources) > 1 &&
	    (!result_is_true(sources, 0, "asks") || result_is_true(sources, 1, "asks")))
		fail(EXIT_USAGE, format("these options change one source, and \"%s\" has several", scope),
		     format("Nothing was changed. Name the source, like %s.",
		            result_text(sources, 0, "scope")));
	return result_text(sources, 0, "scope");
}

/* Sets options on a source, as a reject's reason may ask. Null words and formats join its own. */
static void
set_options(const char *scope)
{
	const char *options = reading_json();
	const char *source;

	if (strcmp(options, "{}") == 0)
		return;
	if (dry_run)
		fail(EXIT_USAGE, "these options change the source, which a dry run does not", NULL);
	source = source_to_alter(scope_require(scope), options);
	if (query_value(
			"SELECT 1 FROM winnow.sources WHERE target || '.' || name = $1 "
			"AND (jsonb_typeof(options -> 'nulls') = 'object') <> (jsonb_typeof($2::jsonb -> 'nulls') = 'object')",
			PARAMS(source, options)))
		fail(
			EXIT_USAGE,
			format("source %s cannot have null words both by column and for all columns", source),
			"Nothing was changed. Give words by column as --options '{\"nulls\": {\"COLUMN\": [\"WORD\"]}}'.");
	execute(
		"SELECT winnow.alter_source(target, name, options => coalesce(options, '{}') || $2::jsonb || coalesce(("
		"  SELECT jsonb_object_agg(o.key, (options -> o.key) || o.value) FROM jsonb_each($2) AS o "
		"  WHERE o.key IN ('nulls', 'formats') AND options ? o.key), '{}')) "
		"FROM winnow.sources WHERE target || '.' || name = $1",
		PARAMS(source, options));
	if (common.quiet == NULL)
		tell("notice", format("source %s now has the options %s", source, options));
}

/* Runs the scope. */
static ExitCode
run(int count, char **arguments)
{
	const char *is_dry = dry_run ? "true" : "false";
	const char *scope;
	Outcome outcome;

	if (reprocess && (rule || skipped || stop_on_error))
		fail(EXIT_USAGE, "--reprocess goes with none of --rule, --skip and --stop-on-error", NULL);
	server_connect();
	scope = scope_resolve(arguments[0]);
	set_options(scope);
	if (reprocess)
		outcome = outcome_of("SELECT run_id FROM winnow.reprocess($1, dry_run => $2)",
		                     PARAMS(scope, is_dry), 0);
	else
		outcome = outcome_of(
			"CALL winnow.run($1, dry_run => $2, rule => $3, skip_rules => $4, continue_on_error => $5)",
			PARAMS(scope, is_dry, rule, skipped ? format("{%s}", skipped) : NULL,
		           stop_on_error ? "false" : "true"),
			0);
	return outcome_report(&outcome);
}

const Verb run_verb = {.name = "run",
                       .arguments = "SCOPE",
                       .summary = "Run an area, a target, a source or an interface.",
                       .min_arguments = 1,
                       .max_arguments = 1,
                       .options = run_options,
                       .run = run,
                       .file_options = file_options,
                       .value_options = value_options};
