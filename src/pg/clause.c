/* Pieces of SQL that mean the same whatever the search path holds. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/text.h"

/* Some columns of a row type, as SQL. */
List *
clause_columns(const char *alias, TupleDesc desc, const List *columns)
{
	List *items = NIL;
	ListCell *cell;

	foreach (cell, columns)
		items = lappend(items, psprintf("%s%s%s", alias ? alias : "", alias ? "." : "",
		                                quote_identifier(desc_name(desc, lfirst_int(cell)))));
	return items;
}

/* The default equality of a type. */
Oid
type_equality(Oid type)
{
	Oid equality = lookup_type_cache(getBaseType(type), TYPECACHE_EQ_OPR)->eq_opr;

	if (!OidIsValid(equality))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
			errmsg("type %s has no equality, so it cannot be part of a key", format_type_be(type)));
	return equality;
}

/* That two keys are equal. */
char *
clause_equal(const List *left, const List *right, TupleDesc desc, const List *columns)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < list_length(columns); i++)
	{
		Oid type = TupleDescAttr(desc, list_nth_int(columns, i))->atttypid;

		append_separator(out, " AND ");
		generate_operator_clause(out, list_nth(left, i), type, type_equality(type),
		                         list_nth(right, i), type);
	}
	return out->data;
}

/*
 * That two keys are equal, with nulls equal to each other. IS NOT DISTINCT FROM would need a nested
 * loop, so it is said twice: by arrays, which can be hashed, and in a way that an index can answer.
 */
char *
clause_not_distinct(const List *left, const List *right, TupleDesc desc, const List *columns)
{
	StringInfo out = makeStringInfo();

	for (int i = 0; i < list_length(columns); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(desc, list_nth_int(columns, i));
		char *a = list_nth(left, i);
		char *b = list_nth(right, i);
		const char *equal = clause_equal(list_make1(a), list_make1(b), desc,
		                                 list_make1_int(list_nth_int(columns, i)));

		append_separator(out, " AND ");
		appendStringInfoString(
			out, attr->attnotnull
					 ? equal
					 : psprintf("ARRAY[(%1$s)::%3$s] OPERATOR(pg_catalog.=) ARRAY[(%2$s)::%3$s] "
		                        "AND (%4$s OR ((%1$s) IS NULL AND (%2$s) IS NULL))",
		                        a, b, clause_type(getBaseType(attr->atttypid)), equal));
	}
	return out->data;
}

/* A type's name, for a cast that cuts nothing. */
char *
clause_type(Oid type)
{
	return format_type_extended(type, -1, FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

/* That one of some values is null. */
char *
clause_any_null(const List *items)
{
	return psprintf("(%s)", clause_each(items, " IS NOT DISTINCT FROM NULL", " OR "));
}

/* Each item followed by a suffix, with a separator between them. */
char *
clause_each(const List *items, const char *suffix, const char *separator)
{
	return psprintf("%s%s", strings_join(items, psprintf("%s%s", suffix, separator)), suffix);
}

/* That two lists of values have the same bytes. */
char *
clause_same(const List *left, const List *right)
{
	StringInfo out = makeStringInfo();

	appendStringInfoString(out, "(true");
	for (int i = 0; i < list_length(left); i++)
		appendStringInfo(out, " AND winnow._same(%s, %s)", (char *) list_nth(left, i),
		                 (char *) list_nth(right, i));
	appendStringInfoChar(out, ')');
	return out->data;
}

/* The SET list that gives each column its value. */
char *
clause_assign(const List *columns, const List *values)
{
	return psprintf("(%s) = ROW(%s)", strings_join(columns, ", "), strings_join(values, ", "));
}

/* A hash of some values; see digest.h. */
char *
clause_digest(const List *items)
{
	return psprintf("winnow._digest(ROW(%s))", strings_join(items, ", "));
}

/* A table as its constraints see it: with its partitions, but without children that inherit. */
char *
clause_constrained_table(Oid relid)
{
	return psprintf("%s%s", get_rel_relkind(relid) == RELKIND_PARTITIONED_TABLE ? "" : "ONLY ",
	                relation_qualified(relid));
}

/* A RETURNING clause, after a space, for all of some columns; nothing for NULL. */
const char *
clause_returning(const char *alias, TupleDesc columns)
{
	if (columns == NULL)
		return "";
	return psprintf(" RETURNING %s",
	                strings_join(clause_columns(alias, columns, desc_all(columns)), ", "));
}
