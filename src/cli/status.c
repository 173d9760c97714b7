/* winnow status: how each target stands, and the batches that need someone. */
#include "cli/scope.h"
#include "cli/table.h"
#include "cli/watch.h"

#define TARGETS                                                                                      \
	"SELECT t.name AS target, t.relation::text AS \"table\", r.run_id AS last_run, "                 \
	"CASE WHEN r.kind = 'undo' THEN 'undo' ELSE r.status END AS status, "                            \
	"to_char(r.started_at, 'YYYY-MM-DD HH24:MI:SS') AS started, "                                    \
	"r.rows_read AS read, CASE WHEN NOT r.dry_run THEN r.rows_loaded END AS loaded, "                \
	"CASE WHEN NOT r.dry_run THEN r.rows_inserted END AS inserted, "                                 \
	"CASE WHEN NOT r.dry_run THEN r.rows_updated END AS updated, "                                   \
	"CASE WHEN NOT r.dry_run THEN r.rows_removed END AS removed, "                                   \
	"coalesce(j.count, 0) AS open_rejects, coalesce(pending, 0) AS pending, "                        \
	"coalesce(blocked, 0) AS blocked, coalesce(cancelled, 0) AS cancelled FROM winnow.targets AS t " \
	"LEFT JOIN winnow.runs AS r ON r.run_id = t.last_run_id "                                        \
	"LEFT JOIN (SELECT target, count(*) FROM winnow.rejects WHERE state IN ('open', 'fixed') "       \
	"  GROUP BY 1) AS j ON j.target = t.name "                                                       \
	"LEFT JOIN (SELECT target, count(*) FILTER (WHERE state = 'pending') AS pending, "               \
	"  count(*) FILTER (WHERE state = 'blocked') AS blocked, "                                       \
	"  count(*) FILTER (WHERE state = 'cancelled') AS cancelled "                                    \
	"  FROM winnow.batches WHERE NOT purged GROUP BY 1) AS b ON b.target = t.name "                  \
	"WHERE $1::text IS NULL OR split_part($1, '.', 1) IN (t.name, t.area) ORDER BY 1"

/* The last ten of a target that the scope names; of the others, the last one if it was unusual. */
#define DELIVERIES                                                                                            \
	"SELECT t.name AS target, run_id AS run, to_char(started_at, 'YYYY-MM-DD HH24:MI:SS') AS started, file, " \
	"rows_read AS read, rows_inserted AS inserted, rows_updated AS updated, rows_removed AS removed, "        \
	"rows_rejected AS rejected, unusual FROM (SELECT name, name = split_part($1, '.', 1) AS is_named "        \
	"  FROM winnow.targets WHERE $1::text IS NULL OR split_part($1, '.', 1) IN (name, area)) AS t, "          \
	"winnow.deliveries(t.name, CASE WHEN is_named THEN 10 ELSE 1 END) WITH ORDINALITY AS d "                  \
	"WHERE is_named OR unusual IS NOT NULL ORDER BY 1, ordinality"

#define BAD_BATCHES                                                                                \
	"SELECT batch_id, target || '.' || source AS source, name, state, code, message "              \
	"FROM winnow.batches WHERE state IN ('blocked', 'cancelled') AND NOT purged "                  \
	"AND " IN_SCOPE " ORDER BY state, batch_id DESC LIMIT 20"

#define INTERFACES                                                                                                \
	"SELECT name AS interface, CASE WHEN status IN ('active', 'development') THEN 'on' ELSE 'off' END AS state, " \
	"last_run_id AS last_run, last_status AS status, to_char(last_run, 'YYYY-MM-DD HH24:MI:SS') AS started, "     \
	"turned_off_because FROM winnow.interfaces WHERE $1::text IS NULL OR name = split_part($1, '.', 1) ORDER BY 1"

static const char *watching;

static const Option status_options[] = {
	{"watch", 0, NULL, "draw the runs in progress until Ctrl-C", &watching, NULL}, {0}};

/* Prints a query's rows under a heading, if there are any. */
static void
print_section(const char *heading, const char *sql, const char *scope)
{
	const PGresult *rows = query(sql, PARAMS(scope));

	if (PQntuples(rows) == 0)
		return;
	printf("\n%s:\n", heading);
	table_print(rows);
}

/* Prints the state of a scope, or of everything. */
static void
print_state(const char *scope)
{
	const PGresult *targets = query(TARGETS, PARAMS(scope));

	if (PQntuples(targets) > 0)
		table_print(targets);
	else if (scope == NULL)
		puts("You have no targets yet. \"winnow load TABLE FILE\" registers one.");
	print_section("Deliveries", DELIVERIES, scope);
	print_section("Interfaces", INTERFACES, scope);
	print_section("Runs that have not ended", live_runs_query, scope);
	print_section("Files that did not load", BAD_BATCHES, scope);
}

/* Shows a scope, or everything. */
static ExitCode
status(int count, char **arguments)
{
	const char *scope = count > 0 ? arguments[0] : NULL;

	server_connect();
	if (query_value(INTERFACES, PARAMS(scope)) == NULL)
		scope = scope_require(scope);
	if (watching != NULL)
		watch(scope);
	else if (common.json != NULL)
		printf(
			"{\"targets\": %s, \"batches\": %s, \"interfaces\": %s, \"runs\": %s, \"deliveries\": %s}\n",
			table_json(TARGETS, PARAMS(scope)), table_json(BAD_BATCHES, PARAMS(scope)),
			table_json(INTERFACES, PARAMS(scope)), table_json(live_runs_query, PARAMS(scope)),
			table_json(DELIVERIES, PARAMS(scope)));
	else
		print_state(scope);
	return EXIT_CLEAN;
}

const Verb status_verb = {.name = "status",
                          .arguments = "[SCOPE]",
                          .summary = "Show each target's last run, open rejects and waiting files.",
                          .min_arguments = 0,
                          .max_arguments = 1,
                          .options = status_options,
                          .run = status};
