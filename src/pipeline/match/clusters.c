/* Joining candidates into clusters, by union-find over the pairs that match. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "ledger/place.h"
#include "pg/expression.h"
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
	ClusterNode *nodes;
	int match;
} Forest;

static uint32
find_root(ClusterNode *nodes, uint32 n)
{
	while (nodes[n].parent != n)
		n = nodes[n].parent = nodes[nodes[n].parent].parent;
	return n;
}

static void
meet_stored(const ClusterNode *nodes, ClusterNode *root, uint32 stored)
{
	if (stored == 0)
		return;
	if (root->met[0] == 0)
		root->met[0] = stored;
	else if (nodes[root->met[0]].host != nodes[stored].host)
		root->met[1] = stored;
}

/* Takes a new candidate and one that it matches. A cluster never grows through a stored row. */
static void
join_pair(TupleTableSlot *pair, void *arg)
{
	const Forest *forest = arg;
	ClusterNode *nodes = forest->nodes;
	uint32 other = (uint32) slot_int(pair, 1);
	uint32 a = find_root(nodes, (uint32) slot_int(pair, 0));
	uint32 b = find_root(nodes, other);

	for (int i = 0; i < 2; i++)
		if (nodes[slot_int(pair, i)].match < 0)
			nodes[slot_int(pair, i)].match = forest->match;
	if (nodes[other].host != 0)
		meet_stored(nodes, &nodes[a], other);
	else if (a != b)
	{
		nodes[Max(a, b)].parent = Min(a, b);
		for (int i = 0; i < 2; i++)
			meet_stored(nodes, &nodes[Min(a, b)], nodes[Max(a, b)].met[i]);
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

static ClusterNode *
nodes_create(Spool *candidates, int width)
{
	const TupleTableSlot *row;
	ClusterNode *nodes;
	int64 last = 0;

	for (spool_rewind(candidates); (row = spool_next(candidates)) != NULL;)
		last = Max(last, slot_int(row, width + CANDIDATE_RANK));
	if (last > PG_UINT32_MAX)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("at most %u rows can match others in one run", PG_UINT32_MAX));
	nodes = palloc_extended(sizeof(ClusterNode) * (last + 1), MCXT_ALLOC_HUGE);
	for (spool_rewind(candidates); (row = spool_next(candidates)) != NULL;)
	{
		uint32 n = (uint32) slot_int(row, width + CANDIDATE_RANK);

		nodes[n] = (ClusterNode){n, (uint32) slot_int(row, width + CANDIDATE_HOST), {0, 0}, -1};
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
	ClusterNode *nodes = forest->nodes;
	const TupleTableSlot *row;

	for (spool_rewind(candidates); (row = spool_next(candidates)) != NULL;)
	{
		uint32 n = (uint32) slot_int(row, width + CANDIDATE_RANK);
		bool is_new = nodes[n].host == 0;
		uint32 root = find_root(nodes, n);
		uint32 met = is_new ? nodes[root].met[0] : n;

		if (is_new ? nodes[n].match >= 0
		           : !row->tts_isnull[width + CANDIDATE_ID] &&
		                 is_remembered(forest->matching, slot_int(row, width + CANDIDATE_ID)))
			spool_put(verdicts,
			          (Datum[]){Int64GetDatum(n),
			                    Int64GetDatum(met ? -(int64) nodes[met].host : root),
			                    Int64GetDatum(is_new ? nodes[n].match : -1), Int64GetDatum(met),
			                    Int64GetDatum(nodes[root].met[1])},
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
	pfree(forest.nodes);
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
