/* Rows that the ledger keeps as a text[], on their way back. */
#ifndef WINNOW_KEPT_ROW_H
#define WINNOW_KEPT_ROW_H

#include "access/tupdesc.h"
#include "fmgr.h"

typedef struct KeptRow
{
	int count;
	Datum *texts;
	bool *nulls;
} KeptRow;

/* Undoes a Renderer: reads values exactly as their types wrote them. */
typedef struct Restorer
{
	FmgrInfo *inputs; /* with no function for text */
	Oid *parameters;
	bool all_text;
} Restorer;

extern KeptRow kept_row(Datum array);
extern Restorer *restorer_create(TupleDesc desc, int ncolumns);

/* It raises if the column's type has changed to one that cannot read the text. */
extern Datum restore_value(const Restorer *restorer, int column, Datum kept);

#endif
