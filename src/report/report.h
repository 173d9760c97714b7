/* What the reports share. */
#ifndef WINNOW_REPORT_H
#define WINNOW_REPORT_H

#include "mb/pg_wchar.h"

#include "pg/sql.h"

/* Both give a bigint[], and refuse a run that the current user may not see. */
extern SqlArg report_inputs(int64 run_id);
extern SqlArg report_runs(int64 run_id);

/*
 * The encoding in which a text reaches the client. With SQL_ASCII on either side, none is
 * converted.
 */
static inline int
report_encoding(void)
{
	return pg_get_client_encoding() == PG_SQL_ASCII ? GetDatabaseEncoding()
	                                                : pg_get_client_encoding();
}

#endif
