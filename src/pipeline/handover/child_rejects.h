/* A fix of a parent's row counts for its children's rejects too. */
#ifndef WINNOW_CHILD_REJECTS_H
#define WINNOW_CHILD_REJECTS_H

#include "pg/spool.h"
#include "pipeline/handover/child_row.h"

/*
 * Takes the parent's rows as reprocessing has left them: winnow_changed (input_id, number, cells).
 * Their children's open rejects get those values, except where they have a fix of their own.
 */
extern void child_rejects_follow(const Source *parent, const ParentColumns *columns,
                                 Spool *changed);

#endif
