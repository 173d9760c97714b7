/* Checking a number's marks by its whole column, so that the order of the rows does not matter. */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "pg/relation.h"
#include "pipeline/marks.h"
#include "pipeline/pushed_rows.h"
#include "value/convert.h"
#include "value/marking.h"
#include "value/reader.h"

#define MARKS_CHECK "group_mark"

/* A column of numbers that is filled from text. */
typedef struct Watched
{
	const char *name;
	int field;
	Reader reader;
	int64 points;
	int64 commas;
	int64 unsure;
	bool was_doubted;
} Watched;

typedef struct Survey
{
	const Input *input;
	List *columns;
} Survey;

/*
 * The columns whose marks the source does not name. Whole ones reject 2.500 when they convert it.
 */
static List *
watched_columns(const Binding *binding)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, binding->supplied)
	{
		Form_pg_attribute attr = TupleDescAttr(binding->columns, lfirst_int(cell));
		Watched column = {.name = NameStr(attr->attname),
		                  .field = binding->field_of[lfirst_int(cell)]};
		int32 typmod = attr->atttypmod;
		Oid type = getBaseTypeAndTypmod(attr->atttypid, &typmod);

		reader_init(&column.reader, TupleDescAttr(binding->fields, column.field)->atttypid,
		            binding_format(binding, column.field));
		if (column.reader.family == FAMILY_STRING && !column.reader.format->has_marks &&
		    family_is_number(type_family(type)) && !type_is_whole(type, typmod))
			columns = lappend(columns, memcpy(palloc(sizeof(Watched)), &column, sizeof(Watched)));
	}
	return columns;
}

/* A column's text in a pushed row. */
static Span
text_at(Watched *column, const Chunk *pushed, int row)
{
	if (chunk_nulls(pushed, row)[column->field])
		return span_of("");
	return reader_text(&column->reader, chunk_values(pushed, row)[column->field]);
}

static void
count_markings(const Chunk *pushed, void *arg)
{
	ListCell *cell;

	foreach (cell, ((const Survey *) arg)->columns)
		for (int row = 0; row < pushed->nrows; row++)
		{
			Watched *column = lfirst(cell);
			Span text = text_at(column, pushed, row);
			Marking marking = marking_of(text);

			column->points += marking == MARKING_POINT;
			column->unsure += marking == MARKING_UNSURE;
			column->commas += marking == MARKING_COMMA;
		}
}

/* Rejects the numbers of some rows that could be read both ways. */
static void
reject_unsure(const Chunk *pushed, void *arg)
{
	const Survey *survey = arg;
	FindingSink *sink = survey->input->state.fates.sink;
	ListCell *cell;

	for (int row = 0; row < pushed->nrows; row++)
		foreach (cell, survey->columns)
		{
			Watched *column = lfirst(cell);
			Span text = text_at(column, pushed, row);

			if (marking_of(text) == MARKING_UNSURE)
				sink->add(
					sink,
					&(Finding){
						chunk_row_number(pushed, row), SEVERITY_ERROR, MARKS_CHECK, column->name,
						"type", NULL, pnstrdup(text.data, text.length),
						psprintf(
							"%s: %s has a point that may group thousands, to judge by "
							"its column; set group_mark \".\" on the source or, if it is a decimal point, decimal_mark \".\"",
							column->name, span_quote(text))});
		}
}

/* Is a reject of the source still open for that reason? Fixing its neighbours settles nothing. */
static bool
was_doubted(const Input *input, const Watched *column)
{
	return store_run(
			   "SELECT FROM winnow._reject, unnest(findings) AS f WHERE (target, source, owner) = ($1, $2, $3) "
			   "AND state IN ('open', 'fixed') AND (f.check, f.path) = ('" MARKS_CHECK
			   "', $4) LIMIT 1",
			   ARGS(arg_text(input->record.target), arg_text(input->record.source),
	                arg_role(input->context->run.record->owner), arg_text(column->name)))
	           ->nrows > 0;
}

/* The columns in which the marks have to be counted. That takes another look at every row. */
static List *
suspect_columns(const Input *input)
{
	bool has_history = input->result.rejects->carried->count > 0;
	bool suspects_all = input->result.rejects->saw_other_marks || input->reader->doubts_points;
	List *suspects = NIL;
	ListCell *cell;

	foreach (cell, suspects_all || has_history ? watched_columns(input->binding) : NIL)
	{
		Watched *column = lfirst(cell);

		column->was_doubted = has_history && was_doubted(input, column);
		if (suspects_all || column->was_doubted)
			suspects = lappend(suspects, column);
	}
	return suspects;
}

/* A file's semicolons count only where none of a column's numbers has a sure decimal point. */
void
marks_check(Input *input)
{
	Survey all = {input, suspect_columns(input)};
	Survey doubted = {input, NIL};
	ListCell *cell;

	if (all.columns != NIL)
		rendering_walk_pushed(input, NULL, count_markings, &all);
	foreach (cell, all.columns)
	{
		Watched *column = lfirst(cell);

		if (column->unsure > 0 && (column->commas > column->points || column->was_doubted ||
		                           (input->reader->doubts_points && column->points == 0)))
			doubted.columns = lappend(doubted.columns, column);
	}
	if (doubted.columns == NIL)
		return;
	if (input->push->checks->is_direct || input->on_shards)
		context_give_up_direct(input->context);
	rendering_walk_pushed(input, NULL, reject_unsure, &doubted);
}
