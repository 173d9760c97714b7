/* An UPDATE or a DELETE of the target's rows that some spooled rows name. */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "utils/lsyscache.h"

#include "load/change.h"
#include "load/rewrite.h"
#include "pg/clause.h"
#include "pg/foreign.h"
#include "pg/foreign_key_triggers.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/table.h"
#include "pg/text.h"

/* The statement returns the columns of a change, and then the keys. */
#define CHANGE_COLUMNS 4

/* A row that is locked stays in its place. */
Rewrite
rewrite_lock(const Rewrite *rewrite)
{
	bool by_place = table_shows_places(rewrite->relid) && !has_subclass(rewrite->relid);
	const char *name = rewrite->rows->name;
	Rewrite locked = *rewrite;

	rewrite->rows->names_rows = true;
	locked.rows = sql_spool(
		name,
		psprintf("SELECT r.*, t.*::%s AS _old%s FROM %s AS r JOIN %s AS t ON %s%s",
	             clause_type(get_rel_type_id(rewrite->relid)), by_place ? ", t.ctid AS _place" : "",
	             name, relation_qualified(rewrite->relid), rewrite->condition,
	             table_has_versions(rewrite->relid) ? " FOR NO KEY UPDATE OF t" : ""),
		list_make1(rewrite->rows));
	locked.rows->names_rows = true;
	if (by_place)
		locked.condition = "t.ctid OPERATOR(pg_catalog.=) r._place";
	locked.is_locked = true;
	return locked;
}

static char *
returning_clause(const char *first, const Spool *keys)
{
	List *items = keys ? clause_columns("t", keys->desc, desc_all(keys->desc)) : NIL;

	return psprintf(" RETURNING %s", strings_join(lcons(unconstify(char *, first), items), ", "));
}

char *
rewrite_returning(const char *changes, const Spool *keys)
{
	return returning_clause(changes ? changes : "false, false, false, false", keys);
}

static const char *
returning(const Rewrite *rewrite)
{
	bool deletes = rewrite->assignments == NULL;

	if (rewrite->changes != NULL)
		return returning_clause(changes_columns(rewrite->relid, "r._row",
		                                        deletes ? "t.*" : "r._old", deletes ? NULL : "t.*"),
		                        rewrite->keys);
	return rewrite->keys || rewrite->numbers
	           ? returning_clause("r._row, false, false, false", rewrite->keys)
	           : "";
}

void
rewrite_hand_out(const Rewrite *rewrite, Spool *returned)
{
	const TupleTableSlot *row;

	while ((row = spool_next(returned)) != NULL)
	{
		if (rewrite->numbers != NULL)
			spool_put(rewrite->numbers, row->tts_values, row->tts_isnull);
		if (rewrite->changes != NULL)
			spool_put(rewrite->changes, row->tts_values, row->tts_isnull);
		if (rewrite->keys != NULL)
			spool_put(rewrite->keys, row->tts_values + CHANGE_COLUMNS,
			          row->tts_isnull + CHANGE_COLUMNS);
	}
	spool_free(returned);
}

static int64
run_statement(const Rewrite *rewrite)
{
	const char *table = relation_qualified(rewrite->relid);
	Spool *rows = rewrite->rows;
	const char *clause = returning(rewrite);
	const char *sql = rewrite->assignments
	                      ? psprintf("UPDATE %s AS t SET %s FROM %s AS r WHERE %s%s", table,
	                                 rewrite->assignments, rows->name, rewrite->condition, clause)
	                      : psprintf("DELETE FROM %s AS t USING %s AS r WHERE %s%s", table,
	                                 rows->name, rewrite->condition, clause);
	SavedUserContext saved_user =
		rewrite->is_unreferenced ? foreign_keys_skip_all() : user_context_enter_path(NULL);
	int64 count;

	rows->names_rows = true;
	foreign_require_addresses(rewrite->relid);
	if (*clause == '\0')
		count = sql_into(NULL, sql, list_make1(rows));
	else
	{
		Spool *returned = sql_spool("winnow_rewritten", sql, list_make1(rows));

		count = returned->count;
		rewrite_hand_out(rewrite, returned);
	}
	user_context_leave(saved_user);
	return count;
}

int64
rewrite_rows(const Rewrite *rewrite)
{
	Rewrite locked;
	int64 count;

	if (rewrite->changes == NULL || rewrite->assignments == NULL || rewrite->is_locked)
		return run_statement(rewrite);
	locked = rewrite_lock(rewrite);
	count = run_statement(&locked);
	spool_free(locked.rows);
	return count;
}
