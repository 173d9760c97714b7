/* Rejecting the rows whose values a value map lacks. */
#ifndef WINNOW_UNMAPPED_H
#define WINNOW_UNMAPPED_H

#include "catalog/binding.h"
#include "ledger/finding.h"
#include "pg/chunk.h"

/* The value maps of a source's mapped fields; NIL if it has none. */
extern List *unmapped_prepare(const Binding *binding, const List *mappings);

/*
 * Gives the sink a finding for each value of the pushed rows that has no entry. Returns the sink
 * for the validator, which hears nothing of the NULL that stands in for such a value.
 */
extern FindingSink *unmapped_check(const List *maps, const Chunk *pushed, FindingSink *sink);

#endif
