/* Checking each row again as a gift would leave it. */
#include "postgres.h"

#include "utils/builtins.h"

#include "check/set_plan.h"
#include "check/set_reference.h"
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

void
rechecks_find(Matching *matching, const List *skipped)
{
	SqlResult *shared =
		store_run("SELECT unnest(conkey)::bigint - 1 AS position FROM pg_constraint "
	              "WHERE conrelid = $1 AND contype IN ('c', 'f') AND cardinality(conkey) > 1",
	              ARGS(arg_datum(OIDOID, ObjectIdGetDatum(matching->relid))));
	ListCell *cell;

	for (int i = 0; i < shared->nrows; i++)
		matching->filled_late =
			lappend_int(matching->filled_late, (int) sql_int(shared, i, "position"));
	foreach (cell, checks_get(matching->target))
	{
		const CheckDef *check = lfirst(cell);
		bool sees_row = check->kind == CHECK_EXPRESSION || check->filter != NULL;

		if (check->severity != SEVERITY_ERROR || strings_find(skipped, check->name) >= 0 ||
		    !(sees_row || check_is_on_set(check)))
			continue;
		matching->rechecks = lappend(matching->rechecks, unconstify(char *, check->name));
		if (sees_row || (check->kind == CHECK_REFERENCES && strchr(check->path, ',') != NULL))
			matching->filled_late = matching->live;
	}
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
	sql_into(
		rows,
		psprintf(
			"SELECT DISTINCT ON (r._row) %s, r._row FROM %s AS r JOIN %s AS t ON %s ORDER BY r._row",
			strings_join(values, ", "), gifts->name, matching->target->relation,
			matching_at_home(matching, gifts)),
		list_make1(gifts));
	return rows;
}

/* The set checks among a validator's, on rows that have all the table's columns. */
static SetChecks *
recheck_sets(Recheck *recheck, Validator *validator)
{
	SetChecks *sets = palloc(sizeof(SetChecks));
	Binding *whole = palloc(sizeof(Binding));
	ListCell *cell;

	*whole = recheck->binding;
	whole->key = recheck->part->matching->live;
	*sets = (SetChecks){.binding = whole,
	                    .scratch = recheck->part->checks->scratch,
	                    .fates = palloc(sizeof(Fates))};
	*sets->fates = (Fates){&recheck->sink, recheck->part->checks->fates->rejected, rowset_create(),
	                       rowset_create()};
	foreach (cell, validator_set_checks(validator))
		(OidIsValid(((const SetCheckDef *) lfirst(cell))->parent)
		     ? set_plan_registered_reference
		     : set_plan_registered_unique)(sets, validator, lfirst(cell));
	sets->typed = validator_output(validator);
	sets->rows = spool_create("winnow_rows", sets->typed);
	return sets;
}

/* Takes a row's number and its values as text. */
static void
report_taken(TupleTableSlot *row, void *arg)
{
	const SetChecks *sets = linitial((List *) arg);
	const UniqueKey *key = lsecond((List *) arg);

	set_report(sets, &key->label, slot_int(row, 0), text_to_cstring(slot_text(row, 1)),
	           "would be in two rows");
}

static void
recheck_unique(const Matching *matching, SetChecks *sets, UniqueKey *key, Spool *gifts)
{
	List *ours = clause_columns("r", sets->typed, key->values);
	SavedUserContext saved_user = user_context_enter_path(key->search_path);

	set_query(
		sets,
		psprintf(
			"SELECT r._row, %s FROM (SELECT *, pg_catalog.row_number() OVER (PARTITION BY %s ORDER BY _row) AS n "
			"FROM (SELECT * FROM winnow_rows JOIN %s USING (_row)) AS r WHERE %s) AS r "
			"WHERE n OPERATOR(pg_catalog.>) 1 OR EXISTS (SELECT FROM %s AS t WHERE %s AND (%s) IS NOT TRUE)",
			set_value_text(sets, key->values), strings_join(ours, ", "), gifts->name,
			set_subject(sets, key->values, key->filter), key->table,
			clause_equal(key->in_table, ours, sets->typed, key->values),
			matching_at_home(matching, gifts)),
		list_make2(sets->rows, gifts), report_taken, list_make2(sets, key));
	user_context_leave(saved_user);
}

static void
check_sets(const Matching *matching, SetChecks *sets, Spool *gifts)
{
	ListCell *cell;

	foreach (cell, sets->references)
	{
		((Reference *) lfirst(cell))->to_itself = false;
		set_reference_check(sets, lfirst(cell));
	}
	foreach (cell, sets->uniques)
		if (((const UniqueKey *) lfirst(cell))->in_table != NIL)
			recheck_unique(matching, sets, lfirst(cell), gifts);
}

void
recheck_gifts(const Part *part, Spool *gifts)
{
	Recheck recheck = {{pass_on}, part, *part->checks->binding, NIL};
	Place place = current_place;
	Spool *rows;
	Validator *validator;
	SetChecks *sets;
	Chunk *filled;
	Chunk *typed;

	if (part->matching->rechecks == NIL)
		return;
	bind_table(&recheck.binding, part->matching);
	validator = recheck_validator(&recheck);
	sets = recheck_sets(&recheck, validator);
	rows = spool_as_filled(part->matching, &recheck.binding, gifts);
	filled = chunk_create(recheck.binding.fields);
	typed = chunk_create(sets->typed);
	for (RowStream *stream = spool_stream(rows); stream->next(stream, filled);)
	{
		validator_check_chunk(validator, filled, typed, &recheck.sink);
		spool_put_chunk(sets->rows, typed);
	}
	validator_finish(validator);
	check_sets(part->matching, sets, gifts);
	current_place = place;
	chunk_free(typed);
	chunk_free(filled);
	spool_free(sets->rows);
	spool_free(rows);
}
