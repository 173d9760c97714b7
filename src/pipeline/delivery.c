/* What a delivery says beyond its rows. */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/live_rows.h"
#include "catalog/source_options.h"
#include "check/change_file.h"
#include "load/history.h"
#include "load/removal.h"
#include "pg/subtransaction.h"
#include "pipeline/delivery.h"
#include "source/fault.h"
#include "pipeline/missing.h"
#include "pipeline/delivery_fault.h"

#define CODE_OUT_OF_ORDER "out_of_order"

struct Delivery
{
	Input *input;

	/* With history. */
	Datum time;
	Spool *times; /* in reprocessing, of each row: its number, and when its origin was read */
	TimestampTz as_of;

	/* With sync. */
	MissingSearch *missing;

	/* With latest_by or delete_when. */
	ChangeFile *file;
	ChangeRows rows;
	Spool *deletes; /* likewise */
	RowSet *deleted;
};

static void
refuse_older(void *input, const char *message)
{
	delivery_refuse(input, (Fault){CODE_OUT_OF_ORDER, 0, message,
	                               "History is loaded in the order of its times."});
}

static bool
read_batch_time(void *arg)
{
	Delivery *delivery = arg;
	SqlResult *batch =
		store_run("SELECT coalesce((metadata ->> 'as_of')::timestamptz, received_at) AS moment "
	              "FROM winnow._batch WHERE batch_id = $1",
	              ARGS(arg_int(delivery->input->record.batch_id)));

	delivery->as_of = DatumGetTimestampTz(arg_stored(batch, "moment").value);
	return true;
}

static void
begin_history(Delivery *delivery)
{
	Input *input = delivery->input;
	History *history = history_create(input->binding);
	ErrorData *error = NULL;

	history->refuse = refuse_older;
	history->refuse_arg = input;
	input->state.load.history = history;
	delivery->as_of = input->context->run.record->started_at;
	if (input->record.batch_id != 0)
		error = subtransaction_try(read_batch_time, delivery);
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	if (error != NULL)
		delivery_refuse(input, (Fault){CODE_UNREADABLE, 0,
		                               psprintf("its as_of is not a time: %s", error->message),
		                               "Write it like 2031-01-31, or 2031-01-31 18:00+01."});
	delivery->time = history_time(history, delivery->as_of);
}

Delivery *
delivery_begin(Input *input)
{
	const Source *source = input->source;
	const Target *target = source->target;
	bool is_change_file = source->latest_by != NULL || source->delete_when != NULL;
	bool syncs = target->mode == MODE_SYNC && !input->is_of_rejects;
	Delivery *delivery;

	if (input->context->replay != NULL)
		return NULL;
	binding_return_assignments(input->binding);
	source_require_merge(source);
	if (!is_change_file && !syncs && target->history == NIL)
		return NULL;
	delivery = palloc0(sizeof(Delivery));
	delivery->input = input;
	if (target->history != NIL)
		begin_history(delivery);
	if (syncs)
		delivery->missing = missing_begin(input, delivery->time);
	if (is_change_file)
		delivery->file = change_file_begin(input->push->checks);
	return delivery;
}

/* An origin's rejects may come from many runs. Each takes the time at which its own began. */
static Datum
time_of_row(Delivery *delivery, int64 row)
{
	const Input *input = delivery->input;
	const TupleTableSlot *found;

	if (!input->is_of_rejects || input->record.batch_id != 0)
		return delivery->time;
	if (delivery->times == NULL)
		delivery->times = store_spool(
			"winnow_times",
			"SELECT row, started_at FROM winnow_carried JOIN winnow._input ON input_id = delivery "
			"JOIN winnow._run USING (run_id) ORDER BY row",
			NULL, list_make1(input->result.rejects->carried));
	found = delivery->times->slot;
	while (found != NULL && (TTS_EMPTY(found) || DatumGetInt64(found->tts_values[0]) < row))
		found = spool_next(delivery->times);
	if (found != NULL && DatumGetInt64(found->tts_values[0]) == row &&
	    DatumGetTimestampTz(found->tts_values[1]) != delivery->as_of)
	{
		delivery->as_of = DatumGetTimestampTz(found->tts_values[1]);
		delivery->time = history_time(input->state.load.history, delivery->as_of);
	}
	return delivery->time;
}

static void
stamp_rows(Delivery *delivery, Chunk *typed)
{
	const History *history = delivery->input->state.load.history;

	for (int row = 0; row < typed->nrows; row++)
	{
		chunk_values(typed, row)[history->start] =
			time_of_row(delivery, chunk_row_number(typed, row));
		chunk_nulls(typed, row)[history->start] = false;
		chunk_nulls(typed, row)[history->end] = true;
	}
}

void
delivery_take(Delivery *delivery, const Chunk *pushed, Chunk *typed)
{
	if (delivery == NULL)
		return;
	if (delivery->input->state.load.history != NULL)
		stamp_rows(delivery, typed);
	if (delivery->missing != NULL)
		missing_note_keys(delivery->missing, typed);
	if (delivery->file != NULL)
		change_file_add(delivery->file, pushed);
}

void
delivery_end_rows(Delivery *delivery, const Router *router)
{
	Input *input = delivery ? delivery->input : NULL;

	if (delivery != NULL && delivery->missing != NULL)
		missing_end_rows(delivery->missing, router);
	if (delivery == NULL || delivery->file == NULL)
		return;
	delivery->rows = change_file_end(delivery->file, input->state.typed);
	delivery->file = NULL;
	input->state.load.merged_rows = delivery->rows.merged;
	input->state.load.late_rows = delivery->rows.late;
	input->state.load.delete_rows = delivery->rows.deletes;
}

void
delivery_before_checks(Delivery *delivery, bool inputs_remain)
{
	if (delivery != NULL && delivery->missing != NULL)
		missing_remove_early(delivery->missing, inputs_remain);
}

/* A merged row or a delete is not written, so until it has its own fate it counts as unchanged. */
void
delivery_before_load(Delivery *delivery)
{
	Input *input = delivery ? delivery->input : NULL;
	const TupleTableSlot *row;
	Spool *keys;

	if (delivery == NULL || delivery->rows.deletes == NULL)
		return;
	if (delivery->rows.stale_rows != NULL && !input->is_of_rejects)
		history_require_rows_in_order(input->state.load.history, delivery->rows.stale_rows);
	spool_free(delivery->rows.stale_rows);
	keys = removal_spool(input->binding, "winnow_removed");
	for (spool_rewind(input->state.typed);
	     delivery->rows.deletes->count > 0 && (row = spool_next(input->state.typed)) != NULL;)
		if (rowset_has(delivery->rows.deletes, typed_row_number(row)) &&
		    !rowset_has(input->state.fates.rejected, typed_row_number(row)))
			removal_put(keys, &input->state.load, (RowImage){row->tts_values, row->tts_isnull},
			            typed_row_number(row));
	rowset_add_all(input->state.fates.unchanged, delivery->rows.deletes);
	rowset_add_all(input->state.fates.unchanged, delivery->rows.merged);
	delivery->deleted = rowset_create();
	delivery->deletes = removal_run(&input->state.load, keys, delivery->deleted);
}

/*
 * The load may have changed the rows that referred to those which could not be removed before it.
 */
static void
finish_deletes(Delivery *delivery)
{
	Input *input = delivery->input;
	const UniqueKey *key =
		input->push->checks->uniques ? linitial(input->push->checks->uniques) : NULL;
	Spool *held = removal_run(&input->state.load, delivery->deletes, delivery->deleted);
	const RowSet *merged = delivery->rows.merged;

	for (; spool_next(held) != NULL; MemoryContextReset(input->push->checks->scratch))
		set_report(
			input->push->checks,
			&(CheckLabel){.name = "delete_when", .path = key->label.path, .kind = "references"},
			typed_row_number(held->slot), NULL,
			"other rows refer to this one in %s, so it cannot be removed",
			get_rel_name(input->binding->relid));
	spool_free(held);
	for (int64 row = 0; (row = rowset_next(delivery->deleted, row)) > 0;)
		rowset_remove(input->state.fates.unchanged, row);
	input->state.load.deletes = delivery->deleted->count;
	for (int64 row = 0; (row = rowset_next(merged, row)) > 0;)
		input->record.counts.merged += !rowset_has(input->state.fates.rejected, row);
}

static void
remember_order(const Delivery *delivery)
{
	const Input *input = delivery->input;

	change_order_remember(delivery->rows.order, input->state.fates.rejected, delivery->rows.deletes,
	                      input->context->run.record->id);
	if (delivery->rows.stale > 0)
		delivery_warn(
			input,
			psprintf(
				"keys whose changes were merged, as a later one has loaded before: " INT64_FORMAT,
				delivery->rows.stale),
			psprintf("If %s starts anew in each delivery, make latest_by _row.",
		             input->source->latest_by));
}

void
delivery_after_load(Delivery *delivery, bool inputs_remain)
{
	if (delivery == NULL)
		return;
	if (delivery->deletes != NULL)
		finish_deletes(delivery);
	if (delivery->rows.order != NULL)
		remember_order(delivery);
	if (delivery->missing != NULL)
		missing_end(delivery->missing, inputs_remain);
	spool_free(delivery->times);
}
