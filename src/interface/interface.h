/* Running an interface, and choosing between that and the other kinds of scope. */
#ifndef WINNOW_INTERFACE_INTERFACE_H
#define WINNOW_INTERFACE_INTERFACE_H

#include "run/run.h"

/* As run_scope, for a scope of any kind. An interface's recorded run goes on from where it was. */
extern Run *run_any(const char *text, const RunOptions *options);

/* As request_verify, for a scope of any kind. */
extern void request_verify_any(const Scope *scope, const RunOptions *options);

#endif
