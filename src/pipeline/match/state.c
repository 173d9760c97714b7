/* What the steps of matching share. */
#include "postgres.h"

#include "access/table.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/ruleutils.h"

#include "catalog/live_rows.h"
#include "check/set_rows.h"
#include "exec/typed_keys.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/match/state.h"

bool
part_has_valid(const Part *part, int64 row)
{
	const RowSet *deletes = part->checks->deletes;

	return !part_rejects(part, row) && !(deletes != NULL && rowset_has(deletes, row));
}

const text *
part_row_name(const Part *part, RowImage typed)
{
	if (part->checks->source_keys != NULL)
		return change_label(typed.values, typed.nulls, part->checks->source_keys->position);
	return part->own_key == NULL || key_has_null(part->checks->binding->key, typed.nulls)
	           ? NULL
	           : key_text_write(part->own_key, typed.values, typed.nulls);
}

/* What the table would put in a column that the source leaves out, if that can be known now. */
static char *
foreseen_value(const Part *part, int column)
{
	Relation table = table_open(part->matching->relid, NoLock);
	Node *value = list_member_int(part->checks->binding->supplied, column)
	                  ? NULL
	                  : build_column_default(table, column + 1);

	table_close(table, NoLock);
	if (value == NULL || contain_volatile_functions(value))
		return NULL;

	/* Candidates are copied under the table's row type, so the value must have the column's. */
	return psprintf(
		"(%s)::%s",
		deparse_expression(value, deparse_context_for("r", part->matching->relid), true, true),
		clause_type(TupleDescAttr(part->matching->columns, column)->atttypid));
}

/* Generated columns come second, as they may read the defaults. */
char *
part_rows_query(const Part *part, const Spool *typed)
{
	const Matching *matching = part->matching;
	List *stored = NIL;
	List *all = NIL;
	ListCell *cell;

	foreach (cell, matching->live)
	{
		int column = lfirst_int(cell);
		const char *name = quote_identifier(desc_name(matching->columns, column));
		const char *value = foreseen_value(part, column);
		bool is_generated = TupleDescAttr(matching->columns, column)->attgenerated != '\0';

		stored = lappend(stored, value && !is_generated ? psprintf("%s AS %s", value, name)
		                                                : psprintf("c%d AS %s", column + 1, name));
		all = lappend(all, value && is_generated ? psprintf("%s AS %s", value, name)
		                                         : psprintf("r.%s", name));
	}
	return psprintf(
		"SELECT %s, %s::pg_catalog.text AS _source, _row FROM (SELECT %s, _row FROM %s) AS r",
		strings_join(all, ", "), quote_literal_cstr(part->source->name), strings_join(stored, ", "),
		typed->name);
}

char *
matching_columns(const Matching *matching, const char *alias)
{
	return strings_join(clause_columns(alias, matching->columns, matching->live), ", ");
}

Spool *
matching_read_homes(const Matching *matching, const char *name, Spool *homes)
{
	spool_rewind(homes);
	return typed_keys_read(name, desc_select(matching->columns, matching->key), homes);
}

char *
matching_at_home(const Matching *matching, const Spool *homes)
{
	List *read = clause_columns("r", homes->desc,
	                            list_truncate(desc_all(homes->desc), list_length(matching->key)));
	List *stored = clause_columns("t", matching->columns, matching->key);

	if (matching->is_keyless)
		return psprintf("%s OPERATOR(pg_catalog.=) %s", clause_digest(stored), clause_digest(read));
	return psprintf("%s AND %s", clause_equal(stored, read, matching->columns, matching->key),
	                target_current_version(matching->target));
}

const text *
matching_home(const Matching *matching, RowImage row)
{
	if (!matching->is_keyless && key_has_null(matching->key, row.nulls))
		return NULL;
	return key_text_write(matching->key_text, row.values, row.nulls);
}

const text *
matching_home_of(const Matching *matching, const TupleTableSlot *row)
{
	Datum *values = palloc(sizeof(Datum) * matching->columns->natts);
	bool *nulls = palloc(matching->columns->natts);
	ListCell *cell;

	foreach (cell, matching->live)
	{
		values[lfirst_int(cell)] = row->tts_values[foreach_current_index(cell)];
		nulls[lfirst_int(cell)] = row->tts_isnull[foreach_current_index(cell)];
	}
	return matching_home(matching, (RowImage){values, nulls});
}

void
matching_each(const Matching *matching, const char *sql, const List *spools,
              SqlRowFunction function, void *arg)
{
	set_query(((Part *) linitial(matching->parts))->checks, sql, spools, function, arg);
}

void
matching_reject(const Matching *matching, int64 id, const char *match, const char *message)
{
	CheckLabel label = {.name = match, .path = match, .kind = "unique"};

	set_report(part_of_id(matching, id)->checks, &label, row_of_id(id), NULL, "%s", message);
}

int
part_pending_position(const Part *part, int column)
{
	int nth = 0;
	ListCell *cell;

	foreach (cell, part->checks->binding->key_ofs)
	{
		const KeyOf *key_of = lfirst(cell);

		if (!key_of->is_self || key_of->column < 0)
			continue;
		if (key_of->column == column)
			return list_nth_int(part->checks->pending, nth);
		nth++;
	}
	return -1;
}
