/* The parts of a check's definition: its kind, its columns and its parent table. */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/table.h"
#include "utils/builtins.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/typcache.h"

#include "check/check.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "value/span.h"

const char *const check_kind_names[] = {"required", "type",       "pattern",    "minimum",
                                        "maximum",  "min_length", "max_length", "enum",
                                        "unique",   "references", "expression", NULL};

/* Refuses a check. */
void
check_refuse(const CheckDef *check, int sqlstate, const char *problem, const char *hint)
{
	ereport(ERROR, errcode(sqlstate), errmsg("%s has %s", check->title, problem),
	        hint ? errhint("%s", hint) : 0);
}

/* Sets the kind and the default name; see the header. */
void
check_complete(CheckDef *check, const char *kind)
{
	int found = kind ? choice_find(kind, check_kind_names) : -1;
	List *kinds = NIL;

	for (int i = 0; found < 0 && check_kind_names[i] != NULL; i++)
		kinds = lappend(kinds, unconstify(char *, check_kind_names[i]));
	if (found < 0)
		check_refuse(check, ERRCODE_INVALID_PARAMETER_VALUE,
		             kind ? psprintf("the unknown kind \"%s\"", kind) : "no kind",
		             psprintf("Use one of: %s.", strings_join(kinds, ", ")));
	check->kind = (CheckKind) found;
	if (check->path != NULL && check->path[0] == '\0')
		check->path = NULL;
	if (check->path == NULL && check->kind != CHECK_EXPRESSION)
		check_refuse(check, ERRCODE_INVALID_PARAMETER_VALUE, "no path", NULL);
	if (check->value == NULL && check->kind != CHECK_REQUIRED && check->kind != CHECK_TYPE &&
	    check->kind != CHECK_UNIQUE)
		check_refuse(check, ERRCODE_NULL_VALUE_NOT_ALLOWED, "no value",
		             psprintf("A check of kind %s needs one.", check_kind_names[found]));
	if (check->name == NULL && check->path != NULL)
		check->name = psprintf("%s.%s", check->path, check_kind_names[found]);
}

/* Reads a name up to one of the enders. Double quotes let it hold those too. */
static char *
take_name(const char **at, const char *enders)
{
	StringInfo name = makeStringInfo();
	const char *c = *at + strspn(*at, " ");

	if (*c != '"')
	{
		Span bare = span_trim((Span){c, (int) strcspn(c, enders)});

		*at = c + strcspn(c, enders);
		return pnstrdup(bare.data, bare.length);
	}
	for (c++; *c != '\0' && (*c != '"' || *++c == '"'); c++)
		appendStringInfoChar(name, *c);
	*at = c + strspn(c, " ");
	return name->data;
}

/* A name as it is among the names or, as SQL would have it, in lower case. */
static char *
known_name(char *name, const List *names)
{
	char *lower = asc_tolower(name, strlen(name));

	return strings_find(names, name) < 0 && strings_find(names, lower) >= 0 ? lower : name;
}

/* The names of a list parted by commas. */
static List *
split_names(const CheckDef *check, const char *text, const List *names)
{
	List *found = NIL;

	if (strings_find(names, text) >= 0)
		return list_make1(pstrdup(text));
	for (const char *at = text;; at++)
	{
		char *name = known_name(take_name(&at, ","), names);

		if (name[0] == '\0' || (*at != ',' && *at != '\0') || strings_find(found, name) >= 0)
			check_refuse(check, ERRCODE_SYNTAX_ERROR,
			             psprintf("a bad list of columns, \"%s\"", text),
			             "Name each column once, with commas between them.");
		found = lappend(found, name);
		if (*at == '\0')
			return found;
	}
}

/* The columns of a unique or references check. */
List *
check_columns(const CheckDef *check, const List *names)
{
	return split_names(check, check->path, names);
}

/* Splits a path into its column and the path within it. */
ColumnPath
check_column_path(const CheckDef *check, const List *names)
{
	const char *at = check->path;
	char *column;

	if (strings_find(names, check->path) >= 0)
		return (ColumnPath){check->path, NULL};
	column = known_name(take_name(&at, "$"), names);
	if (column[0] == '\0' || (*at != '$' && *at != '\0'))
		check_refuse(check, ERRCODE_SYNTAX_ERROR,
		             psprintf("a bad path at position %d: \"%s\" does not start with a column",
		                      span_characters((Span){check->path, (int) (at - check->path)}) + 1,
		                      check->path),
		             "Write a column's name, or one and a path within it, like doc$.a.b.");
	return (ColumnPath){column, *at == '$' ? at : NULL};
}

/* Finds a check's column. */
int
check_find_column(const CheckDef *check, const char *column, const List *names)
{
	int position = strings_find(names, column);

	if (position < 0)
		check_refuse(
			check, ERRCODE_UNDEFINED_COLUMN,
			psprintf("the column \"%s\", which does not exist", column),
			psprintf("The columns are: %s.", text_shorten(strings_join(names, ", "), 500)));
	return position;
}

/* Refuses a check that would compare values which cannot be. */
void
check_require_equality(const CheckDef *check, Oid type)
{
	if (!OidIsValid(lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR)->eq_opr))
		check_refuse(check, ERRCODE_UNDEFINED_FUNCTION,
		             psprintf("a column of type %s, which has no equality", format_type_be(type)),
		             "Map a field of another type, such as text, and check that.");
}

/* The names of the columns of a table's primary key. */
static List *
primary_key_names(Oid relid)
{
	Relation table = relation_open(relid, NoLock);
	List *names = NIL;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		for (int i = 0; index->rd_index->indisprimary && i < index->rd_index->indnkeyatts; i++)
			names = lappend(names, pstrdup(desc_name(RelationGetDescr(table),
			                                         index->rd_index->indkey.values[i] - 1)));
		index_close(index, NoLock);
	}
	relation_close(table, NoLock);
	return names;
}

/* The first opening parenthesis that is not within double quotes, or the end. */
static const char *
find_parenthesis(const char *text)
{
	for (bool quoted = false; *text != '\0' && (quoted || *text != '('); text++)
		quoted ^= *text == '"';
	return text;
}

/* Reads table(column, ...). Without the columns, it means the primary key. */
Oid
check_parent(const CheckDef *check, int ncolumns, List **columns)
{
	const char *open = find_parenthesis(check->value);
	Span rest = span_trim(span_of(open));
	Span name = span_trim((Span){check->value, (int) (open - check->value)});
	Oid parent;
	List *names;
	ListCell *cell;

	if (name.length == 0 || (rest.length > 0 && rest.data[rest.length - 1] != ')'))
		check_refuse(check, ERRCODE_SYNTAX_ERROR, psprintf("a bad value, \"%s\"", check->value),
		             "Write table(column), or table(a, b).");
	parent = relation_require(pnstrdup(name.data, name.length), AccessShareLock,
	                          psprintf("the parent table of %s", check->title));
	/* This refuses an index or a type. */
	table_close(table_open(parent, NoLock), NoLock);
	names = desc_names(relation_columns(parent));
	*columns = rest.length > 0 ? split_names(check, pnstrdup(open + 1, rest.length - 2), names)
	                           : primary_key_names(parent);
	foreach (cell, *columns)
	{
		if (strings_find(names, lfirst(cell)) < 0)
			check_refuse(check, ERRCODE_UNDEFINED_COLUMN,
			             psprintf("a parent column, \"%s\", that %s lacks", (char *) lfirst(cell),
			                      relation_qualified(parent)),
			             NULL);
		check_require_equality(check, get_atttype(parent, get_attnum(parent, lfirst(cell))));
	}
	if (list_length(*columns) != ncolumns)
		check_refuse(check, ERRCODE_INVALID_PARAMETER_VALUE,
		             psprintf("%d columns in its path, but %d in its parent table", ncolumns,
		                      list_length(*columns)),
		             "Write table(column), or table(a, b).");
	return parent;
}
