/* winnow.try_cast: the conversion, for rules. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "pg/args.h"
#include "value/convert.h"

/* The converter for a call, to the type and modifier of its second argument. */
static Converter *
converter_for(FmgrInfo *call)
{
	MemoryContext caller = MemoryContextSwitchTo(call->fn_mcxt);
	Oid type = get_fn_expr_argtype(call, 1);
	int32 typmod = -1;
	Converter *converter;

	if (!OidIsValid(type))
		elog(ERROR, "could not determine the type to cast to");
	if (IsA(call->fn_expr, FuncExpr))
		typmod = exprTypmod(lsecond(((FuncExpr *) call->fn_expr)->args));
	converter = converter_create(TEXTOID, type, typmod, value_format(NULL), "the type");
	MemoryContextSwitchTo(caller);
	return converter;
}

/* winnow.try_cast(value, like_this) */
SQL_FUNCTION(winnow_try_cast)
{
	Datum value = PG_GETARG_DATUM(0);
	bool isnull = PG_ARGISNULL(0);

	if (fcinfo->flinfo->fn_extra == NULL)
		fcinfo->flinfo->fn_extra = converter_for(fcinfo->flinfo);
	convert_value(fcinfo->flinfo->fn_extra, &value, &isnull);
	fcinfo->isnull = isnull;
	return value;
}
