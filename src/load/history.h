/*
 * A target with history keeps each version of a row, from the time of the delivery that brought it
 * to that of the one that changed or removed it. A typed row has its time in the start's column.
 */
#ifndef WINNOW_HISTORY_H
#define WINNOW_HISTORY_H

#include "datatype/timestamp.h"

#include "catalog/binding.h"
#include "pg/spool.h"

typedef struct History
{
	const Binding *binding;
	int start; /* columns */
	int end;

	/* It raises, for a delivery that is older than a version. */
	void (*refuse)(void *arg, const char *message);
	void *refuse_arg;
} History;

extern History *history_create(const Binding *binding);

/* A moment as the start's column would hold it. */
extern Datum history_time(const History *history, TimestampTz as_of);

/*
 * The rest take SQL on a version, t, and on a spooled row, r: that they match, and the row's time.
 */
extern char *history_begins(const History *history, const char *operator, const char * time);
extern char *history_closing(const History *history, const char *time);

/* Refuses a change before a row's last. Returns whether any comes at the very time of that. */
extern bool history_require_order(const History *history, Spool *rows, const char *same_key,
                                  const char *time);
extern void history_require_rows_in_order(const History *history, Spool *typed);

/*
 * Merges changed rows as update_rows does, but by closing the current version and adding one. It
 * adds the number of new versions to a count.
 */
extern int64 history_merge(const History *history, Spool *changed, bool has_null_key, Spool *keys,
                           Spool *changes, int64 *versions);

#endif
