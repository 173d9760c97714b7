/* An input's findings summed by check, so that no summary has to read them all again. */
#ifndef WINNOW_REASONS_H
#define WINNOW_REASONS_H

#include "utils/hsearch.h"

#include "ledger/finding.h"
#include "pg/sql.h"

/* The findings of one check, kind and severity. */
typedef struct Reason Reason;

extern HTAB *reasons_create(void);

/* A finding's reason, which lasts as long as the tally. */
extern Reason *reason_of(HTAB *reasons, const Finding *finding);
extern Severity reason_severity(const Reason *reason);

/* Counts a finding, given as a winnow._finding. Those of the first rows are its examples. */
extern void reason_count(Reason *reason, int64 row, Datum finding, bool is_first_error);

/* Takes a row of winnow._reason, whose input_id is yet to be set. */
typedef void (*ReasonFunction)(const SqlArg *row, void *arg);
extern void reasons_each(HTAB *reasons, ReasonFunction function, void *arg);

#endif
