/* Putting the rows that a move rule took into its table. */
#ifndef WINNOW_MOVE_H
#define WINNOW_MOVE_H

#include "rule/stage.h"

typedef struct Mover Mover;

extern Mover *mover_create(Stage *stage, const Rule *rule, TupleDesc rows);
extern void mover_put(Mover *mover, const Datum *values, const bool *nulls);
extern void mover_finish(Mover *mover);

#endif
