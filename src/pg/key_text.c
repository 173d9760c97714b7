/* A key as one text. */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "pg/key_text.h"
#include "pg/relation.h"
#include "pg/user_context.h"

struct KeyText
{
	const List *columns;
	TupleDesc desc; /* of those alone */
	Oid type;       /* the one column's base type, or record */
	int32 typmod;
	FmgrInfo *output;
	FmgrInfo *input;
	Oid parameter;
};

KeyText *
key_text_create(TupleDesc desc, const List *columns)
{
	KeyText *key = palloc(sizeof(KeyText));
	Oid function;
	bool is_varlena;

	*key = (KeyText){.columns = columns,
	                 .desc = desc_select(desc, columns),
	                 .type = RECORDOID,
	                 .output = palloc(sizeof(FmgrInfo)),
	                 .input = palloc(sizeof(FmgrInfo))};
	if (list_length(columns) > 1)
		key->typmod = BlessTupleDesc(key->desc)->tdtypmod;
	else
	{
		key->typmod = TupleDescAttr(key->desc, 0)->atttypmod;
		key->type = getBaseTypeAndTypmod(TupleDescAttr(key->desc, 0)->atttypid, &key->typmod);
	}
	getTypeOutputInfo(key->type, &function, &is_varlena);
	fmgr_info(function, key->output);
	getTypeInputInfo(key->type, &function, &key->parameter);
	fmgr_info(function, key->input);
	return key;
}

static Datum
form_row(const KeyText *key, const Datum *values, const bool *nulls)
{
	Datum *picked = palloc(sizeof(Datum) * key->desc->natts);
	bool *missing = palloc(sizeof(bool) * key->desc->natts);

	for (int i = 0; i < key->desc->natts; i++)
	{
		picked[i] = values[list_nth_int(key->columns, i)];
		missing[i] = nulls[list_nth_int(key->columns, i)];
	}
	return HeapTupleGetDatum(heap_form_tuple(key->desc, picked, missing));
}

static const text *
write_out(const KeyText *key, Datum value)
{
	SavedUserContext saved_user;
	const char *written;

	if (DateStyle == USE_ISO_DATES)
		return cstring_to_text(OutputFunctionCall(key->output, value));
	saved_user = user_context_enter(InvalidOid, &(Settings){.date_style = "ISO"});
	written = OutputFunctionCall(key->output, value);
	user_context_leave(saved_user);
	return cstring_to_text(written);
}

/* A char(n) loses its padding, as it does in a cast to text. */
const text *
key_text_write(const KeyText *key, const Datum *values, const bool *nulls)
{
	int first = linitial_int(key->columns);

	if (list_length(key->columns) > 1)
		return write_out(key, form_row(key, values, nulls));
	if (nulls[first])
		return NULL;
	if (key->type == TEXTOID || key->type == VARCHAROID)
		return DatumGetTextPP(values[first]);
	if (key->type == BPCHAROID)
		return DatumGetTextPP(DirectFunctionCall1(rtrim1, values[first]));
	return write_out(key, values[first]);
}

void
key_text_read(const KeyText *key, const text *written, Datum *values, bool *nulls)
{
	Datum value = written == NULL ? 0
	                              : InputFunctionCall(key->input, text_to_cstring(written),
	                                                  key->parameter, key->typmod);
	bool is_row = written != NULL && list_length(key->columns) > 1;

	for (int i = 0; i < key->desc->natts; i++)
	{
		int column = list_nth_int(key->columns, i);

		nulls[column] = written == NULL;
		values[column] = is_row ? GetAttributeByNum(DatumGetHeapTupleHeader(value),
		                                            (AttrNumber) (i + 1), &nulls[column])
		                        : value;
	}
}
