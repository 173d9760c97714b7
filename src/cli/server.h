/* The connection. Ctrl-C cancels the statement that is running. */
#ifndef WINNOW_CLI_SERVER_H
#define WINNOW_CLI_SERVER_H

#include <libpq-fe.h>

#include "cli/cli.h"

/* The parameters $1, $2, ... as text; NULL is null. */
typedef struct Params
{
	int count;
	const char *const *values;
} Params;

#define PARAMS(...)                                                                                \
	((Params){sizeof((const char *[]){__VA_ARGS__}) / sizeof(char *),                              \
	          (const char *[]){__VA_ARGS__}})
#define NO_PARAMS ((Params){0, NULL})

/* Called several times a second while a statement runs. */
typedef void (*Ticker)(void);

/* Connects, as the common options say. Ends the program if that fails. */
extern void server_connect(void);
extern PGconn *server_connection(void);

/* A second connection like the first, or NULL. */
extern PGconn *server_connect_again(void);

/* Each ends the program on an error. */
extern PGresult *query(const char *sql, Params params);
extern char *query_value(const char *sql, Params params); /* NULL for null, or for no row */
extern void execute(const char *sql, Params params);

/* Returns the result, be it an error. */
extern PGresult *query_or_error(const char *sql, Params params, Ticker tick);

/* For work that overlaps a statement. The bytes, if given, are one more parameter. */
extern void server_send(const char *sql, Params params, const char *bytes, int length);
extern PGresult *server_next_result(Ticker tick);
extern PGresult *server_result(Ticker tick);

extern bool result_failed(const PGresult *result);
extern bool result_has_state(const PGresult *result, const char *sqlstate);
extern PGresult *result_require(PGresult *result);
extern char *result_message(const PGresult *result);
extern const char *result_text(const PGresult *result, int row, const char *column); /* or NULL */
extern bool result_is_true(const PGresult *result, int row, const char *column);
extern long long result_number(const PGresult *result, int row, const char *column);

/* Ends the program if Ctrl-C has been pressed. Whoever takes it instead may run more statements. */
extern void interrupt_check(void);
extern bool interrupt_take(void);

#endif
