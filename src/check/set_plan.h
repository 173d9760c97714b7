/* Between the files that plan the set checks. */
#ifndef WINNOW_SET_PLAN_H
#define WINNOW_SET_PLAN_H

#include "check/set_check.h"
#include "check/set_remote.h"
#include "pg/relation.h"
#include "pg/text.h"

extern bool set_plan_index(SetChecks *checks, Validator *validator, Relation index);
extern void set_plan_remote_index(SetChecks *checks, Validator *validator,
                                  const RemoteIndex *index);
extern void set_plan_match_key(SetChecks *checks, Validator *validator);
extern void set_plan_source_key(SetChecks *checks, Validator *validator, bool is_matched);
extern void set_plan_registered_unique(SetChecks *checks, Validator *validator,
                                       const SetCheckDef *check);

extern void set_plan_foreign_keys(SetChecks *checks, const Validator *validator, Relation table);
extern void set_plan_registered_reference(SetChecks *checks, Validator *validator,
                                          const SetCheckDef *check);

/* The label of a check that comes from the target. */
static inline CheckLabel
derived_label(const char *name, const List *paths, const char *kind)
{
	return (CheckLabel){.name = name, .path = strings_join(paths, ", "), .kind = kind};
}

/* The names of some of the target's columns. */
static inline List *
column_names(const Binding *binding, const List *columns)
{
	return desc_names(desc_select(binding->columns, columns));
}

/* Does the validator know all these columns? */
static inline bool
knows_columns(const Validator *validator, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
		if (lfirst_int(cell) < 0 || !validator_knows_column(validator, lfirst_int(cell)))
			return false;
	return true;
}

#endif
