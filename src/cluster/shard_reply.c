/* What a worker sends back of its shard: counts, rejects and findings, or an error. */
#include "postgres.h"

#include "utils/memutils.h"

#include "cluster/shard.h"
#include "pg/args.h"
#include "pg/render.h"
#include "pg/text.h"
#include "pipeline/rendering.h"
#include "report/evidence/evidence.h"

/* A text with the names that users know in place of the shard's. */
static SqlArg
arg_renamed(const Shard *shard, const char *text)
{
	for (int i = 0; text != NULL && i < shard->names->nrows; i++)
		text = text_replace(text, sql_text(shard->names, i, "ours"),
		                    sql_text(shard->names, i, "known"));
	return arg_text(text);
}

/* Adds a row to a spool. */
static void
put_args(Spool *spool, const SqlArg *row)
{
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	args_to_arrays(row, values, nulls);
	spool_put(spool, values, nulls);
}

/* Keeps a finding for the coordinator, and passes it on. */
void
shard_overhear(FindingSink *sink, const Finding *finding)
{
	const Rejects *rejects = (Rejects *) sink;
	const Shard *shard = (Shard *) context_current()->state.current->reader;
	MemoryContext caller = MemoryContextSwitchTo(rejects->scratch);

	put_args(shard->findings, ARGS(arg_int(finding->row_number), arg_int(finding->severity),
	                               arg_renamed(shard, finding->check), arg_text(finding->path),
	                               arg_text(finding->kind), arg_text(finding->code),
	                               arg_text(finding->value), arg_renamed(shard, finding->message)));
	MemoryContextSwitchTo(caller);
	shard->add(sink, finding);
}

/* Keeps the set of unchanged rows, which would end with the unit's try. */
void
cluster_keep_unchanged(const Input *input)
{
	const RowSet *rows = input->state.fates.unchanged;

	for (int64 i = 0; i < rows->nwords; i++)
		if (rows->words[i] != 0)
			put_args(((Shard *) input->reader)->unchanged,
			         ARGS(arg_int(rows->first + i), arg_int((int64) rows->words[i])));
}

/*
 * The unit's error as a row of the reply. A cancel is raised: it may be Citus's, to end a deadlock.
 */
static void
pack_failure(const Shard *shard, const ErrorData *error, const LogPlace *place, Spool *failure)
{
	const char *step = error->detail ? place->step : NULL;

	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ereport(ERROR, errcode(error->sqlerrcode), errmsg_internal("%s", error->message));
	/* With a place, the message only names that, and the detail is the cause. */
	put_args(failure, ARGS(arg_int(error->sqlerrcode), arg_renamed(shard, step),
	                       arg_renamed(shard, step ? error->detail : error->message),
	                       arg_renamed(shard, step ? NULL : error->detail),
	                       arg_text(error_advice(error)), arg_int(place->row),
	                       arg_text(pnstrdup(error->message, strcspn(error->message, " ")))));
}

/* Those of a spool's rows that were rejected, by the number in one of its columns. */
static Spool *
rejected_among(const Input *input, Spool *rows, int column)
{
	Spool *rejected = spool_create(rows->name, rows->desc);

	for (spool_rewind(rows); spool_next(rows) != NULL;)
		if (rowset_has(input->result.rejects->rejected,
		               DatumGetInt64(rows->slot->tts_values[column])))
			spool_put(rejected, rows->slot->tts_values, rows->slot->tts_isnull);
	return rejected;
}

/* The push is left out: the coordinator works its step out. */
static void
pack_steps(const Input *input, Spool *steps)
{
	for (int n = 0; n < list_length(input->record.steps) - 1; n++)
	{
		const Step *step = list_nth(input->record.steps, n);

		put_args(steps, ARGS(arg_int(n), arg_int(step->rows), arg_int(step->change),
		                     arg_datum(FLOAT8OID, Float8GetDatum(step->seconds))));
	}
}

/* The coordinator holds the sums against the whole target itself. */
static void
pack_totals(const Input *input, Spool *totals)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->total_lines)
	{
		const TotalLine *line = lfirst(cell);

		if (strcmp(line->fate, "altered") != 0 && strcmp(line->fate, "in_target") != 0)
			put_args(totals, ARGS(arg_text(line->name), arg_text(line->fate), line->amount,
			                      arg_int(line->unreadable)));
	}
}

/* Fills the reply of a unit that ended well. */
static void
pack_result(const Shard *shard, const Input *input, Spool **parts)
{
	const Counts *counts = &input->record.counts;
	Spool *read = input->result.rejects->as_read;

	put_args(parts[REPLY_COUNTS],
	         ARGS(arg_int(counts->read), arg_int(counts->deleted), arg_int(counts->unchanged),
	              arg_int(counts->loaded), arg_int(shard->size),
	              arg_int((int64) input->result.evidence->checksum),
	              arg_int((int64) input->result.digest)));
	pack_steps(input, parts[REPLY_STEPS]);
	pack_totals(input, parts[REPLY_TOTALS]);
	parts[REPLY_LAPSED] = shard->lapsed;
	parts[REPLY_UNCHANGED] = shard->unchanged;
	parts[REPLY_READ] = rejected_among(input, read, read->desc->natts - 1);
	parts[REPLY_PUSHED] = input->result.rejects->as_pushed;
	parts[REPLY_CARRIED] = rejected_among(input, input->result.rejects->carried, CARRIED_ROW);
	parts[REPLY_FINDINGS] = shard->findings;
	parts[REPLY_SEEN_ROWS] = input->context->run.record->seen_rows;
}

/* Returns a part of the reply, which may be missing, and frees it. */
static void
send_part(FunctionCallInfo fcinfo, Spool *part)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow reply", ALLOCSET_DEFAULT_SIZES);
	const Renderer *renderer;
	MemoryContext caller;

	call_return_row(fcinfo,
	                ARGS(arg_list(list_make1(psprintf(INT64_FORMAT, part ? part->count : 0)))));
	if (part == NULL)
		return;
	renderer = renderer_create(part->desc, part->desc->natts);
	caller = MemoryContextSwitchTo(scratch);
	for (spool_rewind(part); spool_next(part) != NULL; MemoryContextReset(scratch))
		call_return_row(fcinfo,
		                ARGS(arg_datum(TEXTARRAYOID, render_array(renderer, part->slot->tts_values,
		                                                          part->slot->tts_isnull))));
	MemoryContextSwitchTo(caller);
	spool_free(part);
}

/* Returns the unit's outcome. */
void
shard_reply(FunctionCallInfo fcinfo, const Shard *shard, const InputContext *context,
            const ErrorData *error, const LogPlace *place)
{
	Spool *parts[REPLY_PARTS] = {0};

	for (ReplyPart part = 0; part <= REPLY_TOTALS; part++)
		parts[part] = spool_create("winnow_reply", reply_columns(part, NULL));
	if (error != NULL)
		pack_failure(shard, error, place, parts[REPLY_FAILURE]);
	else
		pack_result(shard, linitial(context->inputs), parts);
	rendering_enter(shard->reader.source);
	for (ReplyPart part = 0; part < REPLY_PARTS; part++)
		send_part(fcinfo, parts[part]);
}
