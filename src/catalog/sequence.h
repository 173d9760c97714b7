/* Moving a table's sequences past the values that were loaded. */
#ifndef WINNOW_SEQUENCE_H
#define WINNOW_SEQUENCE_H

#include "catalog/binding.h"
#include "pg/spool.h"

/* The lowest and highest value that was loaded into a column. */
typedef struct Extent
{
	int column;
	int16 length; /* negative for a numeric, whose ends are looked up in the table */
	Oid sequence;
	int64 low;
	int64 high;
} Extent;

extern List *sequences_find(const Binding *binding);
extern void sequences_note(const List *spans, const Datum *values, const bool *nulls);

/* Unless it is for good, a move is taken back with its transaction, if the sequence is ours. */
extern void sequence_pass(const Binding *binding, Extent *span, bool for_good);

/* After others have loaded: moves the sequences past the values that the table has. */
extern void sequences_pass_table(const Binding *binding);
extern void sequences_pass_columns(Oid relid, const List *names, bool for_good);

/* The same from a spool that has those columns, so the table need not be readable. */
extern void sequences_pass_rows(Oid relid, const List *names, Spool *rows);

#endif
