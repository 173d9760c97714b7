/* key_of within one source, where the row that it names, or the one that has it, is merged. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "check/set_rewrite.h"
#include "pg/relation.h"
#include "pipeline/match/fill.h"
#include "pipeline/match/links.h"

/* The columns of matching->links. */
enum
{
	LINK_ID,
	LINK_NAME,
	LINK_COLUMN,
	LINK_PARENT
};

static void
redirect_column(const Part *part, int column, int pending)
{
	const Matching *matching = part->matching;
	Spool *rows = part->load->rows;
	const char *joined = psprintf(
		"(SELECT r._row, r.c%1$d AS name, r.c%2$d AS parent, m._id IS NOT NULL AS is_to_merged, "
		"CASE WHEN m._survivor >> %3$d = %4$d THEN m._survivor_name END AS survivor, "
		"own._id IS NOT NULL AS is_merged FROM winnow_rows AS r "
		"LEFT JOIN winnow_merges AS m ON m._id >> %3$d = %4$d AND m._name COLLATE \"C\" = r.c%2$d "
		"LEFT JOIN winnow_merges AS own ON own._id = r._row + (%4$d::bigint << %3$d) WHERE r.c%2$d IS NOT NULL) AS r",
		part->checks->source_keys->position + 1, pending + 1, ROW_ID_BITS, part->index);
	List *spools = list_make2(rows, matching->merges);

	sql_into(matching->links,
	         psprintf("SELECT _row + " INT64_FORMAT ", name, %d::bigint, parent FROM %s "
	                  "WHERE is_merged OR (is_to_merged AND survivor IS NULL)",
	                  row_id(part, 0), column, joined),
	         spools);
	set_replace(
		rows, list_make1_int(pending),
		sql_spool("winnow_redirected",
	              psprintf("SELECT _row, survivor FROM %s WHERE is_to_merged ORDER BY 1", joined),
	              spools));
}

void
links_redirect(Part *part)
{
	ListCell *cell;

	foreach (cell, part->merged->count > 0 ? part->matching->live : NIL)
		if (part_pending_position(part, lfirst_int(cell)) >= 0)
			redirect_column(part, lfirst_int(cell), part_pending_position(part, lfirst_int(cell)));
}

static void
refuse_link(const Part *part, const TupleTableSlot *link)
{
	ereport(
		ERROR, errcode(ERRCODE_FOREIGN_KEY_VIOLATION),
		errmsg(
			"row \"%s\" of source \"%s\" refers to \"%s\", which was rejected after it was matched",
			text_to_cstring(slot_text(link, LINK_NAME)), part->source->scope,
			text_to_cstring(slot_text(link, LINK_PARENT))),
		errhint("Use winnow.keep_apart on that row, so that each is judged alone."));
}

/* A merged row that referred to its own survivor has nothing to give. */
static void
resolve_link(const Part *part, KeyLookup *lookup, const TupleTableSlot *link)
{
	const Matching *matching = part->matching;
	const text *names[] = {slot_text(link, LINK_NAME), slot_text(link, LINK_PARENT)};
	int column = (int) slot_int(link, LINK_COLUMN);
	bool is_merged = rowset_has(part->merged, row_of_id(slot_int(link, LINK_ID)));
	TupleTableSlot *gift = matching->gifts->slot;
	KeyEntry found[2];

	key_lookup_find(lookup, 2, names, found);
	if (!key_has_row(found[1].state) && !is_merged)
		refuse_link(part, link);
	if (!key_has_row(found[0].state) || !key_has_row(found[1].state) ||
	    (is_merged &&
	     strcmp(text_to_cstring(found[0].target_key), text_to_cstring(found[1].target_key)) == 0))
		return;
	memset(gift->tts_isnull, true, list_length(matching->live));
	key_text_read(key_text_create(gift->tts_tupleDescriptor,
	                              list_make1_int(desc_find(matching->gifts->desc,
	                                                       desc_name(matching->columns, column)))),
	              found[1].target_key, gift->tts_values, gift->tts_isnull);
	gift_put(matching, slot_int(link, LINK_ID), 0, found[0].target_key, false);
}

void
links_resolve(Matching *matching)
{
	ListCell *cell;

	foreach (cell, matching->parts)
	{
		const Part *part = lfirst(cell);
		KeyLookup *lookup = key_lookup_create(matching->target->name, part->source->name,
		                                      (Size) maintenance_work_mem * 1024);
		MemoryContext caller = MemoryContextSwitchTo(part->checks->scratch);
		const TupleTableSlot *link;

		for (spool_rewind(matching->links); (link = spool_next(matching->links)) != NULL;
		     MemoryContextReset(part->checks->scratch))
			if (part_of_id(matching, slot_int(link, LINK_ID)) == part &&
			    !part_rejects(part, row_of_id(slot_int(link, LINK_ID))))
				resolve_link(part, lookup, link);
		MemoryContextSwitchTo(caller);
		key_lookup_free(lookup);
	}
}
