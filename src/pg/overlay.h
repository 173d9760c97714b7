/* Running a query on our tables with spools in the place of some of them. */
#ifndef WINNOW_OVERLAY_H
#define WINNOW_OVERLAY_H

#include "nodes/params.h"
#include "tcop/dest.h"

/*
 * Each of the first spools is read in place of our table of its name; the others are read by their
 * own names. The query can write nothing. Returns the number of its rows.
 */
extern uint64 overlay_run(const char *sql, ParamListInfo parameters, const List *overlay,
                          const List *spools, DestReceiver *receiver);

#endif
