/* Finding who spelt a text, from the query of the view that gives it. */
#include "postgres.h"

#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "catalog/provenance.h"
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
	Provenance found;
} Search;

typedef struct CastSearch
{
	Search search;
	const Source *source;
	const ValueFormat *format;
} CastSearch;

static bool search_node(Node *node, void *arg);

/* Notes that some of the text has this provenance. */
static void
note(Search *search, Provenance provenance)
{
	search->found = Max(search->found, provenance);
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

	if (family == FAMILY_DATETIME)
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
		note(search, PROVENANCE_UNKNOWN);
	foreach (cell, arguments)
		if (is_misread(search, exprType(lfirst(cell))))
			note(search, PROVENANCE_MIXED);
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
		note(search, PROVENANCE_UNKNOWN);
}

/* Notes a table other than the stage. On PostgreSQL 15 a view's query names the view too. */
static void
note_relation(Search *search, const RangeTblEntry *entry)
{
	if (entry->rtekind == RTE_RELATION && entry->relid != search->stage &&
	    entry->relid != search->view)
		note(search, PROVENANCE_UNKNOWN);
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
	if (column->varlevelsup > 0)
	{
		note(search, PROVENANCE_UNKNOWN);
		return;
	}
	entry = rt_fetch(column->varno, search->query->rtable);
	if (entry->rtekind == RTE_RELATION)
		note_relation(search, entry);
	else
		search_query(search, search->query);
}

/* Notes the provenance of each part of a node. A condition only chooses among values. */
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
				note(search, PROVENANCE_UNKNOWN);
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
	       (family == FAMILY_DATETIME && search->dates_clash);
}

/* Starts a search of one of a source's views. */
static Search
search_of(const Source *source, Oid view)
{
	Relation relation = table_open(view, AccessShareLock);
	Search search = {.view = view,
	                 .stage = source_is_shard(source) ? source->whole_stage
	                                                  : stage_relation(source, NoLock),
	                 .query = copyObjectImpl(get_view_query(relation)),
	                 .dates_clash = format_misreads_dates(value_format(source->options))};

	table_close(relation, NoLock);
	return search;
}

/* Who spelt a view's column. */
Provenance
view_provenance(const Source *source, Oid view, const char *column)
{
	Search search = search_of(source, view);
	Node *expression =
		(Node *) get_tle_by_resno(search.query->targetList, get_attnum(view, column))->expr;

	if (is_bare_cast(&search, expression))
		search.found = PROVENANCE_SERVER;
	else if (is_misread(&search, exprType(expression)))
		search.found = PROVENANCE_MIXED;
	else
		search_node(expression, &search);
	return search.found;
}

/* Does the server read 03/04/2031 otherwise than a format does? */
static bool
server_swaps_dates(const ValueFormat *format)
{
	return format->date_order != DAY_ORDER_UNKNOWN &&
	       DateOrder != (format->date_order == DAY_ORDER_DMY ? DATEORDER_DMY : DATEORDER_MDY);
}

/*
 * The option that a cast of text goes against, or NULL. A date put together has an order of its
 * own.
 */
static const char *
option_ignored(const CoerceViaIO *cast, const ValueFormat *format)
{
	Oid type = getBaseType(cast->resulttype);
	int columns = list_length(pull_vars_of_level((Node *) cast->arg, 0));

	if (columns == 0 || type_family(exprType((Node *) cast->arg)) != FAMILY_STRING)
		return NULL;
	if (type == NUMERICOID || type_family(type) == FAMILY_FLOAT)
		return format_groups_by_points(format) ? "group_mark" : NULL;
	if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
		return columns == 1 && server_swaps_dates(format) ? "date_order" : NULL;
	return NULL;
}

/* Refuses a cast that goes against the format, if the text is the source's alone. */
static void
check_cast(const CastSearch *casts, const CoerceViaIO *cast)
{
	const char *option = option_ignored(cast, casts->format);
	Search search = casts->search;
	const char *type = format_type_be(cast->resulttype);

	if (option == NULL)
		return;
	search_node((Node *) cast->arg, &search);
	if (search.found == PROVENANCE_SOURCE)
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
		        errmsg("view %s casts text of source \"%s\" to %s, which ignores the source's %s",
		               get_rel_name(search.view), casts->source->scope, type, option),
		        errhint("Write winnow.try_cast(x, NULL::%s) in place of x::%s.", type, type));
}

/* Checks each cast in a node. */
static bool
search_casts(Node *node, void *arg)
{
	CastSearch inner;

	if (node == NULL)
		return false;
	if (IsA(node, CoerceViaIO))
		check_cast(arg, (CoerceViaIO *) node);
	if (!IsA(node, Query))
		return expression_tree_walker(node, search_casts, arg);
	inner = *(CastSearch *) arg;
	inner.search.query = (Query *) node;
	return query_tree_walker((Query *) node, search_casts, &inner, 0);
}

/* Looks at a view's casts; see the header. */
void
view_require_format(const Source *source, Oid view)
{
	const ValueFormat *format = value_format(source->options);
	CastSearch casts;

	if (!format_groups_by_points(format) && !server_swaps_dates(format))
		return;
	casts = (CastSearch){search_of(source, view), source, format};
	search_casts((Node *) casts.search.query, &casts);
}
