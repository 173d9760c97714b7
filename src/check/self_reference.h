/*
 * key_of within one source. A reference to a row that is in the table is resolved as it goes by.
 * Any other is pending: its column is NULL, and its old key waits in the typed row until every row
 * that is to load has a key.
 */
#ifndef WINNOW_SELF_REFERENCE_H
#define WINNOW_SELF_REFERENCE_H

#include "check/source_keys.h"

/* Adds the pending keys to the validator's output. Returns a list for SetChecks.self_references. */
extern List *self_references_create(SetChecks *checks, Validator *validator);

/* Completes some typed rows, before they are routed. */
extern void self_references_fill(const SetChecks *checks, const Chunk *pushed, Chunk *typed);

/* Before the set checks: has each deferred row stand or fall with the rows that it refers to. */
extern void self_references_prepare(SetChecks *checks);

/*
 * Resolves the pending references to rows that are not rejected and have a key; given the rows that
 * have been sent to the table, only to those and to the ones that it had.
 */
extern void self_references_resolve(const SetChecks *checks, const RowSet *sent);

/* The same before rows are matched, if the source supplies the table's key. */
extern void self_references_resolve_supplied(const SetChecks *checks);

/* Rejects the rows that still wait, as they do in a cycle where a trigger sets the key. */
extern void self_references_reject_pending(SetChecks *checks);

#endif
