/* The rows of the table that a snapshot lacks: which they are, and how many may go. */
#include "postgres.h"

#include "utils/memutils.h"

#include "check/set_match.h"
#include "check/source_keys.h"
#include "ledger/planning.h"
#include "load/removal.h"
#include "load/sync.h"
#include "pg/relation.h"
#include "pipeline/delivery_fault.h"
#include "source/fault.h"
#include "value/convert.h"
#include "pipeline/missing.h"

#define CODE_TOO_MANY_MISSING "too_many_missing"

/* A reject and its later tries. Under a LIMIT, the planner would scan the ledger for them. */
#define TRIES_OF_REJECT "SELECT * FROM winnow._reject WHERE reject_id = $1 OR first_reject_id = $1"

struct MissingSearch
{
	Input *input;
	Sync *sync;
	Datum time;    /* of the delivery, with history */
	RowSet *keyed; /* the rows whose keys are known */
	Spool *held;   /* once the missing rows have been sought: those that others refer to */
};

MissingSearch *
missing_begin(Input *input, Datum time)
{
	MissingSearch *search = palloc(sizeof(MissingSearch));
	const Binding *binding = input->binding;
	InputContext *context = input->context;

	if (context->state.sync == NULL)
		context->state.sync = sync_create(&input->state.load);
	sync_require_key(context->state.sync, binding);
	*search = (MissingSearch){input, context->state.sync, time, rowset_create(), NULL};
	if (binding->insert_decides || list_difference_int(binding->key, binding->supplied) != NIL)
		input->state.load.listeners =
			lappend(input->state.load.listeners, sync_listener(context->state.sync));
	return search;
}

/*
 * A rejected row's key counts too, so that its older version stays. The router remembers the rows
 * that it found unchanged, but only for its own input.
 */
void
missing_note_keys(const MissingSearch *search, const Chunk *typed)
{
	const Input *input = search->input;
	const UniqueKey *key = linitial(input->push->checks->uniques);
	bool is_alone = list_length(input->context->readers) == 1;

	for (int row = 0; row < typed->nrows; row++)
	{
		int64 number = chunk_row_number(typed, row);

		if (!is_alone || !rowset_has(input->state.fates.unchanged, number))
			sync_note(search->sync, chunk_image(typed, row));
		if (!key_has_null(key->values, chunk_nulls(typed, row)) &&
		    !rowset_has(input->result.rejects->faulty_key, number))
			rowset_add(search->keyed, number);
	}
}

/* With one input, a row that the router found unchanged cannot be missing. */
void
missing_end_rows(const MissingSearch *search, const Router *router)
{
	if (router != NULL && list_length(search->input->context->readers) == 1 &&
	    router_each_unsettled(router, sync_add_candidate, search->sync))
		sync_keep_to_candidates(search->sync);
}

/* Reads a field of a reject, as text. False if it has no value. */
static bool
read_field(int64 first_reject_id, const char *name, Datum *value)
{
	SqlResult *reject = ledger_by_id(
		"SELECT (winnow._transformed(transformed, untouched, fields, coalesce(delivered, original), columns))"
		"[array_position(fields, $2)] AS value FROM (" TRIES_OF_REJECT " OFFSET 0) AS j" WITH_INPUT
		"ORDER BY reject_id DESC LIMIT 1",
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
		kept = ledger_by_id("SELECT FROM (" TRIES_OF_REJECT ") AS j", ARGS(arg_int(id)))->nrows > 0;
	return kept;
}

/* A row that is written off keeps its older version. False if such a row's key is not to be had. */
static bool
note_written_off(const MissingSearch *search)
{
	const Binding *binding = search->input->binding;
	const RowSet *rejects = search->input->state.written_off;
	MemoryContext scratch = search->input->push->checks->scratch;

	if (rejects != NULL && !are_all_kept(rejects))
		return false;
	for (int64 id = 0; rejects != NULL && (id = rowset_next(rejects, id)) > 0;
	     MemoryContextReset(scratch))
	{
		MemoryContext caller = MemoryContextSwitchTo(scratch);
		Datum *values = palloc0(sizeof(Datum) * binding->columns->natts);
		bool *nulls = memset(palloc(binding->columns->natts), true, binding->columns->natts);

		if (binding->follows_key_map
		        ? find_mapped_key(search->input->push->checks, id, values, nulls)
		        : read_key(binding, id, values, nulls))
			sync_note(search->sync, (RowImage){values, nulls});
		MemoryContextSwitchTo(caller);
	}
	return true;
}

static bool
knows_all_keys(const MissingSearch *search)
{
	const RowSet *rejected = search->input->state.fates.rejected;

	for (int64 row = 0; (row = rowset_next(rejected, row)) > 0;)
		if (!rowset_has(search->keyed, row))
			return false;
	return note_written_off(search);
}

void
missing_limit(const Input *input, int64 missing, int64 rows)
{
	const Target *target = input->source->target;
	const char *limit = target_max_missing(target);

	if (limit_is_exceeded(limit, missing, rows))
		delivery_refuse(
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
remove_missing(MissingSearch *search)
{
	Input *input = search->input;
	Spool *missing = sync_missing(search->sync, &input->state.load, search->time);

	if (missing->count > 0 && input->context->state.has_unknown_key)
	{
		delivery_warn(
			input,
			psprintf("the snapshot lacks " INT64_FORMAT
		             " rows of %s, but none was removed, as the key of a rejected row is unknown",
		             missing->count, input->source->target->relation),
			"They go with the next snapshot, once that row is fixed or written off.");
		spool_clear(missing);
	}
	if (missing->count > 0 && may_lack_too_many(input, missing->count))
		missing_limit(input, missing->count,
		              sync_count_live(search->sync) - count_inserted(input->context));
	search->held = removal_run(&input->state.load, missing, NULL);
}

/* Where a trigger may change keys, only the load shows which rows are missing. */
void
missing_remove_early(MissingSearch *search, bool inputs_remain)
{
	Input *input = search->input;

	if (!knows_all_keys(search))
		input->context->state.has_unknown_key = true;
	if (!inputs_remain && !input->binding->insert_decides &&
	    !set_remembers_rows(input->source->target) &&
	    context_why_stop(input->context, false) == NULL)
		remove_missing(search);
}

void
missing_end(MissingSearch *search, bool inputs_remain)
{
	Input *input = search->input;
	const TupleTableSlot *row;
	Spool *held;

	/* The set checks have given each row the key under which it is stored. */
	for (spool_rewind(input->state.typed);
	     search->held == NULL && (row = spool_next(input->state.typed)) != NULL;)
		sync_note(search->sync, (RowImage){row->tts_values, row->tts_isnull});
	if (inputs_remain)
		return;
	if (search->held == NULL)
		remove_missing(search);
	held = removal_run(&input->state.load, search->held, NULL);
	if (held->count > 0)
		delivery_warn(
			input,
			psprintf(INT64_FORMAT
		             " rows of %s that the snapshot lacks were kept, as other rows refer to them",
		             held->count, input->source->target->relation),
			"Remove those rows first, or use on_remove.");
	spool_free(held);
	sync_free(search->sync);
}
