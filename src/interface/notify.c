/* Telling an interface's roles about a run: by the outbox and by NOTIFY. */
#include "postgres.h"

#include "commands/async.h"

#include "interface/notify.h"
#include "pg/sql.h"
#include "pg/text.h"
#include "pipeline/layout_change.h"

#define CHANNEL "winnow"
#define MAX_TOLD_BYTES 8000

/* The advice is a format for the run's id and the interface's name. */
static const struct
{
	const char *name;
	const char *headline;
	const char *advice;
} kinds[] = {
	[NOTICE_ABORT] = {"abort", "was aborted",
                      "The interface is off. To turn it on and go on from where it stopped:\n"
                      "  SELECT winnow.set_status('%2$s', 'active');\n"
                      "  SELECT winnow.resume(%1$s);"},
	[NOTICE_FAILURE] = {"failure", "has failed",
                        "To read the log, and to go on from where it stopped:\n"
                        "  SELECT * FROM winnow.log WHERE run_id = %1$s;\n"
                        "  SELECT winnow.resume(%1$s);"},
	[NOTICE_REVIEW] = {"review", "is waiting for a review",
                       "To see what it is about, and to decide:\n"
                       "  SELECT * FROM winnow.reviews WHERE run_id = %1$s;\n"
                       "  SELECT winnow.accept(%1$s, 'why');\n"
                       "  SELECT winnow.decline(%1$s, 'why');"},
	[NOTICE_LAYOUT] = {"layout", "has met a change of layout",
                       "To see where each column goes:\n  SELECT * FROM winnow.mappings;"}};

/* Writes a notification for each role. Anyone may listen, so NOTIFY carries no message. */
void
notify(int64 run_id, NoticeKind kind, const char *what)
{
	SqlResult *written = store_run(
		"INSERT INTO winnow._notification (run_id, owner, interface, kind, role, state, subject, body) "
		"SELECT run_id, owner, name, $2, role, CASE WHEN role IS NULL THEN 'unaddressed' ELSE 'pending' END, "
		"       format('Interface %s %s (run %s)', name, $3, run_id), "
		"       format(E'Run %s of interface %s, in the database %s, %s.\\n\\n%s\\n\\n%s\\n', "
		"              run_id, name, current_database(), $3, $4, format($5, run_id, name)) "
		"FROM winnow._run JOIN winnow._interface ON name = split_part(scope, '.', 1), LATERAL ("
		"    SELECT coalesce(technical_role, business_role) WHERE $2 <> 'review' UNION "
		"    SELECT coalesce(business_role, technical_role) WHERE $2 IN ('abort', 'review') ORDER BY 1) AS told (role) "
		"WHERE run_id = $1 AND NOT dry_run RETURNING jsonb_build_object('notification_id', notification_id, "
		"    'run_id', run_id, 'interface', interface, 'kind', kind) AS payload",
		ARGS(arg_int(run_id), arg_text(kinds[kind].name), arg_text(kinds[kind].headline),
	         arg_text(text_shorten(what, MAX_TOLD_BYTES)), arg_text(kinds[kind].advice)));

	for (int i = 0; i < written->nrows; i++)
		Async_Notify(CHANNEL, sql_text(written, i, "payload"));
}

/* Tells of a new failure. */
void
notify_failure(int64 run_id, const char *error)
{
	if (store_run(
			"SELECT FROM (SELECT error FROM winnow._run WHERE run_id < $1 AND NOT dry_run AND "
			"             scope = (SELECT scope FROM winnow._run WHERE run_id = $1) "
			"             ORDER BY run_id DESC LIMIT 1) AS before WHERE error = $2",
			ARGS(arg_int(run_id), arg_text(error)))
	        ->nrows == 0)
		notify(run_id, NOTICE_FAILURE, error);
}

/* A run that is resumed has told of its earlier changes. */
void
notify_layout_changes(int64 run_id)
{
	const char *changes = sql_text(
		store_run(
			"WITH RECURSIVE family (run_id) AS (SELECT $1 UNION SELECT r.run_id FROM winnow._run AS r, family "
			"  WHERE r.parent_run_id = family.run_id AND NOT dry_run) "
			"SELECT string_agg(DISTINCT message, E'\\n') AS changes FROM family JOIN winnow._log AS l USING (run_id) "
			"WHERE l.sqlstate = $2 AND NOT EXISTS (SELECT FROM winnow._notification AS n WHERE n.run_id = $1 AND strpos(body, message) > 0)",
			ARGS(arg_int(run_id), arg_text(unpack_sql_state(ERRCODE_LAYOUT_CHANGED)))),
		0, "changes");

	if (changes != NULL)
		notify(run_id, NOTICE_LAYOUT, changes);
}
