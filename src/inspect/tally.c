/* Counting failures for check_table. */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "check/document.h"
#include "inspect/tally.h"

/* A predicate, and the number of its count. */
typedef struct Counted
{
	const Predicate *predicate;
	int number;
} Counted;

typedef struct TallyColumn
{
	int position;
	Reader reader;
	List *checks;   /* of Counted, but for required */
	List *required; /* the numbers of counts */
	DocumentNode *document;
	List *within; /* the numbers of the counts of the document's checks */
} TallyColumn;

struct Tally
{
	List *columns; /* those that have checks */
	int width;
	Cells cells;
	int ncounts;
	int64 *counts;
	int64 documents;  /* checked so far */
	int64 *last_seen; /* for each count, the last document that it counted */
};

/* Adds a check to its column. */
static void
add_check(TallyColumn *column, const CheckDef *check, const char *inner, int number)
{
	Reader *reader = &column->reader;

	if (inner == NULL && check->kind == CHECK_REQUIRED)
		column->required = lappend_int(column->required, number);
	else if (inner == NULL && reader->family != FAMILY_JSON)
	{
		Counted *counted = palloc(sizeof(Counted));

		*counted = (Counted){predicate_compile(check, reader->type, reader->format), number};
		column->checks = lappend(column->checks, counted);
	}
	else
	{
		document_require_json(check, reader->type);
		column->document = document_add(column->document, check, inner ? inner : "$", number);
		column->within = lappend_int(column->within, number);
	}
}

/* Compiles checks; see the header. */
Tally *
tally_create(const List *checks, const List *names, const Oid *types)
{
	Tally *tally = palloc0(sizeof(Tally));
	TallyColumn **columns = palloc0(sizeof(TallyColumn *) * list_length(names));
	ListCell *cell;

	tally->width = list_length(names);
	tally->ncounts = list_length(checks);
	tally->last_seen = palloc0(sizeof(int64) * tally->ncounts);
	foreach (cell, checks)
	{
		const CheckDef *check = lfirst(cell);
		ColumnPath path = check->path ? check_column_path(check, names) : (ColumnPath){"", NULL};
		int position = check_find_column(check, path.column, names);

		if (columns[position] == NULL)
		{
			columns[position] = palloc0(sizeof(TallyColumn));
			columns[position]->position = position;
			reader_init(&columns[position]->reader, types[position], value_format(NULL));
			tally->columns = lappend(tally->columns, columns[position]);
		}
		add_check(columns[position], check, path.inner, foreach_current_index(cell));
	}
	return tally;
}

/* Adds to each of some counts. */
static inline void
count_each(const Tally *tally, const List *numbers, int rows)
{
	ListCell *cell;

	foreach (cell, numbers)
		tally->counts[lfirst_int(cell)] += rows;
}

/* Counts a document once for a check, however many of its elements fail it. */
static void
count_fault(const Fault *fault, void *arg)
{
	Tally *tally = arg;
	int number = fault->check->number;

	tally->counts[number] += tally->last_seen[number] != tally->documents;
	tally->last_seen[number] = tally->documents;
}

/* Checks a document. A text that is not JSON fails every check within it. */
static void
count_document(Tally *tally, TallyColumn *column, NullableDatum value)
{
	Jsonb *document = NULL;

	if (!value.isnull && column->reader.type == JSONBOID)
		document = DatumGetJsonbP(value.value);
	else if (!value.isnull)
	{
		Span text = reader_text(&column->reader, value.value);

		if (!json_is_valid(text))
		{
			count_each(tally, column->within, 1);
			return;
		}
		document = json_parse(text);
	}
	tally->documents++;
	document_validate(column->document, document, count_fault, tally);
}

/* Checks one column of some rows. */
static void
count_column(Tally *tally, TallyColumn *column, const Datum *values, const bool *nulls, int nrows)
{
	uint8 failed[CHUNK_ROWS];
	ListCell *cell;

	for (int row = 0; column->document != NULL && row < nrows; row++)
		count_document(tally, column,
		               (NullableDatum){values[row * tally->width], nulls[row * tally->width]});
	cells_gather(&tally->cells, &column->reader, values, nulls, tally->width, nrows);
	count_each(tally, column->required, nrows - tally->cells.count);
	foreach (cell, column->checks)
	{
		const Counted *counted = lfirst(cell);

		tally->counts[counted->number] +=
			predicate_filter(counted->predicate, &tally->cells, failed);
	}
}

/* Checks a chunk; see the header. */
void
tally_chunk(Tally *tally, Chunk *rows, int64 *counts)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->memory);
	ListCell *cell;

	tally->counts = counts;
	foreach (cell, tally->columns)
	{
		TallyColumn *column = lfirst(cell);

		count_column(tally, column, rows->values + column->position, rows->nulls + column->position,
		             rows->nrows);
	}
	MemoryContextSwitchTo(caller);
	chunk_reset(rows);
}
