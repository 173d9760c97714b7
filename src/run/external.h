/* Running a plugin for an event or a validation. */
#ifndef WINNOW_EXTERNAL_H
#define WINNOW_EXTERNAL_H

#include "run/run.h"

/*
 * Returns the plugin's output, and raises if it fails to run. Its input is a JSON object that says
 * where in which run it is, with the members of one more object added.
 */
extern char *external_run(Run *run, const char *name, const Scope *scope, const char *event,
                          SqlArg more);

#endif
