/* Running the inputs of a target whose rows may be merged into each other. */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "catalog/mapping.h"
#include "catalog/source_key.h"
#include "check/set_depend.h"
#include "check/set_duplicates.h"
#include "check/set_reference.h"
#include "ledger/matches.h"
#include "ledger/progress.h"
#include "load/sync.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/snapshot.h"
#include "pg/text.h"
#include "pipeline/keys/follow.h"
#include "pipeline/keys/record.h"
#include "pipeline/match/fill.h"
#include "pipeline/match/filled.h"
#include "pipeline/match/placed.h"
#include "pipeline/match/recheck.h"
#include "pipeline/match/settle.h"
#include "pipeline/match/survivors.h"
#include "pipeline/table_counts.h"
#include "run/input.h"
#include "run/matching.h"

/* Would a source overwrite the stage of one that has been read, or need the keys of its rows? */
static bool
must_follow(const Source *source, const List *inputs)
{
	ListCell *input;
	ListCell *cell;

	foreach (input, inputs)
	{
		const char *earlier = ((const Input *) lfirst(input))->source->scope;

		if (strcmp(earlier, source->scope) == 0 ||
		    (source->from_source != NULL && strcmp(earlier, source->from_source) == 0))
			return true;
		foreach (cell, mappings_get(source))
			if (((const Mapping *) lfirst(cell))->key_of != NULL &&
			    strcmp(earlier, ((const Mapping *) lfirst(cell))->key_of) == 0)
				return true;
	}
	return false;
}

static SavedUserContext
enter_input(InputContext *context, Input *input)
{
	SavedUserContext saved_user = unit_enter_source(context->target, input->source);

	context->state.current = input;
	citus_share_settings();
	snapshot_refresh();
	return saved_user;
}

/* A source key that repeats is an error, and no match. The set checks are left nothing to find. */
static void
validator_source_keys(SetChecks *checks)
{
	List *uniques = checks->uniques;
	UniqueKey *key = NULL;
	ListCell *cell;

	foreach (cell, checks->source_keys != NULL ? uniques : NIL)
		if (((UniqueKey *) lfirst(cell))->is_match_key ||
		    equal(((UniqueKey *) lfirst(cell))->values,
		          list_make1_int(checks->source_keys->position)))
			key = lfirst(cell);
	if (key == NULL || key->set == NULL)
		return;
	checks->uniques = list_make1(key);
	set_duplicates_check(checks);
	checks->uniques = uniques;
	key->set = key_set_create(checks->typed, key->values, 0, (Size) work_mem * 1024);
}

/* The references to the table itself, if their parents may be among rows that are yet to load. */
static List *
late_references(const Input *input, bool follows_others)
{
	List *late = NIL;
	ListCell *cell;

	foreach (cell, follows_others ? input->push->checks->references : NIL)
		if (((const Reference *) lfirst(cell))->parent == input->binding->relid)
			late = lappend(late, lfirst(cell));
	return late;
}

/*
 * The checks that a row must pass to take part. A rejection spreads once all references are known.
 */
static void
validator_alone(Input *input, bool follows_others)
{
	SetChecks *checks = input->push->checks;
	List *references = checks->references;
	List *late = late_references(input, follows_others);

	key_record_end_pass(input->state.keys);
	checks->references = list_difference_ptr(references, late);
	set_checks_begin(checks, input->state.typed);
	checks->references = references;
	if (input->state.typed->count == 0)
		return;
	validator_source_keys(checks);
	set_together_prepare(checks);
	checks->together = NIL;
	if (late == NIL)
		set_checks_spread(checks);
}

static Input *
read_input(InputContext *context, SourceReader *reader, bool follows_others)
{
	Input *input = input_create(context, reader->source, reader);
	SavedUserContext saved_user = enter_input(context, input);
	RowCounter counter = row_counter_start(target_relation(context->target, AccessShareLock));

	input_read(input);
	validator_alone(input, follows_others);
	input->record.counts.rejected = input->state.fates.rejected->count;
	following_pause(context->state.following);
	table_counts_fill(input, &counter);
	user_context_leave(saved_user);
	return input;
}

static void
add_part(Matching *matching, Input *input, const InputContext *context)
{
	const Binding *binding = input->binding;
	MemoryContext caller = MemoryContextSwitchTo(context->memory);
	Part *part;

	input->state.matches = matches_create(context->keeper);
	MemoryContextSwitchTo(caller);
	part = palloc(sizeof(Part));
	*part = (Part){.matching = matching,
	               .index = list_length(matching->parts),
	               .source = input->source,
	               .checks = input->push->checks,
	               .load = &input->state.load,
	               .counts = &input->record.counts,
	               .pairs = input->state.matches,
	               .own_key = binding->key ? key_text_create(binding->columns, binding->key) : NULL,
	               .apart = rowset_create(),
	               .placed = rowset_create(),
	               .remembered = rowset_create(),
	               .suspects = rowset_create(),
	               .survivors = rowset_create(),
	               .merged = rowset_create()};
	matching->parts = lappend(matching->parts, part);
}

static void
describe_table(Matching *matching, const Binding *binding)
{
	Relation table = table_open(binding->relid, NoLock);

	matching->relid = binding->relid;
	matching->columns = binding->columns;
	matching->key = target_table_key(matching->target, table);
	table_close(table, NoLock);
	for (int column = 0; column < matching->columns->natts; column++)
		if (!TupleDescAttr(matching->columns, column)->attisdropped)
			matching->live = lappend_int(matching->live, column);
	matching->is_keyless = matching->key == NIL;
	if (matching->is_keyless)
		matching->key = matching->live;
	matching->key_text = key_text_create(matching->columns, matching->key);
}

static void
create_spools(Matching *matching)
{
	TupleDesc gift = desc_append(desc_select(matching->columns, matching->live), "_id", INT8OID);

	gift = desc_append(desc_append(gift, "_survivor", INT8OID), "_home", TEXTOID);
	matching->gifts = spool_create("winnow_gifts", desc_append(gift, "_is_given", BOOLOID));
	matching->placed = spool_create("winnow_placed", desc_of("_id", INT8OID, "_home", TEXTOID,
	                                                         "_is_remembered", BOOLOID, NULL));
	matching->merges = spool_create(
		"winnow_merges", desc_of("_id", INT8OID, "_name", TEXTOID, "_match", TEXTOID, "_survivor",
	                             INT8OID, "_survivor_name", TEXTOID, "_home", TEXTOID, NULL));
	matching->survivors =
		spool_create("winnow_survivors", desc_of("_survivor", INT8OID, "_home", TEXTOID, NULL));
	matching->links =
		spool_create("winnow_links", desc_of("_id", INT8OID, "_name", TEXTOID, "_column", INT8OID,
	                                         "_parent", TEXTOID, NULL));
}

static Matching *
matching_create(const InputContext *context, const List *inputs)
{
	Matching *matching = palloc0(sizeof(Matching));
	MemoryContext caller = MemoryContextSwitchTo(context->memory);
	ListCell *source;
	ListCell *cell;

	/* An error is told with a match's name, after the unit's try has gone. */
	matching->matches = matches_get(context->target);
	MemoryContextSwitchTo(caller);
	matching->target = context->target;
	matching->run_id = context->run.record->id;
	matching->listeners = context->state.listeners;
	describe_table(matching, ((const Input *) linitial(inputs))->binding);
	rechecks_find(matching, context->run.skip_rules);
	create_spools(matching);
	foreach (source, target_sources(context->target))
		foreach (cell, inputs)
			if (strcmp(((const Input *) lfirst(cell))->source->name,
			           ((const Source *) lfirst(source))->name) == 0)
				add_part(matching, lfirst(cell), context);
	return matching;
}

static void
note_in_snapshot(TupleTableSlot *row, void *sync)
{
	sync_note(sync, (RowImage){row->tts_values, row->tts_isnull});
}

/* A snapshot has the rows that its own are merged into. */
static void
keep_homes(const Matching *matching, Sync *sync)
{
	Spool *homes = matching_read_homes(
		matching, "winnow_homes",
		sql_spool("winnow_homes", "SELECT _home FROM winnow_merges WHERE _home IS NOT NULL",
	              list_make1(matching->merges)));
	List *columns = NIL;

	for (int column = 0; column < matching->columns->natts; column++)
		columns = lappend(
			columns, list_member_int(matching->live, column)
						 ? linitial(clause_columns("t", matching->columns, list_make1_int(column)))
						 : "NULL");
	matching_each(matching,
	              psprintf("SELECT %s FROM winnow_homes AS r JOIN %s AS t ON %s",
	                       strings_join(columns, ", "), matching->target->relation,
	                       matching_at_home(matching, homes)),
	              list_make1(homes), note_in_snapshot, sync);
	spool_free(homes);
}

/* Like those of latest_by, a merged row is not written, and so passes for an unchanged one. */
static void
count_merged(const Part *part)
{
	RowSet *all = rowset_create();

	rowset_add_all(all, part->merged);
	if (part->load->merged_rows != NULL)
		rowset_add_all(all, part->load->merged_rows);
	part->load->merged_rows = all;
	rowset_add_all(part->checks->fates->unchanged, part->merged);
	part->counts->merged += part->merged->count;
}

static void
match_rows(Matching *matching, Sync *sync)
{
	Spool *candidates;
	ListCell *cell;

	progress_step(0, "matching %s", matching->target->name);
	foreach (cell, matching->parts)
		gifts_take_time(lfirst(cell));
	placed_find(matching);
	candidates = candidates_find(matching);
	if (candidates->count > 0)
		survivors_choose(matching, clusters_find(matching, candidates));
	else
		spool_free(candidates);
	spool_free(matching->placed);
	if (sync != NULL && matching->merges->count > 0)
		keep_homes(matching, sync);
	foreach (cell, matching->parts)
	{
		filled_values_keep(lfirst(cell));
		survivors_listen(lfirst(cell));
		count_merged(lfirst(cell));
	}
}

/* Returns whether the unit may go on. */
static bool
write_input(InputContext *context, Input *input, bool follows_others)
{
	bool inputs_remain = input->reader != llast(context->readers);
	SavedUserContext saved_user = enter_input(context, input);
	RowCounter counter = row_counter_start(input->binding->relid);
	ListCell *cell;

	foreach (cell, late_references(input, follows_others && input->state.typed->count > 0))
		set_reference_check(input->push->checks, lfirst(cell));
	following_resume(context->state.following, input->push->checks);
	input_write(input, inputs_remain);
	following_pause(context->state.following);
	table_counts_fill(input, &counter);
	user_context_leave(saved_user);
	return context_why_stop(context, inputs_remain) == NULL;
}

static void
settle(Matching *matching)
{
	ListCell *cell;

	merges_settle(matching);
	foreach (cell, matching->parts)
	{
		const Part *part = lfirst(cell);

		for (int64 row = 0; (row = rowset_next(part->merged, row)) > 0;)
			part->counts->merged -= part_rejects(part, row);
		part->counts->rejected = part->checks->fates->rejected->count;
	}
}

/* Our own SQL between the inputs' turns means the same whatever the owner's search path holds. */
static SavedUserContext
enter_target(InputContext *context)
{
	SavedUserContext saved_user = user_context_enter_path("pg_catalog, pg_temp");

	context->state.current = NULL;
	citus_share_settings();
	snapshot_refresh();
	return saved_user;
}

List *
matching_run(InputContext *context, const List *readers)
{
	List *inputs = NIL;
	bool goes_on = true;
	Matching *matching;
	SavedUserContext saved_user;
	ListCell *cell;

	foreach (cell, readers)
	{
		if (must_follow(((const SourceReader *) lfirst(cell))->source, inputs))
			break;
		inputs = lappend(inputs, read_input(context, lfirst(cell), inputs != NIL));
	}
	matching = matching_create(context, inputs);
	saved_user = enter_target(context);
	match_rows(matching, context->state.sync);
	user_context_leave(saved_user);
	foreach (cell, inputs)
		goes_on = write_input(context, lfirst(cell), foreach_current_index(cell) > 0) && goes_on;
	saved_user = enter_target(context);
	if (goes_on && matching->merges->count > 0)
		settle(matching);
	user_context_leave(saved_user);
	foreach (cell, matching->parts)
		spool_free(((Part *) lfirst(cell))->time);
	spool_free(matching->merges);
	spool_free(matching->gifts);
	spool_free(matching->survivors);
	spool_free(matching->links);
	foreach (cell, inputs)
	{
		saved_user = enter_input(context, lfirst(cell));
		input_end(lfirst(cell));
		user_context_leave(saved_user);
	}
	return inputs;
}
