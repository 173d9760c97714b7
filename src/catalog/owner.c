/* Acting as a scope's owner. */
#include "postgres.h"

#include "utils/guc.h"

#include "catalog/owner.h"

/*
 * Settings that could change a verdict or the order of rows, at the values that hold for every run.
 */
static const char *const pinned_settings[][2] = {{"IntervalStyle", "postgres"},
                                                 {"extra_float_digits", "1"},
                                                 {"bytea_output", "hex"},
                                                 {"row_security", "on"},
                                                 {"array_nulls", "on"},
                                                 {"standard_conforming_strings", "on"},
                                                 {"transform_null_equals", "off"},
                                                 {"synchronize_seqscans", "off"},
                                                 {"jit", "off"}};

SavedUserContext
owner_enter(const Scope *scope, const Settings *settings)
{
	SavedUserContext saved_user = user_context_enter(scope->owner, settings);

	for (size_t i = 0; i < lengthof(pinned_settings); i++)
		setting_pin(pinned_settings[i][0], pinned_settings[i][1]);
	/* What users' procedures and triggers do to a table is read from the statistics. */
	set_config_option("track_counts", "on", PGC_SUSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0,
	                  false);
	return saved_user;
}

SavedUserContext
unit_enter_source(const Target *target, const Source *source)
{
	return owner_enter(target->scope, source ? &source->settings : &target->settings);
}
