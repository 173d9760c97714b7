/* Writing the WAL of a bulk change in the background. */
#include "postgres.h"

#include "access/xlog.h"

#include "pg/wal.h"

/* The default of wal_writer_flush_after. */
#define FLUSH_BYTES ((XLogRecPtr) 1024 * 1024)

void
wal_wake_writer(void)
{
	static XLogRecPtr asked_for;

	if (XactLastRecEnd < asked_for + FLUSH_BYTES)
		return;
	asked_for = XactLastRecEnd;
	XLogSetAsyncXactLSN(asked_for);
}
