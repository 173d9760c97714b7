/*
 * Finding root causes. Rejects are matched by the text of their values, as the rules left them,
 * since a rejected parent may have no typed ones. Where that finds nothing, a row has no cause.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/hsearch.h"

#include "ledger/open_digests.h"
#include "ledger/planning.h"
#include "run/correction/causes.h"

#define WAITING_KINDS "('references', 'reject_together')"

/* The values that a reject, j, of the input i has in some fields, as one text; null if any is. */
#define VALUES_IN(fields, as_row)                                                                   \
	"winnow._join_key(winnow._rearrange(winnow._transformed(j.transformed, j.untouched, i.fields, " \
	"coalesce(j.delivered, j.original), i.columns) || j.original, i.fields || i.columns, " fields   \
	"), " as_row ")"

/*
 * For each reject of winnow_waiting whose errors are all for want of another reject: the first such
 * other, and that one's root if it has one. A rehearsal's rows may wait for a rehearsal's.
 */
static const char edges_query[] =
	"WITH error AS MATERIALIZED ("
	"  SELECT j.reject_id, j.input_id, j.target, j.source, j.provisional, f.n, f.kind, f.\"check\", f.value "
	"  FROM winnow_waiting AS j, unnest(j.findings) WITH ORDINALITY AS f (severity, \"check\", path, kind, code, value, message, n) "
	"  WHERE f.severity = 'error'), "
	"link AS MATERIALIZED ("
	"  SELECT row_number() OVER () AS link, t.target, d.*, d.\"check\" IS NOT DISTINCT FROM 'reject_together' AS is_group, "
	"    winnow._fields_of(t.target, t.source, d.columns) AS fields, t.source AS for_source "
	"  FROM (SELECT DISTINCT target, source FROM error) AS t, winnow._dependencies(t.target, t.source) AS d), "
	"wanted AS MATERIALIZED ("
	"  SELECT e.reject_id, e.n, e.provisional, l.link, CASE WHEN is_group THEN e.input_id ELSE 0 END AS within, "
	"    winnow._key_text(coalesce(e.value, (SELECT " VALUES_IN(
		"l.fields",
		"false") " FROM (SELECT * FROM winnow._reject "
				 "      WHERE reject_id = e.reject_id OFFSET 0) AS j" WITH_INPUT
				 ")), is_exact) AS key "
				 "  FROM error AS e JOIN link AS l ON (l.target, l.for_source) = (e.target, e.source) "
				 "  AND l.\"check\" = e.\"check\" WHERE e.kind IN " WAITING_KINDS "), "
				 "parent_source AS MATERIALIZED ("
				 "  SELECT l.link, l.is_exact, l.is_group, l.parent_source IS NOT NULL AS is_source_key, s.target, s.name, winnow._fields_of(s.target, s.name, l.parent_columns) AS fields "
				 "  FROM link AS l JOIN winnow._source AS s ON s.target = l.parent AND s.name = coalesce(l.parent_source, s.name) "
				 "  WHERE l.link IN (SELECT link FROM wanted)), "
				 "offered AS MATERIALIZED ("
				 "  SELECT s.link, j.reject_id, j.provisional, j.caused_by, CASE WHEN is_group THEN j.input_id ELSE 0 END AS within, "
				 "    winnow._key_text(" VALUES_IN(
					 "s.fields",
					 "is_source_key") ", is_exact) AS key "
									  "  FROM parent_source AS s, LATERAL (SELECT * FROM winnow._reject WHERE target = s.target AND " REJECT_IS_INDEXED
									  "    AND (source = s.name AND owner = $1 AND transformed IS NOT NULL) IS TRUE OFFSET 0) AS j" WITH_INPUT
									  "  WHERE NOT is_group OR EXISTS (SELECT FROM unnest(j.findings) WHERE severity = 'error' AND kind <> 'reject_together')), "
									  "best AS (SELECT DISTINCT ON (link, within, key, for_rehearsal) * FROM offered, "
									  "  unnest(CASE WHEN provisional THEN '{t}' ELSE '{t,f}' END::boolean[]) AS for_rehearsal "
									  "  ORDER BY link, within, key, for_rehearsal, provisional DESC, reject_id), "
									  "met AS (SELECT DISTINCT ON (w.reject_id, n) w.reject_id, n, b.reject_id AS parent, b.caused_by FROM wanted AS w JOIN best AS b "
									  "  ON (b.link, b.within, b.key, b.for_rehearsal) = (w.link, w.within, w.key, w.provisional) WHERE b.reject_id <> w.reject_id) "
									  "SELECT reject_id, (array_agg(parent ORDER BY n))[1], (array_agg(caused_by ORDER BY n))[1] "
									  "FROM error LEFT JOIN met USING (reject_id, n) GROUP BY 1 HAVING count(parent) = count(*)";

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

/* Climbs from an edge to the root, or to an edge whose root is known, and notes it all along the
 * way. */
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

/* Stores the causes of some rejects, given by the condition that they meet. */
static void
link_rejects(const RunRecord *run, const char *condition, SqlArg arg)
{
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(Edge), .hcxt = CurrentMemoryContext};
	Persona planning = planning_by_id();
	Spool *waiting = store_spool(
		"winnow_waiting",
		psprintf(
			"SELECT reject_id, input_id, target, source, provisional, findings FROM winnow._reject AS j "
			"WHERE %s AND NOT EXISTS (SELECT FROM unnest(findings) WHERE severity = 'error' AND kind NOT IN " WAITING_KINDS
			")",
			condition),
		ARGS(arg), NIL);
	Spool *causes = spool_create("winnow_causes",
	                             desc_of("id", INT8OID, "parent", INT8OID, "root", INT8OID, NULL));
	HTAB *edges = hash_create("winnow causes", 64, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	HASH_SEQ_STATUS scan;
	Edge *edge;

	if (waiting->count > 0)
		store_each(edges_query, ARGS(arg_role(run->owner)), list_make1(waiting), add_edge, edges);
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
	persona_leave(planning);
	hash_destroy(edges);
	spool_free(causes);
	spool_free(waiting);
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
		link_rejects(run,
		             "waits_for IS NOT NULL AND " REJECT_IS_INDEXED
		             " AND (SELECT bool_or(c.state = 'superseded' AND j.owner = $1) "
		             "FROM winnow._reject AS c WHERE c.reject_id IN (j.waits_for, j.caused_by))",
		             arg_role(run->owner));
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
