/* Running a program, with no shell. */
#ifndef WINNOW_PROGRAM_H
#define WINNOW_PROGRAM_H

#include "nodes/pg_list.h"

typedef struct ProgramResult
{
	char *output;  /* without the white space round it */
	char *failure; /* NULL if it exited with 0 */
	bool timed_out;
} ProgramResult;

/* Refuses a list of strings that is not a program and its arguments. */
extern void program_validate(const List *command);

/*
 * Runs a command as the server's own user. Text passes as UTF-8. At the time limit, or if the query
 * is cancelled, the program is killed along with those that it started.
 */
extern ProgramResult program_run(const List *command, const char *input, double seconds);

#endif
