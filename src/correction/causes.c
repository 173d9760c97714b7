/*
 * Finding root causes. Rejects are matched by the text of their values, as the rules left them,
 * since a rejected parent may have no typed ones. Where that finds nothing, a row has no cause.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "correction/causes.h"
#include "ledger/open_digests.h"
#include "ledger/planning.h"

#define WAITING_KINDS "('references', 'reject_together')"

/*
 * The values that a reject, j, of the input i has in the fields l.fields, as pushed or else as
 * read.
 */
#define VALUES_IN_FIELDS                                                                           \
	"winnow._rearrange(winnow._transformed(j.transformed, j.untouched, i.fields, "                 \
	"coalesce(j.delivered, j.original), i.columns) || j.original, i.fields || i.columns, l.fields)"

/* The dependencies that some of the errors are about, numbered. */
static const char links_query[] =
	"SELECT row_number() OVER () AS link, t.target, t.source, d.*, "
	"  d.\"check\" = 'reject_together' AS is_group, "
	"  winnow._fields_of(t.target, t.source, d.columns) AS fields "
	"FROM (SELECT target, source, array_agg(DISTINCT \"check\") AS checks FROM winnow_errors "
	"      GROUP BY 1, 2) AS t, winnow._dependencies(t.target, t.source) AS d "
	"WHERE d.\"check\" = ANY (checks)";

/* The key that each error is for want of. A group lies within one input. */
static const char wanted_query[] =
	"SELECT e.reject_id, e.n, e.provisional, l.link, is_group::integer * e.input_id AS within, "
	"  winnow._key_text(coalesce(string_to_array(e.value, ', '), (SELECT " VALUES_IN_FIELDS
	"    FROM (SELECT * FROM winnow._reject WHERE reject_id = e.reject_id OFFSET 0) AS j" WITH_INPUT
	"  )), false, is_exact) AS key "
	"FROM winnow_errors AS e JOIN winnow_links AS l USING (target, source, \"check\")";

/*
 * The keys that the parents' open rejects have. Of a group, only a row with another error counts.
 */
static const char offered_query[] =
	"SELECT l.link, j.reject_id, j.provisional, j.caused_by, is_group::integer * j.input_id AS within, "
	"  winnow._key_text(" VALUES_IN_FIELDS ", parent_source IS NOT NULL, is_exact) AS key "
	"FROM (SELECT link, is_group, is_exact, parent, parent_source, s.name, "
	"        winnow._fields_of(parent, s.name, parent_columns) AS fields "
	"      FROM winnow_links JOIN winnow._source AS s "
	"      ON s.target = parent AND s.name = coalesce(parent_source, s.name) OFFSET 0) AS l, "
	"LATERAL (SELECT * FROM winnow._reject WHERE target = l.parent AND " REJECT_IS_INDEXED
	"  AND (source = l.name AND owner = $1 AND transformed IS NOT NULL) IS TRUE OFFSET 0) AS j" WITH_INPUT
	"WHERE NOT is_group OR EXISTS ("
	"  SELECT FROM unnest(j.findings) WHERE severity = 'error' AND kind <> 'reject_together')";

/*
 * For each reject whose errors all have such a parent: the first one, and its root if it has one.
 * Only a rehearsal's rows may wait for a rehearsal's.
 */
static const char edges_query[] =
	"WITH best AS (SELECT DISTINCT ON (link, within, key, for_rehearsal) * FROM winnow_offered, "
	"  unnest(CASE WHEN provisional THEN '{t}' ELSE '{t,f}' END::boolean[]) AS for_rehearsal "
	"  ORDER BY link, within, key, for_rehearsal, provisional DESC, reject_id), "
	"met AS (SELECT w.reject_id, n, b.reject_id AS parent, b.caused_by "
	"  FROM winnow_wanted AS w JOIN best AS b USING (link, within, key) "
	"  WHERE b.for_rehearsal = w.provisional AND b.reject_id <> w.reject_id) "
	"SELECT reject_id, (array_agg(parent ORDER BY n))[1], (array_agg(caused_by ORDER BY n))[1] "
	"FROM winnow_errors LEFT JOIN met USING (reject_id, n) GROUP BY 1 HAVING count(parent) = count(*)";

/* A reject, and the one that it waits for. */
typedef struct Edge
{
	int64 reject_id;
	int64 parent;
	int64 parents_root; /* as stored; 0 if that waits for none */
	int64 root;         /* 0 if there is none, as in a circle */
	bool is_visited;
} Edge;

static void
add_edge(TupleTableSlot *row, void *edges)
{
	int64 id = DatumGetInt64(row->tts_values[0]);

	*(Edge *) hash_search(edges, &id, HASH_ENTER, NULL) =
		(Edge){id, DatumGetInt64(row->tts_values[1]),
	           row->tts_isnull[2] ? 0 : DatumGetInt64(row->tts_values[2]), 0, false};
}

static Edge *
parent_edge(HTAB *edges, const Edge *edge)
{
	return hash_search(edges, &edge->parent, HASH_FIND, NULL);
}

/*
 * Climbs from an edge to the root, or to an edge whose root is known, and notes it all along the
 * way.
 */
static void
find_root(HTAB *edges, Edge *start)
{
	Edge *edge = start;
	Edge *top = start;
	int64 steps = 0;
	int64 root;

	for (; edge != NULL && !edge->is_visited; edge = parent_edge(edges, edge), steps++)
	{
		CHECK_FOR_INTERRUPTS();
		edge->is_visited = true;
		top = edge;
	}
	if (edge != NULL)
		root = edge->root;
	else
		root = top->parents_root != 0 ? top->parents_root : top->parent;
	for (edge = start; steps-- > 0; edge = parent_edge(edges, edge))
		edge->root = root;
}

/* Finds the parents of the rejects that have some errors. */
static void
find_edges(HTAB *edges, Spool *errors, Oid owner)
{
	Spool *links = store_spool("winnow_links", links_query, NULL, list_make1(errors));
	Spool *offered =
		store_spool("winnow_offered", offered_query, ARGS(arg_role(owner)), list_make1(links));

	if (offered->count > 0)
	{
		Spool *wanted = store_spool("winnow_wanted", wanted_query, NULL, list_make2(errors, links));
		SavedUserContext planning = planning_in_bulk();

		store_each(edges_query, NULL, list_make3(errors, wanted, offered), add_edge, edges);
		user_context_leave(planning);
		spool_free(wanted);
	}
	spool_free(offered);
	spool_free(links);
}

static void
store_roots(HTAB *edges)
{
	Spool *causes = spool_create("winnow_causes",
	                             desc_of("id", INT8OID, "parent", INT8OID, "root", INT8OID, NULL));
	HASH_SEQ_STATUS scan;
	Edge *edge;

	for (hash_seq_init(&scan, edges); (edge = hash_seq_search(&scan)) != NULL;)
	{
		find_root(edges, edge);
		if (edge->root != 0 && edge->root != edge->reject_id)
			spool_put(causes,
			          (Datum[]){Int64GetDatum(edge->reject_id), Int64GetDatum(edge->parent),
			                    Int64GetDatum(edge->root)},
			          (bool[]){false, false, false});
	}
	if (causes->count > 0)
		store_run_over(
			"UPDATE winnow._reject SET waits_for = parent, caused_by = root "
			"FROM (SELECT c.*, j.ctid AS place FROM (SELECT * FROM winnow_causes ORDER BY id) AS c, "
			"  LATERAL (SELECT ctid FROM winnow._reject WHERE reject_id = c.id OFFSET 0) AS j) AS c "
			"WHERE ctid = place",
			NULL, list_make1(causes));
	spool_free(causes);
}

/* Stores the causes of the rejects, j, that meet a condition and have no error of another kind. */
static void
link_rejects(const RunRecord *run, const char *condition, SqlArg arg)
{
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(Edge), .hcxt = CurrentMemoryContext};
	HTAB *edges = hash_create("winnow causes", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	SavedUserContext planning = planning_by_id();
	Spool *errors = store_spool(
		"winnow_errors",
		psprintf(
			"SELECT reject_id, input_id, target, source, provisional, f.ordinality AS n, f.\"check\", f.value "
			"FROM winnow._reject AS j, unnest(findings) WITH ORDINALITY AS f "
			"WHERE %s AND f.severity = 'error' AND NOT EXISTS ("
			"  SELECT FROM unnest(findings) WHERE severity = 'error' AND kind NOT IN " WAITING_KINDS
			")",
			condition),
		ARGS(arg), NIL);

	if (errors->count > 0)
		find_edges(edges, errors, run->owner);
	store_roots(edges);
	user_context_leave(planning);
	hash_destroy(edges);
	spool_free(errors);
}

void
causes_renew(const RunRecord *run)
{
	link_rejects(run,
	             "waits_for IS NOT NULL AND " REJECT_IS_INDEXED " AND ("
	             "  SELECT bool_or(c.state IN ('superseded', 'undone') AND j.owner = $1) "
	             "  FROM winnow._reject AS c WHERE c.reject_id IN (j.waits_for, j.caused_by))",
	             arg_role(run->owner));
}

void
causes_find(const RunRecord *run, const InputRecord *input)
{
	if (ledger_by_id(
			"SELECT FROM winnow._reason WHERE input_id = $1 AND rejects > 0 AND kind IN " WAITING_KINDS
			" LIMIT 1",
			ARGS(arg_int(input->id)))
	        ->nrows > 0)
		link_rejects(run, "input_id = $1 AND (" REJECT_IS_INDEXED ") IS TRUE", arg_int(input->id));
	if (input->has_superseded)
		causes_renew(run);
}

SqlResult *
causes_dependents(SqlArg rejects)
{
	return ledger_by_id(
		"WITH RECURSIVE dependent (id, target) AS (SELECT unnest($1), NULL::text UNION "
		"  SELECT j.reject_id, j.target FROM dependent, LATERAL (SELECT reject_id, target FROM winnow._reject "
		"    WHERE waits_for = id AND " REJECT_IS_INDEXED " OFFSET 0) AS j) "
		"SELECT target, array_agg(id) AS ids FROM dependent WHERE target IS NOT NULL GROUP BY 1 ORDER BY 1",
		ARGS(rejects));
}
