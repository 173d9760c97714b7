/*
 * The order of a source's changes from one delivery to the next. The key map remembers the place of
 * each key's last change, which is its value of latest_by.
 */
#ifndef WINNOW_CHANGE_ORDER_H
#define WINNOW_CHANGE_ORDER_H

#include "catalog/binding.h"
#include "pg/rowset.h"
#include "pg/spool.h"

typedef struct ChangeOrder ChangeOrder;

/* The first columns of the spool that it takes. The key's follow. */
enum
{
	LATEST_ROW,
	LATEST_PLACE,
	LATEST_KEY
};

/*
 * Takes each key's latest row of a delivery. One that comes before a change that has loaded is
 * added to "stale". One that comes before any known change, even a rejected one, is added to
 * "late".
 */
extern ChangeOrder *change_order_compare(const Binding *binding, Spool *latest, RowSet *stale,
                                         RowSet *late);

/* Remembers the places of the others, once their fates are known. */
extern void change_order_remember(ChangeOrder *order, const RowSet *rejected, const RowSet *deletes,
                                  int64 run_id);

#endif
