/* Planning the checks of values that must not repeat: indexes, keys and registered checks. */
#include "postgres.h"

#include "access/stratnum.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"
#include "utils/typcache.h"

#include "check/source_keys.h"
#include "check/set_remote.h"
#include "pg/clause.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "pg/table.h"
#include "pg/text.h"
#include "check/set_plan.h"

/* A key with no values yet. */
static UniqueKey *
add_unique(SetChecks *checks, CheckLabel label)
{
	UniqueKey *key = palloc0(sizeof(UniqueKey));

	key->label = label;
	key->filter = -1;
	key->table = relation_qualified(checks->binding->relid);
	checks->uniques = lappend(checks->uniques, key);
	return key;
}

static Node *
column_value(const Binding *binding, int column)
{
	Form_pg_attribute attr = TupleDescAttr(binding->columns, column);

	return (Node *) makeVar(1, (AttrNumber) (column + 1), attr->atttypid, attr->atttypmod,
	                        attr->attcollation, 0);
}

/* A unique index's values, as expressions on the table; NIL if it compares them in its own way. */
static List *
index_expressions(const Binding *binding, Relation index)
{
	List *computed = RelationGetIndexExpressions(index);
	List *expressions = NIL;
	int ncomputed = 0;

	for (int i = 0; i < index->rd_index->indnkeyatts; i++)
	{
		AttrNumber attnum = index->rd_index->indkey.values[i];
		Node *value =
			attnum > 0 ? column_value(binding, attnum - 1) : list_nth(computed, ncomputed++);
		Oid equality = get_opfamily_member(index->rd_opfamily[i], index->rd_opcintype[i],
		                                   index->rd_opcintype[i], BTEqualStrategyNumber);

		if (equality != lookup_type_cache(getBaseType(exprType(value)), TYPECACHE_EQ_OPR)->eq_opr)
			return NIL;
		expressions = lappend(expressions, value);
	}
	return expressions;
}

/* An expression on the target as SQL, with its columns as t.name or bare. */
static char *
deparse_on_target(const Binding *binding, Node *expression, bool with_alias)
{
	if (IsA(expression, Var) && !with_alias)
		return pstrdup(desc_name(binding->columns, ((Var *) expression)->varattno - 1));
	return deparse_expression(expression, deparse_context_for("t", binding->relid), with_alias,
	                          false);
}

/* The position in the typed row of a value, under the collation by which a key compares it. */
static int
add_key_value(Validator *validator, Node *value, Oid collation, const CheckLabel *label)
{
	if (!collations_agree(collation, exprCollation(value)))
		value = (Node *) makeRelabelType((Expr *) value, exprType(value), exprTypmod(value),
		                                 collation, COERCE_IMPLICIT_CAST);
	return validator_add_expression(validator, (Expr *) value, label);
}

/* Adds the key of a unique index, unless its verdict cannot be known. */
static UniqueKey *
add_index_key(SetChecks *checks, Validator *validator, const char *name, List *expressions,
              const Oid *collations, List *predicate)
{
	const Binding *binding = checks->binding;
	List *read = expression_columns((Node *) list_concat_copy(expressions, predicate));
	List *paths = NIL;
	UniqueKey *key;
	ListCell *cell;

	if (expressions == NIL || !knows_columns(validator, read))
		return NULL;
	foreach (cell, expressions)
		paths = lappend(paths, deparse_on_target(binding, lfirst(cell), false));
	key = add_unique(checks, derived_label(pstrdup(name), paths, "unique"));
	key->is_indexed = true;
	if (predicate != NIL)
	{
		key->filter =
			validator_add_expression(validator, make_ands_explicit(predicate), &key->label);
		key->table_filter =
			deparse_on_target(binding, (Node *) make_ands_explicit(predicate), true);
	}
	foreach (cell, expressions)
	{
		Node *value = lfirst(cell);
		Oid collation = collations ? collations[foreach_current_index(cell)] : exprCollation(value);

		key->values =
			lappend_int(key->values, add_key_value(validator, value, collation, &key->label));
		if (table_is_readable(binding->relid, read))
			key->in_table =
				lappend(key->in_table, collate_as(deparse_on_target(binding, value, true),
			                                      exprCollation(value), collation));
	}
	return key;
}

/* Returns false if the insert will decide. */
bool
set_plan_index(SetChecks *checks, Validator *validator, Relation index)
{
	UniqueKey *key = add_index_key(checks, validator, RelationGetRelationName(index),
	                               index_expressions(checks->binding, index),
	                               index->rd_indcollation, RelationGetIndexPredicate(index));

	if (key == NULL)
		return false;
	key->table = clause_constrained_table(checks->binding->relid);
	key->index = RelationGetRelid(index);
	key->nulls_match = index->rd_index->indnullsnotdistinct;
	return true;
}

void
set_plan_remote_index(SetChecks *checks, Validator *validator, const RemoteIndex *index)
{
	UniqueKey *key =
		add_index_key(checks, validator, index->name, index->expressions, NULL, index->predicate);

	if (key == NULL)
		return;
	if (index->path != NULL)
		key->label.path = index->path;
	key->nulls_match = index->nulls_match;
	set_remote_narrow(checks->binding, key, index);
}

/* Makes the key by which rows are matched a check too, unless an index on it is one already. */
void
set_plan_match_key(SetChecks *checks, Validator *validator)
{
	const Binding *binding = checks->binding;
	UniqueKey *key = NULL;
	ListCell *cell;

	foreach (cell, checks->uniques)
	{
		UniqueKey *other = lfirst(cell);

		if (OidIsValid(other->index)
		        ? other->index == binding->key_index
		        : other->filter < 0 && key_is_among(binding->key, list_make1(other->values)))
			key = other;
	}
	if (key == NULL)
	{
		key =
			add_unique(checks, derived_label("key", column_names(binding, binding->key), "unique"));
		for (int i = 0; i < list_length(binding->key); i++)
			key->values = lappend_int(
				key->values,
				add_key_value(validator, column_value(binding, list_nth_int(binding->key, i)),
			                  list_nth_oid(binding->key_collations, i), &key->label));
		key->is_indexed = binding->source->target->key == NIL &&
		                  (get_rel_relkind(binding->relid) == RELKIND_PARTITIONED_TABLE ||
		                   !has_subclass(binding->relid));
	}
	key->is_match_key = true;
	key->nulls_match = binding->nulls_match;
	checks->uniques = lcons(key, list_delete_ptr(checks->uniques, key));
}

/*
 * A source's key must not repeat. Where the table generates its own, new rows have no other yet, so
 * it stands for that as the key by which rows are matched.
 */
void
set_plan_source_key(SetChecks *checks, Validator *validator, bool is_matched)
{
	const Binding *binding = checks->binding;
	List *match_fields = NIL;
	UniqueKey *key;
	ListCell *cell;

	foreach (cell, is_matched ? binding->key : NIL)
		match_fields = lappend_int(match_fields, binding->field_of[lfirst_int(cell)]);
	foreach (cell, binding->source_key)
		checks->fields_used = bms_add_member(checks->fields_used, lfirst_int(cell));
	if (key_is_among(binding->source_key, list_make1(match_fields)))
		return;
	key = add_unique(checks, checks->source_keys->label);
	key->values = list_make1_int(checks->source_keys->position);
	if (!is_matched || !binding->key_is_generated)
		return;
	key->is_match_key = true;
	validator_find_keys_by(validator, source_keys_find_generated, checks->source_keys);
	if (binding->source->target->key == NIL || list_length(binding->key) == 1)
		key->index = binding->key_index;
	checks->uniques = lcons(key, list_delete_last(checks->uniques));
}

/* Parses and plans a query, and reads no row. */
static bool
try_query(void *sql)
{
	sql_run(sql, NULL);
	return true;
}

/*
 * Some columns of the target's rows within a registered filter, as a subquery. The filter may call
 * the row by the target's name, and a column by that of its field.
 */
static char *
rows_in_filter(const Binding *binding, const SetCheckDef *check, const List *columns)
{
	const char *alias = quote_identifier(binding->source->target->name);
	List *renamed = NIL;
	ListCell *cell;

	foreach (cell, binding->supplied)
	{
		const char *column = desc_name(binding->columns, lfirst_int(cell));
		const char *field = desc_name(binding->fields, binding->field_of[lfirst_int(cell)]);

		if (strcmp(column, field) != 0)
			renamed = lappend(
				renamed, psprintf("%s AS %s", quote_identifier(column), quote_identifier(field)));
	}
	return psprintf(
		"(SELECT %s FROM %s AS %s%s WHERE %s)",
		strings_join(clause_columns(alias, binding->columns, columns), ", "),
		relation_qualified(binding->relid), alias,
		renamed ? psprintf(", LATERAL (SELECT %s) AS _fields", strings_join(renamed, ", ")) : "",
		expression_enclose("filter", check->filter));
}

/* Can a key's filter be asked of the target's own rows too? */
static bool
filter_fits_target(const UniqueKey *key)
{
	SavedUserContext saved_user = user_context_enter_path(key->search_path);
	ErrorData *error =
		subtransaction_try(try_query, psprintf("SELECT FROM %s AS t LIMIT 0", key->table));

	user_context_leave(saved_user);
	if (error != NULL &&
	    (error->sqlerrcode == ERRCODE_INSUFFICIENT_PRIVILEGE ||
	     (ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION &&
	      ERRCODE_TO_CATEGORY(error->sqlerrcode) != ERRCODE_DATA_EXCEPTION)))
		ReThrowError(error);
	return error == NULL;
}

/*
 * Adds a registered unique check. It covers the target's rows too, if they have all that it reads.
 */
void
set_plan_registered_unique(SetChecks *checks, Validator *validator, const SetCheckDef *check)
{
	const Binding *binding = checks->binding;
	UniqueKey *key = add_unique(checks, check->label);
	List *columns = NIL;
	ListCell *cell;

	key->search_path = check->search_path;
	key->time_limit = check->time_limit;
	key->filter = validator_add_filter(validator, check);
	foreach (cell, check->names)
	{
		key->values =
			lappend_int(key->values, validator_add_value(validator, lfirst(cell), InvalidOid,
		                                                 key->filter, &key->label));
		columns = lappend_int(columns, ((const RowName *) lfirst(cell))->column);
	}
	if (list_member_int(columns, -1))
		return;
	if (check->filter != NULL)
		key->table = rows_in_filter(binding, check, list_union_int(columns, binding->key));
	if (check->filter == NULL || filter_fits_target(key))
		key->in_table = clause_columns("t", binding->columns, columns);
}
