/* Forms of a query that give the same rows, perhaps in another order, and that run faster. */
#ifndef WINNOW_RESHAPE_H
#define WINNOW_RESHAPE_H

#include "nodes/parsenodes.h"

/* Changes a query that has been through the rewriter, and all its subqueries, in place. */
extern void query_reshape(Query *query);

#endif
