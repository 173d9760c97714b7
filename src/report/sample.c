/* An audit's sample, drawn from rows that pass by once. */
#include "postgres.h"

#include <math.h>

#include "common/hashfn.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "exec/checksum.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "report/sample.h"

/* Standard deviations, and rows, by which the candidates outnumber the sample. */
#define MARGIN_DEVIATIONS 8
#define MARGIN_ROWS 64

/* Rows that share a key or a number share a ticket. */
#define BY_TICKET "ticket, before COLLATE \"C\", after COLLATE \"C\""

/* Starts a sample. */
Sample *
sample_create(const Audit *audit, TupleDesc desc, int ncolumns, MemoryContext memory,
              ResourceOwner keeper)
{
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Sample *sample = palloc0(sizeof(Sample));

	sample->audit = (Audit){.source = audit->source,
	                        .name = pstrdup(audit->name),
	                        .rule = text_copy(audit->rule),
	                        .sample = pstrdup(audit->sample),
	                        .description = text_copy(audit->description)};
	sample->lowest_dropped = PG_INT64_MAX;
	sample->size = sample_parse(audit->sample);
	sample->seed = hash_bytes_extended((const unsigned char *) audit->name,
	                                   (int) strlen(audit->name), (uint64) audit->seed);
	sample->columns = desc_select(desc, list_truncate(desc_all(desc), ncolumns));
	sample->renderer = renderer_create(desc, ncolumns);
	sample->candidates =
		spool_create_for(keeper, "winnow_candidates",
	                     desc_of("ticket", INT8OID, "row_number", INT8OID, "before", TEXTARRAYOID,
	                             "after", TEXTARRAYOID, NULL));
	sample->scratch = AllocSetContextCreate(memory, "winnow sample", ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(caller);
	return sample;
}

/*
 * The share of rows that is sampled only falls as more come. So a ticket well above today's share
 * will not be among the lowest. That holds unless many rows are equal; see sample_is_sure.
 */
bool
sample_offer(Sample *sample, uint64 identity, int64 *ticket)
{
	int64 wanted = sample_rows(sample->size, ++sample->rows);
	double bound = (double) wanted + MARGIN_DEVIATIONS * sqrt((double) wanted) + MARGIN_ROWS;

	*ticket = (int64) (checksum_number(identity, sample->seed) >> 1);
	if (wanted > 0 && (sample->keeps_all ||
	                   (double) *ticket * (double) sample->rows <= bound * (double) PG_INT64_MAX))
		return true;
	sample->lowest_dropped = Min(sample->lowest_dropped, *ticket);
	return false;
}

/* Do the candidates that beat every dropped row fill the sample? */
bool
sample_is_sure(const Sample *sample)
{
	int64 lower = 0;

	for (spool_rewind(sample->candidates); spool_next(sample->candidates) != NULL;)
		lower += DatumGetInt64(sample->candidates->slot->tts_values[0]) < sample->lowest_dropped;
	return lower >= sample_rows(sample->size, sample->rows);
}

/* Starts again, and drops no row. */
void
sample_restart(Sample *sample)
{
	spool_clear(sample->candidates);
	sample->rows = 0;
	sample->keeps_all = true;
}

/* A row as text, if it is there. */
static Datum
render_image(const Sample *sample, RowImage image)
{
	return image.values ? render_array(sample->renderer, image.values, image.nulls) : 0;
}

/* Keeps a candidate. */
void
sample_keep(Sample *sample, int64 ticket, int64 row, RowImage before, RowImage after)
{
	MemoryContext caller = MemoryContextSwitchTo(sample->scratch);

	spool_put(sample->candidates,
	          (Datum[]){Int64GetDatum(ticket), Int64GetDatum(row), render_image(sample, before),
	                    render_image(sample, after)},
	          (bool[]){false, row == 0, before.values == NULL, after.values == NULL});
	MemoryContextSwitchTo(caller);
	MemoryContextReset(sample->scratch);
}

/* Records an audit that was completed, with the candidates that won. */
void
sample_record(Sample *sample, int64 input_id)
{
	const Audit *audit = &sample->audit;

	if (sample->taken_at == 0)
		return;
	store_run_over(
		"WITH audited AS (INSERT INTO winnow._audited (input_id, source, name, rule, description, sample, "
		"  sample_size, rows, duration, audited_at, columns, forms) "
		"  VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) RETURNING audit_id) "
		"INSERT INTO winnow._sample (audit_id, row_number, before, after) "
		"SELECT audit_id, row_number, before, after FROM audited, "
		"(SELECT * FROM winnow_candidates ORDER BY " BY_TICKET
		" LIMIT $7) AS won ORDER BY row_number, " BY_TICKET,
		ARGS(arg_int(input_id), arg_text(audit->source ? audit->source->name : NULL),
	         arg_text(audit->name), arg_text(audit->rule), arg_text(audit->description),
	         arg_text(audit->sample), arg_int(sample_rows(sample->size, sample->rows)),
	         arg_int(sample->rows), arg_seconds(sample->seconds),
	         arg_datum(TIMESTAMPTZOID, TimestampTzGetDatum(sample->taken_at)),
	         arg_list(desc_names(sample->columns)),
	         arg_text(render_forms(sample->columns, sample->columns->natts))),
		list_make1(sample->candidates));
}

/* Frees its file. */
void
sample_free(Sample *sample)
{
	spool_free(sample->candidates);
}
