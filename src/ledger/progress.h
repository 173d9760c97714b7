/* How far this session's runs have got, where other sessions can see it before any commit. */
#ifndef WINNOW_LEDGER_PROGRESS_H
#define WINNOW_LEDGER_PROGRESS_H

#include "ledger/record.h"

extern void progress_begin(const RunRecord *run, bool across_commits);
extern void progress_resume(void);
extern void progress_end(bool across_commits);

/* These tell of the innermost run. A step that expects 0 rows does not know how many. */
extern void progress_step(double expected_rows, const char *format, ...) pg_attribute_printf(2, 3);
extern void progress_add(int64 rows);

/* A step that is only a wait of a known length. */
extern void progress_wait(double seconds, const char *step);

#endif
