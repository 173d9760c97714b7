/* Relations by name, and their columns. Columns are counted from 0. */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "pg/args.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"

/* A relation's name with its schema, quoted for SQL: the form in which we store it. */
char *
relation_qualified(Oid relid)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("relation with OID %u does not exist", relid));
	return quote_qualified_identifier(get_namespace_name_or_temp(get_rel_namespace(relid)), name);
}

/* Looks a relation up and locks it; InvalidOid if there is none. */
Oid
relation_find(const char *qualified, LOCKMODE lock)
{
	List *names = textToQualifiedNameList(cstring_to_text(qualified));

	return RangeVarGetRelid(makeRangeVarFromNameList(names), lock, true);
}

/* The same, with no lock and no need of a right to its schema. */
Oid
relation_peek(const char *qualified)
{
	List *names = textToQualifiedNameList(cstring_to_text(qualified));
	Oid schema = LookupNamespaceNoError(strVal(linitial(names)));

	return OidIsValid(schema) ? get_relname_relid(strVal(llast(names)), schema) : InvalidOid;
}

/* Like relation_find, but it must be there. The purpose reads like: the origin of source "a.b". */
Oid
relation_require(const char *qualified, LOCKMODE lock, const char *purpose)
{
	Oid relid = relation_find(qualified, lock);

	if (!OidIsValid(relid))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("%s, %s, does not exist", qualified, purpose),
			OidIsValid(LookupNamespaceNoError(
				strVal(linitial(textToQualifiedNameList(cstring_to_text(qualified))))))
				? errhint("Create it again, or register the one that took its place.")
				: errhint(
					  "If its schema has been renamed, call winnow.rename_schema(old_name, new_name)."));
	return relid;
}

/* Is a relation a table that takes rows: a plain, partitioned or foreign one? */
bool
relation_is_table(Oid relid)
{
	char kind = get_rel_relkind(relid);

	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
	       kind == RELKIND_FOREIGN_TABLE;
}

/* The role that owns a relation. */
Oid
relation_owner(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	owner = ((Form_pg_class) GETSTRUCT(tuple))->relowner;
	ReleaseSysCache(tuple);
	return owner;
}

/* Those of a table and its descendants that are of one kind. They are locked for reading. */
List *
relation_parts(Oid relid, char kind)
{
	List *parts = NIL;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
		if (get_rel_relkind(lfirst_oid(cell)) == kind)
			parts = lappend_oid(parts, lfirst_oid(cell));
	return parts;
}

/* A relation's columns without the dropped ones, as SELECT * gives them. */
TupleDesc
relation_columns(Oid relid)
{
	Relation relation = relation_open(relid, AccessShareLock);
	TupleDesc desc = desc_select(RelationGetDescr(relation), desc_all(RelationGetDescr(relation)));

	relation_close(relation, NoLock);
	return desc;
}

/* A copy of a view's query: the relcache owns that, and an invalidation may free it mid-run. */
Query *
view_query(Oid relid)
{
	Relation view = relation_open(relid, AccessShareLock);
	Query *query = copyObjectImpl(get_view_query(view));

	relation_close(view, NoLock);
	return query;
}

/* An expression without the casts round it. */
static Node *
strip_casts(Node *value)
{
	if (value == NULL)
		return NULL;
	if (IsA(value, FuncExpr) && ((FuncExpr *) value)->funcformat != COERCE_EXPLICIT_CALL &&
	    ((FuncExpr *) value)->args != NIL)
		return strip_casts(linitial(((FuncExpr *) value)->args));
	if (IsA(value, RelabelType))
		return strip_casts((Node *) ((RelabelType *) value)->arg);
	if (IsA(value, CoerceToDomain))
		return strip_casts((Node *) ((CoerceToDomain *) value)->arg);
	return value;
}

/* The sequence that a column's default or identity draws from, or InvalidOid. */
Oid
column_sequence(Oid relid, const char *column)
{
	Relation relation = relation_open(relid, AccessShareLock);
	Node *value = strip_casts(build_column_default(relation, get_attnum(relid, column)));
	const Const *name;

	relation_close(relation, NoLock);
	if (value != NULL && IsA(value, NextValueExpr))
		return ((NextValueExpr *) value)->seqid;
	if (value == NULL || !IsA(value, FuncExpr) || ((FuncExpr *) value)->funcid != F_NEXTVAL)
		return InvalidOid;
	name = (Const *) strip_casts(linitial(((FuncExpr *) value)->args));
	if (!IsA(name, Const) || name->constisnull)
		return InvalidOid;
	/* Old dumps name it by a text, which is looked up at each call. */
	if (!name->constbyval)
		return RangeVarGetRelid(
			makeRangeVarFromNameList(textToQualifiedNameList(DatumGetTextPP(name->constvalue))),
			NoLock, true);
	return DatumGetObjectId(name->constvalue);
}

/* Is a column generated, an identity or a serial? */
bool
column_fills_itself(Oid relid, const char *column)
{
	return get_attgenerated(relid, get_attnum(relid, column)) != '\0' ||
	       OidIsValid(column_sequence(relid, column));
}

/* A column's name. */
const char *
desc_name(TupleDesc desc, int column)
{
	return NameStr(TupleDescAttr(desc, column)->attname);
}

/* The names of the columns that are not dropped. */
List *
desc_names(TupleDesc desc)
{
	List *names = NIL;

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			names = lappend(names, pstrdup(desc_name(desc, i)));
	return names;
}

/* The positions of the columns that are not dropped. */
List *
desc_all(TupleDesc desc)
{
	List *columns = NIL;

	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped)
			columns = lappend_int(columns, i);
	return columns;
}

/* The column with exactly this name, or -1. */
int
desc_find(TupleDesc desc, const char *name)
{
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped && strcmp(desc_name(desc, i), name) == 0)
			return i;
	return -1;
}

/* The column whose name is closest to one in spelling, or -1. It says whether that is for a tie. */
int
desc_find_closest(TupleDesc desc, const char *name, bool *tied)
{
	List *names = desc_names(desc);
	int found = desc_find(desc, name);

	*tied = false;
	if (found >= 0)
		return found;
	if (strings_find(names, "_row") >= 0)
		names = list_delete_nth_cell(names, strings_find(names, "_row"));
	found = name_find_closest(names, name, tied);
	return found < 0 ? -1 : desc_find(desc, list_nth(names, found));
}

int
desc_find_loosely(TupleDesc desc, const char *name)
{
	bool tied;

	return desc_find_closest(desc, name, &tied);
}

/* Have two row types the same names and types? */
bool
desc_matches(TupleDesc a, TupleDesc b)
{
	bool same = a->natts == b->natts;

	for (int i = 0; same && i < a->natts; i++)
		same = strcmp(desc_name(a, i), desc_name(b, i)) == 0 &&
		       TupleDescAttr(a, i)->atttypid == TupleDescAttr(b, i)->atttypid;
	return same;
}

/* A row type of some of another's columns. */
TupleDesc
desc_select(TupleDesc desc, const List *columns)
{
	TupleDesc selected = CreateTemplateTupleDesc(list_length(columns));

	for (int i = 0; i < selected->natts; i++)
		TupleDescCopyEntry(selected, (AttrNumber) (i + 1), desc,
		                   (AttrNumber) (list_nth_int(columns, i) + 1));
	return selected;
}

/* A row type with one more column. */
TupleDesc
desc_append(TupleDesc desc, const char *name, Oid type)
{
	TupleDesc longer = CreateTemplateTupleDesc(desc->natts + 1);

	for (int i = 1; i <= desc->natts; i++)
		TupleDescCopyEntry(longer, (AttrNumber) i, desc, (AttrNumber) i);
	TupleDescInitEntry(longer, (AttrNumber) longer->natts, name, type, -1, 0);
	return longer;
}

/* A stored name as a regclass, or NULL. Unlike to_regclass, it needs no right on the schema. */
SQL_FUNCTION(winnow_relation)
{
	Oid relid = relation_peek(text_to_cstring(PG_GETARG_TEXT_PP(0)));

	if (!OidIsValid(relid))
		PG_RETURN_NULL();
	PG_RETURN_OID(relid);
}
