/* Lists of checks in JSON, as check_table and check_document take them. */
#include "postgres.h"

#include "check/json_path.h"
#include "check/json_value.h"
#include "pg/text.h"

/* Far more than a table's columns need, and few enough to compare each with every other. */
#define LIST_MAX_CHECKS 10000

static const char *const member_names[] = {"path",    "kind",      "value", "severity",
                                           "filter",  "name",      "code",  "label",
                                           "message", "full_path", NULL};

/* A member's text; NULL if it is absent or null. */
static char *
member_text(JsonbContainer *object, const char *key)
{
	JsonbValue value;
	Span text;

	if (!getKeyJsonValueFromContainer(object, key, (int) strlen(key), &value) ||
	    value.type == jbvNull)
		return NULL;
	text = json_text(&value);
	return pnstrdup(text.data, text.length);
}

/* Refuses a member that means nothing here: it may be a misspelt one that would. */
static void
refuse_unknown_members(const CheckDef *check, JsonbContainer *object)
{
	JsonbIterator *members = JsonbIteratorInit(object);
	JsonbIteratorToken token;
	JsonbValue key;

	while ((token = JsonbIteratorNext(&members, &key, true)) != WJB_DONE)
	{
		char *name = token == WJB_KEY ? pnstrdup(key.val.string.val, key.val.string.len) : NULL;
		int known = name ? choice_find(name, member_names) : 0;

		if (known < 0 || (name != NULL && strcmp(name, member_names[known]) != 0))
			check_refuse(
				check, ERRCODE_INVALID_PARAMETER_VALUE,
				psprintf("the unknown member %s", span_quote(span_of(name))),
				"Use path, kind, value, severity, filter, name, code, label, message or full_path.");
	}
}

/* A member that has one of two values, as whether it is the second. */
static bool
member_flag(const CheckDef *check, JsonbContainer *object, const char *key, const char *off,
            const char *on)
{
	const char *value = member_text(object, key);

	if (value != NULL && pg_strcasecmp(value, off) != 0 && pg_strcasecmp(value, on) != 0)
		check_refuse(check, ERRCODE_INVALID_PARAMETER_VALUE,
		             psprintf("a bad %s, %s", key, span_quote(span_of(value))),
		             psprintf("Use %s or %s.", off, on));
	return value != NULL && pg_strcasecmp(value, on) == 0;
}

/* Reads one check of a list. */
CheckDef *
check_from_json(Jsonb *list, int index)
{
	CheckDef *check = palloc0(sizeof(CheckDef));
	JsonbValue *item =
		JB_ROOT_IS_ARRAY(list) ? getIthJsonbValueFromContainer(&list->root, index) : NULL;
	JsonbContainer *object;

	check->title = psprintf("check %d of the list", index + 1);
	if (item == NULL || !json_is_object(item))
		check_refuse(check, ERRCODE_INVALID_PARAMETER_VALUE,
		             "no path and kind, as it is not an object", NULL);
	object = item->val.binary.data;
	refuse_unknown_members(check, object);
	check->name = member_text(object, "name");
	check->path = member_text(object, "path");
	check->value = member_text(object, "value");
	check->filter = member_text(object, "filter");
	check->code = member_text(object, "code");
	check->label = member_text(object, "label");
	check->message = member_text(object, "message");
	check->full_path = member_flag(check, object, "full_path", "false", "true");
	check->severity = member_flag(check, object, "severity", "error", "warning") ? SEVERITY_WARNING
	                                                                             : SEVERITY_ERROR;
	check_complete(check, member_text(object, "kind"));
	return check;
}

/* What two checks share if one repeats the other, however their paths are spelt. */
static char *
identity_of(const CheckDef *check, const List *columns)
{
	const char *path = check->path ? check->path : "";

	if (check->kind != CHECK_EXPRESSION && !check_is_on_set(check))
	{
		ColumnPath parts = columns ? check_column_path(check, columns) : (ColumnPath){"", path};

		path = psprintf("%s\n%s", parts.column,
		                parts.inner ? json_path_text(json_path_parse(check, parts.inner)) : "");
	}
	return psprintf("%d %s\n%s\n%s", check->kind, path, check->filter ? check->filter : "",
	                check->kind >= CHECK_REFERENCES ? check->value : "");
}

/* Reads a list; see the header. */
List *
checks_from_json(Jsonb *list, const List *columns, List **warnings)
{
	List *checks = NIL;
	List *identities = NIL;

	if (!JB_ROOT_IS_ARRAY(list) || JB_ROOT_IS_SCALAR(list))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
		        errmsg("checks must be a JSON array"),
		        errhint("Write [{\"path\": ..., \"kind\": ..., \"value\": ...}, ...]."));
	if (JB_ROOT_COUNT(list) > LIST_MAX_CHECKS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
		        errmsg("the list has %u checks, and the limit is %d", JB_ROOT_COUNT(list),
		               LIST_MAX_CHECKS));
	for (int i = 0; i < (int) JB_ROOT_COUNT(list); i++)
	{
		CheckDef *check = check_from_json(list, i);
		char *identity = identity_of(check, columns);
		int first = strings_find(identities, identity);

		if (first >= 0)
			*warnings =
				lappend(*warnings, psprintf("%s is ignored: check %d is already of kind %s on %s",
			                                check->title, first + 1, check_kind_names[check->kind],
			                                check->path ? check->path : "the row"));
		checks = lappend(checks, first < 0 ? check : NULL);
		identities = lappend(identities, identity);
	}
	return checks;
}

/* Gives the warnings about a list. */
void
checks_warn(const List *warnings)
{
	ListCell *cell;

	foreach (cell, warnings)
		ereport(WARNING, errcode(ERRCODE_DUPLICATE_OBJECT),
		        errmsg_internal("%s", (char *) lfirst(cell)));
}
