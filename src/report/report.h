/* What the reports share. */
#ifndef WINNOW_REPORT_H
#define WINNOW_REPORT_H

#include "pg/sql.h"

/* The ids of a run's inputs, as a bigint[]. It refuses a run that is not the current user's. */
extern SqlArg report_inputs(int64 run_id);

#endif
