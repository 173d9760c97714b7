/* Values on their way into a statement, and out of its result. */
#include "postgres.h"

#include "miscadmin.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "pg/compat.h"
#include "pg/sql.h"
#include "pg/text.h"

/* A text parameter. */
SqlArg
arg_text(const char *value)
{
	return (SqlArg){TEXTOID, value ? CStringGetTextDatum(value) : 0, value == NULL};
}

/* A text[] parameter. */
SqlArg
arg_list(const List *strings)
{
	return (SqlArg){TEXTARRAYOID, strings ? strings_to_array(strings) : 0, strings == NIL};
}

/* A regrole parameter. */
SqlArg
arg_role(Oid role)
{
	return (SqlArg){REGROLEOID, ObjectIdGetDatum(role), !OidIsValid(role)};
}

/* The current user's name. */
SqlArg
arg_user(void)
{
	return arg_text(GetUserNameFromId(GetUserId(), false));
}

/* A bigint parameter that is null for 0. */
SqlArg
arg_id(int64 id)
{
	return (SqlArg){INT8OID, Int64GetDatum(id), id == 0};
}

/* A bigint parameter. */
SqlArg
arg_int(int64 value)
{
	return arg_datum(INT8OID, Int64GetDatum(value));
}

/* A boolean parameter. */
SqlArg
arg_bool(bool value)
{
	return arg_datum(BOOLOID, BoolGetDatum(value));
}

/* An interval parameter. */
SqlArg
arg_seconds(double seconds)
{
	Interval *interval = palloc0(sizeof(Interval));

	interval->time = (TimeOffset) (seconds * USECS_PER_SEC);
	return arg_datum(INTERVALOID, IntervalPGetDatum(interval));
}

/* A parameter of any type. */
SqlArg
arg_datum(Oid type, Datum value)
{
	return (SqlArg){type, value, false};
}

/* An argument of the calling SQL function, passed on as it is. */
SqlArg
arg_passed(FunctionCallInfo fcinfo, int n, Oid type)
{
	return (SqlArg){type, PG_GETARG_DATUM(n), PG_ARGISNULL(n)};
}

/* Spreads parameters into the arrays of a row. */
void
args_to_arrays(const SqlArg *args, Datum *values, bool *nulls)
{
	for (int i = 0; OidIsValid(args[i].type); i++)
	{
		values[i] = args[i].value;
		nulls[i] = args[i].isnull;
	}
}

/* The number of a result's column. */
static int
column_number(const SqlResult *result, const char *column)
{
	int number = SPI_fnumber(result->desc, column);

	if (number <= 0)
		elog(ERROR, "result has no column \"%s\"", column);
	return number;
}

/* A value of a result. */
Datum
sql_datum(const SqlResult *result, int row, const char *column, bool *isnull)
{
	if (row >= result->nrows)
		elog(ERROR, "result has no row %d for column \"%s\"", row, column);
	return heap_getattr(list_nth(result->rows, row), column_number(result, column), result->desc,
	                    isnull);
}

/* A value of a result's first row, as a parameter. */
SqlArg
arg_stored(const SqlResult *result, const char *column)
{
	SqlArg arg = {.type = SPI_gettypeid(result->desc, column_number(result, column))};

	arg.value = sql_datum(result, 0, column, &arg.isnull);
	return arg;
}

/* Is a value null? */
bool
sql_is_null(const SqlResult *result, int row, const char *column)
{
	bool isnull;

	sql_datum(result, row, column, &isnull);
	return isnull;
}

/* A value of any type as text, or NULL. */
char *
sql_text(const SqlResult *result, int row, const char *column)
{
	bool isnull;
	Datum value = sql_datum(result, row, column, &isnull);

	if (isnull)
		return NULL;
	return datum_to_text(value, SPI_gettypeid(result->desc, column_number(result, column)));
}

/* An integer of any size or an OID; 0 for null. */
int64
sql_int(const SqlResult *result, int row, const char *column)
{
	bool isnull;
	Datum value = sql_datum(result, row, column, &isnull);

	if (isnull)
		return 0;
	switch (SPI_gettypeid(result->desc, column_number(result, column)))
	{
		case INT2OID:
			return DatumGetInt16(value);
		case INT4OID:
			return DatumGetInt32(value);
		case INT8OID:
			return DatumGetInt64(value);
		case OIDOID:
		case REGROLEOID:
		case REGCLASSOID:
			return DatumGetObjectId(value);
		default:
			elog(ERROR, "column \"%s\" is not an integer", column);
	}
}

/* A boolean; false for null. */
bool
sql_bool(const SqlResult *result, int row, const char *column)
{
	bool isnull;
	Datum value = sql_datum(result, row, column, &isnull);

	return !isnull && DatumGetBool(value);
}

/* A text[] as a list of strings; NIL for null. */
List *
sql_list(const SqlResult *result, int row, const char *column)
{
	bool isnull;
	Datum value = sql_datum(result, row, column, &isnull);

	return isnull ? NIL : strings_from_array(value);
}

/* An interval in seconds; 0 for null. */
double
sql_seconds(const SqlResult *result, int row, const char *column)
{
	bool isnull;
	Datum value = sql_datum(result, row, column, &isnull);

	if (isnull)
		return 0;
	return DatumGetFloat8(DirectFunctionCall2(interval_part, CStringGetTextDatum("epoch"), value));
}
