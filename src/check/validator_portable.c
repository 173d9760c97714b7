/* Proving that another session would check rows as this one does, and handing it the defaults. */
#include "postgres.h"

#include "optimizer/optimizer.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "catalog/read_options.h"
#include "check/registered.h"
#include "pg/compat.h"
#include "pg/expression.h"

/* Has a domain only constraints that always give the same? */
static bool
domain_is_portable(Oid domain)
{
	DomainConstraintRef *reference = palloc(sizeof(DomainConstraintRef));
	ListCell *cell;

	InitDomainConstraintRef(domain, reference, CurrentMemoryContext, false);
	foreach (cell, reference->constraints)
	{
		Node *check = (Node *) lfirst_node(DomainConstraintState, cell)->check_expr;

		if (contain_mutable_functions(check) || expression_calls_user_code(check))
			return false;
	}
	return true;
}

/* Is a type read and written alike under the settings that every run has? */
static bool
type_is_portable(Oid type)
{
	Oid base = getBaseType(type);
	Family family = type_family(base);
	Oid input;
	Oid parameter;

	if (base != type && !domain_is_portable(type))
		return false;
	if (family == FAMILY_ARRAY)
		return type_is_portable(get_element_type(base));
	getTypeInputInfo(base, &input, &parameter);
	return family == FAMILY_DATETIME || family == FAMILY_ENUM || base == INTERVALOID ||
	       func_volatile(input) == PROVOLATILE_IMMUTABLE;
}

/* Are all the types of a row? */
static bool
row_is_portable(TupleDesc desc)
{
	for (int i = 0; i < desc->natts; i++)
		if (!TupleDescAttr(desc, i)->attisdropped &&
		    !type_is_portable(TupleDescAttr(desc, i)->atttypid))
			return false;
	return true;
}

/* Is a registered check? A time limit has to be spent in one place. */
static bool
registered_is_portable(const Registered *registered)
{
	return registered->deadline.limit == 0 &&
	       (registered->filter == NULL || row_query_is_immutable(registered->filter)) &&
	       (registered->expression == NULL || row_query_is_immutable(registered->expression));
}

/* Would another session, given the defaults, check alike? A key's expression is immutable. */
bool
validator_is_portable(const Validator *validator, TupleDesc typed)
{
	ListCell *cell;

	foreach (cell, validator->registered)
		if (!registered_is_portable(lfirst(cell)))
			return false;
	foreach (cell, list_concat_copy(
					   validator->constraints,
					   validator->partitions ? partitions_constraints(validator->partitions) : NIL))
		if (contain_mutable_functions((Node *) ((ConstraintExpr *) lfirst(cell))->expression))
			return false;
	return !validator->calls_user_code && validator->kept == NIL &&
	       read_options(validator->binding->source->options)->absent != ABSENT_KEEP &&
	       validator->binding->remotes == NIL && row_is_portable(validator->binding->fields) &&
	       row_is_portable(typed);
}

/* Appends the defaults' values. One such as now() has another in another session. */
void
validator_pack_defaults(Validator *validator, StringInfo packed)
{
	for (int column = 0; column < validator->ncolumns; column++)
	{
		Form_pg_attribute attr = TupleDescAttr(validator->binding->columns, column);
		NullableDatum constant = table_default(validator, column);
		Size size =
			datumEstimateSpace(constant.value, constant.isnull, attr->attbyval, attr->attlen);
		char *end;

		enlargeStringInfo(packed, (int) size);
		end = packed->data + packed->len;
		datumSerialize(constant.value, constant.isnull, attr->attbyval, attr->attlen, &end);
		packed->len += (int) size;
	}
}

/* Takes those values for its own. */
void
validator_unpack_defaults(Validator *validator, const char *packed)
{
	char *cursor = unconstify(char *, packed);

	for (int column = 0; column < validator->ncolumns; column++)
	{
		TargetColumn *target = &validator->columns[column];

		target->constant.value = datumRestore(&cursor, &target->constant.isnull);
		target->default_expression = NULL;
	}
}
