/* Relations by name, and their columns. */
#ifndef WINNOW_RELATION_H
#define WINNOW_RELATION_H

#include "access/tupdesc.h"
#include "nodes/parsenodes.h"
#include "storage/lockdefs.h"

extern char *relation_qualified(Oid relid);
extern Oid relation_find(const char *qualified, LOCKMODE lock);
extern Oid relation_peek(const char *qualified);
extern Oid relation_require(const char *qualified, LOCKMODE lock, const char *purpose);
extern bool relation_is_table(Oid relid);
extern Oid relation_owner(Oid relid);
extern List *relation_parts(Oid relid, char kind);
extern TupleDesc relation_columns(Oid relid);
extern Query *view_query(Oid relid);
extern Oid column_sequence(Oid relid, const char *column);
extern bool column_fills_itself(Oid relid, const char *column);

extern const char *desc_name(TupleDesc desc, int column);
extern List *desc_names(TupleDesc desc);
extern List *desc_all(TupleDesc desc);
extern int desc_find(TupleDesc desc, const char *name);
extern int desc_find_closest(TupleDesc desc, const char *name, bool *tied);
extern int desc_find_loosely(TupleDesc desc, const char *name);
extern bool desc_matches(TupleDesc a, TupleDesc b);
extern TupleDesc desc_select(TupleDesc desc, const List *columns);
extern TupleDesc desc_append(TupleDesc desc, const char *name, Oid type);

#endif
