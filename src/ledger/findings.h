/* An input's findings. They come in any order, and are given back row by row. */
#ifndef WINNOW_FINDINGS_H
#define WINNOW_FINDINGS_H

#include "utils/resowner.h"

#include "ledger/reasons.h"
#include "pg/sql.h"

typedef struct Findings Findings;

/* Its file belongs to the keeper. */
extern Findings *findings_create(ResourceOwner keeper);

/* It leaves garbage in the current memory context. */
extern void findings_add(Findings *findings, const Finding *finding);

/*
 * The next row that has any, or 0 at the end. Its winnow._finding[] is in the current memory
 * context. After the end more can be added. Those of the rows in a set to hold, which may yet get
 * more, are put by until there is no such set.
 */
extern int64 findings_next(Findings *findings, const RowSet *hold, SqlArg *of_row);

/* After the last row: gives their tally. */
extern void findings_each_reason(const Findings *findings, ReasonFunction function, void *arg);
extern void findings_free(Findings *findings);

#endif
