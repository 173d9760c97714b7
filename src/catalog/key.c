/* A table's keys, each a list of columns counted from 0. */
#include "postgres.h"

#include "access/genam.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "catalog/key.h"
#include "pg/relation.h"

/* The columns of a unique index that is on plain columns and covers every row; else NIL. */
List *
index_key(Oid index_id, bool *is_primary, bool *nulls_match)
{
	Relation index = index_open(index_id, AccessShareLock);
	Form_pg_index form = index->rd_index;
	List *key = NIL;

	*is_primary = form->indisprimary;
	*nulls_match = form->indnullsnotdistinct;
	if (form->indisunique && form->indisvalid && !form->indisexclusion &&
	    RelationGetIndexExpressions(index) == NIL && RelationGetIndexPredicate(index) == NIL)
		for (int i = 0; i < form->indnkeyatts; i++)
			key = lappend_int(key, form->indkey.values[i] - 1);
	index_close(index, NoLock);
	return key;
}

/* Does a value's own collation tell equal values as its index's does? It may have none. */
bool
collations_agree(Oid of_index, Oid own)
{
	return of_index == own || !OidIsValid(of_index) ||
	       (OidIsValid(own) && get_collation_isdeterministic(of_index) &&
	        get_collation_isdeterministic(own));
}

char *
collate_as(char *value, Oid own, Oid of_index)
{
	return collations_agree(of_index, own)
	           ? value
	           : psprintf("((%s) COLLATE %s)", value, generate_collation_name(of_index));
}

/* The columns of the key that a target was registered with. */
List *
binding_registered_key(const Target *target, TupleDesc columns)
{
	List *key = NIL;
	ListCell *cell;

	foreach (cell, target->key)
	{
		int column = desc_find(columns, lfirst(cell));

		if (column < 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			        errmsg("%s has no column \"%s\" for the key of target \"%s\"", target->relation,
			               (char *) lfirst(cell), target->name));
		key = list_append_unique_int(key, column);
	}
	return key;
}

/* Can none of these columns be null? */
bool
key_is_required(TupleDesc columns, const List *key)
{
	ListCell *cell;

	foreach (cell, key)
		if (!TupleDescAttr(columns, lfirst_int(cell))->attnotnull)
			return false;
	return true;
}

/* A table's unique keys: the primary one, those without nulls, then the others. */
List *
binding_unique_keys(Relation table)
{
	List *required = NIL;
	List *others = NIL;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		bool is_primary;
		bool nulls_match;
		List *key = index_key(lfirst_oid(cell), &is_primary, &nulls_match);

		if (key == NIL)
			continue;
		if (is_primary)
			required = lcons(key, required);
		else if (key_is_required(RelationGetDescr(table), key))
			required = lappend(required, key);
		else
			others = lappend(others, key);
	}
	return list_concat(required, others);
}

/* Has one of some keys just the columns of another? */
bool
key_is_among(const List *key, const List *keys)
{
	ListCell *cell;

	foreach (cell, keys)
		if (list_difference_int(key, lfirst(cell)) == NIL &&
		    list_difference_int(lfirst(cell), key) == NIL)
			return true;
	return false;
}
