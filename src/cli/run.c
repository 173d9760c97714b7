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
add_skipped(const char *name)
{
	skipped = format("%s%s%s", skipped ? skipped : "", skipped ? "," : "", json_string(name));
}

static const Option run_options[] = {
	{"dry-run", 'n', NULL, "check everything, but leave the tables as they are", &dry_run, NULL},
	{"reprocess", 0, NULL, "take the open rejects through today's rules instead", &reprocess, NULL},
	{"rule", 0, "NAME", "run this rule alone, on the stage table as it stands", &rule, NULL},
	{"skip", 0, "NAME", "leave out a rule or check; may be repeated", NULL, add_skipped},
	{"stop-on-error", 0, NULL, "load nothing if any row is rejected", &stop_on_error, NULL},
	OPTIONS_OF_VALUES,
	{0}};

/* Sets how values are spelled on the scope's sources, as a reject's reason may ask. */
static void
set_spelling(const char *scope)
{
	const char *options = reading_json();

	if (strcmp(options, "{}") == 0)
		return;
	if (dry_run)
		fail(EXIT_USAGE, "these options change the source, which a dry run does not", NULL);
	execute(
		"SELECT winnow.alter_source(target, source, options => coalesce(options, '{}') || $2::jsonb) "
		"FROM (SELECT target, name AS source, options FROM winnow.sources) AS s WHERE " IN_SCOPE,
		PARAMS(scope_require(scope), options));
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
	set_spelling(scope);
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

const Verb run_verb = {
	"run", "SCOPE", "Run an area, a target, a source or an interface.", 1, 1, run_options, run};
