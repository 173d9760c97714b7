/* The library's entry point. */
#include "postgres.h"

#include "fmgr.h"
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

/* Defines the settings. Nothing here needs shared_preload_libraries. */
void
_PG_init(void)
{
	MarkGUCPrefixReserved("winnow");
}
