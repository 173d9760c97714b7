/* Deciding, a chunk at a time, which rows can go direct. load/README.md has a worked example. */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "catalog/target_options.h"
#include "check/parent_probe.h"
#include "check/set_match.h"
#include "check/set_unique.h"
#include "exec/index_probe.h"
#include "exec/row_places.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pipeline/router.h"

/* A unique key, and what it makes of the rows of the current chunk. */
typedef struct RoutedKey
{
	UniqueKey *key;
	IndexProbe *probe; /* if the table had rows */
	bool checks_rows[CHUNK_ROWS];
	uint64 hashes[CHUNK_ROWS];
} RoutedKey;

struct Router
{
	SetChecks *checks;
	List *keys; /* of RoutedKey; the one by which rows are matched is first */
	List *parents;
	List *removal; /* on_remove, as TargetEntry */
	bool order_shows;
	bool defers_all;
	bool defers_new;   /* as the table's triggers may refuse them */
	RowPlaces *places; /* once the rows have turned out to come in another order than the table's */
};

/* A function for the table's rows that on_remove has not marked. */
typedef struct Visitor
{
	const Router *router;
	SqlRowFunction function;
	void *arg;
} Visitor;

/* Has the target a default, such as a serial number, that shows the order in which rows load? */
static bool
order_shows(const Binding *binding)
{
	Relation table = table_open(binding->relid, NoLock);
	bool shows = false;
	ListCell *cell;

	foreach (cell, list_difference_int(desc_all(binding->columns), binding->supplied))
		shows =
			shows || contain_volatile_functions(build_column_default(table, lfirst_int(cell) + 1));
	table_close(table, NoLock);
	return shows;
}

static bool
is_held_against_table(const UniqueKey *key)
{
	return key->is_match_key || key->in_table != NIL;
}

/* With history a key is not unique, but any index on it can show that a row is unchanged. */
static Oid
index_to_probe(const SetChecks *checks, const UniqueKey *key)
{
	const Binding *binding = checks->binding;

	if (key->is_match_key && binding->source->target->history != NIL)
		return equal(key->values, binding->key) ? index_beginning_with(binding->relid, binding->key)
		                                        : InvalidOid;
	return OidIsValid(key->index) && index_can_be_probed(key->index) ? key->index : InvalidOid;
}

static const char *
why_key_defers(const SetChecks *checks, const UniqueKey *key, bool is_empty)
{
	if (key->hashers == NULL)
		return psprintf("the values of \"%s\" have no hash", key->label.name);
	if (key->label.severity != SEVERITY_ERROR && order_shows(checks->binding))
		return psprintf("the duplicates that \"%s\" allows must load in order", key->label.name);
	if (is_empty || !is_held_against_table(key))
		return NULL;
	if (!OidIsValid(index_to_probe(checks, key)))
		return psprintf("\"%s\" needs a join with the table's rows", key->label.name);
	if (key->is_match_key && set_remembers_rows(checks->binding->source->target))
		return "a trigger or a rule has changed rows that were loaded before";
	return NULL;
}

const char *
router_why_not_direct(const SetChecks *checks, bool is_empty)
{
	const char *why = NULL;
	ListCell *cell;

	if (checks->together != NIL)
		return "the target has reject_together";
	if (checks->left_to_table != NULL)
		return psprintf("only the table can check %s", checks->left_to_table);
	foreach (cell, checks->references)
		if (!((const Reference *) lfirst(cell))->is_probed)
			return psprintf("\"%s\" needs a join with its parents",
			                ((const Reference *) lfirst(cell))->label.name);
	foreach (cell, checks->uniques)
		why = why ? why : why_key_defers(checks, lfirst(cell), is_empty);
	return why;
}

static IndexProbe *
open_probe(const SetChecks *checks, const UniqueKey *key)
{
	const Binding *binding = checks->binding;
	const List *history = key->is_match_key ? binding->source->target->history : NIL;
	Oid index = index_to_probe(checks, key);

	if (!OidIsValid(index))
		return NULL;
	return index_probe_open(index, list_length(key->is_match_key ? binding->key : key->values),
	                        history ? desc_find(binding->columns, lsecond(history)) : -1);
}

static RoutedKey *
begin_key(const SetChecks *checks, UniqueKey *key, double expected_rows)
{
	RoutedKey *routed = palloc0(sizeof(RoutedKey));

	routed->key = key;
	if (key->hashers != NULL && key->set == NULL)
		key->set =
			key_set_create(checks->typed, key->values, expected_rows,
		                   (Size) maintenance_work_mem * 1024 / list_length(checks->uniques));
	if (checks->is_direct)
		key->found = rowset_create();
	if (checks->is_direct && !checks->was_empty && is_held_against_table(key))
		routed->probe = open_probe(checks, key);
	return routed;
}

Router *
router_begin(SetChecks *checks, LoadStrategy strategy, double expected_rows)
{
	bool is_direct = strategy.why_deferred == NULL || strategy.settles_unchanged;
	const Target *target = checks->binding->source->target;
	Router *router = palloc(sizeof(Router));
	ListCell *cell;

	*router = (Router){checks,
	                   NIL,
	                   NIL,
	                   target->on_remove ? target_removal_values(target) : NIL,
	                   is_direct && order_shows(checks->binding),
	                   !is_direct,
	                   strategy.settles_unchanged,
	                   NULL};
	checks->is_direct = is_direct;
	checks->was_empty = is_direct && checks->uniques != NIL && target->history == NIL &&
	                    table_is_empty(checks->binding->relid);
	foreach (cell, checks->uniques)
		router->keys = lappend(router->keys, begin_key(checks, lfirst(cell), expected_rows));
	foreach (cell, checks->references)
		if (((const Reference *) lfirst(cell))->is_probed)
			router->parents = lappend(router->parents, parent_probe_create(checks, lfirst(cell)));
	return router;
}

static inline bool
is_rejected(const Router *router, const Chunk *typed, int row)
{
	return rowset_has(router->checks->fates->rejected, chunk_row_number(typed, row));
}

/*
 * All hashes come first, as each probe is a miss in the processor's caches unless it is prefetched.
 */
static void
hash_keys(SetChecks *checks, RoutedKey *routed, const Chunk *typed)
{
	UniqueKey *key = routed->key;

	for (int row = 0; row < typed->nrows; row++)
	{
		const Datum *values = chunk_values(typed, row);
		const bool *nulls = chunk_nulls(typed, row);

		key->saw_null = key->saw_null || key_has_null(key->values, nulls);
		routed->checks_rows[row] = key->set != NULL && set_unique_covers(key, values, nulls);
		if (!routed->checks_rows[row])
			continue;
		routed->hashes[row] = set_unique_hash(key, values, nulls);
		key_set_prefetch(key->set, routed->hashes[row]);
	}
	checks->saw_null_key = checks->saw_null_key || (key->is_match_key && key->saw_null);
}

/* Defers the rows that may repeat an earlier one. A rejected row leaves its values to the next. */
static void
defer_repeats(Router *router, const RoutedKey *routed, const Chunk *typed, bool *deferred)
{
	KeySet *set = routed->key->set;

	for (int row = 0; row < typed->nrows; row++)
		if (routed->checks_rows[row] &&
		    key_set_probe(set, routed->hashes[row], !is_rejected(router, typed, row)))
			deferred[row] = true;

	/* A new row that a Bloom filter takes for a repeat would load after the others. */
	if (router->order_shows && !key_set_is_exact(set))
		router->defers_all = true;
}

/* Are a stored row's values those of a typed row, byte for byte? The set checks are less strict. */
static bool
is_identical(const Binding *binding, TupleTableSlot *stored, RowImage typed)
{
	ListCell *cell;

	slot_getallattrs(stored);
	foreach (cell, binding->supplied)
	{
		int column = lfirst_int(cell);
		Form_pg_attribute attr = TupleDescAttr(binding->columns, column);

		if (stored->tts_isnull[column] != typed.nulls[column] ||
		    (!typed.nulls[column] &&
		     !datum_image_eq(stored->tts_values[column], typed.values[column], attr->attbyval,
		                     attr->attlen)))
			return false;
	}
	return true;
}

/* Has a stored row, whose values have been read, those of on_remove? */
static bool
is_removed(const Router *router, const TupleTableSlot *stored)
{
	ListCell *cell;

	foreach (cell, router->removal)
	{
		int column = lfirst_node(TargetEntry, cell)->resno - 1;
		const Const *value = castNode(Const, lfirst_node(TargetEntry, cell)->expr);

		if (stored->tts_isnull[column] != value->constisnull ||
		    (!value->constisnull && !datum_image_eq(stored->tts_values[column], value->constvalue,
		                                            value->constbyval, value->constlen)))
			return false;
	}
	return router->removal != NIL;
}

/*
 * Looks a row up by each key, and says whether to defer it. One with a null may need a join, and
 * with history only an unchanged one is settled.
 */
static bool
look_up(const Router *router, const Chunk *typed, int row, bool is_deferred)
{
	const SetChecks *checks = router->checks;
	RowImage image = chunk_image(typed, row);
	bool has_history = checks->binding->source->target->history != NIL;
	ListCell *cell;

	foreach (cell, router->keys)
	{
		const RoutedKey *routed = lfirst(cell);
		const UniqueKey *key = routed->key;
		bool is_generated = key->is_match_key && checks->binding->key_is_generated;
		const List *values = is_generated ? checks->binding->key : key->values;
		TupleTableSlot *stored = NULL;

		if (!is_held_against_table(key) || !(routed->checks_rows[row] || key->is_match_key) ||
		    (is_generated && key_has_null(values, image.nulls)))
			continue;
		if (routed->probe != NULL && !key_has_null(values, image.nulls) &&
		    (stored = index_probe_find(routed->probe, image.values, values)) == NULL &&
		    !(key->is_match_key && has_history))
			continue;
		if (stored != NULL && key->is_match_key && !is_deferred &&
		    is_identical(checks->binding, stored, image) && !is_removed(router, stored))
		{
			index_probe_mark(routed->probe);
			rowset_add(checks->fates->unchanged, chunk_row_number(typed, row));
			return false;
		}
		rowset_add(key->found, chunk_row_number(typed, row));
		is_deferred = true;
	}
	return is_deferred;
}

static void
visit_if_live(TupleTableSlot *stored, void *arg)
{
	const Visitor *visitor = arg;

	if (!is_removed(visitor->router, stored))
		visitor->function(stored, visitor->arg);
}

static void
add_place(TupleTableSlot *stored, void *places)
{
	row_places_add(places, stored);
}

static void
hash_table_rows(Router *router, IndexProbe *probe)
{
	const Binding *binding = router->checks->binding;
	double rows = index_probe_wants_scan(probe);
	MemoryContext caller;

	if (rows == 0)
		return;
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(router));
	router->places = row_places_create(binding->columns, binding->key, binding->supplied, rows,
	                                   (Size) maintenance_work_mem * 1024);
	index_probe_each_unmarked(probe, visit_if_live, &(Visitor){router, add_place, router->places});
	MemoryContextSwitchTo(caller);
}

/* The probe of the key by which rows are matched, or NULL. */
static IndexProbe *
match_probe(const Router *router)
{
	const RoutedKey *first = router->keys ? linitial(router->keys) : NULL;

	return first != NULL && first->key->is_match_key ? first->probe : NULL;
}

/* A row that the hash table has is unchanged. Any other is left to the indexes. */
static void
look_up_chunk(Router *router, const Chunk *typed, bool *deferred)
{
	const SetChecks *checks = router->checks;
	IndexProbe *probe = match_probe(router);
	ItemPointerData places[CHUNK_ROWS] = {0};

	if (probe != NULL && router->places == NULL)
		hash_table_rows(router, probe);
	if (router->places != NULL)
		row_places_find(router->places, typed, places);
	for (int row = 0; row < typed->nrows; row++)
		if (ItemPointerIsValid(&places[row]) && !deferred[row] &&
		    !key_has_null(checks->binding->key, chunk_nulls(typed, row)))
		{
			index_probe_mark_at(probe, &places[row]);
			rowset_add(checks->fates->unchanged, chunk_row_number(typed, row));
		}
		else
			deferred[row] = look_up(router, typed, row, deferred[row]);
}

/* A deferred row may turn out to repeat one of these. */
static void
keep_keys(const Router *router, const RoutedKey *routed, const Chunk *typed, const bool *deferred)
{
	for (int row = 0; row < typed->nrows; row++)
		if (!deferred[row] && routed->checks_rows[row] && !is_rejected(router, typed, row))
			key_set_keep(routed->key->set, routed->hashes[row], typed, row);
}

void
router_route(Router *router, const Chunk *typed, bool *deferred)
{
	SetChecks *checks = router->checks;
	MemoryContext caller = MemoryContextSwitchTo(typed->memory);
	ListCell *cell;

	foreach (cell, router->parents)
		parent_probe_check(lfirst(cell), typed);
	memset(deferred, false, typed->nrows);
	foreach (cell, router->keys)
	{
		hash_keys(checks, lfirst(cell), typed);
		defer_repeats(router, lfirst(cell), typed, deferred);
	}
	if (checks->is_direct && !checks->was_empty)
		look_up_chunk(router, typed, deferred);
	for (int row = 0; router->defers_new && row < typed->nrows; row++)
		deferred[row] |= fate_is_load(checks->fates, chunk_row_number(typed, row));
	if (router->defers_all)
		memset(deferred, true, typed->nrows);
	foreach (cell, router->keys)
		keep_keys(router, lfirst(cell), typed, deferred);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(checks->scratch);
}

bool
router_each_unsettled(const Router *router, SqlRowFunction function, void *arg)
{
	IndexProbe *probe = match_probe(router);

	if (probe != NULL)
		index_probe_each_unmarked(probe, visit_if_live, &(Visitor){router, function, arg});
	return probe != NULL || router->checks->was_empty;
}

void
router_end(Router *router)
{
	ListCell *cell;

	foreach (cell, router->keys)
		if (((RoutedKey *) lfirst(cell))->probe != NULL)
			index_probe_close(((RoutedKey *) lfirst(cell))->probe);
	foreach (cell, router->parents)
		parent_probe_free(lfirst(cell));
	if (router->places != NULL)
		row_places_free(router->places);
}
