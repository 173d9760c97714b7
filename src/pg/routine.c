/* Functions and procedures by name. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "common/string.h"
#include "parser/parse_func.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "pg/routine.h"

/* The routine with this name and no arguments, or InvalidOid. */
Oid
routine_find(const char *name)
{
	int length = (int) strlen(name) - (pg_str_endswith(name, "()") ? 2 : 0);
	ObjectWithArgs *routine = makeNode(ObjectWithArgs);

	routine->objname = textToQualifiedNameList(cstring_to_text_with_len(name, length));
	return LookupFuncWithArgs(OBJECT_ROUTINE, routine, true);
}

/* A routine's name with its schema, quoted for SQL. */
char *
routine_qualified(Oid routine)
{
	return quote_qualified_identifier(get_namespace_name_or_temp(get_func_namespace(routine)),
	                                  get_func_name(routine));
}

/* The role that owns a routine. */
Oid
routine_owner(Oid routine)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(routine));
	Oid owner;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", routine);
	owner = ((Form_pg_proc) GETSTRUCT(tuple))->proowner;
	ReleaseSysCache(tuple);
	return owner;
}
