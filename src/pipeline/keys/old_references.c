/* An old system's reference must not be taken for a new key. */
#include "postgres.h"

#include "access/table.h"

#include "catalog/mapping.h"
#include "catalog/source_key.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pipeline/keys/old_references.h"

static bool
is_new_key(const Source *source, Oid relid, int column)
{
	Relation table = table_open(relid, AccessShareLock);
	List *key = target_table_key(source->target, table);

	table_close(table, NoLock);
	return equal(key, list_make1_int(column)) &&
	       !list_member_int(binding_as_loaded(source)->supplied, column);
}

/* A source with a key, of a target's area, whose rows get a table's column from the table. */
static const Source *
find_rekeyed(const Target *target, Oid relid, int column)
{
	SqlResult *keyed = store_run(
		"SELECT target || '.' || s.name AS scope FROM winnow._source AS s JOIN winnow._target AS t ON t.name = target "
		"WHERE s.key IS NOT NULL AND stage IS NOT NULL AND relation = $2 "
		"AND (target = $1 OR area = (SELECT area FROM winnow._target WHERE name = $1)) ORDER BY 1",
		ARGS(arg_text(target->name), arg_text(relation_qualified(relid))));

	for (int i = 0; i < keyed->nrows; i++)
	{
		const Source *source = source_get(sql_text(keyed, i, "scope"));

		if (source_runs(source) && is_new_key(source, relid, column))
			return source;
	}
	return NULL;
}

void
old_references_refuse(const SetChecks *checks, const List *mappings)
{
	const Binding *binding = checks->binding;
	ListCell *cell;

	foreach (cell, source_is_shard(binding->source) ? NIL : checks->references)
	{
		const Reference *reference = lfirst(cell);
		int column = linitial_int(reference->values);
		const char *field;
		const Source *parent;

		if (list_length(reference->values) > 1 || !list_member_int(binding->supplied, column))
			continue;
		field = desc_name(binding->fields, binding->field_of[column]);
		parent = mappings_find(mappings, field)
		             ? NULL
		             : find_rekeyed(binding->source->target, reference->parent,
		                            linitial_int(reference->parent_columns));
		if (parent != NULL)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("field \"%s\" of source \"%s\" refers to %s, whose rows get new keys", field,
			           binding->source->scope, parent->target->relation),
				errhint(
					"If it has the old keys, map it with key_of => '%s'. If it has the new ones, map it to itself.",
					parent->scope));
	}
}
