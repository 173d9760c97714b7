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

static char login_file[MAXPGPATH];
static bool wants_restart;

/* Registers a worker. */
bool
background_launch(const char *function, const char *title, Oid login)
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
	return RegisterDynamicBackgroundWorker(&worker, NULL);
}

/* Only a status of 0 frees the slot: a worker that cannot connect must not come back for ever. */
static void
choose_exit_status(int code, Datum arg pg_attribute_unused())
{
	if (code != 0 && wants_restart)
		return;
	unlink(login_file);
	if (code != 0)
		proc_exit(0);
}

/* The role that an earlier life of this worker handed over to, or else the one given. */
static Oid
current_login(Oid login)
{
	FILE *file = AllocateFile(login_file, PG_BINARY_R);
	Oid handed;

	if (file == NULL)
		return login;
	if (fread(&handed, sizeof(handed), 1, file) == 1)
		login = handed;
	FreeFile(file);
	return login;
}

/* The life of a worker. */
void
background_main(void (*serve)(void))
{
	Orders orders;

	memcpy(&orders, MyBgworkerEntry->bgw_extra, sizeof(orders));
	snprintf(login_file, sizeof(login_file), PG_STAT_TMP_DIR "/winnow_" UINT64_FORMAT,
	         orders.token);
	on_proc_exit(choose_exit_status, 0);
	pqsignal(SIGTERM, die);
	BackgroundWorkerUnblockSignals();
	BackgroundWorkerInitializeConnectionByOid(orders.database, current_login(orders.login), 0);
	SetConfigOption("default_transaction_isolation", "read committed", PGC_USERSET, PGC_S_OVERRIDE);

	SetCurrentStatementStartTimestamp();
	StartTransactionCommand();
	transactions_begin();
	serve();
	transactions_end();
	CommitTransactionCommand();
	pgstat_report_stat(true);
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
	FILE *file = AllocateFile(login_file, PG_BINARY_W);

	if (file == NULL || fwrite(&login, sizeof(login), 1, file) != 1 || FreeFile(file) != 0)
		ereport(ERROR, errcode_for_file_access(),
		        errmsg("could not write file \"%s\": %m", login_file));
	transaction_commit();
	wants_restart = true;
	proc_exit(1);
}
