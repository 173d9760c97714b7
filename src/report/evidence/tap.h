/* A view's rows, worked out from its table's rows as a pass writes them, which saves a scan. */
#ifndef WINNOW_TAP_H
#define WINNOW_TAP_H

#include "pipeline/input.h"

typedef struct Tap Tap;

/*
 * On an input's stage table, or on its empty target, for a view of that table or the table itself.
 * NULL where the chunks would not give what a scan would.
 */
extern Tap *tap_on_stage(const Input *input, Oid relid);
extern Tap *tap_on_target(const Input *input, Oid relid);

/* Calls a function with the view's row for a stage row or a typed one, if it has one. */
extern void tap_row(const Tap *tap, const Chunk *chunk, int row, SqlRowFunction function,
                    void *arg);

#endif
