/*
 * Root causes. A reject waits if each of its errors is only that another row was rejected: its
 * parent, or a row of its reject_together group. The root is the first reject up that chain that
 * has an error of its own.
 */
#ifndef WINNOW_CAUSES_H
#define WINNOW_CAUSES_H

#include "ledger/record.h"

/*
 * Once an input's rejects are written: finds their causes, and the new causes of older rejects
 * that waited for the ones that it has superseded.
 */
extern void causes_find(const RunRecord *run, const InputRecord *input);

/* The latter alone: for all the owner's rejects whose causes have been superseded or undone. */
extern void causes_renew(const RunRecord *run);

/*
 * The open rejects that wait, at any remove, for one of a bigint[] of rejects: rows of target and
 * ids.
 */
extern SqlResult *causes_dependents(SqlArg rejects);

#endif
