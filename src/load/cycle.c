/* Finding the cycles of a table's references to itself, by Tarjan's method without recursion. */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "load/cycle.h"
#include "pg/clause.h"
#include "pg/sql.h"
#include "pg/text.h"

typedef struct Vertex
{
	int64 row;
	List *parents;  /* those that the search has yet to follow */
	int64 visit;    /* when it was reached, from 1 */
	int64 earliest; /* the first visit that it leads back to */
	bool is_placed;
	struct Vertex *caller; /* from which it was reached */
	struct Vertex *below;  /* on the stack of those that are not yet placed */
} Vertex;

typedef struct Graph
{
	Vertex *vertices;
	int64 count;
	int64 visits;
	Vertex *unplaced;
	Spool *places; /* each row's number, and its cycle's */
} Graph;

/* Orders a row's number and a vertex. */
static int
compare_row(const void *row, const void *vertex)
{
	int64 number = *(const int64 *) row;

	return (number > ((const Vertex *) vertex)->row) - (number < ((const Vertex *) vertex)->row);
}

/* The vertex of a row. */
static Vertex *
find_vertex(const Graph *graph, Datum row)
{
	return bsearch(&(int64){DatumGetInt64(row)}, graph->vertices, graph->count, sizeof(Vertex),
	               compare_row);
}

/* Takes the numbers of a row and of its parent. */
static void
add_edge(TupleTableSlot *pair, void *graph)
{
	Vertex *child = find_vertex(graph, pair->tts_values[0]);

	child->parents = lappend(child->parents, find_vertex(graph, pair->tts_values[1]));
}

/* Links each row to the first one that a foreign key makes its parent. */
static void
add_edges(Graph *graph, Spool *rows, const ForeignKeyCacheInfo *key)
{
	List *columns = NIL;
	List *parent_columns = NIL;

	for (int i = 0; i < key->nkeys; i++)
	{
		columns = lappend_int(columns, key->conkey[i] - 1);
		parent_columns = lappend_int(parent_columns, key->confkey[i] - 1);
	}
	sql_each(
		psprintf(
			"SELECT r._row, p._row FROM %1$s AS r JOIN (SELECT pg_catalog.min(_row) AS _row, %2$s "
			"FROM %1$s GROUP BY %2$s) AS p ON %3$s",
			rows->name, strings_join(clause_columns(NULL, rows->desc, parent_columns), ", "),
			clause_equal(clause_columns("p", rows->desc, parent_columns),
	                     clause_columns("r", rows->desc, columns), rows->desc, parent_columns)),
		list_make1(rows), add_edge, graph);
}

/* Reads the rows, and their references to each other. */
static void
read_graph(Graph *graph, Oid relid, Spool *rows)
{
	Relation table = table_open(relid, NoLock);
	List *keys = copyObjectImpl(RelationGetFKeyList(table));
	ListCell *cell;

	table_close(table, NoLock);
	graph->vertices = MemoryContextAllocHuge(CurrentMemoryContext, sizeof(Vertex) * rows->count);
	for (spool_rewind(rows); spool_next(rows) != NULL;)
		graph->vertices[graph->count++] =
			(Vertex){.row = DatumGetInt64(rows->slot->tts_values[rows->desc->natts - 1])};
	foreach (cell, keys)
		if (lfirst_node(ForeignKeyCacheInfo, cell)->confrelid == relid)
			add_edges(graph, rows, lfirst(cell));
}

/* Reaches a vertex for the first time, and returns it. */
static Vertex *
reach(Graph *graph, Vertex *vertex, Vertex *caller)
{
	vertex->visit = vertex->earliest = ++graph->visits;
	vertex->caller = caller;
	vertex->below = graph->unplaced;
	graph->unplaced = vertex;
	return vertex;
}

/* Leaves a vertex, and returns its caller. If it leads no further back, it completes a cycle. */
static Vertex *
leave(Graph *graph, Vertex *vertex)
{
	int64 cycle = graph->places->count;

	while (vertex->earliest == vertex->visit && !vertex->is_placed)
	{
		Vertex *member = graph->unplaced;

		graph->unplaced = member->below;
		member->is_placed = true;
		spool_put(graph->places, (Datum[]){Int64GetDatum(member->row), Int64GetDatum(cycle)},
		          (bool[]){false, false});
	}
	if (vertex->caller != NULL)
		vertex->caller->earliest = Min(vertex->caller->earliest, vertex->earliest);
	return vertex->caller;
}

/* Follows one of a vertex's references, and returns the vertex to go on from. */
static Vertex *
follow(Graph *graph, Vertex *vertex)
{
	Vertex *parent = llast(vertex->parents);

	vertex->parents = list_delete_last(vertex->parents);
	if (parent->visit == 0)
		return reach(graph, parent, vertex);
	if (!parent->is_placed)
		vertex->earliest = Min(vertex->earliest, parent->visit);
	return vertex;
}

/* Places a vertex, after all that it leads to. */
static void
search_from(Graph *graph, Vertex *start)
{
	for (Vertex *at = reach(graph, start, NULL); at != NULL;)
	{
		CHECK_FOR_INTERRUPTS();
		at = at->parents != NIL ? follow(graph, at) : leave(graph, at);
	}
}

/* Sorts rows by their cycles; see the header. */
Spool *
cycles_sort(const Binding *binding, Spool *rows)
{
	Graph graph = {.places = spool_create("winnow_places",
	                                      desc_of("member", INT8OID, "cycle", INT8OID, NULL))};
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow cycles", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Spool *sorted;

	read_graph(&graph, binding->relid, rows);
	MemoryContextSwitchTo(caller);
	for (int64 i = 0; i < graph.count; i++)
		if (graph.vertices[i].visit == 0)
			search_from(&graph, &graph.vertices[i]);
	MemoryContextDelete(memory);
	sorted = sql_spool("winnow_cycles",
	                   psprintf("SELECT r.*, cycle FROM %s AS r JOIN winnow_places "
	                            "ON member OPERATOR(pg_catalog.=) _row ORDER BY cycle, _row",
	                            rows->name),
	                   list_make2(rows, graph.places));
	spool_free(graph.places);
	return sorted;
}
