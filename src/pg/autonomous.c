/* A write to our tables that stays if this transaction fails, and goes if it commits. */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "postmaster/bgworker.h"
#include "storage/dsm.h"
#include "utils/snapmgr.h"

#include "pg/autonomous.h"
#include "pg/background.h"
#include "pg/sql.h"
#include "pg/transaction.h"

/* A worker that has just ended keeps its slot for a moment. */
#define LAUNCH_TRIES 20
#define LAUNCH_PAUSE_SECONDS 0.1

typedef struct Request
{
	bool is_committed;
	char sql[FLEXIBLE_ARRAY_MEMBER];
} Request;

PGDLLEXPORT void winnow_autonomous_main(Datum arg);

/* The server would not see a deadlock with the session that waits for us, so a time-out ends it. */
static void
serve_request(void)
{
	dsm_segment *segment = dsm_attach(DatumGetUInt32(MyBgworkerEntry->bgw_main_arg));
	Request *request;

	if (segment == NULL)
		return;
	dsm_pin_mapping(segment);
	request = dsm_segment_address(segment);
	sql_run("SET lock_timeout = '10s'", NULL);
	store_run(request->sql, NULL);
	ForceSyncCommit();
	transaction_commit();
	request->is_committed = true;
}

void
winnow_autonomous_main(Datum arg pg_attribute_unused())
{
	background_main(serve_request);
}

static bool
commit_in_worker(const char *sql)
{
	dsm_segment *segment = dsm_create(offsetof(Request, sql) + strlen(sql) + 1, 0);
	Request *request = dsm_segment_address(segment);
	bool is_committed;

	request->is_committed = false;
	memcpy(request->sql, sql, strlen(sql) + 1);
	for (int try = 0; try < LAUNCH_TRIES; try++)
	{
		if (background_call("winnow_autonomous_main", "winnow commit",
		                    UInt32GetDatum(dsm_segment_handle(segment))))
			break;
		transaction_pause(LAUNCH_PAUSE_SECONDS, false);
	}
	is_committed = request->is_committed;
	dsm_detach(segment);
	return is_committed;
}

static void
run_on_latest_rows(const char *sql)
{
	SavedUserContext saved_user = store_enter();

	PushActiveSnapshot(GetTransactionSnapshot());
	SPI_connect();
	if (SPI_execute_snapshot(SPI_prepare(sql, 0, NULL), NULL, NULL, GetLatestSnapshot(),
	                         InvalidSnapshot, false, true, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
	SPI_finish();
	PopActiveSnapshot();
	user_context_leave(saved_user);
}

bool
autonomous_unless_committed(const char *write, const char *take_back)
{
	if (!commit_in_worker(write))
		return false;
	run_on_latest_rows(take_back);
	return true;
}
