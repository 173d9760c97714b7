/* Hashing a pushed row's key as the target would hold it. */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/builtins.h"

#include "pg/key_text.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pipeline/capture/key_digest.h"
#include "rule/assignment.h"

struct KeyDigester
{
	const Binding *binding;
	Renderer *fields;
	KeyText *source_key; /* if the source has one */
	uint64 seed;

	/* For each column of the key. */
	int nkeys;
	Assignment *conversions;
	Renderer *typed_key;
	Renderer *text_key;
	Datum *texts;
	bool *blanks;
};

static int
key_field(const Binding *binding, int n)
{
	return binding->field_of[list_nth_int(binding->key, n)];
}

/* Each source has keys of its own, and so has each that a key_of names. */
static uint64
seed_of(const char *scope, uint64 seed)
{
	return hash_bytes_extended((const unsigned char *) scope, (int) strlen(scope), seed);
}

static KeyDigester *
source_key_digester(const Binding *binding)
{
	KeyDigester *digester = palloc(sizeof(KeyDigester));

	*digester = (KeyDigester){.binding = binding,
	                          .source_key = key_text_create(binding->fields, binding->source_key),
	                          .seed = seed_of(binding->source->name, 0),
	                          .text_key = renderer_create(desc_of("key", TEXTOID, NULL), 1)};
	return digester;
}

static KeyDigester *
table_key_digester(const Binding *binding)
{
	TupleDesc key = desc_select(binding->columns, binding->key);
	TupleDesc texts = CreateTemplateTupleDesc(0);
	Assignment *conversions = palloc(sizeof(Assignment) * key->natts);
	KeyDigester *digester = palloc(sizeof(KeyDigester));

	for (int i = 0; i < key->natts; i++)
	{
		int field = key_field(binding, i);

		conversions[i] =
			assignment_create(TupleDescAttr(binding->fields, field), TupleDescAttr(key, i), "key",
		                      binding_format(binding, field));
		texts = desc_append(texts, desc_name(key, i), TEXTOID);
	}
	*digester =
		(KeyDigester){.binding = binding,
	                  .fields = renderer_create(binding->fields, binding->fields->natts - 1),
	                  .nkeys = key->natts,
	                  .conversions = conversions,
	                  .typed_key = renderer_create(key, key->natts),
	                  .text_key = renderer_create(texts, texts->natts),
	                  .texts = palloc0(sizeof(Datum) * key->natts),
	                  .blanks = palloc0(key->natts)};
	return digester;
}

KeyDigester *
key_digester_create(const Binding *binding)
{
	KeyDigester *digester;
	ListCell *cell;

	if (binding->source_key != NIL)
		return source_key_digester(binding);
	digester = table_key_digester(binding);
	foreach (cell, binding->key_ofs)
	{
		const KeyOf *key_of = lfirst(cell);

		for (int i = 0; i < digester->nkeys; i++)
			if (key_field(binding, i) == key_of->field)
			{
				digester->seed = seed_of(key_of->parent->scope, digester->seed);
				digester->conversions[i].converter = NULL;
				digester->typed_key->outputs[i].fn_oid = InvalidOid;
			}
	}
	return digester;
}

static SqlArg
source_key_digest(const KeyDigester *digester, const Datum *values, const bool *nulls)
{
	Datum key;

	if (key_has_null(digester->binding->source_key, nulls))
		return arg_id(0);
	key = PointerGetDatum(key_text_write(digester->source_key, values, nulls));
	return arg_int(
		(int64) render_digest(digester->text_key, &key, (bool[]){false}, digester->seed));
}

SqlArg
key_digest_of(const KeyDigester *digester, const Datum *values, const bool *nulls)
{
	if (digester->source_key != NULL)
		return source_key_digest(digester, values, nulls);
	for (int i = 0; i < digester->nkeys; i++)
	{
		int field = key_field(digester->binding, i);
		Converter *converter = digester->conversions[i].converter;
		Datum value = values[field];
		bool isnull = nulls[field];

		digester->blanks[i] = false;
		if (converter != NULL && convert_value(converter, &value, &isnull) != NULL && !nulls[field])
			digester->texts[i] =
				PointerGetDatum(render_value(digester->fields, field, values[field]));
		else if (isnull && digester->binding->nulls_match)
			digester->blanks[i] = true;
		else if (isnull)
			return arg_id(0);
		else
			digester->texts[i] = PointerGetDatum(render_value(digester->typed_key, i, value));
	}
	if (digester->nkeys == 0)
		return arg_id(0);
	return arg_int((int64) render_digest(digester->text_key, digester->texts, digester->blanks,
	                                     digester->seed));
}

List *
key_finding_names(const Binding *binding)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, binding->source_key)
	{
		int column = binding_column_of(binding, lfirst_int(cell));

		names = lappend(names, pstrdup(desc_name(binding->fields, lfirst_int(cell))));
		if (column >= 0)
			names = lappend(names, pstrdup(desc_name(binding->columns, column)));
	}
	if (names != NIL)
		return names;
	for (int i = 0; i < list_length(binding->key); i++)
	{
		char *column = pstrdup(desc_name(binding->columns, list_nth_int(binding->key, i)));

		names = list_concat(names,
		                    list_make3(column, pstrdup(quote_identifier(column)),
		                               pstrdup(desc_name(binding->fields, key_field(binding, i)))));
	}
	return names;
}
