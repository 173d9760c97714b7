/* Work on many rows where some values may throw, at one subtransaction for each that does. */
#ifndef WINNOW_GUARD_H
#define WINNOW_GUARD_H

#include "nodes/execnodes.h"

typedef struct Guarded
{
	/* Sets up executor state, which does not survive an error. May be NULL. */
	void (*begin)(void *arg);
	void (*step)(void *arg, int row);

	/* Takes the error that a step threw, or returns false if it is no fault of the row's. */
	bool (*failed)(void *arg, int row, const ErrorData *error);
	void *arg;
} Guarded;

/* The steps must write nothing but memory. */
extern void guard_rows(const Guarded *work, int nrows);

/* Is it an error that a value gives an expression, like a division by zero? */
extern bool error_is_about_data(const ErrorData *error);

/* Is it an error that says nothing of what was being done, like a cancel or a lack of memory? */
extern bool error_is_about_server(const ErrorData *error);

#endif
