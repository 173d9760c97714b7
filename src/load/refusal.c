/* Turning the table's refusal of a row into a finding. */
#include "postgres.h"

#include "utils/builtins.h"

#include "catalog/live_rows.h"
#include "load/statement.h"
#include "load/update.h"
#include "pg/relation.h"
#include "pg/text.h"

/* Is a limit one on a value's size? Only where the server raised it tells, in any language. */
static bool
is_size_limit(const ErrorData *error)
{
	static const char *const places[] = {"hio.c", "indextuple", "nbt",  "gin",      "gist",
	                                     "spg",   "hashinsert", "brin", "to_tsany", "tsvector"};

	for (size_t i = 0; error->filename != NULL && i < lengthof(places); i++)
		if (strncmp(error->filename, places[i], strlen(places[i])) == 0)
			return true;
	return false;
}

/* A value too long for an index is as much the row's fault as one that breaks a constraint. */
bool
refusal_is_about_row(const ErrorData *error)
{
	int code = error->sqlerrcode;

	if (code == ERRCODE_PROGRAM_LIMIT_EXCEEDED)
		return is_size_limit(error);
	return ERRCODE_TO_CATEGORY(code) == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
	       (ERRCODE_TO_CATEGORY(code) == ERRCODE_DATA_EXCEPTION &&
	        code != ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED);
}

/* The kind of check that an error stands for. */
static const char *
kind_of(int code)
{
	switch (code)
	{
		case ERRCODE_NOT_NULL_VIOLATION:
			return "required";
		case ERRCODE_UNIQUE_VIOLATION:
		case ERRCODE_EXCLUSION_VIOLATION:
			return "unique";
		case ERRCODE_FOREIGN_KEY_VIOLATION:
			return "references";
		case ERRCODE_STRING_DATA_RIGHT_TRUNCATION:
		case ERRCODE_PROGRAM_LIMIT_EXCEEDED:
			return "max_length";
		default:
			return "expression";
	}
}

/* The columns that an error is about, or NULL. */
static const char *
path_of(const ErrorData *error)
{
	SqlResult *found;

	if (error->column_name != NULL || error->constraint_name == NULL || error->table_name == NULL)
		return error->column_name;
	found = store_run(
		"SELECT string_agg(attname, ', ' ORDER BY array_position(k.attnums, attnum)) AS path "
		"FROM pg_class AS t JOIN pg_namespace AS n ON n.oid = relnamespace "
		"JOIN pg_attribute ON attrelid = t.oid, LATERAL ("
		"  SELECT conkey AS attnums FROM pg_constraint WHERE conrelid = t.oid AND conname = $3::name UNION ALL "
		"  SELECT indkey::int2[] FROM pg_index JOIN pg_class AS i ON i.oid = indexrelid "
		"  WHERE indrelid = t.oid AND i.relname = $3::name LIMIT 1) AS k "
		"WHERE nspname = $1::name AND t.relname = $2::name AND attnum = ANY (k.attnums)",
		ARGS(arg_text(error->schema_name), arg_text(error->table_name),
	         arg_text(error->constraint_name)));
	return sql_text(found, 0, "path");
}

/* Rejects a row for the error that its insert raised. */
void
refusal_report(const Load *load, const ErrorData *error, int64 row)
{
	const char *path = path_of(error);
	const char *kind = kind_of(error->sqlerrcode);
	const char *message = error->message;

	/* A key's detail names its values. The others would only repeat the row. */
	if (error->detail != NULL && (strcmp(kind, "unique") == 0 || strcmp(kind, "references") == 0))
		message = psprintf("%s: %s", message, error->detail);
	if (strcmp(kind, "unique") == 0 && load->binding->source->target->reject_together != NIL)
		message =
			psprintf("%s (The other row may have been held back with its group since.)", message);
	load->fates->sink->add(
		load->fates->sink,
		&(Finding){.row_number = row,
	               .severity = SEVERITY_ERROR,
	               .check = error->constraint_name,
	               .path = path,
	               .kind = kind,
	               .message = path ? psprintf("%s: %s", path, message) : message});
}

/* Rejects a changed row. It is followed by a column, its value in the row, and the table's. */
static void
report_new_identity(TupleTableSlot *row, void *arg)
{
	const Load *load = arg;
	int64 number = DatumGetInt64(row->tts_values[0]);
	char *path = TextDatumGetCString(row->tts_values[1]);
	char *value = TextDatumGetCString(row->tts_values[2]);
	char *message = psprintf("%s: \"%s\", but the row has " INT64_FORMAT
	                         ", and an identity that is generated always cannot change",
	                         path, value, DatumGetInt64(row->tts_values[3]));

	if (fate_is_load(load->fates, number))
		load->fates->sink->add(load->fates->sink, &(Finding){.row_number = number,
		                                                     .severity = SEVERITY_ERROR,
		                                                     .check = "identity",
		                                                     .path = path,
		                                                     .kind = "expression",
		                                                     .value = value,
		                                                     .message = message});
	pfree(message);
	pfree(value);
	pfree(path);
}

/* Rejects the rows whose merge would have to change such an identity. */
bool
refuse_new_identities(const Load *load)
{
	const Binding *binding = load->binding;
	int64 before = load->fates->rejected->count;
	ListCell *cell;

	foreach (cell, load->fates->changed->count > 0 ? fixed_identities(binding) : NIL)
	{
		const char *name = desc_name(binding->columns, lfirst_int(cell));

		sql_each(psprintf("SELECT r._row, %1$s::pg_catalog.text, pg_catalog.concat(r.%2$s), "
		                  "t.%3$s::bigint FROM %4$s AS r JOIN %5$s AS t ON %6$s "
		                  "WHERE NOT winnow._same(r.%2$s, t.%3$s)",
		                  quote_literal_cstr(name), desc_name(load->rows->desc, lfirst_int(cell)),
		                  quote_identifier(name), load->rows->name,
		                  binding->source->target->relation,
		                  binding_same_row(binding, load->rows->desc, binding->nulls_match)),
		         list_make1(load->rows), report_new_identity, unconstify(Load *, load));
	}
	return load->fates->rejected->count > before;
}
