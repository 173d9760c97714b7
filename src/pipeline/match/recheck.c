/* Checking each row again as a gift would leave it. */
#include "postgres.h"

#include "utils/builtins.h"

#include "check/set_rows.h"
#include "check/validator_state.h"
#include "ledger/place.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/subtransaction.h"
#include "pg/text.h"
#include "pipeline/match/recheck.h"

typedef struct Recheck
{
	FindingSink sink;
	const Part *part;
	Binding binding; /* whose fields are the table's own columns */
	List *skipped;
} Recheck;

List *
rechecks_find(const Target *target, const List *skipped)
{
	List *names = NIL;
	ListCell *cell;

	foreach (cell, checks_get(target))
	{
		const CheckDef *check = lfirst(cell);

		if (check->severity == SEVERITY_ERROR && !check_is_on_set(check) &&
		    (check->kind == CHECK_EXPRESSION || check->filter != NULL) &&
		    strings_find(skipped, check->name) < 0)
			names = lappend(names, unconstify(char *, check->name));
	}
	return names;
}

/* The table's own checks are left to the UPDATE. */
static void
pass_on(FindingSink *sink, const Finding *finding)
{
	const Part *part = ((Recheck *) sink)->part;
	FindingSink *next = part->checks->fates->sink;
	Finding told = *finding;

	if (finding->check == NULL || strings_find(part->matching->rechecks, finding->check) < 0 ||
	    !rowset_has(part->merged, finding->row_number))
		return;
	told.message =
		psprintf("%s, once this row is merged into the one that it matches", finding->message);
	next->add(next, &told);
}

static void
bind_table(Binding *binding, const Matching *matching)
{
	ListCell *cell;

	binding->field_of = memset(palloc(sizeof(int) * matching->columns->natts), -1,
	                           sizeof(int) * matching->columns->natts);
	binding->supplied = binding->formats = binding->source_key = binding->key_ofs = NIL;
	foreach (cell, matching->live)
	{
		if (TupleDescAttr(matching->columns, lfirst_int(cell))->attgenerated != '\0')
			continue;
		binding->field_of[lfirst_int(cell)] = list_length(binding->supplied);
		binding->supplied = lappend_int(binding->supplied, lfirst_int(cell));
	}
	binding->fields =
		desc_append(desc_select(matching->columns, binding->supplied), ROW_NUMBER, INT8OID);
}

static bool
compile(void *arg)
{
	const Recheck *recheck = arg;

	validator_create(&recheck->binding, recheck->skipped);
	return false;
}

/* A check that names a field which is no column is about a source's rows alone. */
static Validator *
recheck_validator(Recheck *recheck)
{
	List *all = checks_names(recheck->part->matching->target);
	List *skipped = list_copy(all);
	ListCell *cell;

	foreach (cell, all)
	{
		ErrorData *error;

		if (strings_find(recheck->part->matching->rechecks, lfirst(cell)) < 0)
			continue;
		recheck->skipped = list_delete_ptr(list_copy(all), lfirst(cell));
		error = subtransaction_try(compile, recheck);
		if (error == NULL)
			skipped = list_delete_ptr(skipped, lfirst(cell));
		else if (ERRCODE_TO_CATEGORY(error->sqlerrcode) !=
		         ERRCODE_SYNTAX_ERROR_OR_ACCESS_RULE_VIOLATION)
			ReThrowError(error);
	}
	return validator_create(&recheck->binding, skipped);
}

static Spool *
spool_as_filled(const Matching *matching, const Binding *binding, Spool *gifts)
{
	Spool *rows = spool_create("winnow_as_filled", binding->fields);
	List *values = NIL;
	ListCell *cell;

	foreach (cell, binding->supplied)
		values = lappend(values,
		                 psprintf("coalesce(t.%s, r.v%d)",
		                          quote_identifier(desc_name(matching->columns, lfirst_int(cell))),
		                          lfirst_int(cell)));
	sql_into(rows,
	         psprintf("SELECT %s, r._row FROM %s AS r JOIN %s AS t ON %s ORDER BY r._row",
	                  strings_join(values, ", "), gifts->name, matching->target->relation,
	                  matching_at_home(matching, gifts)),
	         list_make1(gifts));
	return rows;
}

static void
recheck_rows(const Part *part, Spool *gifts)
{
	Recheck recheck = {{pass_on}, part, *part->checks->binding, NIL};
	Place place = current_place;
	Spool *rows;
	Validator *validator;
	Chunk *filled;
	Chunk *typed;

	if (part->matching->rechecks == NIL)
		return;
	bind_table(&recheck.binding, part->matching);
	validator = recheck_validator(&recheck);
	rows = spool_as_filled(part->matching, &recheck.binding, gifts);
	filled = chunk_create(recheck.binding.fields);
	typed = chunk_create(validator_output(validator));
	for (RowStream *stream = spool_stream(rows); stream->next(stream, filled);)
		validator_check_chunk(validator, filled, typed, &recheck.sink);
	validator_finish(validator);
	current_place = place;
	chunk_free(typed);
	chunk_free(filled);
	spool_free(rows);
}

/* Takes a row's number and its values as text. */
static void
report_taken(TupleTableSlot *row, void *arg)
{
	const Part *part = linitial((List *) arg);
	const UniqueKey *key = lsecond((List *) arg);

	if (rowset_has(part->merged, slot_int(row, 0)) && !part_rejects(part, slot_int(row, 0)))
		set_report(part->checks, &key->label, slot_int(row, 0), text_to_cstring(slot_text(row, 1)),
		           "would be in two rows, once this row is merged into the one that it matches");
}

/* The row that is filled had a NULL among the values, so it does not find itself. */
static void
recheck_unique(const Part *part, UniqueKey *key, Spool *gifts)
{
	const Matching *matching = part->matching;
	SetChecks *checks = part->checks;
	List *ours = clause_columns("r", checks->typed, key->values);
	List *values = NIL;
	List *given = NIL;
	ListCell *cell;

	foreach (cell, key->values)
	{
		int column = lfirst_int(cell);

		values = lappend(values, psprintf("coalesce(t.%s, r.v%d) AS c%d",
		                                  quote_identifier(desc_name(matching->columns, column)),
		                                  column, column + 1));
		given = lappend(given, psprintf("r.v%d", column));
	}
	set_query(
		checks,
		psprintf(
			"SELECT r._row, %s FROM (SELECT *, pg_catalog.row_number() OVER (PARTITION BY %s ORDER BY _row) AS n "
			"FROM (SELECT r._row, %s FROM %s AS r JOIN %s AS t ON %s WHERE %s) AS r WHERE %s) AS r "
			"WHERE n OPERATOR(pg_catalog.>) 1 OR EXISTS (SELECT FROM %s AS t WHERE %s)",
			set_value_text(checks, key->values), strings_join(ours, ", "),
			strings_join(values, ", "), gifts->name, matching->target->relation,
			matching_at_home(matching, gifts), clause_each(given, " IS DISTINCT FROM NULL", " OR "),
			set_subject(checks, key->values, -1), key->table,
			clause_equal(key->in_table, ours, checks->typed, key->values)),
		list_make1(gifts), report_taken, list_make2(unconstify(Part *, part), key));
}

void
recheck_gifts(const Part *part, Spool *gifts)
{
	ListCell *cell;

	recheck_rows(part, gifts);
	foreach (cell, part->checks->uniques)
	{
		UniqueKey *key = lfirst(cell);

		if (!key->is_indexed && key->in_table != NIL && key->filter < 0)
			recheck_unique(part, key, gifts);
	}
}
