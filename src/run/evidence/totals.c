/*
 * Control totals. A row's amount is the push view's field for it, taken when the row is read, when
 * a rule adds or removes it, and when it is pushed. What rules do to amounts is the difference.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/mapping.h"
#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "report/amount.h"
#include "run/evidence/evidence.h"
#include "value/guard.h"

/* Those up to FATE_MOVED are measured on stage rows, and the rest on pushed ones. */
typedef enum Fate
{
	FATE_READ,
	FATE_ADDED,
	FATE_DELETED,
	FATE_MOVED,
	FATE_REJECTED,
	FATE_UNCHANGED,
	FATE_LOADED,
	FATE_COUNT
} Fate;

static const char *const fate_names[] = {"read",     "added",     "deleted", "moved",
                                         "rejected", "unchanged", "loaded"};

/* A pushed row's amount, until its fate is known. A large one is followed by its numeric. */
typedef struct Pending
{
	int64 row;
	Amount amount;
} Pending;

/* One named amount of one input. */
typedef struct Total
{
	const char *name;
	int field;
	Reader reader;
	Sum sums[FATE_COUNT];
	Sum unfixed; /* of the rows that standing fixes changed, before and after */
	Sum fixed;
	MemoryContext memory;
	MemoryContext scratch;
	int64 rows_read;
	int64 rows_rejected;
	Spool *pending;
	StringInfoData buffer;
	Amount as_read[CHUNK_ROWS]; /* of the last chunk, so that the same value is not read twice */

	/* The target's column of its name, if a field fills it, in the rows that were streamed. */
	int stored_column;
	Reader stored_reader;
	Sum stored;
	int64 rows_stored;

	/* How to get it from a stage row: a column, else an expression, else not at all. */
	int column;
	ExprState *expression;
	ExprContext *context;
	TupleTableSlot *slot;
} Total;

/* Some stage rows whose amounts are being added to a sum. */
typedef struct Summing
{
	Total *total;
	Sum *sum;
	RowImage first;
	int width;
} Summing;

/* What observes a rule for a total. */
typedef struct RuleTotal
{
	Total *total;
	Fate removed;
} RuleTotal;

/* Adds the amount of a stage row. */
static void
sum_row(void *arg, int row)
{
	const Summing *summing = arg;
	Total *total = summing->total;
	const Datum *values = summing->first.values + (Size) row * summing->width;
	const bool *nulls = summing->first.nulls + (Size) row * summing->width;
	bool isnull = total->column >= 0 && nulls[total->column];
	Datum value = total->column >= 0 ? values[total->column] : 0;
	Amount amount;

	if (total->expression != NULL)
	{
		total->slot->tts_values = unconstify(Datum *, values);
		total->slot->tts_isnull = unconstify(bool *, nulls);
		value = ExecEvalExpr(total->expression, total->context, &isnull);
	}
	amount = amount_read(&total->reader, value, isnull);
	if (summing->sum == &total->sums[FATE_READ])
		total->as_read[row] = amount;
	sum_add(summing->sum, amount, total->memory);
}

/* A row that the rules have yet to clean may make the expression throw. It is unreadable. */
static bool
count_unreadable(void *arg, int row, const ErrorData *error)
{
	((Summing *) arg)->sum->unreadable++;
	return !error_is_about_server(error);
}

/* Adds the amounts of some stage rows to a sum. */
static void
sum_rows(Total *total, Sum *sum, RowImage first, int nrows)
{
	Summing summing = {total, sum, first, total->slot->tts_tupleDescriptor->natts};
	MemoryContext caller = MemoryContextSwitchTo(total->scratch);

	if (total->expression != NULL)
		guard_rows(&(Guarded){NULL, sum_row, count_unreadable, &summing}, nrows);
	for (int row = 0; row < nrows && total->column >= 0; row++)
		sum_row(&summing, row);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(total->scratch);
}

/* Sums a row that a rule added or removed. */
static void
see_change(const Change *change, void *arg)
{
	const RuleTotal *seen = arg;

	if (change->before.values == NULL)
		sum_rows(seen->total, &seen->total->sums[FATE_ADDED], change->after, 1);
	else if (change->after.values == NULL)
		sum_rows(seen->total, &seen->total->sums[seen->removed], change->before, 1);
}

/* Sums a row that a standing fix changed. */
static void
see_fix(const Change *change, void *arg)
{
	Total *total = arg;

	if (change->after.values == NULL)
		return;
	sum_rows(total, &total->unfixed, change->before, 1);
	sum_rows(total, &total->fixed, change->after, 1);
}

/* Finds how to get a total's field from a stage row, and returns the columns that this reads. */
static Bitmapset *
compile_total(Total *total, const Input *input)
{
	const char *field = desc_name(input->binding->fields, total->field);
	const Mapping *mapping = mappings_find(input->mappings, field);
	Oid view = relation_find(source_push_view(input->source), AccessShareLock);
	List *outputs = list_make1_int(get_attnum(view, field) - 1);
	const RowView *compiled = row_view_compile(input->bench, view, outputs);

	total->column = -1;
	if (compiled->barrier == NULL && compiled->outputs[0] != NULL)
		total->expression = compiled->outputs[0];
	else if (compiled->barrier == NULL)
		total->column = compiled->copies[0];
	else if (mapping == NULL || mapping->value_map == NULL)
		total->column = desc_find(input->bench->columns,
		                          mapping && mapping->expression ? mapping->expression : field);
	if (total->column >= 0 && TupleDescAttr(input->bench->columns, total->column)->atttypid !=
	                              TupleDescAttr(input->binding->fields, total->field)->atttypid)
		total->column = -1;
	return bms_add_member(total->expression ? view_columns_read(input->bench, view, outputs) : NULL,
	                      Max(total->column, 0));
}

/* Has a total observe a step that may add or remove rows. */
static void
observe(Observer **observer, const Input *input, const Bitmapset *columns, Total *total, Fate fate)
{
	RuleTotal *seen = palloc(sizeof(RuleTotal));

	*seen = (RuleTotal){total, fate};
	observer_add(observer, input->bench, columns, see_change, seen);
}

/* Finds the column that holds a total's amounts, if it holds them exactly. */
static void
prepare_stored(Total *total, const Binding *binding)
{
	int column = desc_find(binding->columns, total->name);

	total->stored_column = -1;
	if (column < 0 || binding->field_of[column] < 0)
		return;
	reader_init(&total->stored_reader, TupleDescAttr(binding->columns, column)->atttypid, NULL);
	if (total->stored_reader.family == FAMILY_INTEGER ||
	    total->stored_reader.family == FAMILY_NUMERIC)
		total->stored_column = column;
}

/* Starts a total. */
static Total *
total_create(Input *input, const char *name, int field)
{
	Total *total = palloc0(sizeof(Total));
	const Bitmapset *columns;
	ListCell *cell;

	total->name = name;
	total->field = field;
	total->memory = CurrentMemoryContext;
	total->scratch = AllocSetContextCreate(total->memory, "winnow total", ALLOCSET_DEFAULT_SIZES);
	total->pending = spool_create("winnow_pending", desc_of("amounts", BYTEAOID, NULL));
	total->slot = chunk_create(input->bench->columns)->slot;
	total->context = CreateStandaloneExprContext();
	total->context->ecxt_scantuple = total->slot;
	initStringInfo(&total->buffer);
	reader_init(&total->reader, TupleDescAttr(input->binding->fields, field)->atttypid,
	            binding_format(input->binding, field));
	prepare_stored(total, input->binding);
	columns = compile_total(total, input);
	observe(&input->evidence->corrections, input, columns, total, FATE_DELETED);
	observer_add(&input->evidence->corrections, input->bench, columns, see_fix, total);
	foreach (cell, input->plan->rules)
	{
		PlannedRule *planned = lfirst(cell);

		if (planned->rule->recon != RECON_INFORMATIONAL)
			observe(&planned->observer, input, columns, total,
			        planned->rule->type == RULE_MOVE ? FATE_MOVED : FATE_DELETED);
	}
	return total;
}

/* Starts an input's totals. A source that does not supply an amount has none of it. */
void
totals_begin(Input *input)
{
	const Target *target = input->unit->target;
	ListCell *cell;

	foreach (cell, target->totals)
	{
		const char *name = lfirst(cell);
		int field = binding_find_field(input->binding, name);

		if (field < 0 && desc_find(input->binding->columns, name) < 0)
			ereport(
				ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("the total \"%s\" is neither a column of %s nor a field of source \"%s\"",
			           name, target->relation, input->source->scope));
		if (field >= 0 && strings_find(target->totals, name) == foreach_current_index(cell))
			input->evidence->totals =
				lappend(input->evidence->totals, total_create(input, name, field));
	}
}

/* Sums a chunk as it was read. */
void
totals_read(const Input *input, const Chunk *chunk)
{
	ListCell *cell;

	foreach (cell, input->evidence->totals)
	{
		Total *total = lfirst(cell);

		sum_rows(total, &total->sums[FATE_READ], chunk_image(chunk, 0), chunk->nrows);
		total->rows_read += chunk->nrows;
	}
}

/* Sums, as read, a chunk that reprocessing takes up as it was pushed. */
void
totals_read_pushed(const Input *input, const Chunk *pushed)
{
	ListCell *cell;

	foreach (cell, input->evidence->totals)
	{
		Total *total = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(total->scratch);

		for (int row = 0; row < pushed->nrows; row++)
			sum_add(&total->sums[FATE_READ],
			        amount_read(&total->reader, chunk_values(pushed, row)[total->field],
			                    chunk_nulls(pushed, row)[total->field]),
			        total->memory);
		total->rows_read += pushed->nrows;
		MemoryContextSwitchTo(caller);
		MemoryContextReset(total->scratch);
	}
}

/* Sums a row that a rule added, and that a standing fix changed as it was pushed. */
void
totals_fixed(const Input *input, RowImage before, RowImage after)
{
	ListCell *cell;

	foreach (cell, input->evidence->totals)
	{
		Total *total = lfirst(cell);
		int field = total->field;

		sum_add(&total->unfixed,
		        amount_read(&total->reader, before.values[field], before.nulls[field]),
		        total->memory);
		sum_add(&total->fixed, amount_read(&total->reader, after.values[field], after.nulls[field]),
		        total->memory);
	}
}

/* Adds a pushed row's amount to the sum of its fate, which it returns. */
static Fate
settle(Total *total, const Fates *fates, Pending pending)
{
	Fate fate = FATE_LOADED;

	if (!fate_is_load(fates, pending.row))
		fate = rowset_has(fates->rejected, pending.row) ? FATE_REJECTED : FATE_UNCHANGED;
	total->rows_rejected += fate == FATE_REJECTED;
	sum_add(&total->sums[fate], pending.amount, total->memory);
	return fate;
}

/* A pushed row's amount. Its place among the rows as read, if they are given, is not before found.
 */
static Amount
pushed_amount(Total *total, const Chunk *pushed, int row, const Chunk *as_read, int *found)
{
	Datum value = chunk_values(pushed, row)[total->field];
	bool isnull = chunk_nulls(pushed, row)[total->field];

	if (as_read == NULL || total->column < 0 || isnull)
		return amount_read(&total->reader, value, isnull);
	*found = chunk_seek(as_read, *found, chunk_row_number(pushed, row));
	if (total->as_read[*found].kind == AMOUNT_SMALL &&
	    chunk_values(as_read, *found)[total->column] == value)
		return total->as_read[*found];
	return amount_read(&total->reader, value, false);
}

/* Appends an amount whose row's fate is open. */
static void
keep_pending(StringInfo buffer, Pending pending)
{
	const char *large = DatumGetPointer((Datum) pending.amount.units);

	appendBinaryStringInfoNT(buffer, (const char *) &pending, sizeof(pending));
	if (pending.amount.kind != AMOUNT_LARGE)
		return;
	appendBinaryStringInfoNT(buffer, large, (int) VARSIZE_ANY(large));
	appendStringInfoSpaces(buffer, (int) INTALIGN(buffer->len) - buffer->len);
}

/* Adds what a streamed row puts in the target. */
static void
sum_stored(Total *total, const Chunk *typed, int row)
{
	int column = total->stored_column;

	if (column < 0)
		return;
	total->rows_stored++;
	sum_add(&total->stored,
	        amount_read(&total->stored_reader, chunk_values(typed, row)[column],
	                    chunk_nulls(typed, row)[column]),
	        total->memory);
}

/* Sums a pushed chunk's amounts, but keeps those of the rows that wait, as one value of the spool.
 */
static void
total_pushed(Total *total, const Fates *fates, const Sifted *rows)
{
	StringInfo buffer = &total->buffer;
	MemoryContext caller = MemoryContextSwitchTo(total->scratch);

	buffer->len = VARHDRSZ;
	for (int row = 0, found = 0; row < rows->pushed->nrows; row++)
	{
		Pending pending = {chunk_row_number(rows->pushed, row),
		                   pushed_amount(total, rows->pushed, row, rows->as_read, &found)};

		if (rows->waits[row])
			keep_pending(buffer, pending);
		else if (settle(total, fates, pending) == FATE_LOADED)
			sum_stored(total, rows->typed, row);
	}
	SET_VARSIZE(buffer->data, buffer->len);
	if (buffer->len > VARHDRSZ)
		spool_put(total->pending, (Datum[]){PointerGetDatum(buffer->data)}, (bool[]){false});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(total->scratch);
}

/* Takes the amounts of a pushed chunk. */
void
totals_pushed(const Input *input, const Sifted *rows)
{
	ListCell *cell;

	foreach (cell, input->evidence->totals)
		total_pushed(lfirst(cell), &input->fates, rows);
}

/* Sums the amounts that one chunk has kept. */
static void
settle_chunk(Total *total, const Fates *fates, const bytea *amounts)
{
	for (const char *at = VARDATA(amounts); at < (const char *) amounts + VARSIZE(amounts);)
	{
		Pending pending;

		memcpy(&pending, at, sizeof(pending));
		at += sizeof(pending);
		if (pending.amount.kind == AMOUNT_LARGE)
		{
			pending.amount.units = (int64) PointerGetDatum(at);
			at += INTALIGN(VARSIZE_ANY(at));
		}
		settle(total, fates, pending);
	}
}

/* Ends a total. A record that could not be made a row has an amount that cannot be read. */
static void
total_end(Total *total, const Input *input)
{
	bool sees_stage = total->column >= 0 || total->expression != NULL;
	MemoryContext caller = MemoryContextSwitchTo(total->scratch);
	Datum fixed;
	Datum adjusted;

	for (spool_rewind(total->pending); spool_next(total->pending) != NULL;
	     MemoryContextReset(total->scratch))
		settle_chunk(total, &input->fates, DatumGetByteaP(total->pending->slot->tts_values[0]));
	MemoryContextSwitchTo(caller);
	spool_free(total->pending);
	total->sums[FATE_READ].unreadable += input->record.counts.read - total->rows_read;
	total->sums[FATE_REJECTED].unreadable += input->fates.rejected->count - total->rows_rejected;
	fixed = DirectFunctionCall2(numeric_sub, sum_value(&total->fixed), sum_value(&total->unfixed));
	totals_add_line(input, total->name, "fixed", sees_stage ? fixed : 0, 0);
	adjusted = DirectFunctionCall1(numeric_uminus, fixed);
	for (int fate = 0; fate < FATE_COUNT; fate++)
	{
		Datum amount = sum_value(&total->sums[fate]);

		adjusted =
			DirectFunctionCall2(fate <= FATE_ADDED ? numeric_sub : numeric_add, adjusted, amount);
		totals_add_line(input, total->name, fate_names[fate],
		                sees_stage || fate > FATE_MOVED ? amount : 0, total->sums[fate].unreadable);
	}
	totals_add_line(input, total->name, "adjusted", sees_stage ? adjusted : 0, 0);
}

/* Ends an input's totals. */
void
totals_end(const Input *input)
{
	ListCell *cell;

	foreach (cell, input->evidence->totals)
		total_end(lfirst(cell), input);
}

/* A total of the streamed rows; see the header. */
Datum
totals_streamed(const Input *input, const char *name)
{
	ListCell *cell;

	foreach (cell, input->evidence->totals)
	{
		const Total *total = lfirst(cell);

		if (strcmp(total->name, name) == 0 && total->rows_stored > 0 &&
		    total->rows_stored == input->record.counts.loaded && total->stored.unreadable == 0)
			return sum_value(&total->stored);
	}
	return 0;
}
