/* Joining candidates into clusters, by union-find over the pairs that match. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "ledger/place.h"
#include "pg/expression.h"
#include "pg/paged.h"
#include "pg/text.h"
#include "pipeline/match/clusters.h"

/* A condition is tried on each pair of a block: the candidates that agree on a match's values. */
#define MAX_BLOCK_ROWS 1000

/* A candidate. Those that it names are named by their ranks. */
typedef struct ClusterNode
{
	uint32 parent; /* itself for a root, which is the first of its cluster */
	uint32 host;
	uint32 met[2]; /* of a root: candidates that stand for two different rows of the table */
	int32 match;   /* the first that it had, or -1 */
} ClusterNode;

typedef struct Forest
{
	const Matching *matching;
	Paged *nodes; /* by rank */
	int match;
} Forest;

static ClusterNode
node_at(Paged *nodes, uint32 n)
{
	ClusterNode node;

	paged_get(nodes, n, &node);
	return node;
}

/* Each node on the way is given its grandparent. */
static uint32
find_root(Paged *nodes, uint32 n)
{
	for (ClusterNode node = node_at(nodes, n); node.parent != n; node = node_at(nodes, n))
	{
		node.parent = node_at(nodes, node.parent).parent;
		paged_set(nodes, n, &node);
		n = node.parent;
	}
	return n;
}

static void
meet_stored(Paged *nodes, uint32 n, uint32 stored)
{
	ClusterNode root;

	if (stored == 0)
		return;
	root = node_at(nodes, n);
	if (root.met[0] == 0)
		root.met[0] = stored;
	else if (node_at(nodes, root.met[0]).host != node_at(nodes, stored).host)
		root.met[1] = stored;
	paged_set(nodes, n, &root);
}

static void
note_match(const Forest *forest, uint32 n)
{
	ClusterNode node = node_at(forest->nodes, n);

	if (node.match >= 0)
		return;
	node.match = forest->match;
	paged_set(forest->nodes, n, &node);
}

/* Takes a new candidate and one that it matches. A cluster never grows through a stored row. */
static void
join_pair(TupleTableSlot *pair, void *arg)
{
	const Forest *forest = arg;
	Paged *nodes = forest->nodes;
	uint32 other = (uint32) slot_int(pair, 1);
	uint32 a = find_root(nodes, (uint32) slot_int(pair, 0));
	uint32 b = find_root(nodes, other);

	for (int i = 0; i < 2; i++)
		note_match(forest, (uint32) slot_int(pair, i));
	if (node_at(nodes, other).host != 0)
		meet_stored(nodes, a, other);
	else if (a != b)
	{
		ClusterNode later = node_at(nodes, Max(a, b));

		later.parent = Min(a, b);
		paged_set(nodes, Max(a, b), &later);
		for (int i = 0; i < 2; i++)
			meet_stored(nodes, Min(a, b), later.met[i]);
	}
}

/* SQL: the candidates that have a match's values, each with the first new one of its block. */
static char *
blocks_query(const Matching *matching, const MatchDef *match, const char *columns)
{
	return psprintf(
		"SELECT * FROM (SELECT pg_catalog.min(_n) FILTER (WHERE _host OPERATOR(pg_catalog.=) 0) "
		"OVER w AS _block, %1$s FROM winnow_candidates AS %2$s "
		"WHERE pg_catalog.num_nulls(%3$s) OPERATOR(pg_catalog.=) 0 "
		"WINDOW w AS (PARTITION BY %3$s)) AS blocks WHERE _block IS NOT NULL",
		columns, matching_alias(matching), match_values(match));
}

static void
require_small_blocks(const MatchDef *match, Spool *blocks)
{
	SqlResult *large = sql_run_over(
		psprintf(
			"SELECT _size, _value FROM winnow_blocks WHERE _size OPERATOR(pg_catalog.>) %d LIMIT 1",
			MAX_BLOCK_ROWS),
		NULL, list_make1(blocks));

	if (large->nrows == 0)
		return;
	place_leave();
	ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
	        errmsg("match \"%s\" has " INT64_FORMAT
	               " candidates with the value \"%s\", but a condition can compare at most %d",
	               match->name, sql_int(large, 0, "_size"),
	               text_shorten(sql_text(large, 0, "_value"), 200), MAX_BLOCK_ROWS),
	        errhint("Add an expression to same, or turn a placeholder into NULL with nullif."));
}

/* A pair matches if the condition holds either way round. */
static void
join_by_condition(Forest *forest, const MatchDef *match, Spool *candidates)
{
	Spool *blocks = sql_spool(
		"winnow_blocks",
		blocks_query(
			forest->matching, match,
			psprintf(
				"*, pg_catalog.count(*) OVER w AS _size, pg_catalog.concat_ws(', ', %s) AS _value",
				match_values(match))),
		list_make1(candidates));

	require_small_blocks(match, blocks);
	sql_each(
		psprintf(
			"SELECT CASE a._host WHEN 0 THEN a._n ELSE b._n END, CASE a._host WHEN 0 THEN b._n ELSE a._n END "
			"FROM winnow_blocks AS a JOIN winnow_blocks AS b ON a._block OPERATOR(pg_catalog.=) b._block "
			"WHERE CASE WHEN a._n OPERATOR(pg_catalog.<>) b._n AND least(a._host, b._host) OPERATOR(pg_catalog.=) 0 "
			"THEN %s END",
			expression_enclose("condition", match->condition)),
		list_make1(blocks), join_pair, forest);
	spool_free(blocks);
}

static void
join_by_match(Forest *forest, const MatchDef *match, Spool *candidates)
{
	SavedUserContext saved_user = user_context_enter(InvalidOid, &match->settings);

	place_enter("match", match->name);
	if (match->condition != NULL)
		join_by_condition(forest, match, candidates);
	else
		sql_each(psprintf("%s AND _block OPERATOR(pg_catalog.<>) _n",
		                  blocks_query(forest->matching, match, "_n")),
		         list_make1(candidates), join_pair, forest);
	place_leave();
	user_context_leave(saved_user);
}

static Paged *
nodes_create(Spool *candidates, int width)
{
	Paged *nodes = paged_create();
	const TupleTableSlot *row;

	for (spool_rewind(candidates); (row = spool_next(candidates)) != NULL;)
	{
		int64 n = slot_int(row, width + CANDIDATE_RANK);
		ClusterNode node = {(uint32) n, (uint32) slot_int(row, width + CANDIDATE_HOST), {0, 0}, -1};

		if (n > PG_UINT32_MAX)
			ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
			        errmsg("at most %u rows can match others in one run", PG_UINT32_MAX));
		paged_set(nodes, n, &node);
	}
	return nodes;
}

static bool
is_remembered(const Matching *matching, int64 id)
{
	return rowset_has(part_of_id(matching, id)->remembered, row_of_id(id));
}

/*
 * For each member: its rank, its cluster, its match, and the ranks of the stored rows that it met.
 */
static Spool *
spool_verdicts(const Forest *forest, Spool *candidates, int width)
{
	Spool *verdicts =
		spool_create("winnow_verdicts", desc_of("_n", INT8OID, "_cluster", INT8OID, "_match",
	                                            INT8OID, "_met", INT8OID, "_rival", INT8OID, NULL));
	Paged *nodes = forest->nodes;
	const TupleTableSlot *row;

	for (spool_rewind(candidates); (row = spool_next(candidates)) != NULL;)
	{
		uint32 n = (uint32) slot_int(row, width + CANDIDATE_RANK);
		ClusterNode node = node_at(nodes, n);
		bool is_new = node.host == 0;
		uint32 root = find_root(nodes, n);
		uint32 met = is_new ? node_at(nodes, root).met[0] : n;

		if (is_new ? node.match >= 0
		           : !row->tts_isnull[width + CANDIDATE_ID] &&
		                 is_remembered(forest->matching, slot_int(row, width + CANDIDATE_ID)))
			spool_put(verdicts,
			          (Datum[]){Int64GetDatum(n),
			                    Int64GetDatum(met ? -(int64) node_at(nodes, met).host : root),
			                    Int64GetDatum(is_new ? node.match : -1), Int64GetDatum(met),
			                    Int64GetDatum(node_at(nodes, root).met[1])},
			          (bool[]){false, false, false, false, false});
	}
	return verdicts;
}

Spool *
clusters_find(const Matching *matching, Spool *candidates)
{
	int width = list_length(matching->live);
	Forest forest = {matching, nodes_create(candidates, width), 0};
	Spool *verdicts;
	Spool *members;

	for (; forest.match < list_length(matching->matches); forest.match++)
		join_by_match(&forest, list_nth(matching->matches, forest.match), candidates);
	verdicts = spool_verdicts(&forest, candidates, width);
	paged_free(forest.nodes);
	members = sql_spool(
		"winnow_members",
		psprintf(
			"WITH stored AS (SELECT _n, _home FROM winnow_candidates WHERE _host > 0) "
			"SELECT %s, c._id, c._name, v._cluster, v._match, met._home, rival._home AS _rival "
			"FROM winnow_verdicts AS v JOIN winnow_candidates AS c USING (_n) "
			"LEFT JOIN stored AS met ON met._n = v._met LEFT JOIN stored AS rival ON rival._n = v._rival "
			"ORDER BY v._cluster, v._n",
			matching_columns(matching, "c")),
		list_make2(verdicts, candidates));
	spool_free(verdicts);
	spool_free(candidates);
	return members;
}
