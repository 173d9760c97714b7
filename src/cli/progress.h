/* A progress bar on the standard error, where that is a terminal. */
#ifndef WINNOW_CLI_PROGRESS_H
#define WINNOW_CLI_PROGRESS_H

#include <stdbool.h>

extern bool progress_is_shown(void);

/* A total of 0 is unknown. */
extern void progress_show(const char *label, double done, double total, const char *unit);
extern void progress_clear(void);

#endif
