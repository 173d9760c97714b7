/* A user's statement that can read some jsonb values by name, as PL/pgSQL reads its variables. */
#ifndef WINNOW_VARIABLES_H
#define WINNOW_VARIABLES_H

#include "pg/sql.h"

/* A list of them ends with one that has no name. A value is worked out only if it is read. */
typedef struct Variable
{
	const char *name;
	SqlArg (*value)(const void *arg);
} Variable;

typedef struct StatementResult
{
	int64 rows;       /* returned or changed */
	SqlArg first_row; /* jsonb; null if it returned none */
} StatementResult;

/* Refuses anything but one statement that makes sense now, and that leaves transactions alone. */
extern void variables_check(const char *sql, const Variable *variables);

/* Runs it as the current user. */
extern StatementResult variables_run(const char *sql, const Variable *variables, const void *arg);

#endif
