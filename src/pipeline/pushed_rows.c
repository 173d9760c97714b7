/* Reading an input's pushed rows again, once its stage table is final. */
#include "postgres.h"

#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/input.h"
#include "pipeline/pushed_rows.h"
#include "pipeline/rendering.h"

/* The query of the push view's rows. */
static char *
push_query(const Input *input, const char *order)
{
	return psprintf("SELECT %s FROM %s%s", identifiers_join(desc_names(input->binding->fields)),
	                input->source->shard_push ? input->source->shard_push
	                                          : source_push_view(input->source),
	                order);
}

/*
 * The push view's rows by number, once the stage table is final; given a set, at least those in it.
 */
RowStream *
input_pushed_rows(const Input *input, const RowSet *only)
{
	if (input->state.pushed != NULL)
		return spool_stream(input->state.pushed);
	if (input->plan->guarded_view != NULL)
		return guarded_push_stream(input->push->guarded, input->plan->guarded_view, NULL, only);
	return query_stream(push_query(input, ""), only);
}

Spool *
input_spool_pushed(const Input *input)
{
	return sql_spool("winnow_pushed", push_query(input, " ORDER BY _row"), NIL);
}

/* Walks an input's pushed rows; given a set, at least those in it. */
void
rendering_walk_pushed(const Input *input, const RowSet *only, ChunkFunction function, void *arg)
{
	RowStream *rows = input_pushed_rows(input, only);

	rendering_walk(input->source, rows, input->binding->fields, function, arg);
	rows->close(rows);
}
