/* Routing a writer's rows to partitions, through the executor's own routing. */
#ifndef WINNOW_WRITER_ROUTES_H
#define WINNOW_WRITER_ROUTES_H

#include "nodes/execnodes.h"

typedef struct Routes Routes;

/* A table that rows of a batch go to. */
typedef struct Destination
{
	ResultRelInfo *result;
	List *slots; /* of its rows in the batch */
} Destination;

extern Destination *destination_create(ResultRelInfo *result, const List *checked_keys);

/*
 * Would an INSERT do nothing but store, check and index each row, and queue its triggers? So it
 * must be in each partition, which must also have its parent's columns in their places.
 */
extern bool table_takes_batches(Relation table);

extern Routes *routes_create(ResultRelInfo *root, EState *estate);

/* It raises where no partition fits. */
extern Destination *routes_find(Routes *routes, TupleTableSlot *row, const List *checked_keys);

/* After the queued triggers have fired. */
extern void routes_close(Routes *routes);

#endif
