/* Choosing a conversion, and taking values through it and through a domain's constraints. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/text.h"
#include "value/converter.h"
#include "value/guard.h"

/* Values a fixed distance apart, being converted in place. */
typedef struct Batch
{
	Converter *converter;
	Datum *values;
	bool *nulls;
	int stride;
	const Refusal **refusals;
	List *states; /* of the domain's constraints */
	ExprContext *context;
} Batch;

/* Can a string's bytes be kept as they are, however many they are? */
static bool
string_fits_always(const Converter *converter)
{
	return converter->from.is_text && converter->typmod < 0 &&
	       (converter->type == TEXTOID || converter->type == VARCHAROID);
}

/* The function that converts to a family's types, or NULL for their input function. */
static ConvertFunction
family_function(Family family)
{
	static const ConvertFunction functions[FAMILY_OTHER + 1] = {
		[FAMILY_INTEGER] = convert_to_integer,   [FAMILY_NUMERIC] = convert_to_numeric,
		[FAMILY_FLOAT] = convert_to_float,       [FAMILY_MONEY] = convert_to_money,
		[FAMILY_DATETIME] = convert_to_datetime, [FAMILY_BOOLEAN] = convert_to_boolean,
		[FAMILY_ENUM] = convert_to_enum};

	return functions[family];
}

static const PartFunctions part_functions = {converter_create, convert_value};

/* Chooses how values are converted. A numeric or a float may be NaN, so each is looked at. */
static void
choose_function(Converter *converter, Family family)
{
	Oid type = converter->type;

	if (string_fits_always(converter) ||
	    (converter->from.type == type && converter->typmod < 0 && family != FAMILY_NUMERIC &&
	     family != FAMILY_FLOAT && family != FAMILY_ARRAY))
		return;
	converter->function = family_function(family);
	if (type == TEXTOID || type == VARCHAROID || type == BPCHAROID || type == NAMEOID ||
	    type == CHAROID)
		converter->function = convert_to_string;
	converter->may_throw = converter->function == NULL || family == FAMILY_MONEY;
	if (converter->function == NULL && !compound_prepare(converter, &part_functions))
		converter->function = type == INTERVALOID     ? convert_to_interval
		                      : type == BYTEAOID      ? convert_to_bytes
		                      : family == FAMILY_JSON ? convert_to_json
		                                              : convert_by_input;
}

/* A domain's constraints, with those of the domains beneath it. */
static List *
domain_constraints(Oid domain)
{
	DomainConstraintRef *reference = palloc(sizeof(DomainConstraintRef));

	/* The reference holds them until its memory context goes. */
	InitDomainConstraintRef(domain, reference, CurrentMemoryContext, false);
	return reference->constraints;
}

/* Makes a converter; see the header. */
Converter *
converter_create(Oid from, Oid to, int32 typmod, const ValueFormat *format, const char *holder)
{
	Converter *converter = palloc0(sizeof(Converter));
	Family family = type_family(to);
	Oid input;

	reader_init(&converter->from, from, format);
	converter->typmod = typmod;
	converter->type = getBaseTypeAndTypmod(to, &converter->typmod);
	converter->holder = pstrdup(holder);
	converter->blank_is_null = converter->from.family == FAMILY_STRING && family != FAMILY_STRING;
	getTypeInputInfo(converter->type, &input, &converter->input_parameter);
	fmgr_info(input, &converter->input);
	choose_function(converter, family);
	if (converter->type != to)
	{
		converter->domain = to;
		converter->constraints = domain_constraints(to);
	}
	return converter;
}

/* Is there any value that a converter would refuse? */
bool
converter_can_refuse(const Converter *converter)
{
	return converter->function != NULL || converter->constraints != NIL;
}

/* Converts one value to the base type. */
static inline const Refusal *
convert_base(Converter *converter, Datum *value, bool *isnull)
{
	const Refusal *result;

	if (*isnull || converter->function == NULL)
		return NULL;
	if (converter->blank_is_null && span_trim(reader_text(&converter->from, *value)).length == 0)
	{
		*isnull = true;
		return NULL;
	}
	result = converter->function(converter, value);
	*isnull = result != NULL;
	return result;
}

/* Converts one of a batch's values to the base type. */
static inline void
base_step(void *arg, int row)
{
	Batch *batch = arg;

	batch->refusals[row] = convert_base(batch->converter, &batch->values[row * batch->stride],
	                                    &batch->nulls[row * batch->stride]);
}

/* Input functions use many error codes for bad text, so all are taken but the server's troubles. */
static bool
base_failed(void *arg, int row, const ErrorData *error)
{
	Batch *batch = arg;
	Converter *converter = batch->converter;
	const char *problem;

	if (error_is_about_server(error))
		return false;
	problem =
		psprintf("is not a valid %s", format_type_with_typemod(converter->type, converter->typmod));
	if (error->detail != NULL || error->sqlerrcode != ERRCODE_INVALID_TEXT_REPRESENTATION)
		problem = psprintf("%s (%s)", problem,
		                   text_shorten(error->detail ? error->detail : error->message, 200));
	batch->refusals[row] =
		refuse_value(converter, batch->values[row * batch->stride], "type", problem);
	batch->nulls[row * batch->stride] = true;
	return true;
}

/* Compiles the domain's constraints. */
static void
domain_begin(void *arg)
{
	Batch *batch = arg;
	ListCell *cell;

	batch->states = NIL;
	foreach (cell, batch->converter->constraints)
		batch->states =
			lappend(batch->states,
		            ExecInitExpr(lfirst_node(DomainConstraintState, cell)->check_expr, NULL));
}

/* Adds a reason why a value is not one of its domain's. */
static void
domain_refuse(Batch *batch, int row, const char *kind, const char *problem)
{
	Converter *converter = batch->converter;
	int at = row * batch->stride;
	const char *shown =
		batch->nulls[at] ? "a missing value"
						 : span_quote(span_of(datum_to_text(batch->values[at], converter->type)));
	Refusal *result = palloc(sizeof(Refusal));

	*result = (Refusal){
		kind,
		psprintf("%s is not a valid %s: %s", shown, format_type_be(converter->domain), problem),
		batch->refusals[row]};
	batch->refusals[row] = result;
}

/* Takes one value through all the domain's constraints. */
static void
domain_step(void *arg, int row)
{
	Batch *batch = arg;
	int at = row * batch->stride;
	ListCell *cell;
	ListCell *state;

	if (batch->refusals[row] != NULL)
		return;
	batch->context->domainValue_datum = batch->values[at];
	batch->context->domainValue_isNull = batch->nulls[at];
	forboth (cell, batch->converter->constraints, state, batch->states)
	{
		const DomainConstraintState *constraint = lfirst(cell);

		if (constraint->constrainttype == DOM_CONSTRAINT_NOTNULL && batch->nulls[at])
		{
			batch->refusals[row] = refusal(
				"required", psprintf("no value, but %s needs one", batch->converter->holder));
			return;
		}
		if (!ExecCheck(lfirst(state), batch->context))
			domain_refuse(batch, row, "expression",
			              psprintf("it fails the constraint \"%s\"", constraint->name));
	}
	ResetExprContext(batch->context);
}

/* A value that makes a constraint throw has failed it. */
static bool
domain_failed(void *arg, int row, const ErrorData *error)
{
	if (!error_is_about_data(error))
		return false;
	domain_refuse(arg, row, "expression", text_shorten(error->message, 200));
	return true;
}

/* Converts a batch, and returns how many values were refused. */
static int
convert_batch(Batch *batch, int nrows)
{
	Converter *converter = batch->converter;
	int refused = 0;

	if (converter->may_throw)
		guard_rows(&(Guarded){NULL, base_step, base_failed, batch}, nrows);
	else
		for (int row = 0; row < nrows; row++)
			base_step(batch, row);
	if (converter->constraints != NIL)
	{
		batch->context = CreateStandaloneExprContext();
		guard_rows(&(Guarded){domain_begin, domain_step, domain_failed, batch}, nrows);
		FreeExprContext(batch->context, true);
	}
	for (int row = 0; row < nrows; row++)
	{
		if (likely(batch->refusals[row] == NULL))
			continue;
		batch->nulls[row * batch->stride] = true;
		refused++;
	}
	return refused;
}

/* Converts one value; see the header. */
const Refusal *
convert_value(Converter *converter, Datum *value, bool *isnull)
{
	const Refusal *result = NULL;

	convert_batch(&(Batch){converter, value, isnull, 1, &result, NIL, NULL}, 1);
	return result;
}

/* Converts a column of a chunk; see the header. */
int
convert_column(Converter *converter, const Chunk *from, int from_column, Chunk *to, int to_column,
               const Refusal **refusals)
{
	Datum *to_values = to->values + to_column;
	bool *to_nulls = to->nulls + to_column;
	int stride = to->width;
	const Datum *values = from->values + from_column;
	const bool *nulls = from->nulls + from_column;
	int nrows = from->nrows;
	int width = from->width;

	for (int row = 0; row < nrows; row++)
	{
		to_values[row * stride] = values[row * width];
		to_nulls[row * stride] = nulls[row * width];
	}
	if (converter_can_refuse(converter))
		return convert_batch(&(Batch){converter, to_values, to_nulls, stride, refusals, NIL, NULL},
		                     nrows);
	memset(refusals, 0, nrows * sizeof(Refusal *));
	return 0;
}
