/* winnow status --watch: drawing winnow.monitor. */
#include <time.h>
#include <unistd.h>

#include "cli/table.h"
#include "cli/watch.h"

#define FRAME_NANOSECONDS 500000000L
#define CLEAR_SCREEN "\033[H\033[J"

const char *const live_runs_query =
	"WITH RECURSIVE live AS MATERIALIZED (TABLE winnow.monitor), shown AS ("
	"  SELECT * FROM live WHERE $1::text IS NULL OR $1 IN (scope, split_part(scope, '.', 1)) "
	"  UNION SELECT live.* FROM live JOIN shown ON live.parent_run_id = shown.run_id) "
	"SELECT run_id AS run, scope, status, left(step, 60) AS step, nullif(rows, 0) AS rows, "
	"  CASE WHEN rows_expected > 0 THEN '[' || rpad(repeat('#', least(10 * rows / rows_expected, 10)::integer), 10) "
	"  || ']' END AS progress, rate::bigint AS rows_per_second, date_trunc('second', time_left) AS time_left, "
	"  date_trunc('second', elapsed) AS elapsed FROM shown ORDER BY run_id";

/* Draws one frame: over the last on a terminal, else after it. With --json, it is one line. */
static void
draw(const PGresult *runs)
{
	if (common.json != NULL)
	{
		char *json = as_utf8(PQgetvalue(runs, 0, 0));

		puts(json);
		free(json);
	}
	else
	{
		fputs(isatty(STDOUT_FILENO) ? CLEAR_SCREEN : "\n", stdout);
		if (PQntuples(runs) == 0)
			puts("Nothing is running.");
		else
			table_print(runs);
	}
	fflush(stdout);
}

/* Watches. Ctrl-C is the way to end, so it is no failure. */
void
watch(const char *scope)
{
	const char *sql = live_runs_query;

	if (common.json != NULL)
		sql = format("SELECT coalesce(jsonb_agg(listed), '[]') FROM (%s) AS listed", sql);
	while (!interrupt_take() && !ferror(stdout))
	{
		PGresult *runs = query_or_error(sql, PARAMS(scope), NULL);

		if (interrupt_take())
			return;
		draw(result_require(runs));
		PQclear(runs);
		nanosleep(&(struct timespec){.tv_nsec = FRAME_NANOSECONDS}, NULL);
	}
}
