/* How the server versions differ in what a query says about rights. */
#ifndef WINNOW_LOOKUP_COMPAT_H
#define WINNOW_LOOKUP_COMPAT_H

#include "parser/parse_relation.h"

#include "pg/compat.h"

/* May the tables of a query's own range table be read? */
static inline bool
query_is_permitted(const Query *query)
{
#if PG_VERSION_NUM >= 160000
	return ExecCheckPermissions(query->rtable, query->rteperminfos, false);
#else
	return ExecCheckRTPerms(query->rtable, false);
#endif
}

/* Adds a copy of one query's range table entry to another, with the rights that it needs. */
static inline void
query_copy_entry(Query *to, const Query *from pg_attribute_unused(), const RangeTblEntry *entry)
{
	RangeTblEntry *copy = copyObjectImpl(entry);

#if PG_VERSION_NUM >= 160000
	if (copy->perminfoindex != 0)
	{
		to->rteperminfos = lappend(to->rteperminfos,
		                           copyObjectImpl(getRTEPermissionInfo(from->rteperminfos, copy)));
		copy->perminfoindex = list_length(to->rteperminfos);
	}
#endif
	to->rtable = lappend(to->rtable, copy);
}

/* Has an entry name another table with the same columns. */
static inline void
query_turn_entry(const Query *query pg_attribute_unused(), RangeTblEntry *entry, Oid relid)
{
#if PG_VERSION_NUM >= 160000
	if (entry->perminfoindex != 0)
		getRTEPermissionInfo(query->rteperminfos, entry)->relid = relid;
#endif
	entry->relid = relid;
}

#endif
