/* Compiling the checks that users registered. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "catalog/source_key.h"
#include "check/registered.h"
#include "pg/relation.h"
#include "pg/spool.h"
#include "pg/text.h"

/* The names that a path can mean: the fields, and all the target's columns. */
static List *
all_names(const Validator *validator)
{
	List *names = desc_names(validator->binding->columns);
	ListCell *cell;

	foreach (cell, desc_names(validator->binding->fields))
		if (desc_find(validator->binding->columns, lfirst(cell)) < 0)
			names = lappend(names, lfirst(cell));
	return names;
}

/* Looks a name up, and notes the use of its field or column. NULL if there is none. */
static const RowName *
find_name(Validator *validator, const char *wanted)
{
	ListCell *cell;

	foreach (cell, validator->layout.names)
	{
		const RowName *name = lfirst(cell);

		if (strcmp(name->name, wanted) != 0)
			continue;
		if (name->field >= 0)
			validator->fields_used = bms_add_member(validator->fields_used, name->field);
		else
			kept_use(validator, name->column);
		if (desc_find(validator->binding->columns, wanted) >= 0)
			validator->columns_named = lappend(validator->columns_named, pstrdup(wanted));
		return name;
	}
	return NULL;
}

/* Refuses a check on a column that is not there, or that the source has no value for. */
static _Noreturn void
refuse_column(const Validator *validator, const CheckDef *check, const char *name)
{
	const Source *source = validator->binding->source;

	check_find_column(check, name, all_names(validator));
	check_refuse(
		check, ERRCODE_UNDEFINED_COLUMN,
		psprintf(
			"the column \"%s\", which no field of source \"%s\" fills, and whose value is not known before the load",
			name, source->scope),
		"Give it a field with winnow.map, or put a constraint on the table instead.");
}

/* Is it a column to which the source's rows bring nothing, not even a default? */
static bool
gets_no_value(const Validator *validator, const char *name)
{
	int column = desc_find(validator->binding->columns, name);
	Form_pg_attribute attr;

	if (column < 0 || validator->binding->field_of[column] >= 0)
		return false;
	attr = TupleDescAttr(validator->binding->columns, column);
	return !attr->atthasdef && attr->attidentity == '\0' && get_typdefault(attr->atttypid) == NULL;
}

/* A key_of on the source itself is filled in only as its row is written. */
static void
require_known(const Validator *validator, const CheckDef *check, const RowName *name)
{
	ListCell *cell;

	foreach (cell, validator->binding->key_ofs)
		if (((const KeyOf *) lfirst(cell))->is_self &&
		    ((const KeyOf *) lfirst(cell))->field == name->field)
			check_refuse(
				check, ERRCODE_FEATURE_NOT_SUPPORTED,
				psprintf("the column \"%s\", whose key_of is not known before the load",
			             name->name),
				"Check the field with the old key, or put a constraint on the table instead.");
}

/* Plans a filter or an expression. */
static RowQuery *
add_query(Validator *validator, const CheckDef *check, bool is_filter)
{
	RowQuery *query = row_query_create(&validator->layout, check, is_filter);
	ListCell *cell;

	foreach (cell, row_query_names(query))
	{
		require_known(validator, check, lfirst(cell));
		find_name(validator, ((const RowName *) lfirst(cell))->name);
	}
	return query;
}

/* The type that a name has as pushed, or in the target. One that has but one has it in both. */
static Oid
type_of(const Validator *validator, const RowName *name, bool as_pushed)
{
	if (name->column < 0 || (as_pushed && name->field >= 0))
		return TupleDescAttr(validator->binding->fields, name->field)->atttypid;
	return TupleDescAttr(validator->binding->columns, name->column)->atttypid;
}

/* Sets up a check within a document. One in a text column is parsed for it. */
static void
add_document(Validator *validator, Registered *registered)
{
	Oid type = type_of(validator, registered->subject, false);

	if (getBaseType(type) == JSONBOID && registered->subject->column >= 0)
		return;
	type = type_of(validator, registered->subject, true);
	document_require_json(registered->check, type);
	registered->to_jsonb =
		converter_create(type, JSONBOID, -1, binding_format(validator->binding, -1), "a document");
	registered->documents = chunk_create(desc_of("document", JSONBOID, NULL));
}

/* Sets up a check of one value. Its own faults are told before a missing column is. */
static void
add_predicate(Validator *validator, Registered *registered)
{
	const CheckDef *check = registered->check;
	ColumnPath path = check_column_path(check, all_names(validator));
	int column = desc_find(validator->binding->columns, path.column);
	/*
	 * A merge brings nothing to such a column, and its old value is not the source's to answer for.
	 */
	bool is_idle = check->kind != CHECK_REQUIRED && gets_no_value(validator, path.column) &&
	               validator->columns[column].is_kept;
	const RowName *subject = registered->subject =
		is_idle ? NULL : find_name(validator, path.column);
	Oid type = subject ? type_of(validator, subject, false) : InvalidOid;
	const ValueFormat *format = binding_format(validator->binding, subject ? subject->field : -1);

	if (path.inner == NULL && check->kind != CHECK_REQUIRED && subject != NULL &&
	    type_family(type) == FAMILY_JSON)
		path.inner = "$";
	if (path.inner != NULL)
		registered->document = document_add(NULL, check, path.inner, 0);
	else
		registered->predicate = predicate_compile(check, type, format);
	if (subject == NULL)
	{
		/* NULL fails only required, and the insert sees to that for a NOT NULL column. */
		if (check->kind != CHECK_REQUIRED
		        ? !gets_no_value(validator, path.column)
		        : column < 0 || path.inner != NULL ||
		              !TupleDescAttr(validator->binding->columns, column)->attnotnull)
			refuse_column(validator, check, path.column);
		registered->predicate = NULL;
		registered->document = NULL;
	}
	else if (path.inner != NULL)
		add_document(validator, registered);
	else
		reader_init(&registered->reader, type_of(validator, subject, true), format);
}

/* Sets up a unique or references check, for the step that compares rows. */
static void
add_set(Validator *validator, Registered *registered)
{
	const CheckDef *check = registered->check;
	List *names = check_columns(check, all_names(validator));
	SetCheckDef *set = palloc0(sizeof(SetCheckDef));
	ListCell *cell;

	*set = (SetCheckDef){.label = registered->label,
	                     .filter = check->filter,
	                     .search_path = check->search_path,
	                     .time_limit = check->time_limit};
	if (check->message != NULL)
		check_refuse(check, ERRCODE_FEATURE_NOT_SUPPORTED,
		             "a message, which its kind does not take", "Give it a label.");
	if (check->kind == CHECK_REFERENCES)
	{
		SavedUserContext saved_user = user_context_enter_path(check->search_path);

		set->parent = check_parent(check, list_length(names), &set->parent_columns);
		user_context_leave(saved_user);
	}
	foreach (cell, names)
	{
		const RowName *name = find_name(validator, lfirst(cell));

		if (name == NULL && !gets_no_value(validator, lfirst(cell)))
			refuse_column(validator, check, lfirst(cell));
		if (name == NULL)
			continue;
		if (check->kind == CHECK_UNIQUE || list_length(names) > 1)
			require_known(validator, check, name);
		if (check->kind == CHECK_UNIQUE)
			check_require_equality(check, type_of(validator, name, false));
		set->names = lappend(set->names, unconstify(RowName *, name));
	}
	/* A key with a null in it passes. */
	if (list_length(set->names) < list_length(names))
		return;
	registered->set = set;
	validator->set_checks = lappend(validator->set_checks, set);
}

/* Finds the values that a check's message quotes. */
static void
add_message(Validator *validator, Registered *registered)
{
	ListCell *cell;

	registered->message = template_parse(registered->check);
	foreach (cell, registered->message->names)
	{
		const RowName *name = find_name(validator, lfirst(cell));

		if (name == NULL && strcmp(lfirst(cell), "value") != 0)
			check_refuse(registered->check, ERRCODE_UNDEFINED_COLUMN,
			             psprintf("a message that quotes \"%s\", which is no column or field",
			                      (char *) lfirst(cell)),
			             "Write {column} to quote a value, and {{ for a brace.");
		registered->quoted = lappend(registered->quoted, unconstify(RowName *, name));
	}
}

/* Refuses a check whose column has gone, as it would go on to test a field that fills nothing. */
static void
require_columns(const Validator *validator, const CheckDef *check)
{
	ListCell *cell;

	foreach (cell, check->columns)
		if (desc_find(validator->binding->columns, lfirst(cell)) < 0)
			check_refuse(check, ERRCODE_UNDEFINED_COLUMN,
			             psprintf("the column \"%s\", which %s no longer has",
			                      (char *) lfirst(cell),
			                      validator->binding->source->target->relation),
			             "Change the check with winnow.alter_check, or drop it.");
}

/* Compiles a check, or refuses it. */
void
registered_add(Validator *validator, const CheckDef *check)
{
	Registered *registered = palloc0(sizeof(Registered));
	int position = list_length(validator->registered);

	require_columns(validator, check);
	registered->check = check;
	registered->label = (CheckLabel){check->name, check->path,  check_kind_names[check->kind],
	                                 check->code, check->label, check->severity};
	registered->deadline.limit = check->time_limit;
	if (check_is_on_set(check))
		add_set(validator, registered);
	else if (check->kind != CHECK_EXPRESSION)
		add_predicate(validator, registered);
	else
	{
		registered->expression = add_query(validator, check, false);
		registered->subject = check->path ? find_name(validator, check->path) : NULL;
	}
	if (check->filter != NULL)
		registered->filter = add_query(validator, check, true);
	if (check->message != NULL)
		add_message(validator, registered);

	/* Types are checked last. */
	while (check->kind != CHECK_TYPE && position > 0 &&
	       ((Registered *) list_nth(validator->registered, position - 1))->check->kind ==
	           CHECK_TYPE)
		position--;
	validator->registered = list_insert_nth(validator->registered, position, registered);
	validator->check_count++;
}

/* NULL if no registered check can see a table; else why one might. */
const char *
validator_why_not_local(const Validator *validator)
{
	ListCell *cell;

	if (validator->kept != NIL)
		return "a check reads a column that the merge keeps";
	foreach (cell, validator->registered)
	{
		const Registered *registered = lfirst(cell);
		const char *why = registered->filter ? row_query_why_not_local(registered->filter) : NULL;

		if (why == NULL && registered->expression != NULL)
			why = row_query_why_not_local(registered->expression);
		if (why != NULL)
			return psprintf("check \"%s\" may read a table: %s", registered->check->name, why);
	}
	return NULL;
}
