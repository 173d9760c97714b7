/* The CHECK and NOT NULL constraints of the target, or of one of its partitions. */
#include "postgres.h"

#include "catalog/partition.h"
#include "nodes/makefuncs.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "check/compat.h"
#include "check/validator_state.h"
#include "pg/relation.h"
#include "pg/text.h"

/* Adds a constraint to a list, unless only the insert can enforce it. */
List *
constraints_add(Validator *validator, List *constraints, Node *expression, const char *name,
                const char *demand)
{
	ConstraintExpr *constraint = constraint_expr_create(validator, (Expr *) expression, name);

	if (constraint == NULL)
		return constraints;
	constraint->demand = demand;
	return lappend(constraints, constraint);
}

/* Has a table a CHECK constraint of this name? */
static bool
has_check(Relation table, const char *name)
{
	const TupleConstr *constraints = RelationGetDescr(table)->constr;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		if (strcmp(constraints->check[i].ccname, name) == 0)
			return true;
	return false;
}

/* Adds the NOT NULL constraints that a partition has and its root lacks. */
static List *
add_own_not_nulls(Validator *validator, List *constraints, Relation part)
{
	TupleDesc columns = validator->binding->columns;

	for (int i = 0; i < RelationGetNumberOfAttributes(part); i++)
	{
		Form_pg_attribute attr = TupleDescAttr(RelationGetDescr(part), i);
		int column = attr->attnotnull ? desc_find(columns, NameStr(attr->attname)) : -1;
		NullTest *test;

		if (column < 0 || TupleDescAttr(columns, column)->attnotnull ||
		    !validator->columns[column].is_known)
			continue;
		test = makeNode(NullTest);
		test->arg = (Expr *) makeVar(1, (AttrNumber) (column + 1), attr->atttypid, attr->atttypmod,
		                             attr->attcollation, 0);
		test->nulltesttype = IS_NOT_NULL;
		constraints = constraints_add(
			validator, constraints, (Node *) test, psprintf("%s.required", NameStr(attr->attname)),
			psprintf("no value, but %s.%s needs one", RelationGetRelationName(part),
		             NameStr(attr->attname)));
		((ConstraintExpr *) llast(constraints))->label.kind = check_kind_names[CHECK_REQUIRED];
	}
	return constraints;
}

/* The CHECK constraints of the root; or the constraints that a partition has beyond the root's. */
List *
table_constraints(Validator *validator, Relation part, Relation root)
{
	const TupleConstr *all = RelationGetDescr(part)->constr;
	List *constraints = remote_constraints(validator, part);

	if (all == NULL)
		return constraints;
	for (int i = 0; i < all->num_check; i++)
	{
		const ConstrCheck *check = &all->check[i];
		Node *expression;
		char *text;

		if (!check_is_enforced(check) || (part != root && has_check(root, check->ccname)))
			continue;
		expression = stringToNode(check->ccbin);
		text = deparse_expression(
			expression, deparse_context_for(RelationGetRelationName(part), RelationGetRelid(part)),
			false, false);
		if (part != root)
			expression = linitial(map_partition_varattnos(list_make1(expression), 1, root, part));
		constraints = constraints_add(
			validator, constraints, expression, check->ccname,
			psprintf("fails the constraint \"%s\": %s", check->ccname, text_shorten(text, 200)));
	}
	return part == root ? constraints : add_own_not_nulls(validator, constraints, part);
}
