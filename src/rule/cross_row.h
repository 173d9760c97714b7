/* Telling the rules whose result for one row can depend on the table's other rows. */
#ifndef WINNOW_CROSS_ROW_H
#define WINNOW_CROSS_ROW_H

#include "nodes/parsenodes.h"

#include "rule/stage.h"

/* How often a view reads a table: itself, through other views, or in a function that names it. */
extern int view_count_readings(Oid view, Oid table);

/* The columns of a stage that a view is sure not to read, as positions in stage->columns. */
extern Bitmapset *view_columns_unread(Oid view, const Stage *stage);

/* The table's place in a query's own range table, or 0. */
extern int query_find_table(const Query *query, Oid table);

/* Does a rule's view, whose query is given, decide about each row of a table on its own? */
extern bool view_treats_rows_apart(const Query *query, const RuleShape *shape, Oid table);

#endif
