/*
 * Appending whole pages to an unlogged table, past the shared buffers. Through them each page would
 * be written twice, first as zeros, and would push out a page that is still needed.
 */
#ifndef WINNOW_PAGER_H
#define WINNOW_PAGER_H

#include "access/htup.h"
#include "utils/relcache.h"

typedef struct Pager Pager;

/* For a heap table. NULL unless it is unlogged, and has no index or trigger. */
extern Pager *pager_open(Relation table);

/* The rows are the current command's. None can be read before pager_close. */
extern void pager_put(Pager *pager, HeapTuple tuple);
extern void pager_close(Pager *pager);

#endif
