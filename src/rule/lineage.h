/* Which row of the stage an insert rule made each of its rows from. */
#ifndef WINNOW_LINEAGE_H
#define WINNOW_LINEAGE_H

#include "rule/stage.h"

extern void lineage_begin(Stage *stage);

/*
 * A subquery, v, that gives a source rule's view and, as _row, the number of each row's stage row.
 * NULL if the view does not say, and a row may come from several or from none.
 */
extern char *lineage_query(const Stage *stage, const Rule *rule, const RuleShape *shape);

/* Notes the rows that are about to be added, whose last column is that number. */
extern void lineage_add(Stage *stage, Spool *rows);

/* Ends the lineage. Returns each rejected row with the row as read that it came from, or NULL. */
extern Spool *lineage_of_rejects(Stage *stage, const RowSet *rejected, int64 last_read,
                                 ResourceOwner keeper);

#endif
