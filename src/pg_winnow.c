/* The library's entry point. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

#include "catalog/naming.h"
#include "pipeline/plan.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* Defines the settings. Nothing here needs shared_preload_libraries. */
void
_PG_init(void)
{
	DefineCustomStringVariable("winnow.validation_filter",
	                           "The regular expression that a validation's name must match.", NULL,
	                           &validation_filter, "(_val|Val)$", PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomBoolVariable("winnow.fuse", "Runs neighbouring row-local rules in one pass.",
	                         "When off, each rule runs as SQL. The result is the same.",
	                         &fuse_rules, true, PGC_USERSET, 0, NULL, NULL, NULL);
	MarkGUCPrefixReserved("winnow");
}
