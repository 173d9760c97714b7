/*
 * A remote table's constraints, as expressions that this server can evaluate. As for what
 * postgres_fdw sends the other way, only built-in, immutable functions are trusted to mean the same
 * on both servers.
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_coerce.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "parser/parser.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/remote_check.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "pg/user_context.h"

typedef struct Parsing
{
	const RemoteTable *remote;
	const char *sql;
	const char *of_column;
	TupleDesc row;
	Node *expression;
	List *texts;      /* the names of the text columns that it reads, as SQL */
	bool needs_ascii; /* it means the same on both servers only if those are ASCII */
	bool has_enum;    /* which is read as text, and so may be compared but not ordered */
} Parsing;

/* Resolves a remote column's name to its place in the row, with its remote type. */
static Node *
resolve_column(ParseState *state, ColumnRef *reference)
{
	Parsing *parsing = state->p_ref_hook_state;
	const RemoteTable *remote = parsing->remote;
	Node *name = linitial(reference->fields);

	for (int i = 0;
	     i < remote->ncolumns && list_length(reference->fields) == 1 && IsA(name, String); i++)
	{
		const RemoteColumn *column = &remote->columns[i];
		Oid type = column->labels != NIL ? TEXTOID : column->type;
		int place;

		if (!OidIsValid(type) ||
		    strcmp(column->name, parsing->of_column ? parsing->of_column : strVal(name)) != 0)
			continue;
		place = desc_find(parsing->row, get_attname(remote->relid, (AttrNumber) (i + 1), false));
		if (type_is_collatable(type))
			parsing->texts =
				lappend(parsing->texts, unconstify(char *, quote_identifier(strVal(name))));
		parsing->has_enum = parsing->has_enum || column->labels != NIL;
		return (Node *) makeVar(1, (AttrNumber) (place + 1), type, -1, get_typcollation(type), 0);
	}
	return NULL;
}

static bool
is_not_built_in(Oid function, void *context)
{
	return function >= FirstGenbkiObjectId;
}

static bool
is_among(Oid function, const Oid *functions, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (function == functions[i])
			return true;
	return false;
}

/* Does a function that takes text, and so has a collation, give another result under another? */
static bool
minds_locale(Oid function, void *context)
{
	static const Oid blind[] = {F_TEXTEQ,
	                            F_TEXTNE,
	                            F_BPCHAREQ,
	                            F_BPCHARNE,
	                            F_TEXTLIKE,
	                            F_TEXTNLIKE,
	                            F_TEXTCAT,
	                            F_LENGTH_TEXT,
	                            F_LENGTH_BPCHAR,
	                            F_CHAR_LENGTH_TEXT,
	                            F_CHAR_LENGTH_BPCHAR,
	                            F_CHARACTER_LENGTH_TEXT,
	                            F_OCTET_LENGTH_TEXT,
	                            F_BTRIM_TEXT,
	                            F_LTRIM_TEXT,
	                            F_RTRIM_TEXT,
	                            F_TEXT_BPCHAR,
	                            F_STRPOS,
	                            F_POSITION_TEXT_TEXT,
	                            F_LEFT,
	                            F_RIGHT,
	                            F_SUBSTR_TEXT_INT4_INT4,
	                            F_SUBSTRING_TEXT_INT4_INT4,
	                            F_REPLACE,
	                            F_CARDINALITY,
	                            F_ARRAY_LENGTH};
	static const Oid by_letter[] = {
		F_LOWER_TEXT,  F_UPPER_TEXT,    F_TEXTICLIKE,    F_TEXTICNLIKE,   F_TEXTREGEXEQ,
		F_TEXTREGEXNE, F_TEXTICREGEXEQ, F_TEXTICREGEXNE, F_BPCHARREGEXEQ, F_BPCHARREGEXNE};
	Parsing *parsing = context;

	if (parsing->remote->reads_ascii_alike && is_among(function, by_letter, lengthof(by_letter)))
	{
		parsing->needs_ascii = true;
		return false;
	}
	return !is_among(function, blind, lengthof(blind));
}

static bool
may_differ(Node *node, Parsing *parsing)
{
	if (node == NULL)
		return false;
	if (IsA(node, CoerceToDomain) || IsA(node, CollateExpr) ||
	    (IsA(node, Const) && exprType(node) >= FirstGenbkiObjectId) ||
	    check_functions_in_node(node, is_not_built_in, NULL))
		return true;
	if (OidIsValid(exprInputCollation(node)) &&
	    (!parsing->remote->sorts_alike || parsing->has_enum) &&
	    (IsA(node, MinMaxExpr) || check_functions_in_node(node, minds_locale, parsing)))
		return true;
	return expression_tree_walker(node, may_differ, parsing);
}

/* Casts each column from the type that it has here to its remote one. */
static Node *
cast_columns(Node *node, TupleDesc row)
{
	Form_pg_attribute attr;
	Node *cast;

	if (node == NULL || !IsA(node, Var))
		return expression_tree_mutator(node, cast_columns, row);
	attr = TupleDescAttr(row, ((Var *) node)->varattno - 1);
	cast = coerce_to_target_type(
		NULL,
		(Node *) makeVar(1, attr->attnum, attr->atttypid, attr->atttypmod, attr->attcollation, 0),
		attr->atttypid, exprType(node), -1, COERCION_EXPLICIT, COERCE_EXPLICIT_CAST, -1);
	if (cast == NULL)
		ereport(ERROR, errcode(ERRCODE_CANNOT_COERCE),
		        errmsg("cannot cast column \"%s\" to its remote type", NameStr(attr->attname)));
	assign_expr_collations(make_parsestate(NULL), cast);
	return cast;
}

static bool
parse(void *arg)
{
	Parsing *parsing = arg;
	SavedUserContext saved_user = user_context_enter_path("pg_catalog, pg_temp");
	SelectStmt *select =
		(SelectStmt *) linitial_node(RawStmt, raw_parser(parsing->sql, RAW_PARSE_PLPGSQL_EXPR))
			->stmt;
	ParseState *state = make_parsestate(NULL);
	Node *expression;

	state->p_pre_columnref_hook = resolve_column;
	state->p_ref_hook_state = parsing;
	if (list_length(select->targetList) == 1)
	{
		expression = transformExpr(state, linitial_node(ResTarget, select->targetList)->val,
		                           EXPR_KIND_CHECK_CONSTRAINT);
		assign_expr_collations(state, expression);
		if (!contain_mutable_functions(expression) && !may_differ(expression, parsing))
			parsing->expression = cast_columns(expression, parsing->row);
	}
	user_context_leave(saved_user);
	return true;
}

/* The SQL may name a function, a type or a column that this server lacks. */
static void
try_parse(Parsing *parsing)
{
	ErrorData *error;

	parsing->expression = NULL;
	error = subtransaction_try(parse, parsing);
	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
}

Expr *
remote_expression_parse(const RemoteTable *remote, const char *sql, const char *of_column,
                        TupleDesc row)
{
	Parsing parsing = {.remote = remote, .sql = sql, .of_column = of_column, .row = row};

	for (int i = 0; i < remote->ncolumns; i++)
		if (remote->columns[i].labels != NIL)
			parsing.sql = text_replace(parsing.sql, psprintf("'::%s", remote->columns[i].type_name),
			                           "'::text");
	try_parse(&parsing);
	if (parsing.expression == NULL || !parsing.needs_ascii || parsing.texts == NIL)
		return (Expr *) parsing.expression;
	parsing.sql = psprintf(
		"CASE WHEN %s THEN %s END",
		clause_each(parsing.texts, "::text ~ '[^[:ascii:]]' IS NOT TRUE", " AND "), parsing.sql);
	try_parse(&parsing);
	return (Expr *) parsing.expression;
}
