/* Giving Citus's other nodes those of our settings that change values. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/guc.h"

#include "pg/citus.h"
#include "pg/sql.h"

static const char *const shared_settings[] = {"DateStyle", "TimeZone", "IntervalStyle",
                                              "extra_float_digits", "bytea_output"};

/* Repeats the settings as SET LOCAL, which Citus passes on to each connection, old or new. */
void
citus_share_settings(void)
{
	SavedUserContext saved_user;

	if (!citus_is_present())
		return;
	saved_user = user_context_enter_path(NULL);
	setting_pin("citus.propagate_set_commands", "local");
	for (size_t i = 0; i < lengthof(shared_settings); i++)
		sql_run(
			psprintf("SET LOCAL %s = %s", shared_settings[i],
		             quote_literal_cstr(GetConfigOptionByName(shared_settings[i], NULL, false))),
			NULL);
	user_context_leave(saved_user);
}
