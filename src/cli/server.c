/* The connection, and statements that Ctrl-C cancels. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "cli/server.h"

#define MAX_PARAMS 16
#define TICK_MS 200

static PGconn *connection;
static const char *password;
static volatile sig_atomic_t interrupted;

/* Notes an interrupt. A second one before the first is dealt with ends the program. */
static void
on_interrupt(int number)
{
	if (interrupted)
		_exit(EXIT_FAILED);
	interrupted = number;
}

/* Shows what users' own code says. All that a run says is in its summary. */
static void
on_notice(void *arg, const PGresult *notice)
{
	if (PQresultErrorField(notice, PG_DIAG_CONTEXT) != NULL && common.quiet == NULL)
		tell("notice", PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY));
}

/*
 * Opens a connection. The encoding comes last, so that no connection string overrules it. A
 * SQL_ASCII database would refuse to send what is not UTF-8, so its bytes are taken as they are.
 */
static PGconn *
open_connection(void)
{
	const char *keys[] = {"host",
	                      "port",
	                      "user",
	                      "password",
	                      "dbname",
	                      "fallback_application_name",
	                      "client_encoding",
	                      NULL};
	const char *values[] = {common.host,   common.port, common.user, password,
	                        common.dbname, "winnow",    "UTF8",      NULL};
	PGconn *opened = PQconnectdbParams(keys, values, true);
	const char *encoding = PQparameterStatus(opened, "server_encoding");

	if (encoding != NULL && strcmp(encoding, "SQL_ASCII") == 0)
		PQsetClientEncoding(opened, encoding);
	return opened;
}

/* Connects, and asks for a password if the server wants one. */
void
server_connect(void)
{
	struct sigaction action = {.sa_handler = on_interrupt};

	if (common.password != NULL)
		password = getpass("Password: ");
	connection = open_connection();
	if (PQconnectionNeedsPassword(connection) && password == NULL && common.no_password == NULL &&
	    isatty(STDERR_FILENO))
	{
		PQfinish(connection);
		password = getpass("Password: ");
		connection = open_connection();
	}
	if (PQstatus(connection) != CONNECTION_OK)
		fail(EXIT_FAILED, PQerrorMessage(connection), NULL);
	PQsetNoticeReceiver(connection, on_notice, NULL);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

/* The connection. */
PGconn *
server_connection(void)
{
	return connection;
}

/* Another connection. */
PGconn *
server_connect_again(void)
{
	PGconn *other = open_connection();

	if (PQstatus(other) == CONNECTION_OK)
		return other;
	PQfinish(other);
	return NULL;
}

/* Ends the program after Ctrl-C. */
void
interrupt_check(void)
{
	if (interrupted)
		fail(EXIT_FAILED, "cancelled", NULL);
}

/* Has Ctrl-C been pressed? It then counts as dealt with. */
bool
interrupt_take(void)
{
	bool was = interrupted != 0;

	interrupted = 0;
	return was;
}

/* Sends a statement. */
void
server_send(const char *sql, Params params, const char *bytes, int length)
{
	const char *values[MAX_PARAMS] = {0};
	int lengths[MAX_PARAMS] = {0};
	int formats[MAX_PARAMS] = {0};

	interrupt_check();
	for (int i = 0; i < params.count; i++)
		values[i] = params.values[i];
	values[params.count] = bytes;
	lengths[params.count] = length;
	formats[params.count] = 1;
	if (!PQsendQueryParams(connection, sql, params.count + (bytes != NULL), NULL, values, lengths,
	                       formats, 0))
		fail(EXIT_FAILED, PQerrorMessage(connection), NULL);
}

/* Asks the server to cancel the statement. */
static void
cancel_statement(void)
{
	PGcancel *cancel = PQgetCancel(connection);
	char problem[256];

	if (cancel != NULL && !PQcancel(cancel, problem, sizeof(problem)))
		tell("warning", problem);
	PQfreeCancel(cancel);
}

/* Waits for the next result; NULL after the last. */
PGresult *
server_next_result(Ticker tick)
{
	bool cancelled = false;

	while (PQisBusy(connection))
	{
		struct pollfd socket = {PQsocket(connection), POLLIN, 0};

		if (interrupted && !cancelled)
			cancel_statement();
		cancelled = interrupted != 0;
		if (poll(&socket, 1, TICK_MS) == 0 && tick != NULL)
			tick();
		if (!PQconsumeInput(connection))
			break;
	}
	return PQgetResult(connection);
}

/* Waits for a statement to end. Its commit can fail after its result has come. */
PGresult *
server_result(Ticker tick)
{
	PGresult *result = server_next_result(tick);
	PGresult *later;

	while ((later = server_next_result(tick)) != NULL)
	{
		bool overrules = !result_failed(result);

		PQclear(overrules ? result : later);
		result = overrules ? later : result;
	}
	return result;
}

/* Is a result an error? */
bool
result_failed(const PGresult *result)
{
	return PQresultStatus(result) == PGRES_FATAL_ERROR;
}

/* Is it this error? */
bool
result_has_state(const PGresult *result, const char *sqlstate)
{
	const char *state = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	return state != NULL && strcmp(state, sqlstate) == 0;
}

/* An error's message and detail. */
char *
result_message(const PGresult *result)
{
	const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
	const char *detail = PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL);

	return format("%s%s%s", message ? message : PQerrorMessage(connection), detail ? ". " : "",
	              detail ? detail : "");
}

/* Ends the program if a result is an error. A bad value of an argument is bad usage. */
PGresult *
result_require(PGresult *result)
{
	const char *hint = PQresultErrorField(result, PG_DIAG_MESSAGE_HINT);

	if (!result_failed(result))
		return result;
	if ((result_has_state(result, "42P01") || result_has_state(result, "3F000")) &&
	    strstr(result_message(result), "\"winnow") != NULL)
		hint = "Have a superuser run CREATE EXTENSION pg_winnow in this database.";
	else if (result_has_state(result, "42501") &&
	         strstr(result_message(result), "schema winnow") != NULL)
		hint = "Have a superuser run GRANT USAGE ON SCHEMA winnow TO your role.";
	fail(result_has_state(result, "22023") ? EXIT_USAGE : EXIT_FAILED, result_message(result),
	     hint);
}

/* Runs a statement that may fail. */
PGresult *
query_or_error(const char *sql, Params params, Ticker tick)
{
	server_send(sql, params, NULL, 0);
	return server_result(tick);
}

/* Runs a query. */
PGresult *
query(const char *sql, Params params)
{
	return result_require(query_or_error(sql, params, NULL));
}

/* Runs a statement for its effect. */
void
execute(const char *sql, Params params)
{
	PQclear(query(sql, params));
}

/* A query's first value. */
char *
query_value(const char *sql, Params params)
{
	PGresult *result = query(sql, params);
	char *value = PQntuples(result) == 0 || PQgetisnull(result, 0, 0)
	                  ? NULL
	                  : format("%s", PQgetvalue(result, 0, 0));

	PQclear(result);
	return value;
}

/* A value by its column's name. */
const char *
result_text(const PGresult *result, int row, const char *column)
{
	int field = PQfnumber(result, column);

	return PQgetisnull(result, row, field) ? NULL : PQgetvalue(result, row, field);
}

/* The same as a number; null is 0. */
long long
result_number(const PGresult *result, int row, const char *column)
{
	const char *text = result_text(result, row, column);

	return text ? strtoll(text, NULL, 10) : 0;
}

bool
result_is_true(const PGresult *result, int row, const char *column)
{
	const char *text = result_text(result, row, column);

	return text != NULL && *text == 't';
}
