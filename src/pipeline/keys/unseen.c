/* Finding what a procedure or a trigger did to a table, beyond what our statements reported. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "catalog/binding.h"
#include "exec/row_diff.h"
#include "ledger/key_hashes.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/table.h"
#include "pg/text.h"
#include "pipeline/keys/unseen.h"

/* Each identity, with how many more rows have it than had it. */
#define WITH_NET                                                                                   \
	"WITH net AS (SELECT identity, is_unkeyed, sum(n) AS n FROM winnow_net GROUP BY 1, 2) "

/* The hash of no pushed row. */
#define NO_ROW "'00000000-0000-0000-0000-000000000000'"

/* A row that was heard of is put on the other side, where it cancels the one that is found. */
struct Watch
{
	ChangeListener listener;
	const Target *target;
	Snapshot start;
	RowCounter counter;
	RowCounts heard;
	bool missed;
	int *positions; /* of the spools' columns among the table's */
	Spool *gone;
	Spool *come;
};

static void
put_row(const Watch *watch, Spool *side, RowImage row)
{
	if (row.values == NULL)
		return;
	for (int i = 0; i < side->desc->natts; i++)
	{
		side->slot->tts_values[i] = row.values[watch->positions[i]];
		side->slot->tts_isnull[i] = row.nulls[watch->positions[i]];
	}
	spool_put(side, side->slot->tts_values, side->slot->tts_isnull);
}

static void
hear(ChangeListener *listener, const RowChange *change)
{
	Watch *watch = (Watch *) listener;

	watch->heard.inserted += change->kind == CHANGE_INSERT;
	watch->heard.updated += change->kind == CHANGE_UPDATE;
	watch->heard.deleted += change->kind == CHANGE_DELETE;
	put_row(watch, watch->gone, change->new);
	put_row(watch, watch->come, change->old);
}

static void
miss(ChangeListener *listener, int64 count)
{
	((Watch *) listener)->missed = true;
}

Watch *
watch_begin(const Target *target, Oid relid)
{
	TupleDesc columns = relation_columns(relid);
	Watch *watch;

	if (!table_has_versions(relid))
		return NULL;
	watch = palloc(sizeof(Watch));
	*watch = (Watch){{hear, miss},
	                 target,
	                 snapshot_take(),
	                 row_counter_start(relid),
	                 {0},
	                 false,
	                 palloc(sizeof(int) * columns->natts),
	                 spool_create("winnow_gone", columns),
	                 spool_create("winnow_come", columns)};
	for (int i = 0; i < columns->natts; i++)
		watch->positions[i] = get_attnum(relid, desc_name(columns, i)) - 1;
	return watch;
}

ChangeListener *
watch_listener(Watch *watch)
{
	return &watch->listener;
}

/* An update that moves a row to another partition counts as a delete and an insert. */
static bool
has_unseen_updates(const Watch *watch)
{
	RowCounts counts = row_counter_read(&watch->counter);

	if (row_counter_lost_part(&watch->counter) ||
	    !desc_matches(watch->gone->desc, relation_columns(watch->counter.relid)))
		return false;
	return counts.updated > watch->heard.updated ||
	       (get_rel_relkind(watch->counter.relid) == RELKIND_PARTITIONED_TABLE &&
	        counts.deleted > watch->heard.deleted && counts.inserted > watch->heard.inserted);
}

/* As a source sees them: each form of a row that has come or gone unseen, and how many. */
static Spool *
spool_net(const Watch *watch, const Binding *binding)
{
	return sql_spool(
		"winnow_net",
		psprintf(
			"SELECT %s AS identity, %s AS is_unkeyed, %s AS rest, pg_catalog.sum(winnow_n) AS n FROM ("
			"SELECT *, -1 AS winnow_n FROM winnow_gone UNION ALL SELECT *, 1 FROM winnow_come) AS t "
			"GROUP BY 1, 2, 3 HAVING pg_catalog.sum(winnow_n) OPERATOR(pg_catalog.<>) 0",
			binding_identity(binding, binding->columns, "t"),
			binding_lacks_key(binding, binding->columns, "t"),
			clause_digest(clause_columns("t", binding->columns,
	                                     list_difference_int(binding->supplied, binding->key)))),
		list_make2(watch->gone, watch->come));
}

/* A row that brings one of the new identities is not the one that has it. */
static void
reserve_new(const char *target, KeyKind kind, Spool *net)
{
	key_map_delete("map_id = $1 AND pushed IS NULL AND source_key = " NO_ROW
	               " AND stored IN (" WITH_NET "SELECT identity FROM net WHERE n < 0)",
	               ARGS(key_hashes_find(target, kind)), list_make1(net));
	key_hashes_write(target, kind,
	                 WITH_NET "SELECT " NO_ROW
	                          ", NULL, NULL, identity FROM net, generate_series(1, n) "
	                          "WHERE is_unkeyed = $1 AND EXISTS (SELECT FROM net WHERE n < 0)",
	                 ARGS(arg_bool(kind == KEYS_UNKEYED)), list_make1(net));
}

/* If no identity is new, those that have gone were deleted, and may load again. */
static void
remember(const Watch *watch, const Binding *binding)
{
	const char *target = watch->target->name;
	Spool *net = spool_net(watch, binding);

	key_hashes_write(
		target, KEYS_LOST,
		WITH_NET
		"SELECT identity, NULL, NULL, NULL FROM net WHERE n < 0 AND EXISTS (SELECT FROM net WHERE n > 0)",
		NULL, list_make1(net));
	if (!watch->missed)
	{
		reserve_new(target, KEYS_REKEYED, net);
		reserve_new(target, KEYS_UNKEYED, net);
	}
	key_hashes_write(
		target, KEYS_ALTERED,
		"SELECT identity, NULL, coalesce(k.pushed, was.rest), new.rest FROM winnow_net AS was "
		"JOIN winnow_net AS new USING (identity) LEFT JOIN winnow._key AS k "
		"ON " KEY_IS_UNDER("identity") " AND k.stored = was.rest "
									   "WHERE was.n < 0 AND new.n > 0 AND NOT was.is_unkeyed",
		ARGS(key_hashes_find(target, KEYS_ALTERED)), list_make1(net));
	spool_free(net);
}

void
watch_end(Watch *watch)
{
	List *bindings = has_unseen_updates(watch) ? target_key_bindings(watch->target) : NIL;
	ListCell *cell;

	if (bindings != NIL)
		table_diff(watch->counter.relid, watch->start, watch->gone, watch->come);
	foreach (cell, bindings)
		remember(watch, lfirst(cell));
	spool_free(watch->come);
	spool_free(watch->gone);
	UnregisterSnapshot(watch->start);
}
