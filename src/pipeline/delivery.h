/*
 * What a delivery says beyond its rows: which rows have gone, by the mode sync or by delete_when;
 * which have been overtaken, by latest_by; and, for a target with history, its time.
 */
#ifndef WINNOW_DELIVERY_H
#define WINNOW_DELIVERY_H

#include "pipeline/input.h"
#include "pipeline/router.h"

typedef struct Delivery Delivery;

/* After input->load is set up. NULL if there is no such thing to heed; the others take that too. */
extern Delivery *delivery_begin(Input *input);

/* With each chunk once it is routed, and after the last. */
extern void delivery_take(Delivery *delivery, const Chunk *pushed, Chunk *typed);
extern void delivery_end_rows(Delivery *delivery, const Router *router);

/* Rows are removed as early as they can be, as others may take their unique values. */
extern void delivery_before_checks(Delivery *delivery, bool inputs_remain);
extern void delivery_before_load(Delivery *delivery);

/* Removes the rest, and completes the counts of the rows that were not written. */
extern void delivery_after_load(Delivery *delivery, bool inputs_remain);

#endif
