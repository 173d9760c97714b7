/* Starting a run, watching it, and telling how it went. */
#ifndef WINNOW_CLI_OUTCOME_H
#define WINNOW_CLI_OUTCOME_H

#include "cli/server.h"

typedef struct Outcome
{
	const char *run_id;
	const char *batches;    /* the ids of those that were just sent, as an SQL array; or NULL */
	bool interrupted;       /* by Ctrl-C */
	const char *advice;     /* to follow the server's hints, or NULL */
	const char *definition; /* of a table that was made for it, or NULL */
	bool is_forgotten;      /* its transaction will be rolled back */
	int pending;            /* of those batches, how many are still queued */

	/* These are read when they are first needed. */
	const PGresult *runs; /* the run's row, then those of the runs inside it */
	const char *family;   /* their ids, as an SQL array */
	const PGresult *log;
} Outcome;

/* Runs a statement that starts a run of the scope $1. rows is what to expect, or 0. */
extern Outcome outcome_of(const char *sql, Params params, double rows);

/* summary.c */
extern ExitCode outcome_code(Outcome *outcome);
extern char *outcome_json(Outcome *outcome);
extern void outcome_print(Outcome *outcome);

/* Prints it as the common options ask, and returns its code. */
extern ExitCode outcome_report(Outcome *outcome);

#endif
