/*
 * The users' functions that some SQL calls. A body records no dependencies, so a function is found
 * by its name before a parenthesis, in whatever schema.
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "parser/scansup.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/syscache.h"

#include "report/called_functions.h"

static bool
is_in_name(char c)
{
	return isalnum((unsigned char) c) || c == '_' || c == '$' || IS_HIGHBIT_SET(c);
}

/* The name that ends before a place in a text. It may be empty. */
static char *
name_before(const char *text, const char *end)
{
	const char *start;

	while (end > text && scanner_isspace(end[-1]))
		end--;
	if (end > text && end[-1] == '"')
	{
		for (start = --end; start > text && start[-1] != '"';)
			start--;
		return pnstrdup(start, end - start);
	}
	for (start = end; start > text && is_in_name(start[-1]);)
		start--;
	return downcase_truncate_identifier(start, (int) (end - start), false);
}

static List *
add_named(List *functions, const char *name)
{
	CatCList *found;

	if (*name == '\0' || strlen(name) >= NAMEDATALEN)
		return functions;
	found = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	for (int i = 0; i < found->n_members; i++)
	{
		Form_pg_proc function = (Form_pg_proc) GETSTRUCT(&found->members[i]->tuple);

		if (function->oid >= FirstNormalObjectId && function->prokind != PROKIND_AGGREGATE &&
		    !isOtherTempNamespace(function->pronamespace) &&
		    !OidIsValid(getExtensionOfObject(ProcedureRelationId, function->oid)))
			functions = list_append_unique_oid(functions, function->oid);
	}
	ReleaseSysCacheList(found);
	return functions;
}

static List *
add_called(List *functions, const char *sql)
{
	for (const char *open = strchr(sql, '('); open != NULL; open = strchr(open + 1, '('))
		functions = add_named(functions, name_before(sql, open));
	return functions;
}

List *
called_functions(Jsonb *document)
{
	JsonbIterator *iterator = JsonbIteratorInit(&document->root);
	List *functions = NIL;
	JsonbValue value;

	for (JsonbIteratorToken token;
	     (token = JsonbIteratorNext(&iterator, &value, false)) != WJB_DONE;)
		if ((token == WJB_VALUE || token == WJB_ELEM) && value.type == jbvString)
			functions = add_called(functions, pnstrdup(value.val.string.val, value.val.string.len));
	for (int i = 0; i < list_length(functions); i++)
	{
		LOCAL_FCINFO(call, 1);
		Datum definition;

		/* It gives null for a function that has just been dropped. */
		InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
		call->args[0] = (NullableDatum){ObjectIdGetDatum(list_nth_oid(functions, i)), false};
		definition = pg_get_functiondef(call);
		if (!call->isnull)
			functions = add_called(functions, TextDatumGetCString(definition));
	}
	return functions;
}
