/* Running a plugin for an event or a validation. */
#include "postgres.h"

#include "catalog/plugin.h"
#include "pg/program.h"
#include "run/external.h"

#define MAX_TRIES 3

/* What a plugin is told, on one line. */
static char *
context_of(const Run *run, const Scope *scope, const char *event, SqlArg more)
{
	return sql_text(
		store_run(
			"SELECT (jsonb_build_object('database', current_database(), 'run_id', $1, "
			"'dry_run', $2, 'scope', concat_ws('.', $4, $5), $3, $4, 'event', $5) || $6)::text "
			"|| E'\\n' AS context",
			ARGS(arg_int(run->record.id), arg_bool(run->options.dry_run),
	             arg_text(scope_kind_names[scope->kind]), arg_text(scope->name), arg_text(event),
	             more)),
		0, "context");
}

/* Runs a plugin, and again if it hangs. */
char *
external_run(Run *run, const char *name, const Scope *scope, const char *event, SqlArg more)
{
	const Plugin *plugin = plugin_get(name, scope->owner);
	const char *context = context_of(run, scope, event, more);

	for (int try = 1;; try++)
	{
		ProgramResult result = program_run(plugin->command, context, plugin->time_limit);

		if (result.failure == NULL)
			return result.output;
		if (!result.timed_out || try == MAX_TRIES)
			ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
			        errmsg("plugin \"%s\" failed to run: %s", name, result.failure));
		run_log(run, "warning", &(LogPlace){.step = name},
		        message_create(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION,
		                       "try %d of %d of plugin \"%s\": %s", try, MAX_TRIES, name,
		                       result.failure));
	}
}
