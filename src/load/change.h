/*
 * Hearing of each row that a load writes to its target. A listener is told only of what the table
 * has kept, so never of a refused slice. If the unit's try fails, all that it heard is void.
 */
#ifndef WINNOW_CHANGE_H
#define WINNOW_CHANGE_H

#include "catalog/target.h"
#include "pg/spool.h"

typedef enum ChangeKind
{
	CHANGE_INSERT,
	CHANGE_UPDATE,
	CHANGE_DELETE
} ChangeKind;

/*
 * What a statement did, so a soft delete or the closing of a version is an update. A row has all of
 * the table's columns, at their attribute numbers less one, as BEFORE triggers left them. It lasts
 * as long as the call, and so does what is allocated in the current memory context.
 */
typedef struct RowChange
{
	ChangeKind kind;
	const Source *source; /* NULL as the mode replace empties the table */
	int64 row;            /* the input's row that caused it; 0 if none did, or it is not known */
	RowImage old;         /* but for an insert */
	RowImage new;         /* but for a delete */
	const text
		*label; /* for an insert, the typed row's value in Load.label_column, if it is known */
} RowChange;

/* Neither function may read the target: rows that go direct are heard before they can be found. */
typedef struct ChangeListener
{
	void (*hear)(struct ChangeListener *listener, const RowChange *change);

	/* Some rows changed unseen: a trigger sent them to a child, or the owner may not read them. */
	void (*miss)(struct ChangeListener *listener, int64 count);
} ChangeListener;

/* A text among a row's values, as it is stored; NULL for a null, or for the column -1. */
static inline const text *
change_label(const Datum *values, const bool *nulls, int column)
{
	return column < 0 || nulls[column] ? NULL : (const text *) DatumGetPointer(values[column]);
}

extern void listeners_tell(const List *listeners, const RowChange *change);
extern void listeners_miss(const List *listeners, int64 count);

/* May a statement on the table return whole rows? */
extern bool changes_can_be_seen(Oid relid);

/* Changes that wait until they are sure to be kept: a row's number, its two forms and its label. */
extern Spool *changes_create(Oid relid);
extern void changes_add_insert(Spool *changes, int64 row, TupleDesc columns, RowImage new,
                               const text *label);
extern void changes_tell(Spool *changes, const List *listeners, const Source *source);

/* The columns of such a spool, for SELECT or RETURNING. Each is SQL, such as t.*, or NULL. */
extern char *changes_columns(Oid relid, const char *number, const char *old, const char *new);

#endif
