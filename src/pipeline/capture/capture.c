/*
 * Reject capture. Rejected rows are kept as they go by. Only where that was not enough, as for a
 * row that a set check rejects afterwards, are they kept anew: from a shortlist if few were in
 * doubt, and otherwise from a second reading.
 */
#include "postgres.h"

#include "pg/relation.h"
#include "pg/render.h"
#include "pipeline/capture/capture.h"
#include "pipeline/capture/parts.h"
#include "pipeline/capture/redelivered.h"
#include "pipeline/capture/seen_rows.h"
#include "pipeline/input.h"
#include "pipeline/pushed_rows.h"
#include "pipeline/rendering.h"

/* A shortlist is given up once it has more rows than this, and than such a part of all so far. */
#define SHORTLIST_ROWS 2000
#define SHORTLIST_PART 16

/* The rows that were rejected or deferred as they went by. */
typedef struct Shortlist
{
	RowSet *numbers;
	Spool *rows; /* NULL once it is given up */
} Shortlist;

struct Capture
{
	Input *input;
	const InputContext *context;
	KeyDigester *keys;
	Redelivered *watch; /* NULL if there are no earlier rejects to supersede */
	bool supersedes;    /* them; otherwise it only watches, so that runs can be compared */
	PartKeys *parts;    /* if its batch is one of several that may not belong together */
	Renderer *fields;
	int *read_as; /* for each field, the column of its name and type in a row as read, or -1 */
	int64 rejected_in_pass; /* how many rows had been rejected when the last one was checked */
	Shortlist read;
	Shortlist pushed;
};

/* A look at some pushed rows. */
typedef struct Look
{
	const Capture *capture;
	const Chunk *read; /* the same rows as they were read, or NULL */
	bool is_first;
} Look;

/* The second reading. */
typedef struct Rereading
{
	const Capture *capture;
	bool keeps;
	int64 last_row;
} Rereading;

SqlArg
capture_key_digest(const Capture *capture, const Datum *values, const bool *nulls)
{
	return key_digest_of(capture->keys, values, nulls);
}

/* Pairs the fields with the columns as read. */
static void
pair_columns(Capture *capture)
{
	TupleDesc fields = capture->input->binding->fields;
	TupleDesc columns = capture->input->record.columns;

	capture->read_as = palloc(sizeof(int) * fields->natts);
	for (int i = 0; i < fields->natts; i++)
	{
		int column = desc_find(columns, desc_name(fields, i));

		capture->read_as[i] = column >= 0 && TupleDescAttr(columns, column)->atttypid ==
		                                         TupleDescAttr(fields, i)->atttypid
		                          ? column
		                          : -1;
	}
}

Capture *
capture_begin(Input *input)
{
	const InputContext *context = input->context;
	TupleDesc fields = input->binding->fields;
	const Input *earlier_part = parts_find_earlier(context, input);
	Capture *capture = palloc0(sizeof(Capture));

	capture->input = input;
	capture->context = context;
	capture->keys = key_digester_create(input->binding);
	if (context->replay == NULL && !context->run.reprocess)
		capture->watch = redelivered_begin(input, context->run.record, capture->keys);
	/* A snapshot closes all the earlier rejects at once, when it is recorded. */
	capture->supersedes =
		!context->run.dry_run && !context_is_snapshot(context) && !source_is_shard(input->source);
	capture->parts =
		earlier_part ? earlier_part->state.capture->parts : parts_begin(context, input);
	seen_rows_begin(input, capture->watch != NULL);
	capture->fields = renderer_create(fields, fields->natts - 1);
	pair_columns(capture);
	capture->read =
		(Shortlist){rowset_create(), spool_create("winnow_read", input->record.columns)};
	capture->pushed = (Shortlist){rowset_create(), spool_create("winnow_pushed", fields)};
	return capture;
}

/*
 * Renders a pushed row, less the values that are still the very ones of the row as read, if given.
 */
static void
render_pushed(const Capture *capture, RowImage pushed, RowImage read, PushedRow *kept)
{
	int count = capture->fields->ncolumns;
	bool *left_out = memcpy(palloc(count), pushed.nulls, count);

	if (read.values != NULL)
	{
		Size size = VARHDRSZ + BITMAPLEN(count);
		bytea *bits = palloc0(size);

		SET_VARSIZE(bits, size);
		kept->as_read = PointerGetDatum(bits);
		for (int i = 0; i < count; i++)
		{
			int column = capture->read_as[i];

			if (column < 0 || left_out[i] || read.nulls[column] ||
			    read.values[column] != pushed.values[i])
				continue;
			left_out[i] = true;
			((uint8 *) VARDATA(bits))[i / BITS_PER_BYTE] |= 1 << i % BITS_PER_BYTE;
		}
	}
	kept->values = render_array(capture->fields, pushed.values, left_out);
}

/* Is a row rejected, and yet to be written? */
static inline bool
is_due(const Rejects *rejects, int64 row)
{
	return rowset_has(rejects->rejected, row) && !rowset_has(rejects->written, row);
}

static bool
any_is_due(const Rejects *rejects, const Chunk *chunk)
{
	for (int i = 0; i < chunk->nrows; i++)
		if (is_due(rejects, chunk_row_number(chunk, i)))
			return true;
	return false;
}

/* Keeps a pushed row. One that a rule added was never read, so it is known as it is here. */
static void
keep_pushed(const Capture *capture, int64 row, RowImage pushed, RowImage read)
{
	Rejects *rejects = capture->input->result.rejects;
	PushedRow kept = {.key_digest = key_digest_of(capture->keys, pushed.values, pushed.nulls)};

	if (row > rejects->last_read)
		kept.digest = render_digest(capture->fields, pushed.values, pushed.nulls, 0);
	render_pushed(capture, pushed, read, &kept);
	rejects_add_pushed(rejects, row, kept);
}

static void
look_at_pushed(const Chunk *pushed, void *arg)
{
	const Look *look = arg;

	if (look->is_first && look->capture->watch != NULL)
		redelivered_pushed(look->capture->watch, pushed);
	if (look->is_first && look->capture->parts != NULL)
		parts_add_keys(look->capture->parts, look->capture->keys, pushed);
	for (int i = 0, found = 0; i < pushed->nrows; i++)
	{
		int64 row = chunk_row_number(pushed, i);
		RowImage read = {0};

		if (!is_due(look->capture->input->result.rejects, row))
			continue;
		if (look->read != NULL)
		{
			found = chunk_seek(look->read, found, row);
			read = chunk_image(look->read, found);
		}
		keep_pushed(look->capture, row, chunk_image(pushed, i), read);
	}
}

void
capture_pushed(Capture *capture, const Chunk *pushed, const Chunk *read)
{
	Input *input = capture->input;
	Look look = {capture, read, true};

	seen_rows_pushed(input, pushed);
	/*
	 * Findings may come ahead of their rows, so their count does not tell whether these have any.
	 */
	if (capture->watch != NULL || capture->parts != NULL ||
	    any_is_due(input->result.rejects, pushed))
		rendering_visit(input->source, pushed, look_at_pushed, &look);
	capture->rejected_in_pass = input->state.fates.rejected->count;
}

static void
keep_read(Rejects *rejects, const Chunk *read)
{
	for (int i = 0; i < read->nrows; i++)
		if (is_due(rejects, chunk_row_number(read, i)))
		{
			rowset_add(rejects->kept, chunk_row_number(read, i));
			spool_put(rejects->as_read, chunk_values(read, i), chunk_nulls(read, i));
		}
}

const Renderer *
capture_digester(const Capture *capture)
{
	return capture != NULL && capture->watch != NULL ? redelivered_digester(capture->watch) : NULL;
}

void
capture_read(const Capture *capture, const Chunk *read, const uint64 *digests)
{
	keep_read(capture->input->result.rejects, read);
	if (capture->watch != NULL)
		redelivered_read(capture->watch, read, digests);
}

static void
shortlist_add(Shortlist *list, const Rejects *rejects, const Chunk *chunk)
{
	if (list->rows == NULL || chunk->nrows == 0)
		return;
	for (int i = 0; i < chunk->nrows; i++)
	{
		int64 row = chunk_row_number(chunk, i);

		if (!rowset_has(rejects->waiting, row) && !rowset_has(rejects->rejected, row))
			continue;
		rowset_add(list->numbers, row);
		spool_put(list->rows, chunk_values(chunk, i), chunk_nulls(chunk, i));
	}
	if (list->rows->count >
	    SHORTLIST_ROWS + chunk_row_number(chunk, chunk->nrows - 1) / SHORTLIST_PART)
	{
		spool_free(list->rows);
		list->rows = NULL;
	}
}

void
capture_routed(Capture *capture, const Chunk *read, const Chunk *pushed)
{
	if (read != NULL)
		shortlist_add(&capture->read, capture->input->result.rejects, read);
	shortlist_add(&capture->pushed, capture->input->result.rejects, pushed);
}

/* Walks a shortlist, if it has all the rows that are due. */
static bool
shortlist_walk(const Shortlist *list, const Input *input, ChunkFunction function, void *arg)
{
	const Rejects *rejects = input->result.rejects;
	RowStream *rows;

	if (list->rows == NULL)
		return false;
	for (int64 row = 0; (row = rowset_next(rejects->rejected, row)) > 0;)
		if (is_due(rejects, row) && !rowset_has(list->numbers, row) &&
		    !rowset_has(rejects->unreadable, row))
			return false;
	rows = spool_stream(list->rows);
	rendering_walk(input->source, rows, list->rows->desc, function, arg);
	rows->close(rows);
	return true;
}

/* Keeps the rejected rows anew, as they were pushed. */
static void
push_again(const Capture *capture)
{
	const Input *input = capture->input;
	Look look = {.capture = capture};

	spool_clear(input->result.rejects->as_pushed);
	if (!shortlist_walk(&capture->pushed, input, look_at_pushed, &look))
		rendering_walk_pushed(input, input->state.fates.rejected, look_at_pushed, &look);
}

static void
reread_chunk(const Chunk *chunk, void *arg)
{
	Rereading *rereading = arg;
	const Capture *capture = rereading->capture;

	rereading->last_row = chunk_row_number(chunk, chunk->nrows - 1);
	if (rereading->keeps)
		keep_read(capture->input->result.rejects, chunk);
	if (capture->watch != NULL)
		redelivered_read(capture->watch, chunk, NULL);
}

/* Goes through the rows as they were read, those that a rule removed too. */
static void
read_again(const Capture *capture, bool keeps)
{
	const Input *input = capture->input;
	Rereading rereading = {capture, keeps, 0};
	RowStream *rows =
		input->state.again ? input->state.again : spool_stream(input->result.rejects->as_read);

	if (keeps)
		spool_clear(input->result.rejects->as_read);
	if (keeps && (capture->watch == NULL || !redelivered_lacks_rows(capture->watch)) &&
	    shortlist_walk(&capture->read, input, reread_chunk, &rereading))
		return;
	rendering_walk(input->source, rows, input->record.columns, reread_chunk, &rereading);
	if (keeps && input->reader->is_origin && rereading.last_row != input->result.rejects->last_read)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("the origin of source \"%s\" was emptied or rewritten during the run",
		           input->source->scope),
			errhint(
				"Its rejects could not be kept as they were read. Use DELETE in place of TRUNCATE."));
}

/*
 * Was any row rejected only after it had gone by as read? One with a history brings its own values.
 */
static bool
lacks_rows_as_read(Rejects *rejects)
{
	const TupleTableSlot *carried;

	for (spool_rewind(rejects->carried); (carried = spool_next(rejects->carried)) != NULL;)
		rowset_add(rejects->kept, DatumGetInt64(carried->tts_values[CARRIED_ROW]));
	for (int64 row = 0;
	     (row = rowset_next(rejects->rejected, row)) > 0 && row <= rejects->last_read;)
		if (!rowset_has(rejects->written, row) && !rowset_has(rejects->kept, row) &&
		    !rowset_has(rejects->unreadable, row))
			return true;
	return false;
}

void
capture_end(Capture *capture)
{
	Input *input = capture->input;
	Rejects *rejects = input->result.rejects;
	bool keeps;

	/* An instalment forgets the rows that it holds back, even if it writes none. */
	if (rejects->rejected->count > capture->rejected_in_pass ||
	    (capture->context->state.wrote_rejects && rejects->nheld > 0))
		push_again(capture);
	keeps = input->state.again != NULL && lacks_rows_as_read(rejects);
	if (keeps || (capture->watch != NULL && redelivered_lacks_rows(capture->watch)))
		read_again(capture, keeps);
	if (capture->watch != NULL)
		redelivered_end(capture->watch, capture->supersedes);
	spool_free(capture->read.rows);
	spool_free(capture->pushed.rows);
	seen_rows_end(input);
	if (input->state.again != NULL)
		input->state.again->close(input->state.again);
	if (capture->parts != NULL)
		parts_end_file(capture->parts, capture->context, capture->input);
}
