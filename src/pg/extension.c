/* Refusing a database whose extension is of another version than this library. */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_extension.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/extension.h"

#define LIBRARY_VERSION CppAsString2(EXTENSION_VERSION)

bool extension_known_current;

/*
 * These work in any version, so a table whose constraint calls one can be restored before the
 * update. Their arguments and results must stay as the released install scripts declare them.
 */
static const char *const standalone_symbols[] = {
	"winnow_check_document", "winnow_check_table",       "winnow_digest",
	"winnow_profile",        "winnow_read_file",         "winnow_same",
	"winnow_tally_combine",  "winnow_tally_deserialize", "winnow_tally_final",
	"winnow_tally_row",      "winnow_tally_serialize",   "winnow_try_cast"};

/*
 * pg_extension has no cache, but whatever creates, updates or drops the extension changes pg_proc.
 */
static void
forget_version(Datum arg, int cache, uint32 hash)
{
	extension_known_current = false;
}

static char *
installed_version(void)
{
	Relation extensions = table_open(ExtensionRelationId, AccessShareLock);
	char *version = NULL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	ScanKeyInit(&key, Anum_pg_extension_extname, BTEqualStrategyNumber, F_NAMEEQ,
	            CStringGetDatum("pg_winnow"));
	scan = systable_beginscan(extensions, ExtensionNameIndexId, true, NULL, 1, &key);
	tuple = systable_getnext(scan);
	if (HeapTupleIsValid(tuple))
		version = TextDatumGetCString(heap_getattr(tuple, Anum_pg_extension_extversion,
		                                           RelationGetDescr(extensions), &isnull));
	systable_endscan(scan);
	table_close(extensions, AccessShareLock);
	if (version == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
		        errmsg("extension \"pg_winnow\" does not exist"));
	return version;
}

void
extension_require_current(void)
{
	static bool is_watching;
	const char *version;

	if (extension_known_current)
		return;
	if (!is_watching)
		CacheRegisterSyscacheCallback(PROCOID, forget_version, 0);
	is_watching = true;

	version = installed_version();
	if (strcmp(version, LIBRARY_VERSION) != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("pg_winnow is at version %s in this database, but its library is version %s; "
		           "run ALTER EXTENSION pg_winnow UPDATE",
		           version, LIBRARY_VERSION),
			errhint("A superuser runs that in each database. A session that began before the "
		            "library was installed must reconnect."));
	extension_known_current = true;
}

void
extension_admit_call(const char *symbol)
{
	for (size_t i = 0; i < lengthof(standalone_symbols); i++)
		if (strcmp(symbol, standalone_symbols[i]) == 0)
			return;
	extension_require_current();
}
