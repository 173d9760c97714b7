/*
 * Control totals. A row's amount is the push view's field for it, taken when the row is read, when
 * a rule adds or removes it, and when it is pushed. What rules do to amounts is the difference.
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/compat.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "report/evidence/evidence.h"
#include "report/evidence/stage_field.h"
#include "report/evidence/total_sums.h"
#include "value/guard.h"

/* A pushed row's amount, until its fate is known. A large one is followed by its numeric. */
typedef struct Pending
{
	int64 row;
	Sums *sums;
	Amount amount;
} Pending;

/* One named amount of one input. */
typedef struct Total
{
	const char *name;
	int field;
	Reader reader;
	int group_field; /* or -1 */
	TotalSums *sums;
	MemoryContext memory;
	MemoryContext scratch;
	int64 rows_read;
	int64 rows_rejected;
	Spool *pending;
	StringInfoData buffer;
	Amount as_read[CHUNK_ROWS]; /* of the last chunk, so that the same value is not read twice */

	/* The target's column of its name, if a field fills it, in the rows that went direct. */
	int stored_column;
	Reader stored_reader;
	Sum stored;
	int64 rows_stored;

	/* How to get those two fields from a stage row. */
	StageField amount;
	StageField group;
	int width;
} Total;

/* Some stage rows whose amounts are being added to a sum. */
typedef struct Summing
{
	Total *total;
	Fate fate;
	RowImage first;
	Sums *sums; /* of the row that is being summed, once that is known */
} Summing;

/* What observes a rule for a total. */
typedef struct RuleTotal
{
	Total *total;
	Fate removed;
} RuleTotal;

static Sums *
sums_of_pushed(const Total *total, RowImage row)
{
	int field = total->group_field;

	return total_sums_find(total->sums, field < 0 ? 0 : row.values[field],
	                       field < 0 || row.nulls[field]);
}

static bool
sees_stage(const Total *total)
{
	return stage_field_is_known(&total->amount) &&
	       (total->group_field < 0 || stage_field_is_known(&total->group));
}

/* Adds the amount of a stage row. */
static void
sum_row(void *arg, int row)
{
	Summing *summing = arg;
	Total *total = summing->total;
	RowImage image = {summing->first.values + (Size) row * total->width,
	                  summing->first.nulls + (Size) row * total->width};
	bool isnull;
	Datum value;
	Amount amount;

	summing->sums = NULL;
	value = stage_field_value(&total->group, image, &isnull);
	summing->sums = total_sums_find(total->sums, value, isnull);
	value = stage_field_value(&total->amount, image, &isnull);
	amount = amount_read(&total->reader, value, isnull);
	if (summing->fate == FATE_READ)
		total->as_read[row] = amount;
	sum_add(&summing->sums->of[summing->fate], amount, total->memory);
}

/* Counts amounts that cannot be read, under their group or else the blank one. */
static void
add_unreadable(const Total *total, Sums *sums, Fate fate, int64 count)
{
	if (count > 0)
		(sums ? sums : total_sums_find(total->sums, 0, true))->of[fate].unreadable += count;
}

/* A row that the rules have yet to clean may make an expression throw. It is unreadable. */
static bool
count_unreadable(void *arg, int row, const ErrorData *error)
{
	const Summing *summing = arg;

	if (error_is_about_server(error))
		return false;
	if (summing->fate == FATE_READ)
		summing->total->as_read[row].kind = AMOUNT_UNREADABLE;
	add_unreadable(summing->total, summing->sums, summing->fate, 1);
	return true;
}

/* Adds the amounts of some stage rows to the sums of a fate. */
static void
sum_rows(Total *total, Fate fate, RowImage first, int nrows)
{
	Summing summing = {total, fate, first, NULL};
	MemoryContext caller;

	if (!sees_stage(total))
		return;
	caller = MemoryContextSwitchTo(total->scratch);
	if (total->amount.expression != NULL || total->group.expression != NULL)
		guard_rows(&(Guarded){NULL, sum_row, count_unreadable, &summing}, nrows);
	else
		for (int row = 0; row < nrows; row++)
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
		sum_rows(seen->total, FATE_ADDED, change->after, 1);
	else if (change->after.values == NULL)
		sum_rows(seen->total, seen->removed, change->before, 1);
}

/* Sums a row that a standing fix changed. */
static void
see_fix(const Change *change, void *arg)
{
	Total *total = arg;

	if (change->after.values == NULL)
		return;
	sum_rows(total, BEFORE_FIX, change->before, 1);
	sum_rows(total, AFTER_FIX, change->after, 1);
}

/* Has a total observe a step that may add or remove rows. */
static void
observe(Observer **observer, const Input *input, const Bitmapset *columns, Total *total, Fate fate)
{
	RuleTotal *seen = palloc(sizeof(RuleTotal));

	*seen = (RuleTotal){total, fate};
	observer_add(observer, input->stage, columns, see_change, seen);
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
total_create(Input *input, const char *name, int field, int group_field)
{
	TupleDesc fields = input->binding->fields;
	Total *total = palloc0(sizeof(Total));
	const Bitmapset *columns;
	ListCell *cell;

	total->name = name;
	total->field = field;
	total->memory = CurrentMemoryContext;
	total->scratch = AllocSetContextCreate(total->memory, "winnow total", ALLOCSET_DEFAULT_SIZES);
	total->pending = spool_create("winnow_pending", desc_of("amounts", BYTEAOID, NULL));
	total->group_field = group_field;
	total->sums = total_sums_create(
		name, group_field < 0 ? InvalidOid : TupleDescAttr(fields, group_field)->atttypid);
	total->amount = stage_field_compile(input, field);
	total->group =
		group_field < 0 ? (StageField){.column = -1} : stage_field_compile(input, group_field);
	total->width = input->stage->columns->natts;
	initStringInfo(&total->buffer);
	reader_init(&total->reader, TupleDescAttr(fields, field)->atttypid,
	            binding_format(input->binding, field));
	prepare_stored(total, input->binding);
	columns = bms_union(total->amount.columns_read, total->group.columns_read);
	observe(&input->result.evidence->corrections, input, columns, total, FATE_DELETED);
	observer_add(&input->result.evidence->corrections, input->stage, columns, see_fix, total);
	foreach (cell, input->plan->rules)
	{
		PlannedRule *planned = lfirst(cell);

		if (planned->rule->recon != RECON_INFORMATIONAL)
			observe(&planned->observer, input, columns, total,
			        planned->rule->type == RULE_MOVE ? FATE_MOVED : FATE_DELETED);
	}
	return total;
}

/* The field that a total names; -1 for a column of the target that the source does not supply. */
static int
require_field(const Input *input, const char *name)
{
	int field = binding_find_field(input->binding, name);

	if (field < 0 && desc_find(input->binding->columns, name) < 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("the total \"%s\" is neither a column of %s nor a field of source \"%s\"",
		               name, input->source->target->relation, input->source->scope));
	return field;
}

/* Starts the total "amount" or "amount by column", unless the source does not supply those. */
static void
begin_total(Input *input, const char *name)
{
	bool is_one_name = desc_find(input->binding->columns, name) >= 0 ||
	                   binding_find_field(input->binding, name) >= 0;
	const char *by = is_one_name ? NULL : strstr(name, " by ");
	int field = require_field(input, by ? pnstrdup(name, by - name) : name);
	int group_field = by ? require_field(input, by + strlen(" by ")) : -1;

	if (field >= 0 && (by == NULL || group_field >= 0))
		input->result.evidence->totals =
			lappend(input->result.evidence->totals, total_create(input, name, field, group_field));
}

void
totals_begin(Input *input)
{
	const List *names = input->source->target->totals;
	ListCell *cell;

	foreach (cell, names)
		if (strings_find(names, lfirst(cell)) == foreach_current_index(cell))
			begin_total(input, lfirst(cell));
}

/* Sums a chunk as it was read. */
void
totals_read(const Input *input, const Chunk *chunk)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->totals)
	{
		Total *total = lfirst(cell);

		sum_rows(total, FATE_READ, chunk_image(chunk, 0), chunk->nrows);
		total->rows_read += chunk->nrows;
	}
}

/* Sums, as read, a chunk that reprocessing takes up as it was pushed. */
void
totals_read_pushed(const Input *input, const Chunk *pushed)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->totals)
	{
		Total *total = lfirst(cell);
		MemoryContext caller = MemoryContextSwitchTo(total->scratch);

		for (int row = 0; row < pushed->nrows; row++)
			sum_add(&sums_of_pushed(total, chunk_image(pushed, row))->of[FATE_READ],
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

	foreach (cell, input->result.evidence->totals)
	{
		Total *total = lfirst(cell);
		int field = total->field;

		sum_add(&sums_of_pushed(total, before)->of[BEFORE_FIX],
		        amount_read(&total->reader, before.values[field], before.nulls[field]),
		        total->memory);
		sum_add(&sums_of_pushed(total, after)->of[AFTER_FIX],
		        amount_read(&total->reader, after.values[field], after.nulls[field]),
		        total->memory);
	}
}

/* Adds a pushed row's amount to the sum of its fate, which it returns. */
static Fate
settle(Total *total, const Input *input, Pending pending)
{
	const RowSet *merged = input->state.load.merged_rows;
	Fate fate = FATE_LOADED;

	if (rowset_has(input->state.fates.rejected, pending.row))
		fate = FATE_REJECTED;
	else if (merged != NULL && rowset_has(merged, pending.row))
		fate = FATE_MERGED;
	else if (!fate_is_load(&input->state.fates, pending.row))
		fate = FATE_UNCHANGED;
	total->rows_rejected += fate == FATE_REJECTED;
	sum_add(&pending.sums->of[fate], pending.amount, total->memory);
	return fate;
}

/*
 * A pushed row's amount. Its place among the rows as read, if they are given, is not before found.
 */
static Amount
pushed_amount(Total *total, const Chunk *pushed, int row, const Chunk *as_read, int *found)
{
	Datum value = chunk_values(pushed, row)[total->field];
	bool isnull = chunk_nulls(pushed, row)[total->field];

	if (as_read == NULL || total->amount.column < 0 || !sees_stage(total) || isnull)
		return amount_read(&total->reader, value, isnull);
	*found = chunk_seek(as_read, *found, chunk_row_number(pushed, row));
	if (total->as_read[*found].kind == AMOUNT_SMALL &&
	    chunk_values(as_read, *found)[total->amount.column] == value)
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

/* Adds what a direct row puts in the target. */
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

/*
 * Sums a pushed chunk's amounts, but keeps those of the rows that wait, as one value of the spool.
 */
static void
total_pushed(Total *total, const Input *input, const RoutedRows *rows)
{
	StringInfo buffer = &total->buffer;
	MemoryContext caller = MemoryContextSwitchTo(total->scratch);

	buffer->len = VARHDRSZ;
	for (int row = 0, found = 0; row < rows->pushed->nrows; row++)
	{
		Pending pending = {chunk_row_number(rows->pushed, row),
		                   sums_of_pushed(total, chunk_image(rows->pushed, row)),
		                   pushed_amount(total, rows->pushed, row, rows->as_read, &found)};

		if (rows->waits[row])
			keep_pending(buffer, pending);
		else if (settle(total, input, pending) == FATE_LOADED)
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
totals_pushed(const Input *input, const RoutedRows *rows)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->totals)
		total_pushed(lfirst(cell), input, rows);
}

/* Sums the amounts that one chunk has kept. */
static void
settle_chunk(Total *total, const Input *input, const bytea *amounts)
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
		settle(total, input, pending);
	}
}

/* Ends a total. A record that could not be made a row has an amount that cannot be read. */
static void
total_end(Total *total, const Input *input)
{
	MemoryContext caller = MemoryContextSwitchTo(total->scratch);

	for (spool_rewind(total->pending); spool_next(total->pending) != NULL;
	     MemoryContextReset(total->scratch))
		settle_chunk(total, input, DatumGetByteaP(total->pending->slot->tts_values[0]));
	MemoryContextSwitchTo(caller);
	spool_free(total->pending);
	add_unreadable(total, NULL, FATE_READ, input->record.counts.read - total->rows_read);
	add_unreadable(total, NULL, FATE_REJECTED,
	               input->state.fates.rejected->count - total->rows_rejected);
	total_sums_report(total->sums, input, sees_stage(total));
}

/* Ends an input's totals. */
void
totals_end(const Input *input)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->totals)
		total_end(lfirst(cell), input);
}

/* A total of the direct rows; see the header. */
Datum
totals_of_direct(const Input *input, const char *name)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->totals)
	{
		const Total *total = lfirst(cell);

		if (strcmp(total->name, name) == 0 && total->rows_stored > 0 &&
		    total->rows_stored == input->record.counts.loaded && total->stored.unreadable == 0)
			return sum_value(&total->stored);
	}
	return 0;
}
