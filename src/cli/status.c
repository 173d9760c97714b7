/* winnow status: how each target stands, and the batches that need someone. */
#include "cli/scope.h"
#include "cli/table.h"

#define COUNT_BATCHES(state)                                                                       \
	"(SELECT count(*) FROM winnow.batches AS b WHERE b.target = t.name AND state = '" state "' "   \
	"AND NOT purged) AS " state

#define TARGETS                                                                                                         \
	"SELECT t.name AS target, t.relation::text AS \"table\", r.run_id AS last_run, "                                    \
	"r.status, to_char(r.started_at, 'YYYY-MM-DD HH24:MI:SS') AS started, "                                             \
	"r.rows_read AS read, CASE WHEN NOT r.dry_run THEN r.rows_loaded END AS loaded, "                                   \
	"coalesce(j.count, 0) AS open_rejects, " COUNT_BATCHES("pending") ", " COUNT_BATCHES("blocked") ", " COUNT_BATCHES( \
		"cancelled") " FROM winnow.targets AS t "                                                                       \
					 "LEFT JOIN winnow.runs AS r ON r.run_id = t.last_run_id "                                          \
					 "LEFT JOIN (SELECT target, count(*) FROM winnow.rejects WHERE state IN ('open', 'fixed') "         \
					 "GROUP BY 1) AS j ON j.target = t.name "                                                           \
					 "WHERE $1::text IS NULL OR split_part($1, '.', 1) IN (t.name, t.area) ORDER BY 1"

#define BAD_BATCHES                                                                                \
	"SELECT batch_id, target || '.' || source AS source, name, state, code, message "              \
	"FROM winnow.batches AS b WHERE state IN ('blocked', 'cancelled') AND NOT purged "             \
	"AND " IN_SCOPE("b") " ORDER BY state, batch_id DESC LIMIT 20"

/* Prints the state of a scope, or of everything. */
static ExitCode
status(int count, char **arguments)
{
	const char *scope;
	const PGresult *targets;
	const PGresult *batches;

	server_connect();
	scope = scope_require(count > 0 ? arguments[0] : NULL);
	if (common.json != NULL)
	{
		printf("{\"targets\": %s, \"batches\": %s}\n", table_json(TARGETS, PARAMS(scope)),
		       table_json(BAD_BATCHES, PARAMS(scope)));
		return EXIT_CLEAN;
	}
	targets = query(TARGETS, PARAMS(scope));
	batches = query(BAD_BATCHES, PARAMS(scope));
	if (PQntuples(targets) == 0)
		puts("You have no targets yet. \"winnow load TABLE FILE\" registers one.");
	else
		table_print(targets);
	if (PQntuples(batches) > 0)
	{
		puts("\nFiles that did not load:");
		table_print(batches);
	}
	return EXIT_CLEAN;
}

const Verb status_verb = {
	"status", "[SCOPE]", "Show each target's last run, open rejects and waiting files.", 0, 1,
	NULL,     status};
