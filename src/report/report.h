/* What the reports share. */
#ifndef WINNOW_REPORT_H
#define WINNOW_REPORT_H

#include "pg/sql.h"

/* Both give a bigint[], and refuse a run that the current user may not see. */
extern SqlArg report_inputs(int64 run_id);
extern SqlArg report_runs(int64 run_id);

#endif
