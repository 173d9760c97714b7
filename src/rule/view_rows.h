/* Reading a rule's view once, so that every later step sees the same rows. */
#ifndef WINNOW_VIEW_ROWS_H
#define WINNOW_VIEW_ROWS_H

#include "catalog/rule.h"
#include "pg/spool.h"

/*
 * Returns a spool, winnow_named, of the columns that name the rows and then the written ones, in
 * the table's types. An update's rows are in the order of their names, and each comes once.
 */
extern Spool *view_rows_read(const Rule *rule, const RuleShape *shape);

/* Does a target rule's view name rows by the table's key, in the key's own types? */
extern bool view_rows_can_be_chosen(const Rule *rule, const RuleShape *shape);

/*
 * Then this reads only the rows with some keys, so that its cost need not follow the table's size.
 */
extern Spool *view_rows_read_chosen(const Rule *rule, const RuleShape *shape, Spool *keys);

/* Reads an insert rule's rows from its lineage_query, with _row after the written columns. */
extern Spool *view_rows_read_numbered(const Rule *rule, const RuleShape *shape,
                                      const char *numbered);

#endif
