/* Rows that refer to each other in a cycle, and so can only be written together. */
#ifndef WINNOW_CYCLE_H
#define WINNOW_CYCLE_H

#include "catalog/binding.h"
#include "pg/spool.h"

/*
 * Some typed rows, whose numbers rise, with one more column: a number that the rows of a cycle
 * share. Each cycle, and each row that is in none, comes after those that it refers to.
 */
extern Spool *cycles_sort(const Binding *binding, Spool *rows);

#endif
