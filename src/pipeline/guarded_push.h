/*
 * The push of a source that has a rule or a field with on_error => 'reject'. A field whose
 * expression fails is NULL. That rejects the row, unless a rule has done so already.
 */
#ifndef WINNOW_GUARDED_PUSH_H
#define WINNOW_GUARDED_PUSH_H

#include "catalog/binding.h"
#include "rule/row_errors.h"

typedef struct GuardedPush GuardedPush;

extern bool mappings_reject_errors(const List *mappings);

extern GuardedPush *guarded_push_create(const Stage *stage, const Binding *binding,
                                        const List *mappings);

/* Does what push_rows does. */
extern void guarded_push_rows(GuardedPush *push, const RowView *view, const RowErrors *errors,
                              const Chunk *staged, Chunk *pushed);

/* A sink for the checks, which drops their findings that a failed field has no value. */
extern FindingSink *guarded_push_filter(GuardedPush *push, FindingSink *sink);

/*
 * The pushed rows of the stage table, once that is final. With no errors, they are pushed once
 * more, and what fails has been told already; given a set, only those in it are.
 */
extern RowStream *guarded_push_stream(GuardedPush *push, RowView *view, const RowErrors *errors,
                                      const RowSet *only);

#endif
