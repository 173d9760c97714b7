/*
 * Reading a delivery again during reprocessing, for the rules that must see all of it: a source's
 * cross-row rules, and a target's rules that read the stage table. That is done if the delivery is
 * its source's latest, and is unchanged. None of its rows is loaded, moved or counted again.
 */
#ifndef WINNOW_WHOLE_DELIVERY_H
#define WINNOW_WHOLE_DELIVERY_H

#include "pg/chunk_store.h"
#include "run/unit.h"

typedef struct WholeDelivery
{
	int64 input_id;    /* of the input that first read it */
	ChunkStore *stage; /* its rows as the rules left them, until a target rule needs them */
} WholeDelivery;

/* For an input of rejects, before it is read. NULL if no rule needs that, or it cannot be done. */
extern WholeDelivery *whole_delivery_read(Input *input);

/* Runs one of the target's rules in reprocessing, or skips it if it needs a delivery that is gone.
 */
extern void whole_delivery_run_target_rule(Input *input, PlannedRule *planned, Workbench *bench);

extern void whole_delivery_warn_skipped(const Input *input, const Rule *rule, const char *detail);

#endif
