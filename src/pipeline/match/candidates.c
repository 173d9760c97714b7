/* Narrowing the rows down, by hashes, to those that may match another. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/live_rows.h"
#include "check/set_rewrite.h"
#include "ledger/place.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/text.h"
#include "pipeline/match/candidates.h"
#include "pipeline/match/placed.h"

typedef struct Search
{
	Matching *matching;
	Spool *pool; /* the candidates, as far as their homes */
	Part *part;
	KeySet *seen;
	Spool *hashes; /* _id, and its hash */
	uint64 waiting[32];
	int nwaiting;
} Search;

char *
match_values(const MatchDef *match)
{
	List *values = NIL;
	ListCell *cell;

	foreach (cell, match->same)
		values = lappend(values, expression_enclose("same", lfirst(cell)));
	return strings_join(values, ", ");
}

const char *
matching_alias(const Matching *matching)
{
	return quote_identifier(get_rel_name(matching->relid));
}

/* SQL: some columns of some rows, and then a hash, of those that have all of a match's values. */
static char *
hashed(const Matching *matching, const MatchDef *match, const char *columns, const char *rows)
{
	List *names = NIL;
	char *values;

	for (int i = 0; i < list_length(match->same); i++)
		names = lappend(names, psprintf("_same%d", i + 1));
	values = strings_join(names, ", ");
	return psprintf("SELECT %1$s, pg_catalog.hash_record_extended(ROW(%2$s), 0) FROM ("
	                "SELECT %3$s, %1$s FROM %4$s OFFSET 0) AS same (%2$s) "
	                "WHERE pg_catalog.num_nulls(%2$s) OPERATOR(pg_catalog.=) 0",
	                columns, values, match_values(match), rows);
}

static char *
part_rows(const Part *part, const Spool *typed)
{
	return psprintf("(%s) AS %s", part_rows_query(part, typed), matching_alias(part->matching));
}

static bool
takes_part(const Part *part, int64 row)
{
	return part_has_valid(part, row) && !rowset_has(part->apart, row);
}

static bool
is_new(int64 row, const void *part)
{
	return takes_part(part, row) && !rowset_has(((const Part *) part)->placed, row);
}

static bool
is_suspect(int64 row, const void *part)
{
	return rowset_has(((const Part *) part)->suspects, row);
}

static void
flush_hashes(Search *search)
{
	for (int i = 0; i < search->nwaiting; i++)
		key_set_probe(search->seen, search->waiting[i], true);
	search->nwaiting = 0;
}

/* A hash waits until its place in the set has reached the processor's cache. */
static void
add_hash(Search *search, uint64 hash)
{
	if (search->nwaiting == lengthof(search->waiting))
		flush_hashes(search);
	key_set_prefetch(search->seen, hash);
	search->waiting[search->nwaiting++] = hash;
}

static void
note_hash(TupleTableSlot *row, void *arg)
{
	Search *search = arg;

	if (!takes_part(search->part, slot_int(row, 0)))
		return;
	add_hash(search, DatumGetUInt64(row->tts_values[1]));
	spool_put(search->hashes,
	          (Datum[]){Int64GetDatum(row_id(search->part, slot_int(row, 0))), row->tts_values[1]},
	          (bool[]){false, false});
}

/* Adds a row whose first columns are the live ones. */
static void
pool_put(const Search *search, const TupleTableSlot *row, const Datum *more, const bool *more_nulls)
{
	TupleTableSlot *slot = search->pool->slot;
	int width = list_length(search->matching->live);

	memcpy(slot->tts_values, row->tts_values, sizeof(Datum) * width);
	memcpy(slot->tts_isnull, row->tts_isnull, width);
	memcpy(slot->tts_values + width, more, sizeof(Datum) * CANDIDATE_RANK);
	memcpy(slot->tts_isnull + width, more_nulls, CANDIDATE_RANK);
	spool_put(search->pool, slot->tts_values, slot->tts_isnull);
}

static void
add_stored_row(TupleTableSlot *row, void *arg)
{
	const Search *search = arg;
	const text *home = matching_home_of(search->matching, row);

	if (home == NULL)
		return;
	key_set_probe(search->seen, DatumGetUInt64(row->tts_values[row->tts_nvalid - 1]), true);
	pool_put(search, row, (Datum[]){0, 0, 0, PointerGetDatum(home)},
	         (bool[]){true, true, true, false});
}

/* Adds the table's rows that agree with a new row. An index on the expressions can find them. */
static void
search_table(Search *search, const MatchDef *match, const List *news)
{
	const Matching *matching = search->matching;
	List *wanted = NIL;
	ListCell *part;
	ListCell *rows;

	forboth (part, matching->parts, rows, news)
		wanted = lappend(wanted, psprintf("SELECT %s FROM %s", match_values(match),
		                                  part_rows(lfirst(part), lfirst(rows))));
	matching_each(matching,
	              hashed(matching, match, matching_columns(matching, NULL),
	                     psprintf("(SELECT t.* FROM %s AS t WHERE %s) AS %s WHERE (%s) IN (%s)",
	                              matching->target->relation, target_live_row(matching->target),
	                              matching_alias(matching), match_values(match),
	                              strings_join(wanted, " UNION ALL "))),
	              news, add_stored_row, search);
}

static void
search_match(Search *search, const MatchDef *match, const List *news, double nrows)
{
	const Matching *matching = search->matching;
	SavedUserContext saved_user = user_context_enter(InvalidOid, &match->settings);
	const TupleTableSlot *row;
	ListCell *cell;

	place_enter("match", match->name);
	search->hashes = spool_create("winnow_hashes", desc_of("_id", INT8OID, "hash", INT8OID, NULL));
	search->seen =
		key_set_create(search->hashes->desc, NIL, nrows, (Size) maintenance_work_mem * 1024);
	foreach (cell, matching->parts)
	{
		Spool *typed = ((Part *) lfirst(cell))->load->rows;

		search->part = lfirst(cell);
		sql_each(hashed(matching, match, "_row", part_rows(search->part, typed)), list_make1(typed),
		         note_hash, search);
	}
	flush_hashes(search);
	if (news != NIL)
		search_table(search, match, news);
	while (key_set_has_repeats(search->seen) && (row = spool_next(search->hashes)) != NULL)
		if (key_set_repeats(search->seen, DatumGetUInt64(row->tts_values[1])))
			rowset_add(part_of_id(matching, slot_int(row, 0))->suspects,
			           row_of_id(slot_int(row, 0)));
	key_set_free(search->seen);
	spool_free(search->hashes);
	place_leave();
	user_context_leave(saved_user);
}

/* Where only rows that have their places are delivered, there is nothing to seek. */
static void
search_all(Search *search)
{
	const Matching *matching = search->matching;
	bool is_empty = table_is_empty(matching->relid);
	List *news = NIL;
	int64 nnew = 0;
	int64 nrows = 0;
	ListCell *cell;

	foreach (cell, matching->parts)
	{
		const Part *part = lfirst(cell);

		if (!is_empty)
			news = lappend(news, set_pick(part->load->rows, psprintf("winnow_new%d", part->index),
			                              is_new, part));
		nnew += is_empty ? part->load->rows->count : ((Spool *) llast(news))->count;
		nrows += part->load->rows->count;
	}
	foreach (cell, nnew > 0 || matching->homes_repeat ? matching->matches : NIL)
		search_match(search, lfirst(cell), news, (double) nrows);
	foreach (cell, news)
		spool_free(lfirst(cell));
}

/* The typed rows are read beside the query, which keeps their order. */
static void
add_suspects(const Search *search, const Part *part)
{
	Spool *typed = set_pick(part->load->rows, "winnow_suspects", is_suspect, part);
	Spool *rows = sql_spool("winnow_named", part_rows_query(part, typed), list_make1(typed));
	MemoryContext caller = MemoryContextSwitchTo(part->checks->scratch);
	int width = list_length(part->matching->live);
	const TupleTableSlot *row;

	for (spool_rewind(typed); (row = spool_next(rows)) != NULL;
	     MemoryContextReset(part->checks->scratch))
	{
		const TupleTableSlot *same = spool_next(typed);
		const text *name = part_row_name(part, (RowImage){same->tts_values, same->tts_isnull});

		Assert(typed_row_number(same) == typed_row_number(row));
		pool_put(search, row,
		         (Datum[]){row->tts_values[width],
		                   Int64GetDatum(row_id(part, typed_row_number(row))),
		                   PointerGetDatum(name), 0},
		         (bool[]){false, false, name == NULL, true});
	}
	MemoryContextSwitchTo(caller);
	spool_free(rows);
	spool_free(typed);
}

/* Of rows with one row's key, only the first is that row. The others are new, and may match it. */
static Spool *
find_hosts(const Matching *matching, Spool *ranked)
{
	Spool *apart = placed_apart(matching);
	Spool *candidates = sql_spool(
		"winnow_candidates",
		psprintf(
			"WITH c AS NOT MATERIALIZED (SELECT c.*, coalesce(c._home, p._home) COLLATE \"C\" AS _at, p._is_remembered "
			"FROM winnow_ranked AS c LEFT JOIN winnow_placed AS p USING (_id)) "
			"SELECT %1$s, _source, _id, _name, _at AS _home, _n, 0::bigint AS _host FROM c WHERE _at IS NULL UNION ALL "
			"SELECT %1$s, _source, _id, _name, _at, _n, CASE WHEN NOT _is_remembered "
			"AND row_number() OVER (PARTITION BY _at, _is_remembered ORDER BY _n) > 1 THEN 0 "
			"ELSE dense_rank() OVER (ORDER BY _at) END FROM c "
			"WHERE _at IS NOT NULL AND _at NOT IN (SELECT _home COLLATE \"C\" FROM %2$s)",
			matching_columns(matching, NULL), apart->name),
		list_make3(ranked, matching->placed, apart));

	spool_free(apart);
	spool_free(ranked);
	return candidates;
}

static Spool *
rank_pool(const Matching *matching, Spool *pool)
{
	const Target *target = matching->target;
	SavedUserContext saved_user = user_context_enter(InvalidOid, &target->settings);
	Spool *ranked;

	place_enter("option", "prefer");
	ranked = sql_spool(
		"winnow_ranked",
		psprintf(
			"SELECT *, pg_catalog.row_number() OVER () AS _n FROM (SELECT * FROM winnow_pool AS %s ORDER BY %s\n%s _id) AS ranked",
			quote_identifier(target->name), target->prefer ? target->prefer : "",
			target->prefer ? "," : ""),
		list_make1(pool));
	place_leave();
	user_context_leave(saved_user);
	spool_free(pool);
	return ranked;
}

Spool *
candidates_find(Matching *matching)
{
	TupleDesc desc =
		desc_append(desc_select(matching->columns, matching->live), "_source", TEXTOID);
	Search search = {.matching = matching};
	ListCell *cell;

	desc = desc_append(desc_append(desc_append(desc, "_id", INT8OID), "_name", TEXTOID), "_home",
	                   TEXTOID);
	search.pool = spool_create("winnow_pool", desc);
	search_all(&search);
	foreach (cell, matching->parts)
		if (((const Part *) lfirst(cell))->suspects->count > 0)
			add_suspects(&search, lfirst(cell));
	return search.pool->count > 0 ? find_hosts(matching, rank_pool(matching, search.pool))
	                              : search.pool;
}
