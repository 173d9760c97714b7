/* How a source's own key, and its references to other sources' keys, meet the tables. */
#ifndef WINNOW_SOURCE_KEY_H
#define WINNOW_SOURCE_KEY_H

#include "catalog/key.h"

/* A field that holds a key of some source, and is to hold that row's key in its table. */
typedef struct KeyOf
{
	int field;
	int column;       /* that it fills, or -1 */
	const char *path; /* the name of that, or else its own */
	const Source *parent;
	Oid relid; /* the parent's table, and the one column of its key */
	int parent_column;
	bool is_self; /* the parent is the source itself */
} KeyOf;

/*
 * The fields of a source's key. A column that is not used has a name of its own in the push view.
 */
extern List *source_key_fields(const Source *source, TupleDesc fields);
extern char *source_key_alias(const char *column);

/* The columns whose values the key map holds for a target; NIL if its table has no key. */
extern List *target_table_key(const Target *target, Relation table);

/* Given the field that fills each of the table's columns. */
extern List *key_ofs_get(const Source *source, TupleDesc fields, TupleDesc columns,
                         const int *field_of);

#endif
