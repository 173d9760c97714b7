/* Reading a rule's view once, so that every later step sees the same rows. */
#include "postgres.h"

#include "utils/datum.h"

#include "ledger/place.h"
#include "pg/citus.h"
#include "pg/clause.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "rule/row_rule.h"
#include "rule/view_rows.h"

typedef struct Reading
{
	const Rule *rule;
	const RuleShape *shape;
	List *naming;         /* the columns that name the rows, a place last; none for an insert */
	Spool *keys;          /* if set, only the rows that have one of these are read */
	const char *numbered; /* if set, is read for the view, and its _row comes last */
	Spool *rows;
	Chunk *previous; /* the last row that an update's view gave */
} Reading;

/* Are some columns of two rows the same? */
static bool
columns_match(const Chunk *a, int a_row, const Chunk *b, int first, int end)
{
	for (int i = first; i < end; i++)
	{
		Form_pg_attribute attr = TupleDescAttr(b->desc, i);
		bool isnull = chunk_nulls(a, a_row)[i];

		if (isnull != chunk_nulls(b, 0)[i] ||
		    (!isnull && !datum_image_eq(chunk_values(a, a_row)[i], chunk_values(b, 0)[i],
		                                attr->attbyval, attr->attlen)))
			return false;
	}
	return true;
}

/* A row's key, for a message. */
static char *
describe_key(const Reading *reading)
{
	const Chunk *row = reading->previous;
	StringInfo key = makeStringInfo();

	for (int i = 0; i < list_length(reading->naming); i++)
	{
		append_separator(key, ", ");
		appendStringInfo(
			key, "%s = %s", desc_name(row->desc, i),
			chunk_nulls(row, 0)[i]
				? "NULL"
				: datum_to_text(chunk_values(row, 0)[i], TupleDescAttr(row->desc, i)->atttypid));
	}
	return key->data;
}

/* Is this a row of an update that adds nothing: one with no name, or the last one again? */
static bool
is_redundant(Reading *reading, const Chunk *chunk, int row)
{
	Chunk *previous = reading->previous;
	int nkeys = list_length(reading->naming);

	/* A key with a null may mean several of the target's rows; require_one_row looks at those. */
	if (memchr(chunk_nulls(chunk, row), true, nkeys) != NULL && reading->shape->place_from < 0)
		return reading->rule->source != NULL;
	if (previous->nrows > 0 && columns_match(chunk, row, previous, 0, nkeys))
	{
		if (!columns_match(chunk, row, previous, nkeys, previous->width))
			rule_refuse_two_results(reading->rule, describe_key(reading));
		return true;
	}
	chunk_reset(previous);
	chunk_add_copy(previous, chunk_slot(chunk, row));
	return false;
}

/* Converts a chunk of the view's rows to the table's types, and spools them. */
static void
take_rows(Reading *reading, const Assignment *assignments, const Chunk *given, Chunk *typed)
{
	const Rule *rule = reading->rule;
	MemoryContext caller = MemoryContextSwitchTo(typed->memory);

	chunk_reset(typed);
	for (int row = 0; row < given->nrows; row++)
	{
		Datum *values = chunk_values(typed, row);
		bool *nulls = chunk_nulls(typed, row);

		chunk_copy_row(typed, row, given, row);
		for (int i = 0; i < typed->width; i++)
		{
			assignment_convert(&assignments[i], &values[i], &nulls[i]);
			if (i == 0 && rule->source != NULL && reading->naming != NIL)
				current_place.row = nulls[0] ? 0 : DatumGetInt64(values[0]);
		}
		if (rule->type != RULE_UPDATE || !is_redundant(reading, typed, row))
			spool_put(reading->rows, values, nulls);
	}
	current_place.row = 0;
	MemoryContextSwitchTo(caller);
}

/* Some columns, and after them another if the view gives places. */
static List *
with_place(const RuleShape *shape, const List *columns, int place)
{
	return shape->place_from < 0 ? list_copy(columns) : lappend_int(list_copy(columns), place);
}

/* An update's rows are sorted by their names, so that two rows with one name are neighbours. */
static char *
view_select(const Reading *reading, const List *columns, const List *naming_from)
{
	const RuleShape *shape = reading->shape;
	StringInfo sql = makeStringInfo();

	appendStringInfo(sql, "SELECT %s",
	                 strings_join(clause_columns("v", shape->view_columns, columns), ", "));
	if (reading->numbered != NULL)
		appendStringInfo(sql, ", v._row FROM %s", reading->numbered);
	else
		appendStringInfo(sql, " FROM %s AS v", reading->rule->view);
	if (reading->keys != NULL)
		appendStringInfo(sql, " JOIN %s AS k ON %s", reading->keys->name,
		                 clause_equal(clause_columns("v", shape->view_columns, shape->naming_from),
		                              clause_columns("k", shape->table_columns, shape->naming),
		                              shape->table_columns, shape->naming));
	if (reading->rule->type == RULE_UPDATE)
		appendStringInfo(sql, " ORDER BY %s",
		                 strings_join(clause_columns("v", shape->view_columns, naming_from), ", "));
	return sql->data;
}

/* An insert's rows are numbered as they come, and Citus plans a query as it was written. */
static RowStream *
stream_view(const Rule *rule, const char *query)
{
	if (rule->type == RULE_INSERT || citus_is_present())
		return query_stream(query, NULL);
	return query_stream_reshaped(query);
}

static Chunk *
chunk_for(const Reading *reading, TupleDesc columns)
{
	return chunk_create(reading->numbered ? desc_append(columns, ROW_NUMBER, INT8OID) : columns);
}

static void
read_view(Reading *reading)
{
	const Rule *rule = reading->rule;
	const RuleShape *shape = reading->shape;
	List *naming_from =
		reading->naming ? with_place(shape, shape->naming_from, shape->place_from) : NIL;
	List *from = list_concat_copy(naming_from, shape->written_from);
	Chunk *given = chunk_for(reading, desc_select(shape->view_columns, from));
	Chunk *typed =
		chunk_for(reading, desc_select(desc_append(shape->table_columns, ROW_NUMBER, TEXTOID),
	                                   list_concat_copy(reading->naming, shape->written)));
	Assignment *assignments = palloc(sizeof(Assignment) * typed->width);
	const char *query = view_select(reading, from, naming_from);
	Spool *chosen =
		reading->keys ? sql_spool("winnow_chosen", query, list_make1(reading->keys)) : NULL;
	RowStream *rows = chosen ? spool_stream(chosen) : stream_view(rule, query);

	for (int i = 0; i < typed->width; i++)
		assignments[i] =
			assignment_of_rule(rule, TupleDescAttr(given->desc, i), TupleDescAttr(typed->desc, i));
	reading->rows = spool_create("winnow_named", typed->desc);
	reading->previous = chunk_create(typed->desc);
	while (rows->next(rows, given))
		take_rows(reading, assignments, given, typed);
	rows->close(rows);
	spool_free(chosen);
	chunk_free(reading->previous);
	chunk_free(typed);
	chunk_free(given);
}

bool
view_rows_can_be_chosen(const Rule *rule, const RuleShape *shape)
{
	ListCell *column;
	ListCell *from;

	/* Citus cannot join every view with a spool. */
	if (rule->type == RULE_INSERT || !equal(shape->naming, rule_target_key(rule->target)) ||
	    citus_is_present())
		return false;
	forboth (column, shape->naming, from, shape->naming_from)
	{
		Form_pg_attribute own = TupleDescAttr(shape->table_columns, lfirst_int(column));
		Form_pg_attribute given = TupleDescAttr(shape->view_columns, lfirst_int(from));

		if (own->atttypid != given->atttypid || own->attcollation != given->attcollation)
			return false;
	}
	return true;
}

Spool *
view_rows_read(const Rule *rule, const RuleShape *shape)
{
	return view_rows_read_chosen(rule, shape, NULL);
}

Spool *
view_rows_read_chosen(const Rule *rule, const RuleShape *shape, Spool *keys)
{
	Reading reading = {.rule = rule, .shape = shape, .keys = keys};

	if (rule->type != RULE_INSERT)
		reading.naming = with_place(shape, shape->naming, shape->table_columns->natts);
	read_view(&reading);
	return reading.rows;
}

Spool *
view_rows_read_numbered(const Rule *rule, const RuleShape *shape, const char *numbered)
{
	Reading reading = {.rule = rule, .shape = shape, .numbered = numbered};

	read_view(&reading);
	return reading.rows;
}
