/* Finding the set checks in the target's definition and among the registered ones. */
#include "postgres.h"

#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/rls.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "check/change_file.h"
#include "check/key_of.h"
#include "check/self_reference.h"
#include "check/set_remote.h"
#include "check/set_unique.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/compat.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "pg/table.h"
#include "pg/text.h"

/* The label of a check that comes from the target. */
static CheckLabel
derived_label(const char *name, const List *paths, const char *kind)
{
	return (CheckLabel){.name = name, .path = strings_join(paths, ", "), .kind = kind};
}

/* The names of some of the target's columns. */
static List *
column_names(const Binding *binding, const List *columns)
{
	return desc_names(desc_select(binding->columns, columns));
}

/* Does the validator know all these columns? */
static bool
knows_columns(const Validator *validator, const List *columns)
{
	ListCell *cell;

	foreach (cell, columns)
		if (lfirst_int(cell) < 0 || !validator_knows_column(validator, lfirst_int(cell)))
			return false;
	return true;
}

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
static bool
add_index(SetChecks *checks, Validator *validator, Relation index)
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

static void
add_remote_index(SetChecks *checks, Validator *validator, const RemoteIndex *index)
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
static void
add_match_key(SetChecks *checks, Validator *validator)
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
static void
add_source_key(SetChecks *checks, Validator *validator, bool is_matched)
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

/* A reference to some columns of a table, with no values yet. */
static Reference *
add_reference(SetChecks *checks, CheckLabel label, Oid parent)
{
	Reference *reference = palloc0(sizeof(Reference));
	Relation table = table_open(parent, AccessShareLock);

	reference->label = label;
	reference->filter = -1;
	reference->parent = parent;
	reference->table = relation_qualified(parent);
	reference->parent_desc = CreateTupleDescCopy(RelationGetDescr(table));
	table_close(table, NoLock);
	checks->references = lappend(checks->references, reference);
	return reference;
}

/*
 * Does a unique index find a reference's parent, here, and before any of the input's rows is
 * written?
 */
static bool
can_probe(const SetChecks *checks, const Reference *reference)
{
	Relation parent = table_open(reference->parent, NoLock);
	bool is_indexed = key_is_among(reference->parent_columns, binding_unique_keys(parent));

	table_close(parent, NoLock);
	return is_indexed && reference->parent != checks->binding->relid &&
	       reference->time_limit == 0 && table_has_versions(reference->parent) &&
	       !citus_has_table(checks->binding->relid);
}

static FormData_pg_constraint
read_constraint(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	FormData_pg_constraint form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for constraint %u", constraint);
	form = *(Form_pg_constraint) GETSTRUCT(tuple);
	ReleaseSysCache(tuple);
	return form;
}

/* Did the user declare a foreign key, or is it the copy for a partition of the parent? */
static bool
is_declared(const ForeignKeyCacheInfo *key, const List *all)
{
	FormData_pg_constraint form = read_constraint(key->conoid);
	bool declared = foreign_key_is_plain(&form);
	ListCell *cell;

	foreach (cell, all)
		declared = declared && lfirst_node(ForeignKeyCacheInfo, cell)->conoid != form.conparentid;
	return declared;
}

/* Adds a foreign key as a check, where the owner can see all of the parent. */
static bool
add_foreign_key(SetChecks *checks, const Validator *validator, const ForeignKeyCacheInfo *key)
{
	const Binding *binding = checks->binding;
	bool to_itself = key->confrelid == binding->relid;
	List *columns = NIL;
	List *parent_columns = NIL;
	Reference *reference;

	for (int i = 0; i < key->nkeys; i++)
	{
		columns = lappend_int(columns, key->conkey[i] - 1);
		parent_columns = lappend_int(parent_columns, key->confkey[i] - 1);
	}
	if (!knows_columns(validator, columns) ||
	    (to_itself && !knows_columns(validator, parent_columns)) ||
	    !table_shows_all_rows(key->confrelid, parent_columns))
		return false;
	reference = add_reference(checks,
	                          derived_label(get_constraint_name(key->conoid),
	                                        column_names(binding, columns), "references"),
	                          key->confrelid);
	reference->table = clause_constrained_table(key->confrelid);
	reference->values = columns;
	reference->parent_columns = parent_columns;
	reference->to_itself = to_itself;
	for (int i = 0; i < key->nkeys; i++)
		reference->operators = lappend_oid(reference->operators, key->conpfeqop[i]);
	reference->constraint = key->conoid;
	reference->matches_full = read_constraint(key->conoid).confmatchtype == FKCONSTR_MATCH_FULL;
	reference->is_probed =
		can_probe(checks, reference) &&
		check_enable_rls(key->confrelid, relation_owner(key->confrelid), true) != RLS_ENABLED;
	return true;
}

/* Adds the target's unique indexes and foreign keys. */
static void
add_derived(SetChecks *checks, Validator *validator)
{
	Relation table = table_open(checks->binding->relid, NoLock);
	List *foreign_keys = copyObjectImpl(RelationGetFKeyList(table));
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		Form_pg_index form = index->rd_index;

		if (form->indisunique &&
		    !(form->indisvalid && !form->indisexclusion && add_index(checks, validator, index)))
			checks->checks_all_uniques = false;
		if (form->indisexclusion || !form->indimmediate)
			checks->left_to_table =
				form->indisexclusion ? "an exclusion constraint" : "a deferrable key";
		checks->table_may_refuse = checks->table_may_refuse || form->indisexclusion;
		index_close(index, NoLock);
	}
	foreach (cell, foreign_keys)
		if (is_declared(lfirst(cell), foreign_keys) &&
		    !add_foreign_key(checks, validator, lfirst(cell)))
			checks->left_to_table = "a foreign key";
	foreach (cell, set_remote_indexes(checks->binding))
		add_remote_index(checks, validator, lfirst(cell));
	checks->references = list_concat(checks->references, set_remote_references(checks->binding));
	table_close(table, NoLock);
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
static void
add_registered_unique(SetChecks *checks, Validator *validator, const SetCheckDef *check)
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

/* Adds a registered references check. Its values are converted to the parent's types. */
static void
add_registered_reference(SetChecks *checks, Validator *validator, const SetCheckDef *check)
{
	Reference *reference = add_reference(checks, check->label, check->parent);

	reference->time_limit = check->time_limit;
	reference->filter = validator_add_filter(validator, check);
	for (int i = 0; i < list_length(check->names); i++)
	{
		int column = desc_find(reference->parent_desc, list_nth(check->parent_columns, i));
		Oid type = getBaseType(TupleDescAttr(reference->parent_desc, column)->atttypid);

		reference->parent_columns = lappend_int(reference->parent_columns, column);
		reference->operators = lappend_oid(reference->operators, type_equality(type));
		reference->values = lappend_int(
			reference->values, validator_add_value(validator, list_nth(check->names, i), type,
		                                           reference->filter, &reference->label));
	}
	reference->to_itself = check->parent == checks->binding->relid &&
	                       knows_columns(validator, reference->parent_columns);
	reference->is_probed = can_probe(checks, reference);
}

/* Asks the validator for the values that make a group. */
static void
add_together(SetChecks *checks, Validator *validator)
{
	const Source *source = checks->binding->source;
	ListCell *cell;

	foreach (cell, source->target->reject_together)
	{
		int field = binding_find_field(checks->binding, lfirst(cell));

		if (field < 0)
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
			        errmsg("source \"%s\" has no field \"%s\" for reject_together", source->scope,
			               (char *) lfirst(cell)));
		checks->together =
			lappend_int(checks->together,
		                validator_add_value(validator,
		                                    &(RowName){lfirst(cell), field,
		                                               binding_column_of(checks->binding, field)},
		                                    InvalidOid, -1, NULL));
		checks->fields_used = bms_add_member(checks->fields_used, field);
	}
}

/* Plans the set checks. */
SetChecks *
set_checks_create(const Binding *binding, Validator *validator)
{
	SetChecks *checks = palloc0(sizeof(SetChecks));
	bool is_matched = binding->key != NIL && binding->source->target->mode != MODE_APPEND;
	ListCell *cell;

	checks->binding = binding;
	checks->fields_used = change_file_fields(binding);
	checks->spread = rowset_create();
	checks->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow set checks", ALLOCSET_DEFAULT_SIZES);
	checks->checks_all_uniques = !binding->insert_decides;
	checks->table_may_refuse =
		binding->insert_decides ||
		!equal(list_difference_int(binding->supplied, binding->trigger_columns), binding->supplied);
	if (!binding->insert_decides)
		add_derived(checks, validator);
	checks->source_keys = source_keys_create(checks, validator);
	checks->self_references = self_references_create(checks, validator);
	if (checks->self_references != NIL)
		checks->left_to_table = "a key_of that names its own source";
	if (is_matched && !binding->key_is_generated)
		add_match_key(checks, validator);
	if (checks->source_keys != NULL)
		add_source_key(checks, validator, is_matched);
	foreach (cell, list_concat_copy(validator_set_checks(validator), key_of_references(binding)))
	{
		const SetCheckDef *check = lfirst(cell);

		if (OidIsValid(check->parent))
			add_registered_reference(checks, validator, check);
		else
			add_registered_unique(checks, validator, check);
	}
	add_together(checks, validator);
	checks->typed = validator_output(validator);
	foreach (cell, checks->uniques)
		set_unique_prepare(checks, lfirst(cell));
	return checks;
}
