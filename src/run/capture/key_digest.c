/* Hashing a pushed row's key as the target would hold it. */
#include "postgres.h"

#include "utils/builtins.h"

#include "pg/relation.h"
#include "pg/render.h"
#include "rule/assignment.h"
#include "run/capture/key_digest.h"

struct KeyDigester
{
	const Binding *binding;
	Renderer *fields;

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

KeyDigester *
key_digester_create(const Binding *binding)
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

SqlArg
key_digest_of(const KeyDigester *digester, const Datum *values, const bool *nulls)
{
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
	return arg_int((int64) render_digest(digester->text_key, digester->texts, digester->blanks, 0));
}

List *
key_finding_names(const Binding *binding)
{
	List *names = NIL;

	for (int i = 0; i < list_length(binding->key); i++)
	{
		char *column = pstrdup(desc_name(binding->columns, list_nth_int(binding->key, i)));

		names = list_concat(names,
		                    list_make3(column, pstrdup(quote_identifier(column)),
		                               pstrdup(desc_name(binding->fields, key_field(binding, i)))));
	}
	return names;
}
