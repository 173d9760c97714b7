/*
 * The rows that a rule has rejected stay out of the stage table while barriers read it. They join
 * the others again for the last pass, as every reject is pushed and checked.
 */
#ifndef WINNOW_SET_ASIDE_H
#define WINNOW_SET_ASIDE_H

#include "pg/rowset.h"
#include "pg/spool.h"
#include "pipeline/feed.h"

/* Moves the rows of a set from a chunk to a spool. Returns whether there were any. */
extern bool rows_set_aside(Chunk *chunk, const RowSet *rows, Spool *aside);

/* A feed's rows together with those of some spools, all by number. It frees the spools. */
extern Feed *feed_with_set_aside(Feed *feed, TupleDesc desc, const List *spools);

#endif
