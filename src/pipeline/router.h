/*
 * The router takes each chunk of typed rows, in order. A row whose fate is certain goes direct: to
 * the table if it is valid and new, and otherwise nowhere. Any other is deferred to the set checks.
 */
#ifndef WINNOW_ROUTER_H
#define WINNOW_ROUTER_H

#include "check/set_check.h"
#include "load/load.h"

typedef struct Router Router;

/* Why the set checks need every row, if the table is empty or not; NULL if rows may go direct. */
extern const char *router_why_not_direct(const SetChecks *checks, bool is_empty);

/* With no guess at the number of rows, give 0. checks->fates must be set. */
extern Router *router_begin(SetChecks *checks, LoadStrategy strategy, double expected_rows);

/* Rejects the rows whose parents are missing, notes the unchanged ones, and says which to defer. */
extern void router_route(Router *router, const Chunk *typed, bool *deferred);

/*
 * Calls a function with each live row that the table had, but for those that were found
 * unchanged. Returns false, and calls nothing, if it does not know which those are.
 */
extern bool router_each_unsettled(const Router *router, SqlRowFunction function, void *arg);

/* The rows that went direct must be in the table before the set checks run. */
extern void router_end(Router *router);

#endif
