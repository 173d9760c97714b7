/* The end of an input's way: its rows are compared with each other, and written to the target. */
#include "postgres.h"

#include "catalog/mapping.h"
#include "correction/feeding.h"
#include "correction/reprocess.h"
#include "ledger/place.h"
#include "ledger/progress.h"
#include "pg/relation.h"
#include "pipeline/delivery.h"
#include "pipeline/input.h"
#include "pipeline/keys/follow.h"
#include "pipeline/keys/record.h"
#include "pipeline/load_strategy.h"
#include "run/in_doubt.h"
#include "run/input_load.h"
#include "value/try_cast.h"

/* The set checks' answer to the table's refusals. */
static bool
spread_rejects(void *checks)
{
	return set_checks_spread(checks);
}

/* The foreign keys whose triggers have nothing left to check.  */
static List *
checked_keys(const SetChecks *checks)
{
	List *keys = NIL;
	ListCell *cell;

	foreach (cell, checks->references)
	{
		const Reference *reference = lfirst(cell);

		if (reference->is_probed && OidIsValid(reference->constraint))
			keys = lappend_oid(keys, reference->constraint);
	}
	return keys;
}

/* The stage's columns behind a field: the one of its name, or those that its mapping reads. */
static Bitmapset *
columns_behind(const Input *input, int field)
{
	const char *name = desc_name(input->binding->fields, field);
	const Mapping *mapping = mappings_find(input->push->mappings, name);
	int column = desc_find(input->stage->columns,
	                       mapping && mapping->expression ? mapping->expression : name);

	return column >= 0 ? bms_make_singleton(column) : columns_feeding(input, field);
}

/* Only a file's records can lack a column. */
static void
watch_absent(Input *input)
{
	const Binding *binding = input->binding;
	Absent means = read_options(input->source->options)->absent;
	Absences *absences;
	ListCell *cell;

	if (input->reader->is_origin || means == ABSENT_NULL ||
	    (means == ABSENT_UNSET && !mode_merges(input->source->target->mode)))
		return;
	absences = palloc(sizeof(Absences));
	*absences = (Absences){binding, &input->reader->absent,
	                       palloc0(sizeof(Bitmapset *) * binding->columns->natts)};
	foreach (cell, binding->supplied)
		absences->feeding[lfirst_int(cell)] =
			columns_behind(input, binding->field_of[lfirst_int(cell)]);
	if (means == ABSENT_KEEP)
		validator_keep_absent(input->push->validator, absences);
	else
		input->push->checks->absences = absences;
}

void
input_load_begin(Input *input)
{
	in_doubt_check(input);
	watch_absent(input);
	input->push->checks->fates = &input->state.fates;
	input->state.load = (Load){.strategy = load_strategy_choose(input),
	                           .binding = input->binding,
	                           .rows = input->state.typed,
	                           .fates = &input->state.fates,
	                           .loaded = input->context->state.target_stage->loaded,
	                           .listeners = list_copy(input->context->state.listeners),
	                           .label_column = -1,
	                           .checked_keys = checked_keys(input->push->checks),
	                           .spread = spread_rejects,
	                           .spread_arg = input->push->checks,
	                           .spans = sequences_find(input->binding)};
	input->state.load.delivery = delivery_begin(input);
	following_begin_input(input->context->state.following, input->push->checks, &input->state.load,
	                      input->plan->has_own_procedures);
	input->state.keys = key_record_begin(input->push->checks, &input->state.load,
	                                     input->stage->columns, input->context->run.record->id);
	if (input->context->state.emptied != NULL)
		input->context->state.emptied->source_key = key_record_tells_new_rows(input->state.keys)
		                                                ? input->push->checks->source_keys->position
		                                                : -1;
	if (input->record.strategy != NULL)
		input->record.strategy = MemoryContextStrdup(
			input->context->memory, psprintf("%s; %s", input->record.strategy,
		                                     load_strategy_describe(input->state.load.strategy)));
}

/* Counts the rows that are in the target already, and that no check rejected. */
static int64
count_unchanged(const Fates *fates, const RowSet *merged)
{
	int64 count = 0;

	for (int64 row = 0; (row = rowset_next(fates->unchanged, row)) > 0;)
		count += !rowset_has(fates->rejected, row) && !(merged != NULL && rowset_has(merged, row));
	return count;
}

/* Writes the rows. The target's triggers know nothing of the source's format. */
static void
write_rows(void *arg)
{
	Input *input = arg;

	key_record_load(input->state.keys, &input->state.load);
}

/* Writes the rows to the target, and makes sure that every row that came in has a fate. */
static void
load_and_balance(Input *input, bool inputs_remain)
{
	const Binding *binding = input->binding;
	Stage *target_stage = input->context->state.target_stage;
	Counts *counts = &input->record.counts;
	const Load *load = &input->state.load;

	place_enter("rule", "push");
	delivery_before_load(load->delivery);
	progress_step((double) input->state.typed->count, "loading %s", input->source->scope);
	input->state.load.updates_first = input->push->checks->frees_values;
	try_cast_within(NULL, write_rows, input);
	delivery_after_load(load->delivery, inputs_remain);
	target_stage->updates += load->merged;
	target_stage->rereads = target_stage->rereads || input->reader->is_origin;
	target_stage->supplied = list_concat(target_stage->supplied, binding_column_names(binding));
	counts->rejected = input->state.fates.rejected->count;
	counts->unchanged = count_unchanged(&input->state.fates, load->merged_rows);
	counts->loaded = load->landed + load->deletes;
	counts->unexplained = counts_without_fate(counts);
	if (load->landed != load->sent)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg("rows are unexplained: " INT64_FORMAT
		               " were written, but %s shows " INT64_FORMAT,
		               load->sent, input->context->target->relation, load->landed),
		        errhint("A trigger or a rule on the table discards, adds or deletes rows."));
	if (counts->unexplained != 0)
		ereport(ERROR, errcode(ERRCODE_DATA_EXCEPTION),
		        errmsg("rows are unexplained: the counts are off by " INT64_FORMAT,
		               counts->unexplained),
		        errhint("The push view must return each row of the stage table once."));
	following_end_input(input->context->state.following);
	place_leave();
}

/* What follows in the unit, or in a dry run, must not draw a value that this input has supplied. */
static void
lend_sequences(const Input *input, bool inputs_remain)
{
	InputContext *context = input->context;

	if (input->state.load.spans == NIL || input->state.load.sent == 0 ||
	    source_is_shard(input->source))
		return;
	if (!context->state.knows_defaulted)
		context->state.defaulted =
			load_defaulted_columns(context->target, inputs_remain || context->run.dry_run);
	context->state.knows_defaulted = true;
	load_lend_sequences(&input->state.load, context->state.defaulted);
}

/* If the rejects will stop the unit anyway, no deferred row is written. */
static void
check_and_load(Input *input, bool inputs_remain)
{
	input->record.counts.rejected = input->state.fates.rejected->count;
	delivery_before_checks(input->state.load.delivery, inputs_remain);
	set_checks_run(input->push->checks, input->state.typed);
	if (input->context->run.reprocess)
		reprocess_protect_newer(input);
	input->record.counts.rejected = input->state.fates.rejected->count;
	if (context_why_stop(input->context, inputs_remain) != NULL)
		return;
	load_and_balance(input, inputs_remain);
	lend_sequences(input, inputs_remain);
}

/*
 * The router has just read the pages of the rows that it deferred. At the usual cost of a page, the
 * planner would hash the whole table instead of reading those again.
 */
void
input_load_finish(Input *input, bool inputs_remain)
{
	SavedUserContext planning = user_context_enter_path(NULL);

	key_record_end_pass(input->state.keys);
	if (input->push->checks->is_direct)
		setting_pin("random_page_cost", "1");
	check_and_load(input, inputs_remain);
	user_context_leave(planning);
}
