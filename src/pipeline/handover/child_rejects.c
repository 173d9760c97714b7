/* Giving a child's open rejects the values that their parent's row has now. */
#include "postgres.h"

#include "utils/datum.h"
#include "utils/memutils.h"

#include "ledger/kept_row.h"
#include "pg/render.h"
#include "pg/sql.h"
#include "pg/text.h"
#include "pipeline/handover/child_rejects.h"

enum
{
	FOUND_REJECT,
	FOUND_COLUMNS,
	FOUND_ORIGINAL,
	FOUND_DELIVERED,
	FOUND_CELLS
};

/* Adds a reject's new values to a spool, with the digest by which a delivery knows the row. */
static void
follow_parent(const Source *child, const ParentColumns *parent, const Datum *found, Spool *updates)
{
	const List *names = strings_from_array(found[FOUND_COLUMNS]);
	KeptRow original = kept_row(found[FOUND_ORIGINAL]);
	KeptRow before = kept_row(found[FOUND_DELIVERED]);
	KeptRow after = kept_row(found[FOUND_DELIVERED]);
	KeptRow cells = kept_row(found[FOUND_CELLS]);
	Renderer texts = {after.count, palloc0(sizeof(FmgrInfo) * after.count)};

	child_take_parent(child_layout_create(child, names, parent),
	                  (RowImage){cells.texts, cells.nulls}, after.texts, after.nulls);
	for (int i = 0; i < after.count; i++)
	{
		if (original.nulls[i] != before.nulls[i] ||
		    (!before.nulls[i] && !datum_image_eq(original.texts[i], before.texts[i], false, -1)))
			continue;
		original.texts[i] = after.texts[i];
		original.nulls[i] = after.nulls[i];
	}
	spool_put(updates,
	          (Datum[]){found[FOUND_REJECT], render_array(&texts, original.texts, original.nulls),
	                    render_array(&texts, after.texts, after.nulls),
	                    UInt64GetDatum(render_digest(&texts, after.texts, after.nulls, 0))},
	          (bool[]){false, false, false, false});
}

static void
follow_in_child(const Source *child, const ParentColumns *parent, Spool *changed)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow child reject", ALLOCSET_DEFAULT_SIZES);
	Spool *updates = spool_create("winnow_followed",
	                              desc_of("reject_id", INT8OID, "original", TEXTARRAYOID,
	                                      "delivered", TEXTARRAYOID, "digest", INT8OID, NULL));
	Spool *found = store_spool(
		"winnow_found",
		"SELECT reject_id, i.columns, original, coalesce(delivered, original), cells FROM winnow_changed AS c "
		"JOIN winnow._parent_row AS p ON (parent_input_id, parent_row) = (c.input_id, c.number) "
		"JOIN winnow._reject AS j ON (coalesce(j.delivery_id, j.input_id), j.row_number) = (p.input_id, p.row_number) "
		"JOIN winnow._input AS i ON i.input_id = j.input_id "
		"WHERE (j.target, j.source) = ($1, $2) AND state IN ('open', 'fixed') AND original IS NOT NULL "
		"AND NOT EXISTS (SELECT FROM unnest(findings) WHERE kind = 'malformed')",
		ARGS(arg_text(child->target->name), arg_text(child->name)), list_make1(changed));
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (; spool_next(found) != NULL; MemoryContextReset(scratch))
		follow_parent(child, parent, found->slot->tts_values, updates);
	MemoryContextSwitchTo(caller);
	store_run_over(
		"UPDATE winnow._reject AS j SET original = f.original, row_digest = f.digest, "
		"delivered = CASE WHEN j.delivered IS NOT NULL THEN f.delivered END "
		"FROM winnow_followed AS f WHERE j.reject_id = f.reject_id AND j.original <> f.original",
		NULL, list_make1(updates));
	spool_free(found);
	spool_free(updates);
	MemoryContextDelete(scratch);
}

void
child_rejects_follow(const Source *parent, const ParentColumns *columns, Spool *changed)
{
	SqlResult *children = store_run(
		"SELECT target || '.' || name AS scope FROM winnow._source WHERE from_source = $1",
		ARGS(arg_text(parent->scope)));

	for (int i = 0; i < children->nrows && changed->count > 0; i++)
		follow_in_child(source_get(sql_text(children, i, "scope")), columns, changed);
}
