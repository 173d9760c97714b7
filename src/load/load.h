/* Writing an input's rows into the target. */
#ifndef WINNOW_LOAD_H
#define WINNOW_LOAD_H

#include "catalog/binding.h"
#include "ledger/fates.h"
#include "pg/spool.h"

typedef struct Load
{
	const Binding *binding;
	Spool *rows; /* typed: the target's columns at their own positions, and _row last */
	Fates *fates;
	Spool *loaded; /* if given, takes the key of each row that is written */
	bool moves_sequences;

	/* Rejects the rows that depend on those that the table refused; says whether there were any. */
	bool (*spread)(void *arg);
	void *spread_arg;

	int64 sent;   /* rows inserted or updated without an error */
	int64 landed; /* those of them that the table shows */
} Load;

extern void load_rows(Load *load);

/* For the mode replace. It never cascades. */
extern void load_empty(const Target *target);

#endif
