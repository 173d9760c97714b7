/* winnow.try_cast: the conversion, for rules. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"

#include "pg/args.h"
#include "value/convert.h"
#include "value/try_cast.h"

/* What a call keeps. PL/pgSQL can hold it from one input to the next. */
typedef struct Cast
{
	Converter *converter;
	uint64 era;
	pg_tz *session_zone;
} Cast;

static Jsonb *current_options = NULL;
static uint64 current_era = 1; /* moves on whenever the options change */

/* Changes the options in force. */
static void
use_options(Jsonb *options)
{
	current_era += options != current_options;
	current_options = options;
}

/* Calls work under a source's format. */
void
try_cast_within(Jsonb *options, void (*work)(void *arg), void *arg)
{
	Jsonb *outer = current_options;

	use_options(options);
	PG_TRY();
	{
		work(arg);
	}
	PG_FINALLY();
	{
		use_options(outer);
	}
	PG_END_TRY();
}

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
	converter = converter_create(TEXTOID, type, typmod, value_format(current_options), "the type");
	MemoryContextSwitchTo(caller);
	return converter;
}

/* winnow.try_cast(value, like_this) */
SQL_FUNCTION(winnow_try_cast)
{
	Datum value = PG_GETARG_DATUM(0);
	bool isnull = PG_ARGISNULL(0);
	Cast *cast = fcinfo->flinfo->fn_extra;

	if (cast == NULL)
		cast = fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Cast));
	if (cast->era != current_era || cast->session_zone != session_timezone)
		*cast = (Cast){converter_for(fcinfo->flinfo), current_era, session_timezone};
	convert_value(cast->converter, &value, &isnull);
	fcinfo->isnull = isnull;
	return value;
}
