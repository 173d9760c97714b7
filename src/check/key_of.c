/* key_of: turning a reference to a source's row into one to the table's. */
#include "postgres.h"

#include "access/table.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "check/key_of.h"
#include "pg/relation.h"
#include "pg/table.h"
#include "pg/text.h"

#define SHOWN_BYTES 100

/* It is also a sink, which passes on what is not about the NULLs that it made. */
typedef struct TranslatedField
{
	FindingSink filter;
	FindingSink *next;
	const KeyOf *key_of;
	KeyLookup *lookup;
	int64 gaps[CHUNK_ROWS]; /* the rows of the chunk that have such a NULL */
	int ngaps;
} TranslatedField;

struct Translator
{
	List *fields;
	Chunk *translated;
};

static void
filter_finding(FindingSink *sink, const Finding *finding)
{
	const TranslatedField *field = (TranslatedField *) sink;
	bool is_about_it = finding->path != NULL && strcmp(finding->path, field->key_of->path) == 0;

	for (int i = 0; is_about_it && i < field->ngaps; i++)
		if (field->gaps[i] == finding->row_number)
			return;
	field->next->add(field->next, finding);
}

KeyLookup *
key_of_lookup(const Binding *binding, const KeyOf *key_of)
{
	return key_lookup_create(key_of->parent->target->name, key_of->parent->name,
	                         (Size) maintenance_work_mem * 1024 / list_length(binding->key_ofs));
}

Translator *
translator_create(const Binding *binding)
{
	Translator *translator;
	ListCell *cell;

	if (binding->key_ofs == NIL)
		return NULL;
	translator = palloc(sizeof(Translator));
	*translator = (Translator){NIL, chunk_create(binding->fields)};
	foreach (cell, binding->key_ofs)
	{
		TranslatedField *field = palloc0(sizeof(TranslatedField));

		field->filter.add = filter_finding;
		field->key_of = lfirst(cell);
		field->lookup = key_of_lookup(binding, field->key_of);
		translator->fields = lappend(translator->fields, field);
	}
	return translator;
}

CheckLabel
key_of_label(const KeyOf *key_of)
{
	return (CheckLabel){
		.name = psprintf("%s.key_of", key_of->path), .path = key_of->path, .kind = "references"};
}

static const char *
fate_in_words(const KeyOf *key_of, KeyState state)
{
	if (key_has_row(state))
		return psprintf("is no longer in %s", get_rel_name(key_of->relid));
	if (state == KEY_REJECTED)
		return "was rejected";
	return state == KEY_LEFT_OUT ? "was left out" : "was never delivered";
}

void
key_of_report(const KeyOf *key_of, FindingSink *sink, int64 row, const char *key, KeyState state)
{
	CheckLabel label = key_of_label(key_of);

	sink->add(sink, &(Finding){row, SEVERITY_ERROR, label.name, label.path, label.kind, NULL,
	                           text_shorten(key, SOURCE_KEY_BYTES),
	                           psprintf("%s: \"%s\" refers to a row of %s that %s", label.path,
	                                    text_shorten(key, SHOWN_BYTES), key_of->parent->scope,
	                                    fate_in_words(key_of, state))});
}

static void
translate_field(TranslatedField *field, Chunk *rows, FindingSink *sink)
{
	const KeyOf *key_of = field->key_of;
	const text *keys[CHUNK_ROWS] = {NULL};
	KeyEntry found[CHUNK_ROWS];

	for (int row = 0; row < rows->nrows; row++)
		if (!chunk_nulls(rows, row)[key_of->field])
			keys[row] = DatumGetTextPP(chunk_values(rows, row)[key_of->field]);
	if (!key_of->is_self)
		key_lookup_find(field->lookup, rows->nrows, keys, found);
	field->ngaps = 0;
	for (int row = 0; row < rows->nrows; row++)
	{
		if (keys[row] == NULL)
			continue;
		if (!key_of->is_self && key_has_row(found[row].state))
		{
			chunk_values(rows, row)[key_of->field] = PointerGetDatum(found[row].target_key);
			continue;
		}
		chunk_nulls(rows, row)[key_of->field] = true;
		field->gaps[field->ngaps++] = chunk_row_number(rows, row);
		if (!key_of->is_self)
			key_of_report(key_of, sink, chunk_row_number(rows, row), text_to_cstring(keys[row]),
			              found[row].state);
	}
}

const Chunk *
translate_keys(Translator *translator, const Chunk *pushed, FindingSink **sink)
{
	FindingSink *unfiltered = *sink;
	MemoryContext caller;
	ListCell *cell;

	if (translator == NULL)
		return pushed;
	chunk_reset(translator->translated);
	chunk_share(translator->translated, pushed);
	caller = MemoryContextSwitchTo(translator->translated->memory);
	foreach (cell, translator->fields)
	{
		TranslatedField *field = lfirst(cell);

		translate_field(field, translator->translated, unfiltered);
		field->next = *sink;
		*sink = &field->filter;
	}
	MemoryContextSwitchTo(caller);
	return translator->translated;
}

/* One to another column of the parent would take the new key for a value of that. */
static bool
has_foreign_key(const Binding *binding, const KeyOf *key_of)
{
	Relation table = table_open(binding->relid, NoLock);
	bool found = false;
	ListCell *cell;

	foreach (cell, RelationGetFKeyList(table))
	{
		const ForeignKeyCacheInfo *key = lfirst(cell);

		if (key->confrelid != key_of->relid || key->nkeys != 1 ||
		    key->conkey[0] != key_of->column + 1)
			continue;
		if (key->confkey[0] != key_of->parent_column + 1)
			ereport(ERROR, errcode(ERRCODE_INVALID_FOREIGN_KEY),
			        errmsg("column \"%s\" refers to another column of %s than key_of gives",
			               key_of->path, key_of->parent->target->relation),
			        errhint("key_of gives the table's primary key."));
		found = true;
	}
	table_close(table, NoLock);
	return found;
}

List *
key_of_references(const Binding *binding)
{
	List *references = NIL;
	ListCell *cell;

	foreach (cell, binding->key_ofs)
	{
		const KeyOf *key_of = lfirst(cell);
		bool is_checked = has_foreign_key(binding, key_of) && !binding->insert_decides;
		SetCheckDef *check;
		RowName *name;

		if (is_checked || key_of->is_self ||
		    !table_shows_all_rows(key_of->relid, list_make1_int(key_of->parent_column)))
			continue;
		name = palloc(sizeof(RowName));
		*name = (RowName){key_of->path, key_of->field, key_of->column};
		check = palloc(sizeof(SetCheckDef));
		*check =
			(SetCheckDef){.label = key_of_label(key_of),
		                  .names = list_make1(name),
		                  .parent = key_of->relid,
		                  .parent_columns = list_make1(get_attname(
							  key_of->relid, (AttrNumber) (key_of->parent_column + 1), false))};
		references = lappend(references, check);
	}
	return references;
}

bool
key_of_reads_own_target(const Binding *binding)
{
	ListCell *cell;

	foreach (cell, binding->key_ofs)
		if (!((const KeyOf *) lfirst(cell))->is_self &&
		    ((const KeyOf *) lfirst(cell))->relid == binding->relid)
			return true;
	return false;
}
