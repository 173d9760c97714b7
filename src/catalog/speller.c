/* Finding who spelt a text, from the query of the view that gives it. */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "catalog/speller.h"
#include "catalog/stage.h"
#include "pg/compat.h"
#include "pg/text.h"
#include "value/reader.h"

typedef struct Search
{
	Oid view;
	Oid stage;
	Query *query;
	bool in_query; /* a whole query is being walked, which covers whatever its Vars stand for */
	bool dates_clash;
	Speller found;
} Search;

static bool search_node(Node *node, void *arg);

/* Notes a speller that has a part in the text. */
static void
note(Search *search, Speller speller)
{
	search->found = Max(search->found, speller);
}

/* The family of a type, or of its elements. */
static Family
leaf_family(Oid type)
{
	Oid element = get_base_element_type(type);

	return type_family(OidIsValid(element) ? element : type);
}

/* Might SQL write a value of this type in a way that the source's format reads otherwise? */
static bool
is_misread(const Search *search, Oid type)
{
	Family family = leaf_family(type);

	if (family == FAMILY_MOMENT)
		return search->dates_clash;
	return family != FAMILY_STRING && family != FAMILY_INTEGER && family != FAMILY_BOOLEAN &&
	       family != FAMILY_ENUM;
}

/* Notes a call or a cast, if it makes text. */
static void
note_call(Search *search, Node *call, Oid function, const List *arguments)
{
	ListCell *cell;

	if (leaf_family(exprType(call)) != FAMILY_STRING)
		return;
	if (function >= FirstUnpinnedObjectId)
		note(search, SPELLER_UNKNOWN);
	foreach (cell, arguments)
		if (is_misread(search, exprType(lfirst(cell))))
			note(search, SPELLER_MIXED);
}

/* Notes a constant that could put a point in a number, as in replace(price, ',', '.'). */
static void
note_constant(Search *search, const Const *constant)
{
	const char *text;

	if (constant->constisnull || leaf_family(constant->consttype) != FAMILY_STRING)
		return;
	text = datum_to_text(constant->constvalue, constant->consttype);
	if (strchr(text, '.') != NULL && text[strspn(text, "0123456789.,+- \\{}")] == '\0')
		note(search, SPELLER_UNKNOWN);
}

/* Notes a table other than the stage. On PostgreSQL 15 a view's query names the view too. */
static void
note_relation(Search *search, const RangeTblEntry *entry)
{
	if (entry->rtekind == RTE_RELATION && entry->relid != search->stage &&
	    entry->relid != search->view)
		note(search, SPELLER_UNKNOWN);
}

/* Searches all of a query. */
static void
search_query(Search *search, Query *query)
{
	bool outer = search->in_query;

	search->in_query = true;
	query_tree_walker(query, search_node, search, QTW_EXAMINE_RTES_BEFORE);
	search->in_query = outer;
}

/* Follows a column of text to its table or, if it comes from anything else, searches everything. */
static void
search_column(Search *search, const Var *column)
{
	const RangeTblEntry *entry;

	if (search->in_query || leaf_family(column->vartype) != FAMILY_STRING)
		return;
	entry = rt_fetch(column->varno, search->query->rtable);
	if (entry->rtekind == RTE_RELATION)
		note_relation(search, entry);
	else
		search_query(search, search->query);
}

/* Notes each speller that has a part in a node. A condition only chooses among values. */
static bool
search_node(Node *node, void *arg)
{
	Search *search = arg;
	ListCell *cell;

	if (node == NULL)
		return false;
	switch (nodeTag(node))
	{
		case T_Query:
			search_query(search, (Query *) node);
			return false;
		case T_RangeTblEntry:
			note_relation(search, (RangeTblEntry *) node);
			return false;
		case T_CaseExpr:
			foreach (cell, ((CaseExpr *) node)->args)
				search_node((Node *) lfirst_node(CaseWhen, cell)->result, search);
			return search_node((Node *) ((CaseExpr *) node)->defresult, search);
		case T_Var:
			search_column(search, (Var *) node);
			break;
		case T_Const:
			note_constant(search, (Const *) node);
			break;
		case T_FuncExpr:
			note_call(search, node, ((FuncExpr *) node)->funcid, ((FuncExpr *) node)->args);
			break;
		case T_OpExpr:
			note_call(search, node, ((OpExpr *) node)->opno, ((OpExpr *) node)->args);
			break;
		case T_CoerceViaIO:
			note_call(search, node, InvalidOid, list_make1(((CoerceViaIO *) node)->arg));
			break;
		default:
			if (IsA(node, FieldSelect) || node_queries_json(node))
				note(search, SPELLER_UNKNOWN);
	}
	return expression_tree_walker(node, search_node, search);
}

/* Is an expression a cast to text of a number, or of a date that would be misread? */
static bool
is_bare_cast(const Search *search, const Node *expression)
{
	const CoerceViaIO *cast = (const CoerceViaIO *) expression;
	Family family;

	if (!IsA(expression, CoerceViaIO) ||
	    (cast->resulttype != TEXTOID && cast->resulttype != VARCHAROID))
		return false;
	family = type_family(exprType((Node *) cast->arg));
	return family == FAMILY_NUMERIC || family == FAMILY_FLOAT ||
	       (family == FAMILY_MOMENT && search->dates_clash);
}

/* Who spelt a view's column. */
Speller
view_speller(const Source *source, Oid view, const char *column)
{
	Relation relation = table_open(view, AccessShareLock);
	Search search = {.view = view,
	                 .stage = source_is_shard(source) ? source->whole_stage
	                                                  : stage_relation(source, NoLock),
	                 .query = copyObjectImpl(get_view_query(relation)),
	                 .dates_clash = format_misreads_dates(value_format(source->options))};
	Node *expression =
		(Node *) get_tle_by_resno(search.query->targetList, get_attnum(view, column))->expr;

	if (is_bare_cast(&search, expression))
		search.found = SPELLER_SERVER;
	else if (is_misread(&search, exprType(expression)))
		search.found = SPELLER_MIXED;
	else
		search_node(expression, &search);
	table_close(relation, NoLock);
	return search.found;
}
