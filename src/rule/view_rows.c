/* Reading a rule's view once, so that every later step sees the same rows. */
#include "postgres.h"

#include "utils/datum.h"

#include "ledger/place.h"
#include "pg/clause.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "rule/assignment.h"
#include "rule/view_rows.h"

typedef struct Reading
{
	const Rule *rule;
	const RuleShape *shape;
	List *naming; /* the columns that name the rows, a place last; none for an insert */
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
			ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
			        errmsg("view %s gives the row with %s two different sets of new values",
			               reading->rule->view, describe_key(reading)),
			        errhint("A join in the view matches the row more than once."));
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
static void
read_view(Reading *reading)
{
	const Rule *rule = reading->rule;
	const RuleShape *shape = reading->shape;
	List *naming_from =
		reading->naming ? with_place(shape, shape->naming_from, shape->place_from) : NIL;
	List *from = list_concat_copy(naming_from, shape->written_from);
	Chunk *given = chunk_create(desc_select(shape->view_columns, from));
	Chunk *typed = chunk_create(desc_select(desc_append(shape->table_columns, ROW_NUMBER, TEXTOID),
	                                        list_concat_copy(reading->naming, shape->written)));
	Assignment *assignments = palloc(sizeof(Assignment) * typed->width);
	const char *order = strings_join(clause_columns(NULL, shape->view_columns, naming_from), ", ");
	RowStream *rows = query_stream(
		psprintf("SELECT %s FROM %s%s", identifiers_join(desc_names(given->desc)), rule->view,
	             rule->type == RULE_UPDATE ? psprintf(" ORDER BY %s", order) : ""),
		NULL);

	for (int i = 0; i < typed->width; i++)
		assignments[i] =
			assignment_of_rule(rule, TupleDescAttr(given->desc, i), TupleDescAttr(typed->desc, i));
	reading->rows = spool_create("winnow_named", typed->desc);
	reading->previous = chunk_create(typed->desc);
	while (rows->next(rows, given))
		take_rows(reading, assignments, given, typed);
	rows->close(rows);
	chunk_free(reading->previous);
	chunk_free(typed);
	chunk_free(given);
}

Spool *
view_rows_read(const Rule *rule, const RuleShape *shape)
{
	Reading reading = {.rule = rule, .shape = shape};

	if (rule->type != RULE_INSERT)
		reading.naming = with_place(shape, shape->naming, shape->table_columns->natts);
	read_view(&reading);
	return reading.rows;
}
