/* Some rows written to the target together. */
#include "postgres.h"

#include "load/statement.h"
#include "pg/clause.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pg/foreign.h"

/* Starts a tally. */
Tally
tally_begin(const Load *load)
{
	return (Tally){.keys = load->loaded ? spool_create("winnow_keys", load->loaded->desc) : NULL};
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
		while (tally->keys != NULL && spool_next(tally->keys) != NULL)
			spool_put(sum->keys, tally->keys->slot->tts_values, tally->keys->slot->tts_isnull);
	}
	spool_free(tally->keys);
}

/* Starts a statement. */
Statement
statement_begin(const Load *load, Tally *tally)
{
	const Binding *binding = load->binding;
	WriterPlan plan = {.relid = binding->relid,
	                   .rows = load->rows->desc,
	                   .from = binding->supplied,
	                   .columns = desc_names(desc_select(binding->columns, binding->supplied)),
	                   .returning = tally->keys};

	return (Statement){load, tally, writer_open(&plan), NULL, 0};
}

/* Adds a typed row. */
void
statement_put(Statement *statement, const Datum *values, const bool *nulls)
{
	const Load *load = statement->load;

	statement->nrows++;
	if (!rowset_has(load->fates->changed, DatumGetInt64(values[load->rows->desc->natts - 1])))
	{
		statement->tally->inserts++;
		writer_put(statement->writer, values, nulls);
		return;
	}
	if (statement->changed == NULL)
		statement->changed = spool_create("winnow_changed", load->rows->desc);
	statement->tally->updates++;
	spool_put(statement->changed, values, nulls);
}

/* The UPDATE of the changed rows. An identity that cannot be set has to match already. */
static char *
update_statement(const Load *load, const Spool *keys)
{
	const Binding *binding = load->binding;
	TupleDesc typed = load->rows->desc;
	List *matched = list_copy(binding->key);
	List *set = NIL;
	ListCell *cell;

	foreach (cell, list_difference_int(binding->supplied, binding->key))
	{
		if (TupleDescAttr(binding->columns, lfirst_int(cell))->attidentity ==
		    ATTRIBUTE_IDENTITY_ALWAYS)
			matched = lappend_int(matched, lfirst_int(cell));
		else
			set = lappend_int(set, lfirst_int(cell));
	}
	if (set == NIL)
		set = binding->key;
	return psprintf(
		"UPDATE %s AS t SET %s FROM winnow_changed AS r WHERE %s%s%s",
		binding->source->target->relation,
		clause_assign(clause_columns(NULL, binding->columns, set), clause_columns("r", typed, set)),
		clause_equal(clause_columns("t", binding->columns, matched),
	                 clause_columns("r", typed, matched), binding->columns, matched),
		keys ? " RETURNING " : "",
		keys ? strings_join(clause_columns("t", keys->desc, desc_all(keys->desc)), ", ") : "");
}

/* Writes the rows. */
void
statement_end(Statement *statement)
{
	Tally *tally = statement->tally;

	tally->inserted += writer_close(statement->writer);
	if (statement->changed == NULL)
		return;
	foreign_require_addresses(statement->load->binding->relid);
	tally->updated += sql_into(tally->keys, update_statement(statement->load, tally->keys),
	                           list_make1(statement->changed));
	spool_free(statement->changed);
}
