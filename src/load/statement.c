/* Some rows written to the target together. */
#include "postgres.h"

#include "load/statement.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/foreign.h"
#include "pg/relation.h"
#include "pg/text.h"

/* An empty spool like another, if there is one. */
static Spool *
spool_like(const Spool *model)
{
	return model ? spool_create("winnow_tally", model->desc) : NULL;
}

/* Frees a spool, if there is one, first adding its rows to another if that is given. */
static void
spool_drain(Spool *spool, Spool *into)
{
	while (spool != NULL && into != NULL && spool_next(spool) != NULL)
		spool_put(into, spool->slot->tts_values, spool->slot->tts_isnull);
	spool_free(spool);
}

/* Starts a tally. */
Tally
tally_begin(const Load *load)
{
	return (Tally){.keys = spool_like(load->loaded),
	               .places = load->is_blind ? NULL : spool_like(load->places)};
}

/* Ends a tally. */
void
tally_end(Tally *tally, Tally *sum)
{
	if (sum != NULL)
	{
		sum->inserts += tally->inserts;
		sum->inserted += tally->inserted;
		sum->updates += tally->updates;
		sum->updated += tally->updated;
	}
	spool_drain(tally->keys, sum ? sum->keys : NULL);
	spool_drain(tally->places, sum ? sum->places : NULL);
}

WriterPlan
statement_plan(const Load *load)
{
	const Binding *binding = load->binding;

	return (WriterPlan){.relid = binding->relid,
	                    .rows = load->rows->desc,
	                    .from = binding->supplied,
	                    .columns = binding_column_names(binding),
	                    .checked_keys = load->checked_keys};
}

/* Starts a statement. */
Statement
statement_begin(const Load *load, Tally *tally)
{
	Statement statement = {.load = load, .tally = tally};
	WriterPlan plan = statement_plan(load);

	plan.returning = tally->keys;
	if (tally->places != NULL)
	{
		TupleDesc keys = tally->keys ? tally->keys->desc : CreateTemplateTupleDesc(0);

		statement.sent =
			spool_create("winnow_sent", desc_select(tally->places->desc,
		                                            list_truncate(desc_all(tally->places->desc),
		                                                          tally->places->desc->natts - 2)));
		plan.returning = statement.returned = spool_create(
			"winnow_returned", desc_append(desc_append(keys, "tableoid", OIDOID), "ctid", TIDOID));
	}
	statement.writer = writer_open(&plan);
	return statement;
}

/* Notes an inserted row's key, number and other values. */
static void
note_sent(const Statement *statement, const Datum *values, const bool *nulls)
{
	const List *key = statement->load->binding->key;
	TupleTableSlot *sent = statement->sent->slot;

	for (int i = 0; i <= list_length(key); i++)
	{
		int from =
			i < list_length(key) ? list_nth_int(key, i) : statement->load->rows->desc->natts - 1;

		sent->tts_values[i] = values[from];
		sent->tts_isnull[i] = nulls[from];
	}
	sent->tts_values[list_length(key) + 1] = digest_row(statement->load->of_rest, values, nulls);
	sent->tts_isnull[list_length(key) + 1] = false;
	spool_put(statement->sent, sent->tts_values, sent->tts_isnull);
}

/* Adds a typed row. */
void
statement_put(Statement *statement, const Datum *values, const bool *nulls)
{
	const Load *load = statement->load;
	ListCell *cell;

	statement->nrows++;
	if (!rowset_has(load->fates->changed, DatumGetInt64(values[load->rows->desc->natts - 1])))
	{
		statement->tally->inserts++;
		writer_put(statement->writer, values, nulls);
		if (statement->sent != NULL)
			note_sent(statement, values, nulls);
		return;
	}
	if (statement->changed == NULL)
		statement->changed = spool_create("winnow_changed", load->rows->desc);
	foreach (cell, load->binding->key)
		statement->changes_null_key = statement->changes_null_key || nulls[lfirst_int(cell)];
	statement->tally->updates++;
	spool_put(statement->changed, values, nulls);
}

/*
 * Gives the tally what the INSERT returned. That has the rows in their order, so unless a trigger
 * kept one back, each place is that of the row which was sent at the same turn.
 */
static void
take_returned(const Statement *statement)
{
	const Tally *tally = statement->tally;
	int nkeys = statement->returned->desc->natts - 2;
	int nsent = statement->sent->desc->natts;
	TupleTableSlot *place = tally->places->slot;
	const TupleTableSlot *row;

	while ((row = spool_next(statement->returned)) != NULL)
	{
		if (tally->keys != NULL)
			spool_put(tally->keys, row->tts_values, row->tts_isnull);
		if (statement->returned->count != statement->sent->count)
			continue;
		spool_next(statement->sent);
		memcpy(place->tts_values, statement->sent->slot->tts_values, sizeof(Datum) * nsent);
		memcpy(place->tts_isnull, statement->sent->slot->tts_isnull, sizeof(bool) * nsent);
		memcpy(place->tts_values + nsent, row->tts_values + nkeys, sizeof(Datum) * 2);
		memset(place->tts_isnull + nsent, false, sizeof(bool) * 2);
		spool_put(tally->places, place->tts_values, place->tts_isnull);
	}
	spool_free(statement->returned);
	spool_free(statement->sent);
}

/* The supplied columns outside the key that are identities which an UPDATE cannot set. */
List *
fixed_identities(const Binding *binding)
{
	List *fixed = NIL;
	ListCell *cell;

	foreach (cell, list_difference_int(binding->supplied, binding->key))
		if (TupleDescAttr(binding->columns, lfirst_int(cell))->attidentity ==
		    ATTRIBUTE_IDENTITY_ALWAYS)
			fixed = lappend_int(fixed, lfirst_int(cell));
	return fixed;
}

/* The UPDATE of the changed rows. */
static char *
update_statement(const Statement *statement)
{
	const Binding *binding = statement->load->binding;
	const Spool *keys = statement->tally->keys;
	List *set = list_difference_int(list_difference_int(binding->supplied, binding->key),
	                                fixed_identities(binding));

	if (set == NIL)
		set = binding->key;
	return psprintf(
		"UPDATE %s AS t SET %s FROM winnow_changed AS r WHERE %s%s",
		binding->source->target->relation,
		clause_assign(clause_columns(NULL, binding->columns, set),
	                  clause_columns("r", statement->changed->desc, set)),
		binding_same_key(binding, statement->changed->desc, statement->changes_null_key),
		clause_returning("t", keys ? keys->desc : NULL));
}

/* A row that was matched a moment ago may have been deleted since. The next try inserts it. */
static void
require_still_there(const Statement *statement)
{
	const Binding *binding = statement->load->binding;
	const char *table = binding->source->target->relation;
	const char *same =
		binding_same_key(binding, statement->changed->desc, statement->changes_null_key);

	if (sql_run_over(psprintf("SELECT FROM winnow_changed AS r WHERE NOT EXISTS "
	                          "(SELECT FROM %s AS t WHERE %s) LIMIT 1",
	                          citus_lookup(binding->relid, table, "t", "winnow_changed AS r", same),
	                          same),
	                 NULL, list_make1(statement->changed))
	        ->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
		        errmsg("a row of %s was deleted while it was being merged", table));
}

/* Writes the rows. */
void
statement_end(Statement *statement)
{
	Tally *tally = statement->tally;
	int64 updated;

	tally->inserted += writer_close(statement->writer);
	if (statement->returned != NULL)
		take_returned(statement);
	if (statement->changed == NULL)
		return;
	foreign_require_addresses(statement->load->binding->relid);
	updated = sql_into(tally->keys, update_statement(statement), list_make1(statement->changed));
	if (updated > statement->changed->count)
		ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
		        errmsg("several rows of %s have the key of one row that is to be merged",
		               statement->load->binding->source->target->relation),
		        errhint("Remove the repeats from the table, or register a key that is unique."));
	if (updated < statement->changed->count)
		require_still_there(statement);
	tally->updated += updated;
	spool_free(statement->changed);
}
