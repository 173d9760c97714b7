/* What a delivery says beyond its rows. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "catalog/live_rows.h"
#include "check/change_file.h"
#include "check/set_match.h"
#include "check/source_keys.h"
#include "load/history.h"
#include "load/removal.h"
#include "load/sync.h"
#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "pipeline/delivery.h"
#include "source/fault.h"
#include "value/convert.h"

#define CODE_TOO_MANY_MISSING "too_many_missing"
#define CODE_OUT_OF_ORDER "out_of_order"

struct Delivery
{
	Input *input;

	/* With history. */
	Datum time;
	Spool *times; /* in reprocessing, of each row: its number, and when its origin was read */
	TimestampTz as_of;

	/* With sync. */
	Sync *sync;
	RowSet *keyed;  /* the rows whose keys are known */
	Spool *missing; /* once they have been sought: those that others refer to */

	/* With latest_by or delete_when. */
	ChangeFile *file;
	ChangeRows rows;
	Spool *deletes; /* likewise */
	RowSet *deleted;
};

/* A file is cancelled, so that it does not hold up the next. Anything else stops the run. */
static void
refuse(const Input *input, Fault fault)
{
	if (!input->reader->is_origin && !input->is_of_rejects)
		fault_raise(fault);
	ereport(ERROR, errcode(ERRCODE_RUN_STOPPED), errmsg("%s", fault.message),
	        errhint("%s", fault.hint));
}

static void
refuse_older(void *input, const char *message)
{
	refuse(input,
	       (Fault){CODE_OUT_OF_ORDER, 0, message, "History is loaded in the order of its times."});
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
	delivery->as_of = input->context->run_record->started_at;
	if (input->record.batch_id != 0)
		error = subtransaction_try(read_batch_time, delivery);
	if (error != NULL && ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)
		ReThrowError(error);
	if (error != NULL)
		refuse(input,
		       (Fault){CODE_UNREADABLE, 0, psprintf("its as_of is not a time: %s", error->message),
		               "Write it like 2031-01-31, or 2031-01-31 18:00+01."});
	delivery->time = history_time(history, delivery->as_of);
}

static void
begin_sync(Delivery *delivery)
{
	Input *input = delivery->input;
	const Binding *binding = input->binding;
	InputContext *context = input->context;

	if (context->sync == NULL)
		context->sync = sync_create(&input->state.load);
	sync_require_key(context->sync, binding);
	delivery->sync = context->sync;
	delivery->keyed = rowset_create();
	if (binding->insert_decides || list_difference_int(binding->key, binding->supplied) != NIL)
		input->state.load.listeners =
			lappend(input->state.load.listeners, sync_listener(context->sync));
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
	if (target->history != NIL && !mode_merges(target->mode))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("target \"%s\" has a history, which the mode %s would break", target->name,
		               mode_names[target->mode]));
	if (!is_change_file && !syncs && target->history == NIL)
		return NULL;
	delivery = palloc0(sizeof(Delivery));
	delivery->input = input;
	if (target->history != NIL)
		begin_history(delivery);
	if (syncs)
		begin_sync(delivery);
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

/*
 * A rejected row's key counts too, so that its older version stays. The router remembers the rows
 * that it found unchanged, but only for its own input.
 */
static void
note_keys(const Delivery *delivery, const Chunk *typed)
{
	const Input *input = delivery->input;
	const UniqueKey *key = linitial(input->push->checks->uniques);
	bool is_alone = list_length(input->context->readers) == 1;

	for (int row = 0; row < typed->nrows; row++)
	{
		int64 number = chunk_row_number(typed, row);

		if (!is_alone || !rowset_has(input->state.fates.unchanged, number))
			sync_note(delivery->sync, chunk_image(typed, row));
		if (!key_has_null(key->values, chunk_nulls(typed, row)) &&
		    !rowset_has(input->result.rejects->faulty_key, number))
			rowset_add(delivery->keyed, number);
	}
}

void
delivery_take(Delivery *delivery, const Chunk *pushed, Chunk *typed)
{
	if (delivery == NULL)
		return;
	if (delivery->input->state.load.history != NULL)
		stamp_rows(delivery, typed);
	if (delivery->sync != NULL)
		note_keys(delivery, typed);
	if (delivery->file != NULL)
		change_file_add(delivery->file, pushed);
}

void
delivery_end_rows(Delivery *delivery, const Router *router)
{
	Input *input = delivery ? delivery->input : NULL;

	if (delivery != NULL && delivery->sync != NULL && router != NULL &&
	    list_length(input->context->readers) == 1 &&
	    router_each_unsettled(router, sync_add_candidate, delivery->sync))
		sync_keep_to_candidates(delivery->sync);
	if (delivery == NULL || delivery->file == NULL)
		return;
	delivery->rows = change_file_end(delivery->file, input->state.typed);
	delivery->file = NULL;
	input->state.load.merged_rows = delivery->rows.merged;
	input->state.load.late_rows = delivery->rows.late;
	input->state.load.delete_rows = delivery->rows.deletes;
}

/* Reads a field of a reject, as text. False if it has no value. */
static bool
read_field(int64 first_reject_id, const char *name, Datum *value)
{
	SqlResult *reject = store_run(
		"SELECT (winnow._transformed(transformed, untouched, fields, coalesce(delivered, original), columns))"
		"[array_position(fields, $2)] AS value FROM winnow._reject JOIN winnow._input USING (input_id) "
		"WHERE reject_id = $1 OR first_reject_id = $1 ORDER BY reject_id DESC LIMIT 1",
		ARGS(arg_int(first_reject_id), arg_text(name)));

	if (reject->nrows == 0 || sql_is_null(reject, 0, "value"))
		return false;
	*value = arg_stored(reject, "value").value;
	return true;
}

/* Finds in the key map the key that a reject's row has in the table. False if it has none. */
static bool
find_mapped_key(const SetChecks *checks, int64 first_reject_id, Datum *values, bool *nulls)
{
	TupleDesc fields = desc_select(checks->binding->fields, checks->binding->source_key);
	Datum *parts = palloc(sizeof(Datum) * fields->natts);

	for (int i = 0; i < fields->natts; i++)
		if (!read_field(first_reject_id, desc_name(fields, i), &parts[i]))
			return false;
	return source_keys_find_written(checks->source_keys, parts, values, nulls);
}

/* Reads the key of a reject from its fields. False if it has none that the table could hold. */
static bool
read_key(const Binding *binding, int64 first_reject_id, Datum *values, bool *nulls)
{
	ListCell *cell;

	foreach (cell, binding->key)
	{
		int column = lfirst_int(cell);
		int field = binding->field_of[column];
		Form_pg_attribute attr = TupleDescAttr(binding->columns, column);

		if (!read_field(first_reject_id, desc_name(binding->fields, field), &values[column]))
			return false;
		nulls[column] = false;
		if (convert_value(converter_create(TEXTOID, attr->atttypid, attr->atttypmod,
		                                   binding_format(binding, field), "key"),
		                  &values[column], &nulls[column]) != NULL)
			return false;
	}
	return true;
}

/* Has the ledger each of some rejects? A write-off that was imported has none, and the id 0. */
static bool
are_all_kept(const RowSet *rejects)
{
	bool kept = rejects->count > 0 && !rowset_has(rejects, 0);

	for (int64 id = 0; kept && (id = rowset_next(rejects, id)) > 0;)
		kept =
			store_run(
				"SELECT FROM winnow._reject WHERE reject_id = $1 OR first_reject_id = $1 LIMIT 1",
				ARGS(arg_int(id)))
				->nrows > 0;
	return kept;
}

/* A row that is written off keeps its older version. False if such a row's key is not to be had. */
static bool
note_written_off(const Delivery *delivery)
{
	const Binding *binding = delivery->input->binding;
	const RowSet *rejects = delivery->input->state.written_off;
	MemoryContext scratch = delivery->input->push->checks->scratch;

	if (rejects != NULL && !are_all_kept(rejects))
		return false;
	for (int64 id = 0; rejects != NULL && (id = rowset_next(rejects, id)) > 0;
	     MemoryContextReset(scratch))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Datum *values = palloc0(sizeof(Datum) * binding->columns->natts);
		bool *nulls = memset(palloc(binding->columns->natts), true, binding->columns->natts);

		if (binding->follows_key_map
		        ? find_mapped_key(delivery->input->push->checks, id, values, nulls)
		        : read_key(binding, id, values, nulls))
			sync_note(delivery->sync, (RowImage){values, nulls});
		MemoryContextSwitchTo(caller);
	}
	return true;
}

static bool
knows_all_keys(const Delivery *delivery)
{
	const RowSet *rejected = delivery->input->state.fates.rejected;

	for (int64 row = 0; (row = rowset_next(rejected, row)) > 0;)
		if (!rowset_has(delivery->keyed, row))
			return false;
	return note_written_off(delivery);
}

static void
warn(const Input *input, const char *message, const char *hint)
{
	ErrorData *warning = message_create(ERRCODE_WARNING, "%s", message);

	warning->hint = pstrdup(hint);
	context_log(input->context, "warning",
	            &(LogPlace){.target = input->record.target,
	                        .source = input->record.source,
	                        .batch_id = input->record.batch_id},
	            warning);
}

void
delivery_limit_missing(const Input *input, int64 missing, int64 rows)
{
	const Target *target = input->source->target;
	const char *limit = target_max_missing(target);

	if (limit_is_exceeded(limit, missing, rows))
		refuse(
			input,
			(Fault){
				CODE_TOO_MANY_MISSING, 0,
				psprintf("the snapshot lacks " INT64_FORMAT " of the " INT64_FORMAT
		                 " rows of %s, which is past its max_missing of %s",
		                 missing, rows, target->relation, limit),
				"It may have been cut short. If those rows are gone, raise max_missing with winnow.alter_target."});
}

/* The rows that the unit has added to the table so far. */
static int64
count_inserted(const InputContext *context)
{
	int64 count = 0;
	ListCell *cell;

	foreach (cell, context->inputs)
		count += ((const Input *) lfirst(cell))->state.load.landed -
		         ((const Input *) lfirst(cell))->state.load.merged -
		         ((const Input *) lfirst(cell))->state.load.discarded;
	return count;
}

/*
 * The table has at least the rows that are unchanged or missing, which often spares counting them.
 */
static bool
may_lack_too_many(const Input *input, int64 missing)
{
	const Target *target = input->source->target;
	int64 unchanged = target->on_remove == NULL && input->state.load.merged_rows == NULL
	                      ? input->state.fates.unchanged->count
	                      : 0;

	return limit_is_exceeded(target_max_missing(target), missing, unchanged + missing);
}

static void
remove_missing(Delivery *delivery)
{
	Input *input = delivery->input;
	Spool *missing = sync_missing(delivery->sync, &input->state.load, delivery->time);

	if (missing->count > 0 && input->context->has_unknown_key)
	{
		input->state.load.kept_missing = true;
		warn(input,
		     psprintf("the snapshot lacks " INT64_FORMAT
		              " rows of %s, but none was removed, as the key of a rejected row is unknown",
		              missing->count, input->source->target->relation),
		     "They go with the next snapshot, once that row is fixed or written off.");
		spool_clear(missing);
	}
	if (missing->count > 0 && may_lack_too_many(input, missing->count))
		delivery_limit_missing(input, missing->count,
		                       sync_count_live(delivery->sync) - count_inserted(input->context));
	delivery->missing = removal_run(&input->state.load, missing, NULL);
}

/* Where a trigger may change keys, only the load shows which rows are missing. */
void
delivery_before_checks(Delivery *delivery, bool inputs_remain)
{
	Input *input = delivery ? delivery->input : NULL;

	if (delivery == NULL || delivery->sync == NULL)
		return;
	if (!knows_all_keys(delivery))
		input->context->has_unknown_key = true;
	if (!inputs_remain && !input->binding->insert_decides &&
	    !set_remembers_rows(input->source->target) &&
	    context_why_stop(input->context, false) == NULL)
		remove_missing(delivery);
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
	                      input->context->run_record->id);
	if (delivery->rows.stale > 0)
		warn(input,
		     psprintf(
				 "keys whose changes were merged, as a later one has loaded before: " INT64_FORMAT,
				 delivery->rows.stale),
		     psprintf("If %s starts anew in each delivery, make latest_by _row.",
		              input->source->latest_by));
}

static void
finish_sync(Delivery *delivery, bool inputs_remain)
{
	Input *input = delivery->input;
	const TupleTableSlot *row;
	Spool *held;

	/* The set checks have given each row the key under which it is stored. */
	for (spool_rewind(input->state.typed);
	     delivery->missing == NULL && (row = spool_next(input->state.typed)) != NULL;)
		sync_note(delivery->sync, (RowImage){row->tts_values, row->tts_isnull});
	if (inputs_remain)
		return;
	if (delivery->missing == NULL)
		remove_missing(delivery);
	held = removal_run(&input->state.load, delivery->missing, NULL);
	if (held->count > 0)
		warn(input,
		     psprintf(INT64_FORMAT
		              " rows of %s that the snapshot lacks were kept, as other rows refer to them",
		              held->count, input->source->target->relation),
		     "Remove those rows first, or use on_remove.");
	spool_free(held);
	sync_free(delivery->sync);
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
	if (delivery->sync != NULL)
		finish_sync(delivery, inputs_remain);
	spool_free(delivery->times);
}
