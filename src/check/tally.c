/*
 * Counting failures for check_table, and the aggregate that does so over any relation that the
 * executor can read. Its state is a count for each check.
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/builtins.h"

#include "check/document.h"
#include "check/tally.h"
#include "pg/args.h"
#include "pg/text.h"

/* The state, the list, the indexes of the checks in it, and the columns' names come before the
 * values. */
#define FIRST_VALUE 4

/* A criterion, and the number of its count. */
typedef struct Counted
{
	const Criterion *criterion;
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
	int64 documents;  /* judged so far */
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

		*counted = (Counted){criterion_compile(check, reader->type, reader->format), number};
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

/* How many columns the checks reach. */
int
tally_columns_needed(const Tally *tally)
{
	int needed = 0;
	ListCell *cell;

	foreach (cell, tally->columns)
		needed = Max(needed, ((const TallyColumn *) lfirst(cell))->position + 1);
	return needed;
}

/* Compiles the checks that a call names. */
static Tally *
tally_for_call(FunctionCallInfo fcinfo)
{
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	List *names = call_list(fcinfo, 3);
	Oid types[FUNC_MAX_ARGS];
	List *checks = NIL;
	Jsonb *list;
	Tally *tally;
	ListCell *cell;

	call_require(fcinfo, 1);
	list = PG_GETARG_JSONB_P_COPY(1);
	if (!AggCheckCallContext(fcinfo, NULL) || list_length(names) != PG_NARGS() - FIRST_VALUE)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		        errmsg("only winnow.check_table calls this"));
	for (int i = 0; i < list_length(names); i++)
		types[i] = get_fn_expr_argtype(fcinfo->flinfo, FIRST_VALUE + i);
	foreach (cell, call_list(fcinfo, 2))
		checks = lappend(checks, check_from_json(list, pg_strtoint32(lfirst(cell))));
	tally = tally_create(checks, names, types);
	MemoryContextSwitchTo(caller);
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

/* Judges a document. A text that is not JSON fails every check within it. */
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
	document_judge(column->document, document, count_fault, tally);
}

/* Judges one column of some rows. */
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

		tally->counts[counted->number] += criterion_sift(counted->criterion, &tally->cells, failed);
	}
}

/* Judges some rows; see the header. */
void
tally_rows(Tally *tally, const Datum *values, const bool *nulls, int nrows, int64 *counts)
{
	ListCell *cell;

	tally->counts = counts;
	foreach (cell, tally->columns)
	{
		TallyColumn *column = lfirst(cell);

		count_column(tally, column, values + column->position, nulls + column->position, nrows);
	}
}

/* The state before the first row. */
static ArrayType *
zero_counts(int count)
{
	Datum *zeros = palloc(sizeof(Datum) * count);

	for (int i = 0; i < count; i++)
		zeros[i] = Int64GetDatum(0);
	return construct_array(zeros, count, INT8OID, sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
}

/* The counts in a state, which must have so many. */
static inline int64 *
counts_of(ArrayType *state, int count)
{
	if (unlikely(VARSIZE(state) != ARR_OVERHEAD_NONULLS(1) + sizeof(int64) * count ||
	             ARR_HASNULL(state) || ARR_NDIM(state) != 1))
		elog(ERROR, "expected an array of %d counts", count);
	return (int64 *) ARR_DATA_PTR(state);
}

/* The transition function. It changes the state in place, as an aggregate may. */
SQL_FUNCTION(winnow_tally_row)
{
	Tally *tally = fcinfo->flinfo->fn_extra;
	ArrayType *state;
	Datum values[FUNC_MAX_ARGS];
	bool nulls[FUNC_MAX_ARGS];

	if (unlikely(tally == NULL))
		tally = fcinfo->flinfo->fn_extra = tally_for_call(fcinfo);
	state = PG_ARGISNULL(0) ? zero_counts(tally->ncounts) : PG_GETARG_ARRAYTYPE_P(0);
	for (int i = 0; i < tally->width; i++)
	{
		values[i] = PG_GETARG_DATUM(FIRST_VALUE + i);
		nulls[i] = PG_ARGISNULL(FIRST_VALUE + i);
	}
	tally_rows(tally, values, nulls, 1, counts_of(state, tally->ncounts));
	PG_RETURN_ARRAYTYPE_P(state);
}

/* Adds the counts of two workers. */
SQL_FUNCTION(winnow_tally_combine)
{
	ArrayType *sum = PG_GETARG_ARRAYTYPE_P_COPY(0);
	int count = ArrayGetNItems(ARR_NDIM(sum), ARR_DIMS(sum));
	int64 *counts = counts_of(sum, count);
	const int64 *more = counts_of(PG_GETARG_ARRAYTYPE_P(1), count);

	for (int i = 0; i < count; i++)
		counts[i] += more[i];
	PG_RETURN_ARRAYTYPE_P(sum);
}
