/* Choosing how an input's rows reach the table. */
#ifndef WINNOW_LOAD_STRATEGY_H
#define WINNOW_LOAD_STRATEGY_H

#include "pipeline/input.h"

/* For an input whose rules and checks are compiled. */
extern LoadStrategy load_strategy_choose(const Input *input);

/* The same for a plain run of a source, were it to start now. */
extern LoadStrategy load_strategy_expected(const RulePlan *plan, const Push *push);

/* "direct", "direct, then build indexes", "direct, not stored", or "deferred: " and the reason. */
extern const char *load_strategy_describe(LoadStrategy strategy);

#endif
