/* Dynamic background workers. */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "postmaster/bgworker.h"
#include "storage/fd.h"
#include "storage/ipc.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"

#include "pg/background.h"
#include "pg/transaction.h"

#define RESTART_SECONDS 1

/* What a worker is told. It cannot be changed, so a new login for a restart goes in a file. */
typedef struct Orders
{
	Oid database;
	Oid login;
	uint64 token; /* names that file */
} Orders;

/* What one life of a worker leaves in that file for the next. */
typedef struct Handover
{
	Oid login;
	Oid refused; /* the login that could not connect, in whose place the first superuser does */
} Handover;

static char login_file[MAXPGPATH];
static bool wants_restart;
static Oid connecting_as;
static Oid refused_login;

static BackgroundWorker
describe_worker(const char *function, const char *title, Oid login)
{
	Orders orders = {MyDatabaseId, login, pg_prng_uint64(&pg_global_prng_state)};
	BackgroundWorker worker = {.bgw_flags =
	                               BGWORKER_SHMEM_ACCESS | BGWORKER_BACKEND_DATABASE_CONNECTION,
	                           .bgw_start_time = BgWorkerStart_RecoveryFinished,
	                           .bgw_restart_time = RESTART_SECONDS,
	                           .bgw_library_name = "pg_winnow"};

	strlcpy(worker.bgw_function_name, function, BGW_MAXLEN);
	strlcpy(worker.bgw_name, title, BGW_MAXLEN);
	strlcpy(worker.bgw_type, title, BGW_MAXLEN);
	memcpy(worker.bgw_extra, &orders, sizeof(orders));
	return worker;
}

bool
background_launch(const char *function, const char *title, Oid login)
{
	BackgroundWorker worker = describe_worker(function, title, login);

	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

bool
background_call(const char *function, const char *title, Datum arg)
{
	BackgroundWorker worker = describe_worker(function, title, InvalidOid);
	BackgroundWorkerHandle *handle;

	worker.bgw_restart_time = BGW_NEVER_RESTART;
	worker.bgw_main_arg = arg;
	worker.bgw_notify_pid = MyProcPid;
	return RegisterDynamicBackgroundWorker(&worker, &handle) &&
	       WaitForBackgroundWorkerShutdown(handle) == BGWH_STOPPED;
}

/* Writes the file for the next life. */
static bool
write_handover(Handover handover)
{
	FILE *file = fopen(login_file, PG_BINARY_W);
	bool is_written = file != NULL && fwrite(&handover, sizeof(handover), 1, file) == 1;

	return file != NULL && fclose(file) == 0 && is_written;
}

/*
 * Only a status of 0 frees the slot. A worker that cannot connect comes back once, as the first
 * superuser, since it could not record that.
 */
static void
choose_exit_status(int code, Datum arg pg_attribute_unused())
{
	if (code != 0 && (wants_restart || (OidIsValid(connecting_as) &&
	                                    write_handover((Handover){InvalidOid, connecting_as}))))
		return;
	unlink(login_file);
	if (code != 0)
		proc_exit(0);
}

/* What an earlier life of this worker handed over, or else the login given. */
static Handover
read_handover(Oid login)
{
	FILE *file = AllocateFile(login_file, PG_BINARY_R);
	Handover handed;

	if (file == NULL)
		return (Handover){login, InvalidOid};
	if (fread(&handed, sizeof(handed), 1, file) != 1)
		handed = (Handover){login, InvalidOid};
	FreeFile(file);
	return handed;
}

/* The life of a worker. */
void
background_main(void (*serve)(void))
{
	Orders orders;
	Handover handed;

	memcpy(&orders, MyBgworkerEntry->bgw_extra, sizeof(orders));
	snprintf(login_file, sizeof(login_file), PG_STAT_TMP_DIR "/winnow_" UINT64_FORMAT,
	         orders.token);
	on_proc_exit(choose_exit_status, 0);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	handed = read_handover(orders.login);
	refused_login = handed.refused;
	connecting_as = handed.login;
	BackgroundWorkerInitializeConnectionByOid(orders.database, handed.login, 0);
	connecting_as = InvalidOid;
	SetConfigOption("default_transaction_isolation", "read committed", PGC_USERSET, PGC_S_OVERRIDE);

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	transactions_begin();
	serve();
	transactions_end();
	CommitTransactionCommand();
	pgstat_report_stat(true);
}

/* The login that the life before could not connect as. */
Oid
background_refused_login(void)
{
	return refused_login;
}

/* Says whether a death is to be followed by a restart. */
void
background_outlive_death(bool on)
{
	wants_restart = on;
}

/* Hands the slot to another role. */
void
background_hand_over(Oid login)
{
	if (!write_handover((Handover){login, InvalidOid}))
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not write file \"%s\": %m", login_file));
	transaction_commit();
	wants_restart = true;
	proc_exit(1);
}
