/* Showing the runs that have not ended. */
#ifndef WINNOW_CLI_WATCH_H
#define WINNOW_CLI_WATCH_H

#include "cli/server.h"

/* The query of those in the scope $1, or of all if that is null. */
extern const char *const live_runs_query;

/* Draws them again and again, until Ctrl-C. */
extern void watch(const char *scope);

#endif
