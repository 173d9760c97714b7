/*
 * A child's columns. One that is named like a column of the parent is that column. With the option
 * "records", any other is a key of an element, as is one named like "lines.id" for the array
 * "lines"; and one that is named like the array's column is the element itself.
 */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/read_options.h"
#include "check/json_value.h"
#include "pg/relation.h"
#include "pg/spool.h"
#include "pg/text.h"
#include "pipeline/handover/child_row.h"
#include "source/file_reader.h"
#include "value/format.h"

/* A key that elements have had, and the column that it fills. */
typedef struct KnownKey
{
	Span key;
	int column; /* or -1 */
} KnownKey;

#define MAX_KNOWN_KEYS 64

struct ChildLayout
{
	const Source *child;
	TupleDesc columns;
	int *from;       /* for each column, the parent's, or -1 */
	bool *is_number; /* and whether SQL has spelt it */
	List **nulls;    /* the words that mean NULL, by column; may be NULL */
	bool has_comma;
	const List *path; /* of the array; NIL without records */
	int array;        /* the parent's column that has it */
	int element;      /* the column for a whole element, or -1 */
	KnownKey known[MAX_KNOWN_KEYS];
	int nknown;
	MemoryContext memory;
};

static bool
same_bytes(Span a, Span b)
{
	return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

static TupleDesc
desc_of_texts(const List *names)
{
	TupleDesc desc = CreateTemplateTupleDesc(list_length(names));

	for (int i = 0; i < desc->natts; i++)
		TupleDescInitEntry(desc, (AttrNumber) (i + 1), list_nth(names, i), TEXTOID, -1, 0);
	return desc;
}

static void
refuse_missing(const Source *child, const char *name)
{
	ereport(
		ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		errmsg("source \"%s\" has no column \"%s\" for source \"%s\"", child->from_source, name,
	           child->scope),
		errhint("A child reads the columns of its parent's stage table, not the mapped fields."));
}

ChildLayout *
child_layout_create(const Source *child, const List *columns, const ParentColumns *parent)
{
	const ReadOptions *options = read_options(child->options);
	TupleDesc given = desc_of_texts(parent->names);
	ChildLayout *layout = palloc(sizeof(ChildLayout));
	int count = list_length(columns);

	*layout = (ChildLayout){
		.child = child,
		.columns = desc_of_texts(columns),
		.from = palloc(sizeof(int) * count),
		.is_number = palloc0(sizeof(bool) * count),
		.nulls = read_options_nulls(options, columns),
		.has_comma = value_format(child->options)->decimal_mark == ',',
		.path = options->records,
		.array = options->records ? desc_find_loosely(given, linitial(options->records)) : -1,
		.element = -1,
		.memory = CurrentMemoryContext};
	if (layout->path != NIL && layout->array < 0)
		refuse_missing(child, linitial(layout->path));
	for (int i = 0; i < count; i++)
	{
		int from = layout->from[i] = desc_find_loosely(given, list_nth(columns, i));

		if (from < 0 && layout->path == NIL)
			refuse_missing(child, list_nth(columns, i));
		if (from >= 0 && from == layout->array)
		{
			layout->element = i;
			layout->from[i] = -1;
		}
		else if (from >= 0)
			layout->is_number[i] = strings_find(parent->numbers, desc_name(given, from)) >= 0;
	}
	return layout;
}

bool
child_layout_has_records(const ChildLayout *layout)
{
	return layout->path != NIL;
}

/* A text for a column, in the source's spelling of numbers; 0 for NULL. */
static Datum
text_for(const ChildLayout *layout, int column, Span text, bool is_number)
{
	if (layout->nulls != NULL && is_null_word(layout->nulls[column], text))
		return 0;
	if (is_number && layout->has_comma)
		text = json_with_decimal_comma(text);
	return PointerGetDatum(cstring_to_text_with_len(text.data, text.length));
}

void
child_take_parent(const ChildLayout *layout, RowImage parent, Datum *values, bool *nulls)
{
	for (int i = 0; i < layout->columns->natts; i++)
	{
		int from = layout->from[i];

		if (from < 0)
			continue;
		values[i] = parent.nulls[from] ? 0
		                               : text_for(layout, i, span_of_datum(parent.values[from]),
		                                          layout->is_number[i]);
		nulls[i] = values[i] == 0;
	}
}

JsonbContainer *
child_records(const ChildLayout *layout, RowImage parent, const char **problem, const char **text)
{
	const char *name = strings_join(layout->path, ".");
	const JsonbValue *value = NULL;
	JsonbValue root;
	Span json;

	*problem = NULL;
	if (parent.nulls[layout->array])
		return NULL;
	json = span_of_datum(parent.values[layout->array]);
	if (json.length == 0)
		return NULL;
	if (json_is_valid(json))
	{
		int depth = 1;

		value = json_root(json_parse(json), &root);
		for (; value != NULL && depth < list_length(layout->path) && json_is_object(value); depth++)
		{
			const char *key = list_nth(layout->path, depth);

			value =
				getKeyJsonValueFromContainer(value->val.binary.data, key, (int) strlen(key), NULL);
		}
		if (value == NULL || value->type == jbvNull)
			return NULL;
		if (depth == list_length(layout->path) && json_is_array(value))
			return value->val.binary.data;
	}
	*problem = psprintf("\"%s\" is not a JSON array", name);
	*text = pnstrdup(json.data, json.length);
	return NULL;
}

/* The column for an element's key: that with the array's name before it, or else its own. */
static int
column_of_key(ChildLayout *layout, Span key)
{
	const char *name;
	int column;

	for (int i = 0; i < layout->nknown; i++)
		if (same_bytes(layout->known[i].key, key))
			return layout->known[i].column;
	name = pnstrdup(key.data, key.length);
	column =
		desc_find_loosely(layout->columns, psprintf("%s.%s", (char *) llast(layout->path), name));
	if (column < 0 || layout->from[column] >= 0)
		column = desc_find_loosely(layout->columns, name);
	if (layout->nknown < MAX_KNOWN_KEYS)
		layout->known[layout->nknown++] =
			(KnownKey){span_of(MemoryContextStrdup(layout->memory, name)), column};
	return column;
}

static Datum
json_for(const ChildLayout *layout, int column, const JsonbValue *value)
{
	if (value->type == jbvNull)
		return 0;
	if (value->type == jbvNumeric)
		return text_for(layout, column,
		                span_of(DatumGetCString(
							DirectFunctionCall1(numeric_out, NumericGetDatum(value->val.numeric)))),
		                true);
	return text_for(layout, column, json_text(value), false);
}

static void
require_parents_value(const ChildLayout *layout, int column, Datum own, Datum parents)
{
	const char *name = desc_name(layout->columns, column);

	if (own != 0 && (parents == 0 || !same_bytes(span_of_datum(own), span_of_datum(parents))))
		ereport(
			ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
			errmsg(
				"\"%s\" is a column of source \"%s\", and also a key with another value in its records",
				name, layout->child->from_source),
			errhint(
				"Add the column \"%s.%s\" to source \"%s\" for the key. \"%s\" is then the parent's.",
				(char *) llast(layout->path), name, layout->child->scope, name));
}

void
child_take_element(ChildLayout *layout, const JsonbValue *element, Datum *values, bool *nulls)
{
	JsonbIterator *members =
		json_is_object(element) ? JsonbIteratorInit(element->val.binary.data) : NULL;
	JsonbIteratorToken token;
	JsonbValue member;
	int column = -1;

	for (int i = 0; i < layout->columns->natts; i++)
	{
		if (layout->from[i] >= 0)
			continue;
		values[i] = i == layout->element ? json_for(layout, i, element) : 0;
		nulls[i] = values[i] == 0;
	}
	while (members != NULL && (token = JsonbIteratorNext(&members, &member, true)) != WJB_DONE)
	{
		if (token == WJB_KEY)
			column = column_of_key(layout, json_string(&member));
		if (token != WJB_VALUE || column < 0)
			continue;
		if (layout->from[column] >= 0)
			require_parents_value(layout, column, json_for(layout, column, &member),
			                      values[column]);
		else
		{
			values[column] = json_for(layout, column, &member);
			nulls[column] = values[column] == 0;
		}
	}
}
