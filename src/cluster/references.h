/* The tables that a source looks up. Its shards can read only those that every node has. */
#ifndef WINNOW_REFERENCES_H
#define WINNOW_REFERENCES_H

#include "pipeline/plan.h"

/* Of a plan that has no barrier. */
extern List *plan_looked_up(const RulePlan *plan);

/* Why shards could not read one of some tables, or NULL. A value map can be made fit. */
extern const char *references_why_unfit(const List *tables);

extern bool references_are_shared(const List *tables);

/* Makes reference tables of the value maps among some fit tables. */
extern void references_share(const List *tables);

#endif
