/* Watching an input's rows as they are read: for winnow.monitor, and for a review. */
#include "postgres.h"

#include "ledger/progress.h"
#include "pg/query.h"
#include "run/unit.h"

/* How many rows an input is likely to have: by the planner, or like the source's last batch. */
static double
expected_rows(const Input *input)
{
	SqlResult *last;

	if (input->intake->is_origin)
		return query_plan(psprintf("SELECT FROM %s", input->source->origin), NULL)
		    ->planTree->plan_rows;
	last = store_run("SELECT rows_read FROM winnow._input WHERE target = $1 AND source = $2 "
	                 "ORDER BY input_id DESC LIMIT 1",
	                 ARGS(arg_text(input->record.target), arg_text(input->source->name)));
	return last->nrows > 0 ? (double) sql_int(last, 0, "rows_read") : 0;
}

/* Shows that an input is being read. */
void
input_watch_begin(Input *input)
{
	input->expected_rows = expected_rows(input);
	progress_step(input->expected_rows, "reading %s", input->source->scope);
}

/* Notes that all of them have been read. */
void
input_watch_end(Input *input)
{
	input->digest_is_whole = input->intake->is_origin;
}
