/* After the load: leading the merged rows' keys to their survivors, and recording the pairs. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "ledger/matches.h"
#include "pg/snapshot.h"
#include "pipeline/match/fill.h"
#include "pipeline/match/links.h"
#include "pipeline/match/settle.h"

typedef struct Settling
{
	const Matching *matching;
	Spool **entries; /* for each part */
} Settling;

static void
note_home(Part *part, int64 row, const text *home)
{
	spool_put(part->matching->survivors,
	          (Datum[]){Int64GetDatum(row_id(part, row)), PointerGetDatum(home)},
	          (bool[]){false, false});
	rowset_remove(part->survivors, row);
}

static void
hear(ChangeListener *listener, const RowChange *change)
{
	Part *part = (Part *) listener;
	const text *home = change->kind == CHANGE_INSERT && rowset_has(part->survivors, change->row)
	                       ? matching_home(part->matching, change->new)
	                       : NULL;

	if (home != NULL)
		note_home(part, change->row, home);
}

static void
miss(ChangeListener *listener, int64 count)
{
}

void
survivors_listen(Part *part)
{
	part->listener = (ChangeListener){hear, miss};
	if (part->survivors->count > 0)
		part->load->listeners = lappend(part->load->listeners, &part->listener);
}

/* The key map has the key of a row that was not heard, or else the row has it itself. */
static const text *
unheard_home(const Part *part, KeyLookup *lookup, RowImage typed)
{
	const Matching *matching = part->matching;
	const text *name = part_row_name(part, typed);
	KeyEntry found;

	key_lookup_find(lookup, 1, &name, &found);
	if (part->checks->source_keys != NULL && key_has_row(found.state))
		return found.target_key;
	if (matching->is_keyless || key_has_null(matching->key, typed.nulls))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("%s does not tell which key it gave a row that others are merged into",
		           matching->target->relation),
			errhint("Give source \"%s\" a key, and the table a primary key.", part->source->scope));
	return key_text_write(matching->key_text, typed.values, typed.nulls);
}

static void
find_unheard(Part *part)
{
	KeyLookup *lookup = key_lookup_create(part->source->target->name, part->source->name,
	                                      (Size) maintenance_work_mem * 1024);
	MemoryContext caller = MemoryContextSwitchTo(part->checks->scratch);
	const TupleTableSlot *row;

	for (spool_rewind(part->load->rows); (row = spool_next(part->load->rows)) != NULL;
	     MemoryContextReset(part->checks->scratch))
		if (rowset_has(part->survivors, typed_row_number(row)) &&
		    !part_rejects(part, typed_row_number(row)))
			note_home(part, typed_row_number(row),
			          unheard_home(part, lookup, (RowImage){row->tts_values, row->tts_isnull}));
	MemoryContextSwitchTo(caller);
	key_lookup_free(lookup);
}

static void
reject_with_survivor(const Matching *matching, const TupleTableSlot *merge)
{
	int64 survivor = slot_int(merge, MERGE_SURVIVOR);

	matching_reject(matching, slot_int(merge, MERGE_ID),
	                text_to_cstring(slot_text(merge, MERGE_MATCH)),
	                psprintf("this row is to be merged into row " INT64_FORMAT
	                         " of source \"%s\", which was rejected",
	                         row_of_id(survivor), part_of_id(matching, survivor)->source->scope));
}

/*
 * Without a source key, rows with the same key of their own cannot be told apart, so the key map
 * must not say that this key was merged.
 */
static bool
needs_entry(const Matching *matching, const TupleTableSlot *merge)
{
	const Part *part = part_of_id(matching, slot_int(merge, MERGE_ID));
	const text *name = slot_text(merge, MERGE_NAME);
	const text *survivor = slot_text(merge, MERGE_SURVIVOR_NAME);

	if (matching->is_keyless || name == NULL || VARSIZE_ANY_EXHDR(name) > SOURCE_KEY_BYTES)
		return false;
	if (part->checks->source_keys != NULL)
		return true;
	return !rowset_has(part->placed, row_of_id(slot_int(merge, MERGE_ID))) &&
	       !(survivor != NULL && part_of_id(matching, slot_int(merge, MERGE_SURVIVOR)) == part &&
	         strcmp(text_to_cstring(name), text_to_cstring(survivor)) == 0);
}

/* A row with no key is shown by its number. */
static Datum
shown_name(const TupleTableSlot *merge, MergeColumn name, MergeColumn id)
{
	return merge->tts_isnull[name]
	           ? CStringGetTextDatum(psprintf("row " INT64_FORMAT, row_of_id(slot_int(merge, id))))
	           : merge->tts_values[name];
}

/*
 * Takes a merge with its home, and then the source and the key that a stored row was loaded from.
 */
static void
keep_pair(const Matching *matching, const TupleTableSlot *merge)
{
	const Part *part = part_of_id(matching, slot_int(merge, MERGE_ID));
	bool is_stored = merge->tts_isnull[MERGE_SURVIVOR];
	bool is_foreign = is_stored && merge->tts_isnull[MERGE_COLUMNS];
	Datum source = merge->tts_values[MERGE_COLUMNS];
	Datum key = merge->tts_values[is_foreign ? MERGE_HOME : MERGE_COLUMNS + 1];

	if (!is_stored)
	{
		source = CStringGetTextDatum(
			part_of_id(matching, slot_int(merge, MERGE_SURVIVOR))->source->name);
		key = shown_name(merge, MERGE_SURVIVOR_NAME, MERGE_SURVIVOR);
	}
	spool_put(part->pairs,
	          (Datum[]){merge->tts_values[MERGE_MATCH], shown_name(merge, MERGE_NAME, MERGE_ID),
	                    source, key},
	          (bool[]){false, false, is_foreign, false});
}

static void
settle_merge(TupleTableSlot *merge, void *arg)
{
	const Settling *settling = arg;
	const Matching *matching = settling->matching;
	const Part *part = part_of_id(matching, slot_int(merge, MERGE_ID));
	bool stands;

	if (merge->tts_isnull[MERGE_HOME])
		reject_with_survivor(matching, merge);
	stands = !part_rejects(part, row_of_id(slot_int(merge, MERGE_ID)));
	if (stands)
		keep_pair(matching, merge);
	if (stands ? needs_entry(matching, merge) : part->checks->source_keys != NULL)
		key_entries_put(settling->entries[part->index], slot_text(merge, MERGE_NAME),
		                stands ? slot_text(merge, MERGE_HOME) : NULL,
		                stands ? KEY_MERGED : KEY_REJECTED);
}

/* The merges of earlier runs have their entries, and were listed then. */
static void
record_merges(const Matching *matching)
{
	Settling settling = {matching, palloc(sizeof(Spool *) * list_length(matching->parts))};
	Spool *homes =
		sql_spool("winnow_homes",
	              "SELECT _home FROM winnow_merges WHERE _home IS NOT NULL AND _match IS NOT NULL",
	              list_make1(matching->merges));
	Spool *origins = homes_origins(matching->target->name, homes);
	ListCell *cell;

	for (int i = 0; i < list_length(matching->parts); i++)
		settling.entries[i] = key_entries_create();
	matching_each(
		matching,
		psprintf(
			"SELECT _id, _name, _match, _survivor, _survivor_name, coalesce(m._home, s._home), o.source, o.source_key "
			"FROM winnow_merges AS m LEFT JOIN winnow_survivors AS s USING (_survivor) "
			"LEFT JOIN %s AS o ON o.target_key = m._home COLLATE \"C\" WHERE _match IS NOT NULL ORDER BY _id",
			origins->name),
		list_make3(matching->merges, matching->survivors, origins), settle_merge, &settling);
	foreach (cell, matching->parts)
	{
		const Part *part = lfirst(cell);

		if (settling.entries[part->index]->count > 0)
			merging_note(matching->target->name);
		key_map_write(matching->target->name, part->source->name, settling.entries[part->index],
		              matching->run_id);
		spool_free(settling.entries[part->index]);
	}
	spool_free(origins);
	spool_free(homes);
}

void
merges_settle(Matching *matching)
{
	ListCell *cell;

	foreach (cell, matching->parts)
		if (((const Part *) lfirst(cell))->survivors->count > 0)
			find_unheard(lfirst(cell));
	gifts_give(matching);
	record_merges(matching);
	if (matching->links->count == 0)
		return;
	snapshot_refresh();
	links_resolve(matching);
	gifts_give(matching);
}
