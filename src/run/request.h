/* What a caller may ask of a run. These raise for a bad request, before any run is recorded. */
#ifndef WINNOW_REQUEST_H
#define WINNOW_REQUEST_H

#include "catalog/rule.h"
#include "run/run.h"

/* The options of winnow.run and its kin, whose arguments after the scope are the same. */
extern RunOptions request_options(FunctionCallInfo fcinfo);
extern void request_verify(const Scope *scope, const RunOptions *options);

extern List *request_sources(const Scope *scope, const Target *target);

/* The rule that is to run alone. */
extern Rule *request_rule(const Scope *scope, const char *name);

/* Would validating the scope apply no rule, check or validation at all? */
extern bool request_has_no_rules(const Scope *scope, const RunOptions *options);

#endif
