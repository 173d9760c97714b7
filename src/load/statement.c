/* Some rows written to the target together. */
#include "postgres.h"

#include "ledger/journal.h"
#include "load/history.h"
#include "load/statement.h"
#include "load/update.h"
#include "pg/citus.h"
#include "pg/relation.h"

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
	if (spool != NULL && into != NULL)
		spool_move(spool, into);
	spool_free(spool);
}

Tally
tally_begin(const Load *load)
{
	bool is_heard =
		load->listeners != NIL && !load->is_blind && changes_can_be_seen(load->binding->relid);

	return (Tally){.keys = spool_like(load->loaded),
	               .changes = is_heard ? changes_create(load->binding->relid) : NULL};
}

void
tally_end(Tally *tally, Tally *sum)
{
	if (sum != NULL)
	{
		sum->inserts += tally->inserts;
		sum->inserted += tally->inserted;
		sum->updates += tally->updates;
		sum->updated += tally->updated;
		sum->versions += tally->versions;
		sum->missed += tally->missed;
	}
	spool_drain(tally->keys, sum ? sum->keys : NULL);
	spool_drain(tally->changes, sum ? sum->changes : NULL);
}

void
tally_tell(Tally *sum, const Load *load)
{
	if (sum->changes != NULL)
		changes_tell(sum->changes, load->listeners, load->binding->source);
	listeners_miss(load->listeners, sum->missed);
	spool_free(sum->changes);
}

/* What the INSERT must return for a tally; NULL if nothing. */
static TupleDesc
returned_columns(const Load *load, const Tally *tally)
{
	TupleDesc columns = load->binding->columns;

	if (tally->changes != NULL)
		return desc_select(columns, desc_all(columns));
	return tally->keys ? tally->keys->desc : NULL;
}

static void
tell_at_once(void *arg, RowImage row)
{
	const Statement *statement = arg;

	listeners_tell(statement->load->listeners,
	               &(RowChange){CHANGE_INSERT, statement->load->binding->source, statement->row,
	                            .new = row, .label = statement->label});
}

static void
keep_for_later(void *arg, RowImage row)
{
	const Statement *statement = arg;

	changes_add_insert(statement->tally->changes, statement->row, statement->load->binding->columns,
	                   row, statement->label);
}

/*
 * RETURNING would send a foreign table its rows one by one. The journal can read them back instead.
 */
static bool
is_heard_as_sent(const Load *load, const Tally *tally)
{
	return tally->changes != NULL && tally->keys == NULL && list_length(load->listeners) == 1 &&
	       journal_current() != NULL &&
	       journal_reads_back(journal_current(), load->binding->supplied);
}

Statement *
statement_begin(const Load *load, Tally *tally, bool is_direct)
{
	const Binding *binding = load->binding;
	Statement *statement = palloc(sizeof(Statement));
	TupleDesc returned = returned_columns(load, tally);
	DirectMode mode = is_direct ? load->strategy.mode : DIRECT_WRITE;
	List *written = load->history
	                    ? list_concat_copy(binding->supplied,
	                                       list_make2_int(load->history->start, load->history->end))
	                    : binding->supplied;
	WriterPlan plan = {.relid = binding->relid,
	                   .rows = load->rows->desc,
	                   .from = written,
	                   .columns = desc_names(desc_select(binding->columns, written)),
	                   .returning = returned ? spool_create("winnow_returned", returned) : NULL,
	                   .completed_arg = statement,
	                   .checked_keys = load->checked_keys,
	                   .builds_indexes = mode == DIRECT_BUILD_INDEXES,
	                   .discarded = mode == DIRECT_DISCARD ? &tally->discarded : NULL};

	*statement = (Statement){.load = load, .tally = tally, .returned = plan.returning};
	if (tally->changes != NULL && (is_direct || tally->keys == NULL))
		plan.completed = is_direct ? tell_at_once : keep_for_later;
	if (is_heard_as_sent(load, tally))
	{
		statement->as_sent = written;
		statement->returned =
			spool_create("winnow_returned", desc_select(binding->columns, written));
		plan.returning = NULL;
	}
	statement->writer = writer_open(&plan);
	if (tally->changes != NULL &&
	    !(plan.completed != NULL && writer_takes_batches(statement->writer)))
		statement->sent =
			spool_create("winnow_sent", desc_of(ROW_NUMBER, INT8OID, "label", TEXTOID, NULL));
	return statement;
}

static void
return_as_sent(const Statement *statement, const Datum *values, const bool *nulls)
{
	TupleTableSlot *row = statement->returned->slot;
	ListCell *cell;

	foreach (cell, statement->as_sent)
	{
		row->tts_values[foreach_current_index(cell)] = values[lfirst_int(cell)];
		row->tts_isnull[foreach_current_index(cell)] = nulls[lfirst_int(cell)];
	}
	spool_put(statement->returned, row->tts_values, row->tts_isnull);
}

static void
note_insert(Statement *statement, const Datum *values, const bool *nulls)
{
	statement->row = DatumGetInt64(values[statement->load->rows->desc->natts - 1]);
	statement->label = change_label(values, nulls, statement->load->label_column);
	statement->tally->inserts++;
	if (statement->as_sent != NIL)
		return_as_sent(statement, values, nulls);
	if (statement->sent != NULL)
		spool_put(statement->sent,
		          (Datum[]){Int64GetDatum(statement->row), PointerGetDatum(statement->label)},
		          (bool[]){false, statement->label == NULL});
}

void
statement_put_new(Statement *statement, const Chunk *typed, int row)
{
	statement->nrows++;
	note_insert(statement, chunk_values(typed, row), chunk_nulls(typed, row));
	writer_put_row(statement->writer, typed, row);
}

void
statement_put(Statement *statement, const Datum *values, const bool *nulls)
{
	const Load *load = statement->load;

	statement->nrows++;
	if (!rowset_has(load->fates->changed, DatumGetInt64(values[load->rows->desc->natts - 1])))
	{
		note_insert(statement, values, nulls);
		writer_put(statement->writer, values, nulls);
		return;
	}
	if (statement->changed == NULL)
		statement->changed = spool_create("winnow_changed", load->rows->desc);
	statement->changes_null_key =
		statement->changes_null_key || key_has_null(load->binding->key, nulls);
	statement->tally->updates++;
	spool_put(statement->changed, values, nulls);
}

/* For each column of a row type, its position among the returned ones, or -1. */
static int *
find_returned(TupleDesc desc, TupleDesc returned)
{
	int *from = palloc(sizeof(int) * desc->natts);

	for (int i = 0; i < desc->natts; i++)
		from[i] =
			TupleDescAttr(desc, i)->attisdropped ? -1 : desc_find(returned, desc_name(desc, i));
	return from;
}

static RowImage
pick(const TupleTableSlot *row, const int *from, int count, Datum *values, bool *nulls)
{
	for (int i = 0; i < count; i++)
	{
		nulls[i] = from[i] < 0 || row->tts_isnull[from[i]];
		values[i] = nulls[i] ? 0 : row->tts_values[from[i]];
	}
	return (RowImage){values, nulls};
}

/*
 * Gives the tally what the INSERT returned. That has the rows in their order, but on Citus; so
 * unless a trigger kept one back, each is the row that was sent at the same turn.
 */
static void
take_returned(const Statement *statement)
{
	const Tally *tally = statement->tally;
	const Binding *binding = statement->load->binding;
	Spool *returned = statement->returned;
	bool is_paired = statement->sent != NULL && statement->sent->count == returned->count &&
	                 !citus_has_table(binding->relid);
	const int *keys = tally->keys ? find_returned(tally->keys->desc, returned->desc) : NULL;
	const int *columns = find_returned(binding->columns, returned->desc);
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];
	const TupleTableSlot *row;

	while ((row = spool_next(returned)) != NULL)
	{
		const TupleTableSlot *sent = is_paired ? spool_next(statement->sent) : NULL;

		if (keys != NULL)
		{
			pick(row, keys, tally->keys->desc->natts, values, nulls);
			spool_put(tally->keys, values, nulls);
		}
		if (tally->changes != NULL)
			changes_add_insert(
				tally->changes, sent ? DatumGetInt64(sent->tts_values[0]) : 0, binding->columns,
				pick(row, columns, binding->columns->natts, values, nulls),
				sent ? change_label(sent->tts_values, sent->tts_isnull, sent->tts_nvalid - 1)
					 : NULL);
	}
}

void
statement_end(Statement *statement)
{
	Tally *tally = statement->tally;
	int64 sent = statement->nrows - (statement->changed ? statement->changed->count : 0);
	int64 inserted = writer_close(statement->writer);
	int64 updated = 0;

	if (statement->returned != NULL)
		take_returned(statement);
	if (statement->changed != NULL && statement->load->history != NULL)
		updated =
			history_merge(statement->load->history, statement->changed, statement->changes_null_key,
		                  tally->keys, tally->changes, &tally->versions);
	else if (statement->changed != NULL)
		updated = update_rows(statement->load->binding, statement->changed,
		                      statement->changes_null_key, tally->keys, tally->changes);
	tally->inserted += inserted;
	tally->updated += updated;
	tally->missed += tally->changes ? sent - inserted : statement->nrows;
	spool_free(statement->changed);
	spool_free(statement->returned);
	spool_free(statement->sent);
	pfree(statement);
}
