/* How the fields of a source's push view meet the columns of its target. */
#ifndef WINNOW_BINDING_H
#define WINNOW_BINDING_H

#include "executor/tuptable.h"

#include "catalog/source_key.h"
#include "value/format.h"

/* Columns and fields are counted from 0. */
typedef struct Binding
{
	const Source *source;
	Oid relid;               /* the target's table, locked */
	TupleDesc columns;       /* a copy of its descriptor, with dropped columns and constraints */
	TupleDesc fields;        /* the push view's, with _row last */
	int *field_of;           /* for each column, the field that fills it, or -1 */
	List *formats;           /* for each field; NIL if all have the source's */
	List *supplied;          /* the columns that a field fills */
	const char *tied_column; /* one that several fields fit equally well, if any */
	List *key;               /* the columns by which rows are matched, once chosen; or NIL */
	bool nulls_match;        /* in the key, as a unique index on it is NULLS NOT DISTINCT */
	Oid key_index;           /* a unique index on the key, if there is one */
	List *key_collations;
	List *remotes; /* of RemoteTable, for postgres_fdw, once the key is chosen */

	/*
	 * A BEFORE ROW trigger or a rule may change the row, so only the insert can enforce
	 * constraints.
	 */
	bool insert_decides;
	List *trigger_columns; /* otherwise, the only columns of which that is true */

	/* These too are set once the key is chosen. */
	List *source_key;     /* the fields of the source's key, or NIL */
	List *table_key;      /* then the columns that the key map holds; NIL if the table has no key */
	bool follows_key_map; /* rows are matched by those, so that their entries say which they are */
	bool key_is_generated; /* and no field supplies all of them: a new row's typed key has a null */
	List *key_ofs;         /* of KeyOf */
} Binding;

extern Binding *binding_create(const Source *source, LOCKMODE lock);
extern void binding_choose_key(Binding *binding);

/* For a source that is not being run: the columns that it has filled, and any key among them. */
extern Binding *binding_as_loaded(const Source *source);

/* Those of a target's sources that have a key, one for each key and set of supplied columns. */
extern List *target_key_bindings(const Target *target);

/* The names of the supplied columns, and of the field that fills each. */
extern List *binding_column_names(const Binding *binding);
extern List *binding_field_names(const Binding *binding);

/*
 * After a change to a source's fields: until it has loaded, remembers where they go, so that its
 * first run notices a column that has been renamed since. A field that was dropped is forgotten.
 */
extern void binding_remember(const Source *source, const char *dropped_field);

/* How a field spells its values. A value map's, and SQL's, lack the source's marks. */
extern const ValueFormat *binding_format(const Binding *binding, int field);

/* SQL: a typed row, r, has the key of a row of the target, t. Matching nulls too is slower. */
extern char *binding_same_key(const Binding *binding, TupleDesc typed, bool with_nulls);

/*
 * SQL on a row that has the table's columns in their places: that its key matches nothing; and its
 * identity, which is the hash of that key or else of all that is supplied.
 */
extern const char *binding_lacks_key(const Binding *binding, TupleDesc desc, const char *alias);
extern char *binding_identity(const Binding *binding, TupleDesc desc, const char *alias);

/* The field that a check's path means: a target column's, else a field's own name. -1 if none. */
extern int binding_find_field(const Binding *binding, const char *name);

/* The column that a field fills, or -1. */
extern int binding_column_of(const Binding *binding, int field);

/* A typed row has its number last. */
static inline int64
typed_row_number(const TupleTableSlot *row)
{
	return DatumGetInt64(row->tts_values[row->tts_tupleDescriptor->natts - 1]);
}

#endif
