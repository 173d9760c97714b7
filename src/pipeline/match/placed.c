/* The rows that have their place already: in the table, merged into a row of it, or kept apart. */
#include "postgres.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "catalog/live_rows.h"
#include "check/set_rows.h"
#include "exec/typed_keys.h"
#include "ledger/matches.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/text.h"
#include "pipeline/match/placed.h"

typedef struct Placing
{
	Part *part;
	KeySet *homes;
	const KeyText *writer; /* for a query whose first columns are the table's key */
} Placing;

/* Some rows whose names are to be looked up together. */
typedef struct Questions
{
	int count;
	int64 rows[CHUNK_ROWS];
	const text *names[CHUNK_ROWS];
} Questions;

static int
compare_names(const void *a, const void *b)
{
	return strcmp(((const ListCell *) a)->ptr_value, ((const ListCell *) b)->ptr_value);
}

static void
find_apart(Part *part)
{
	List *names = apart_keys(part->source->target->name, part->source->name);
	MemoryContext scratch = part->checks->scratch;
	MemoryContext caller;
	const TupleTableSlot *row;

	if (names == NIL)
		return;
	caller = MemoryContextSwitchTo(scratch);
	for (spool_rewind(part->load->rows); (row = spool_next(part->load->rows)) != NULL;
	     MemoryContextReset(scratch))
	{
		const text *name = part_row_name(part, (RowImage){row->tts_values, row->tts_isnull});

		if (name != NULL &&
		    bsearch(&(ListCell){.ptr_value = text_to_cstring(name)}, names->elements,
		            list_length(names), sizeof(ListCell), compare_names) != NULL)
			rowset_add(part->apart, typed_row_number(row));
	}
	MemoryContextSwitchTo(caller);
}

/*
 * A source with no key names its rows by the columns that they are matched on, which may not be the
 * table's key.
 */
static void
add_homes_by_own_key(const Matching *matching, const Source *source, Spool *homes)
{
	List *names = apart_keys(matching->target->name, source->name);
	const List *own = names != NIL ? binding_as_loaded(source)->key : NIL;
	Spool *found;
	Spool *written;

	if (own == NIL || equal(own, matching->key))
		return;
	found = spool_create("winnow_found", desc_select(matching->columns, matching->key));
	sql_into_with(
		found,
		psprintf("SELECT %s FROM %s AS t WHERE (%s)::text = ANY ($1)",
	             strings_join(clause_columns("t", matching->columns, matching->key), ", "),
	             matching->target->relation,
	             strings_join(clause_columns("t", matching->columns, own), ", ")),
		ARGS(arg_list(names)));
	written = keys_written("winnow_written", found, 0, list_length(matching->key));
	sql_into(homes, "SELECT * FROM winnow_written WHERE target_key IS NOT NULL",
	         list_make1(written));
	spool_free(written);
	spool_free(found);
}

Spool *
placed_apart(const Matching *matching)
{
	Spool *homes = apart_homes(matching->target->name);
	ListCell *cell;

	foreach (cell, target_sources(matching->target))
		if (((const Source *) lfirst(cell))->key == NIL)
			add_homes_by_own_key(matching, lfirst(cell), homes);
	return homes;
}

static void
ask(KeyLookup *lookup, Questions *questions, Spool *merged)
{
	KeyEntry found[CHUNK_ROWS];

	key_lookup_find(lookup, questions->count, questions->names, found);
	for (int i = 0; i < questions->count; i++)
		if (found[i].state == KEY_MERGED)
			spool_put(
				merged,
				(Datum[]){PointerGetDatum(found[i].target_key), Int64GetDatum(questions->rows[i])},
				(bool[]){false, false});
	questions->count = 0;
}

static bool
may_have_been_merged(const Part *part, int64 row)
{
	const SourceKeys *keys = part->checks->source_keys;

	return part_has_valid(part, row) && !rowset_has(part->apart, row) &&
	       !(keys != NULL && rowset_has(keys->known, row));
}

/* The home and the number of each row that the key map has as merged. */
static Spool *
spool_merged_before(const Part *part)
{
	const Target *target = part->source->target;
	Spool *merged = spool_create("winnow_merged", desc_of("_home", TEXTOID, "_row", INT8OID, NULL));
	MemoryContext scratch = part->checks->scratch;
	Questions questions = {0};
	const TupleTableSlot *row;
	MemoryContext caller;
	KeyLookup *lookup;

	if (target->mode == MODE_APPEND || key_map_find(target->name, part->source->name) == 0)
		return merged;
	lookup =
		key_lookup_create(target->name, part->source->name, (Size) maintenance_work_mem * 1024);
	caller = MemoryContextSwitchTo(scratch);
	for (spool_rewind(part->load->rows); (row = spool_next(part->load->rows)) != NULL;)
	{
		const text *name = may_have_been_merged(part, typed_row_number(row))
		                       ? part_row_name(part, (RowImage){row->tts_values, row->tts_isnull})
		                       : NULL;

		if (name == NULL)
			continue;
		questions.rows[questions.count] = typed_row_number(row);
		questions.names[questions.count++] = DatumGetTextPCopy(PointerGetDatum(name));
		if (questions.count < CHUNK_ROWS)
			continue;
		ask(lookup, &questions, merged);
		MemoryContextReset(scratch);
	}
	ask(lookup, &questions, merged);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(scratch);
	key_lookup_free(lookup);
	return merged;
}

/* Takes the table's key, a row's number, and whether it is merged into that row or is that row. */
static void
place_row(TupleTableSlot *found, void *arg)
{
	const Placing *placing = arg;
	Part *part = placing->part;
	Matching *matching = part->matching;
	int64 row = slot_int(found, list_length(matching->key));
	bool is_remembered = DatumGetBool(found->tts_values[list_length(matching->key) + 1]);
	const text *home = key_text_write(placing->writer, found->tts_values, found->tts_isnull);

	if (home == NULL || !part_has_valid(part, row) || !rowset_add(part->placed, row))
		return;
	if (is_remembered)
	{
		rowset_add(part->remembered, row);
		rowset_add(part->suspects, row);
	}
	else if (key_set_probe(placing->homes,
	                       hash_bytes_extended((const unsigned char *) VARDATA_ANY(home),
	                                           (int) VARSIZE_ANY_EXHDR(home), 0),
	                       true))
		matching->homes_repeat = true;
	spool_put(matching->placed,
	          (Datum[]){Int64GetDatum(row_id(part, row)), PointerGetDatum(home),
	                    BoolGetDatum(is_remembered)},
	          (bool[]){false, false, false});
}

static void
place_remembered(Placing *placing, const char *key)
{
	const Part *part = placing->part;
	const Matching *matching = part->matching;
	const char *table = matching->target->relation;
	Spool *merged = matching_read_homes(matching, "winnow_merged", spool_merged_before(part));
	char *at_home = matching_at_home(matching, merged);

	/* With no source key, a row whose own key finds another row is not the one that was merged. */
	const char *is_elsewhere =
		part->checks->source_keys != NULL
			? "false"
			: psprintf("EXISTS (SELECT FROM winnow_rows AS r JOIN %s AS t ON %s "
	                   "WHERE r._row = m._row AND NOT (%s))",
	                   table, set_same_key(part->checks),
	                   clause_equal(clause_columns("t", matching->columns, matching->key),
	                                clause_columns("m", matching->columns, matching->key),
	                                matching->columns, matching->key));

	if (merged->count > 0)
		set_query(part->checks,
		          psprintf("SELECT * FROM (SELECT %s, r._row, true FROM winnow_merged AS r "
		                   "JOIN %s AS t ON %s) AS m WHERE NOT %s",
		                   key, table, at_home, is_elsewhere),
		          list_make2(merged, part->load->rows), place_row, placing);
	spool_free(merged);
}

static void
place_part(Placing *placing)
{
	const Part *part = placing->part;
	const Matching *matching = part->matching;
	const char *key = strings_join(clause_columns("t", matching->columns, matching->key), ", ");

	place_remembered(placing, key);
	if (part->checks->binding->key != NIL && matching->target->mode != MODE_APPEND)
		set_query(part->checks,
		          psprintf("SELECT %s, r._row, false FROM winnow_rows AS r JOIN %s AS t ON %s", key,
		                   matching->target->relation, set_same_key(part->checks)),
		          list_make1(part->load->rows), place_row, placing);
}

void
placed_find(Matching *matching)
{
	TupleDesc key = desc_select(matching->columns, matching->key);
	Placing placing = {.writer = key_text_create(key, desc_all(key))};
	ListCell *cell;

	foreach (cell, matching->parts)
		find_apart(lfirst(cell));
	if (matching->is_keyless || table_is_empty(matching->relid))
		return;
	placing.homes =
		key_set_create(matching->placed->desc, NIL, 0, (Size) maintenance_work_mem * 1024);
	foreach (cell, matching->parts)
	{
		placing.part = lfirst(cell);
		place_part(&placing);
	}
	key_set_free(placing.homes);
}
