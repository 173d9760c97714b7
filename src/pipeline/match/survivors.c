/* Before the load: choosing each cluster's survivor, filling it, and taking the others out. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "check/set_rewrite.h"
#include "check/set_unique.h"
#include "pipeline/match/fill.h"
#include "pipeline/match/links.h"
#include "pipeline/match/survivors.h"

/* A value that is filled after the load may be refused, so this many rows stand by to give it. */
#define MAX_OFFERS 100

/* The cluster that is being read. */
typedef struct Cluster
{
	Matching *matching;
	int width;
	int64 number;
	Part *part; /* of the survivor, if that is a new row; else NULL */
	int64 survivor;
	text *name;
	uint8 *offers; /* for each live column; MAX_OFFERS once it has a value */
	List **gives;  /* for each part, the places among those that its rows can fill */
	List **takes;  /* and those that can be filled before the load */
} Cluster;

/* A part's deferred rows, as they are written anew. */
typedef struct Rewriting
{
	Part *part;
	Spool *gifts; /* for its survivors, in their order; its slot is at the next */
} Rewriting;

/* Keys say which row it is, and so are never filled. */
static void
find_fillable(const Part *part, List **gives, List **takes)
{
	const Matching *matching = part->matching;
	const Binding *binding = part->checks->binding;
	ListCell *cell;

	foreach (cell, matching->live)
	{
		int column = lfirst_int(cell);

		if (!list_member_int(binding->supplied, column) ||
		    (!matching->is_keyless && list_member_int(matching->key, column)) ||
		    TupleDescAttr(matching->columns, column)->attidentity != '\0')
			continue;
		*gives = lappend_int(*gives, foreach_current_index(cell));
		if (!list_member_int(matching->filled_late, column) &&
		    part_pending_position(part, column) < 0)
			*takes = lappend_int(*takes, foreach_current_index(cell));
	}
}

static void
begin_cluster(Cluster *cluster, const TupleTableSlot *member)
{
	int width = cluster->width;

	cluster->number = slot_int(member, width + MEMBER_CLUSTER);
	cluster->part = NULL;
	memset(cluster->offers, 0, width);
	if (!member->tts_isnull[width + MEMBER_HOME])
		return;
	cluster->survivor = slot_int(member, width + MEMBER_ID);
	cluster->part = part_of_id(cluster->matching, cluster->survivor);
	rowset_add(cluster->part->survivors, row_of_id(cluster->survivor));
	if (cluster->name != NULL)
		pfree(cluster->name);
	cluster->name = member->tts_isnull[width + MEMBER_NAME]
	                    ? NULL
	                    : DatumGetTextPCopy(member->tts_values[width + MEMBER_NAME]);
	for (int i = 0; i < width; i++)
		cluster->offers[i] = member->tts_isnull[i] ? 0 : MAX_OFFERS;
}

/* Takes a member's values that the survivor may need: those for before the load, or the others. */
static void
take_gift(const Cluster *cluster, const TupleTableSlot *member, bool is_given)
{
	const Matching *matching = cluster->matching;
	int width = cluster->width;
	int64 id = slot_int(member, width + MEMBER_ID);
	Datum *values = matching->gifts->slot->tts_values;
	bool *nulls = memset(matching->gifts->slot->tts_isnull, true, width);
	bool has_any = false;
	ListCell *cell;

	foreach (cell, cluster->gives[part_of_id(matching, id)->index])
	{
		int i = lfirst_int(cell);

		if (cluster->offers[i] == MAX_OFFERS || member->tts_isnull[i] ||
		    is_given !=
		        (cluster->part != NULL && list_member_int(cluster->takes[cluster->part->index], i)))
			continue;
		values[i] = member->tts_values[i];
		nulls[i] = false;
		cluster->offers[i] = is_given ? MAX_OFFERS : cluster->offers[i] + 1;
		has_any = true;
	}
	if (has_any)
		gift_put(matching, id, cluster->part ? cluster->survivor : 0,
		         slot_text(member, width + MEMBER_HOME), is_given);
}

static const char *
match_name(const Cluster *cluster, const TupleTableSlot *member)
{
	int match = (int) slot_int(member, cluster->width + MEMBER_MATCH);

	return match < 0 ? NULL
	                 : ((const MatchDef *) list_nth(cluster->matching->matches, match))->name;
}

static void
merge_member(const Cluster *cluster, const TupleTableSlot *member)
{
	const Matching *matching = cluster->matching;
	int width = cluster->width;
	int64 id = slot_int(member, width + MEMBER_ID);
	const char *match = match_name(cluster, member);
	const text *name = slot_text(member, width + MEMBER_NAME);
	bool is_stored = cluster->part == NULL;

	rowset_add(part_of_id(matching, id)->merged, row_of_id(id));
	spool_put(matching->merges,
	          (Datum[]){Int64GetDatum(id), PointerGetDatum(name),
	                    match ? CStringGetTextDatum(match) : 0, Int64GetDatum(cluster->survivor),
	                    PointerGetDatum(cluster->name), member->tts_values[width + MEMBER_HOME]},
	          (bool[]){false, name == NULL, match == NULL, is_stored,
	                   is_stored || cluster->name == NULL, !is_stored});
	take_gift(cluster, member, true);
	take_gift(cluster, member, false);
}

static void
reject_member(const Cluster *cluster, const TupleTableSlot *member)
{
	const char *first = text_to_cstring(slot_text(member, cluster->width + MEMBER_HOME));
	const char *second = text_to_cstring(slot_text(member, cluster->width + MEMBER_RIVAL));
	bool swaps = strcmp(first, second) > 0;

	matching_reject(
		cluster->matching, slot_int(member, cluster->width + MEMBER_ID),
		match_name(cluster, member),
		psprintf(
			"this row matches two rows of %s, with the %s %s and %s, and those are never merged; "
			"fix it, or use winnow.keep_apart",
			get_rel_name(cluster->matching->relid),
			cluster->matching->is_keyless ? "values" : "keys", swaps ? second : first,
			swaps ? first : second));
}

static void
read_clusters(Matching *matching, Spool *members)
{
	int width = list_length(matching->live);
	Size size = sizeof(List *) * list_length(matching->parts);
	Cluster cluster = {matching, width, .offers = palloc(width), .gives = palloc0(size),
	                   .takes = palloc0(size)};
	MemoryContext scratch = ((Part *) linitial(matching->parts))->checks->scratch;
	const TupleTableSlot *member;

	for (int i = 0; i < list_length(matching->parts); i++)
		find_fillable(list_nth(matching->parts, i), &cluster.gives[i], &cluster.takes[i]);
	while ((member = spool_next(members)) != NULL)
	{
		MemoryContext caller;

		if (slot_int(member, width + MEMBER_CLUSTER) != cluster.number)
			begin_cluster(&cluster, member);
		caller = MemoryContextSwitchTo(scratch);
		if (!member->tts_isnull[width + MEMBER_RIVAL])
			reject_member(&cluster, member);
		else if (cluster.part == NULL || slot_int(member, width + MEMBER_ID) != cluster.survivor)
			merge_member(&cluster, member);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
}

/* Gives a row the next gift, which then lasts as long as the current memory context. */
static void
apply_gift(const Rewriting *rewriting, TupleTableSlot *row)
{
	const Matching *matching = rewriting->part->matching;
	const TupleTableSlot *gift = rewriting->gifts->slot;
	ListCell *cell;

	foreach (cell, matching->live)
	{
		Form_pg_attribute attr = TupleDescAttr(matching->columns, lfirst_int(cell));
		int i = foreach_current_index(cell);

		if (gift->tts_isnull[i])
			continue;
		row->tts_values[lfirst_int(cell)] =
			datumCopy(gift->tts_values[i], attr->attbyval, attr->attlen);
		row->tts_isnull[lfirst_int(cell)] = false;
	}
	spool_next(rewriting->gifts);
}

/* The key sets learn only of the values that are new to a row, lest it seem to repeat itself. */
static void
fill_survivor(const Rewriting *rewriting, TupleTableSlot *row)
{
	const Part *part = rewriting->part;
	const TupleTableSlot *gift = rewriting->gifts->slot;
	int survivor = list_length(part->matching->live) + GIFT_SURVIVOR;
	int64 id = row_id(part, typed_row_number(row));
	bool *was_null;
	ListCell *cell;

	if (TTS_EMPTY(gift) || slot_int(gift, survivor) != id)
		return;
	was_null = memcpy(palloc(row->tts_nvalid), row->tts_isnull, row->tts_nvalid);
	while (!TTS_EMPTY(gift) && slot_int(gift, survivor) == id)
		apply_gift(rewriting, row);
	foreach (cell, part->checks->uniques)
	{
		const UniqueKey *key = lfirst(cell);

		if (key->set != NULL && key_has_null(key->values, was_null) &&
		    set_unique_covers(key, row->tts_values, row->tts_isnull))
			key_set_probe(key->set, set_unique_hash(key, row->tts_values, row->tts_isnull), true);
	}
}

static void
rewrite_part(Part *part)
{
	const Matching *matching = part->matching;
	Spool *rows = part->load->rows;
	Spool *before = spool_create("winnow_before", rows->desc);
	Rewriting rewriting = {
		part,
		sql_spool(
			"winnow_given",
			psprintf(
				"SELECT * FROM winnow_gifts WHERE _is_given AND _survivor >> %d = %d ORDER BY _survivor",
				ROW_ID_BITS, part->index),
			list_make1(matching->gifts))};
	MemoryContext caller = MemoryContextSwitchTo(part->checks->scratch);
	TupleTableSlot *row;

	spool_next(rewriting.gifts);
	for (spool_move(rows, before); (row = spool_next(before)) != NULL;
	     MemoryContextReset(part->checks->scratch))
	{
		fill_survivor(&rewriting, row);
		if (!rowset_has(part->merged, typed_row_number(row)))
			spool_put(rows, row->tts_values, row->tts_isnull);
	}
	MemoryContextSwitchTo(caller);
	spool_free(rewriting.gifts);
	spool_free(before);
}

void
survivors_choose(Matching *matching, Spool *members)
{
	ListCell *cell;

	read_clusters(matching, members);
	spool_free(members);
	foreach (cell, matching->parts)
	{
		Part *part = lfirst(cell);

		links_redirect(part);
		if (part->merged->count > 0 || part->survivors->count > 0)
			rewrite_part(part);
	}
}
