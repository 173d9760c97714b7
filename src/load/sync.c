/* The mode sync: finding the target's rows that a snapshot lacks. */
#include "postgres.h"

#include "catalog/live_rows.h"
#include "load/history.h"
#include "load/removal.h"
#include "load/sync.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/text.h"

struct Sync
{
	ChangeListener listener;
	const Load *load;
	Spool *present;
	Spool *candidates;
	bool has_candidates; /* no row with another key is missing */
};

static void
hear(ChangeListener *listener, const RowChange *change)
{
	if (change->kind == CHANGE_INSERT)
		sync_note((Sync *) listener, change->new);
}

/* A row whose stored key is unknown would be taken for a missing one. */
static void
miss(ChangeListener *listener, int64 count pg_attribute_unused())
{
	const Binding *binding = ((Sync *) listener)->load->binding;

	if (list_difference_int(binding->key, binding->supplied) != NIL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("%s does not show the keys that it gives new rows, so it cannot be synced",
		               binding->source->target->relation));
}

Sync *
sync_create(const Load *load)
{
	Sync *sync = palloc(sizeof(Sync));

	*sync = (Sync){{hear, miss},
	               load,
	               removal_spool(load->binding, "winnow_present"),
	               removal_spool(load->binding, "winnow_candidates"),
	               false};
	return sync;
}

void
sync_require_key(const Sync *sync, const Binding *binding)
{
	const Binding *first = sync->load->binding;

	if (!equal(binding->key, first->key))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("sources \"%s\" and \"%s\" are one snapshot, but supply different keys",
		               first->source->scope, binding->source->scope),
		        errhint("Name the target's key with key => ARRAY[...]."));
}

void
sync_free(Sync *sync)
{
	spool_free(sync->present);
	spool_free(sync->candidates);
}

void
sync_note(Sync *sync, RowImage row)
{
	removal_put(sync->present, sync->load, row, 0);
}

void
sync_add_candidate(TupleTableSlot *row, void *arg)
{
	const Sync *sync = arg;

	removal_put(sync->candidates, sync->load, (RowImage){row->tts_values, row->tts_isnull}, 0);
}

void
sync_keep_to_candidates(Sync *sync)
{
	sync->has_candidates = true;
}

ChangeListener *
sync_listener(Sync *sync)
{
	return &sync->listener;
}

/* A row with a null in its key cannot be named, so it is never missing. */
static Spool *
find_missing(const Sync *sync, const Binding *binding)
{
	const Target *target = binding->source->target;
	const List *key = clause_columns("t", binding->columns, binding->key);
	const char *same = removal_same_key(binding, "t", "r");
	const char *rows = psprintf("%s AS t WHERE %s", target->relation, target_live_row(target));

	if (sync->has_candidates)
		rows = psprintf(
			"(SELECT %s FROM winnow_candidates) AS t (%s) WHERE true",
			identifiers_join(list_truncate(desc_names(sync->candidates->desc), list_length(key))),
			strings_join(clause_columns(NULL, binding->columns, binding->key), ", "));
	return sql_spool(
		"winnow_found",
		psprintf(
			"SELECT %s FROM %s AND NOT %s AND NOT EXISTS (SELECT FROM winnow_present AS r WHERE %s)",
			strings_join(key, ", "), rows, binding->nulls_match ? "false" : clause_any_null(key),
			same),
		list_make2(sync->present, sync->candidates));
}

Spool *
sync_missing(const Sync *sync, const Load *load, Datum time)
{
	const Binding *binding = load->binding;
	Spool *missing = removal_spool(binding, "winnow_removed");
	Spool *found = find_missing(sync, binding);
	Datum *values = palloc0(sizeof(Datum) * binding->columns->natts);
	bool *nulls = palloc0(sizeof(bool) * binding->columns->natts);

	if (load->history != NULL)
		values[load->history->start] = time;
	while (spool_next(found) != NULL)
	{
		for (int i = 0; i < list_length(binding->key); i++)
		{
			values[list_nth_int(binding->key, i)] = found->slot->tts_values[i];
			nulls[list_nth_int(binding->key, i)] = found->slot->tts_isnull[i];
		}
		removal_put(missing, load, (RowImage){values, nulls}, 0);
	}
	spool_free(found);
	return missing;
}

int64
sync_count_live(const Sync *sync)
{
	const Target *target = sync->load->binding->source->target;

	return sql_int(sql_run(psprintf("SELECT pg_catalog.count(*) FROM %s AS t WHERE %s",
	                                target->relation, target_live_row(target)),
	                       NULL),
	               0, "count");
}
