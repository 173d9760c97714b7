/* What is to become of an input's pushed rows. One that is in none of the sets is to be added. */
#ifndef WINNOW_FATES_H
#define WINNOW_FATES_H

#include "ledger/finding.h"
#include "pg/rowset.h"

typedef struct Fates
{
	FindingSink *sink;
	const RowSet *rejected; /* grows with each error that the sink gets; overrules the others */
	RowSet *unchanged;
	RowSet *changed; /* to be merged into the target's row of the same key */
} Fates;

static inline bool
fate_is_load(const Fates *fates, int64 row)
{
	return !rowset_has(fates->rejected, row) && !rowset_has(fates->unchanged, row);
}

#endif
