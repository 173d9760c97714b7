/* Following a unit's rows through the table's triggers and the target's rules. */
#include "postgres.h"

#include "check/set_match.h"
#include "check/set_rekey.h"
#include "check/set_rewrite.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/foreign.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/text.h"
#include "pipeline/keys/follow.h"
#include "pipeline/keys/unseen.h"

/* One input's inserted rows. */
typedef struct Follower
{
	ChangeListener listener;
	SetChecks *checks;
	Load *load;
	Spool *stored; /* typed rows as the table has them now, if their keys may change; else NULL */
	RowSet *gone;  /* those that a rule has removed */
	bool missed;
} Follower;

struct Following
{
	const Target *target;
	Stage *stage;
	List *followers;
	Follower *current;
	Watch *watch; /* of the current step, if it may do more than it reports */
	bool ran_procedure;
	bool rules_changed_rows;
};

Following *
following_begin(const Target *target, Stage *stage)
{
	Following *following;

	if (target->mode != MODE_INSERT && !mode_merges(target->mode))
		return NULL;
	following = palloc(sizeof(Following));
	*following = (Following){.target = target, .stage = stage};
	return following;
}

/*
 * Might a target rule change a row's key, as it is not the one that rules keep, or a row with none?
 */
static bool
rules_may_rekey(const Load *load)
{
	const Binding *binding = load->binding;
	ListCell *cell;

	if (load->loaded == NULL)
		return false;
	foreach (cell, binding->key)
		if (desc_find(load->loaded->desc, desc_name(binding->columns, lfirst_int(cell))) < 0)
			return true;
	return !binding->nulls_match && !key_is_required(binding->columns, binding->key);
}

static bool
triggers_may_rekey(const Binding *binding)
{
	return binding->insert_decides || (binding->trigger_columns != NIL && !binding->nulls_match &&
	                                   !key_is_required(binding->columns, binding->key));
}

/* Of a row with a key, only that is needed. */
static void
hear(ChangeListener *listener, const RowChange *change)
{
	Follower *follower = (Follower *) listener;
	const Binding *binding = follower->checks->binding;
	TupleTableSlot *typed;
	ListCell *cell;

	if (change->kind != CHANGE_INSERT)
		return;
	follower->missed |= change->row == 0 && binding->source->target->history == NIL;
	if (change->row == 0 || follower->stored == NULL)
		return;
	typed = follower->stored->slot;
	memset(typed->tts_isnull, true, follower->stored->desc->natts);
	foreach (cell, key_has_null(binding->key, change->new.nulls) ? binding->supplied : binding->key)
	{
		typed->tts_values[lfirst_int(cell)] = change->new.values[lfirst_int(cell)];
		typed->tts_isnull[lfirst_int(cell)] = change->new.nulls[lfirst_int(cell)];
	}
	typed->tts_values[follower->stored->desc->natts - 1] = Int64GetDatum(change->row);
	typed->tts_isnull[follower->stored->desc->natts - 1] = false;
	spool_put(follower->stored, typed->tts_values, typed->tts_isnull);
}

static void
miss(ChangeListener *listener, int64 count)
{
	((Follower *) listener)->missed = true;
}

static void
begin_step(Following *following, bool is_procedure)
{
	Oid relid = target_relation(following->target, AccessShareLock);

	following->ran_procedure |= is_procedure;
	following->watch = is_procedure || table_has_triggers_or_rules(relid)
	                       ? watch_begin(following->target, relid)
	                       : NULL;
}

void
following_begin_input(Following *following, SetChecks *checks, Load *load, bool has_procedures)
{
	const Binding *binding = checks->binding;
	Follower *follower;

	if (following == NULL || source_is_shard(binding->source))
		return;
	begin_step(following, has_procedures);
	if (following->watch != NULL)
		load->listeners = lappend(load->listeners, watch_listener(following->watch));
	follower = palloc(sizeof(Follower));
	*follower = (Follower){{hear, miss}, checks, load, .gone = rowset_create()};
	following->followers = lappend(following->followers, follower);
	following->current = follower;
	if (binding->key == NIL || binding->follows_key_map)
		return;
	follower->missed = !table_has_versions(binding->relid);
	if (!follower->missed && (triggers_may_rekey(binding) || rules_may_rekey(load)))
		follower->stored = spool_create("winnow_stored", checks->typed);
	if (follower->stored != NULL || following->watch != NULL)
		load->listeners = lappend(load->listeners, &follower->listener);
}

static void
end_step(Following *following)
{
	if (following->watch != NULL)
		watch_end(following->watch);
	following->watch = NULL;
}

static Follower *
find_follower(const Following *following, const SetChecks *checks)
{
	ListCell *cell;

	foreach (cell, following ? following->followers : NIL)
		if (((const Follower *) lfirst(cell))->checks == checks)
			return lfirst(cell);
	return NULL;
}

void
following_pause(Following *following)
{
	Load *load = following && following->current ? following->current->load : NULL;

	if (load == NULL)
		return;
	if (following->watch != NULL)
		load->listeners = list_delete_ptr(load->listeners, watch_listener(following->watch));
	end_step(following);
	following->current = NULL;
}

void
following_resume(Following *following, const SetChecks *checks)
{
	Follower *follower = find_follower(following, checks);

	if (follower == NULL || following->current == follower)
		return;
	following->current = follower;
	begin_step(following, false);
	if (following->watch != NULL)
		follower->load->listeners =
			lappend(follower->load->listeners, watch_listener(following->watch));
}

/* Another server's triggers cannot be seen from here. */
void
following_end_input(Following *following)
{
	Follower *follower = following ? following->current : NULL;
	Oid relid = follower ? follower->checks->binding->relid : InvalidOid;

	if (follower == NULL)
		return;
	end_step(following);
	following->current = NULL;
	if (follower->stored != NULL)
	{
		Spool *heard = follower->stored;

		follower->stored =
			sql_spool(heard->name, "SELECT * FROM winnow_stored ORDER BY _row", list_make1(heard));
		spool_free(heard);
	}
	if (follower->missed && follower->load->sent > follower->load->merged &&
	    (table_has_triggers_or_rules(relid) || foreign_parts(relid) != NIL))
		set_remember_lost(follower->checks, follower->stored, true);
}

void
following_begin_rule(Following *following, bool is_generated)
{
	bool is_heard;
	ListCell *cell;

	if (following == NULL)
		return;
	begin_step(following, !is_generated);
	is_heard = following->watch != NULL;
	foreach (cell, following->followers)
		is_heard = is_heard || ((const Follower *) lfirst(cell))->stored != NULL;
	following->rules_changed_rows = true;
	if (is_generated && is_heard && changes_can_be_seen(target_find_relation(following->target)))
		following->stage->changes = changes_create(target_find_relation(following->target));
}

static void
note_move(TupleTableSlot *row, void *arg)
{
	const Follower *follower = linitial((List *) arg);

	if (DatumGetBool(row->tts_values[row->tts_nvalid - 1]))
		rowset_add(follower->gone, DatumGetInt64(row->tts_values[0]));
	else
		spool_put(lsecond((List *) arg), row->tts_values, row->tts_isnull);
}

/* Applies a rule's changes to the stored rows that had those identities, one for one. */
static void
follow_changes(Follower *follower, Spool *changes)
{
	const SetChecks *checks = follower->checks;
	const Binding *binding = checks->binding;
	Spool *moves = sql_spool(
		"winnow_moves",
		psprintf("SELECT *, pg_catalog.row_number() OVER (PARTITION BY digest) AS n FROM ("
	             "SELECT %s AS digest, new FROM winnow_changes AS c) AS c "
	             "WHERE new IS NOT DISTINCT FROM NULL OR digest OPERATOR(pg_catalog.<>) %s",
	             binding_identity(binding, binding->columns, "(c.old)"),
	             binding_identity(binding, binding->columns, "(c.new)")),
		list_make1(changes));
	Spool *moved = spool_create(
		"winnow_moved", desc_select(checks->typed, lcons_int(checks->typed->natts - 1,
	                                                         list_copy(binding->supplied))));
	Spool *before = follower->stored;

	if (moves->count > 0)
	{
		sql_each(
			psprintf(
				"SELECT _row, %s, new IS NOT DISTINCT FROM NULL FROM (SELECT *, "
				"pg_catalog.row_number() OVER (PARTITION BY digest ORDER BY _row) AS n FROM ("
				"SELECT _row, %s AS digest FROM winnow_stored AS s) AS s) AS s JOIN winnow_moves AS m "
				"ON s.digest OPERATOR(pg_catalog.=) m.digest AND s.n OPERATOR(pg_catalog.=) m.n ORDER BY 1",
				strings_join(clause_columns("(m.new)", binding->columns, binding->supplied), ", "),
				binding_identity(binding, checks->typed, "s")),
			list_make2(before, moves), note_move, list_make2(follower, moved));
		follower->stored = set_pick_others(before, before->name, follower->gone);
		spool_free(before);
	}
	set_replace(follower->stored, binding->supplied, moved);
	spool_free(moves);
}

void
following_end_rule(Following *following)
{
	Spool *changes = following ? following->stage->changes : NULL;
	ListCell *cell;

	if (following == NULL)
		return;
	following->stage->changes = NULL;
	if (changes != NULL && following->watch != NULL)
		changes_tell(changes, list_make1(watch_listener(following->watch)), NULL);
	foreach (cell, changes != NULL && changes->count > 0 ? following->followers : NIL)
		if (((const Follower *) lfirst(cell))->stored != NULL)
			follow_changes(lfirst(cell), changes);
	spool_free(changes);
	end_step(following);
}

/* Where nothing was heard, a rule may have deleted rows, so only those with no key are in doubt. */
void
following_finish(Following *following, SetChecks *checks)
{
	const Binding *binding = checks->binding;
	const Follower *follower = find_follower(following, checks);

	if (follower == NULL)
		return;
	if (checks->rows != NULL && checks->rows->count > 0 &&
	    (following->rules_changed_rows ||
	     (follower->load->sent > 0 && table_has_triggers_or_rules(binding->relid))))
	{
		citus_share_settings();
		set_remember_changed(
			checks, follower->stored,
			following->ran_procedure ? NULL : stage_all_updated(following->stage, binding->relid));
		if (following->rules_changed_rows && follower->missed)
			set_remember_lost(checks, NULL, false);
	}
	spool_free(follower->stored);
}
