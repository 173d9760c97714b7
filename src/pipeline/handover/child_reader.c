/* The child's side: reading a hand-over. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/memutils.h"

#include "ledger/journal.h"
#include "ledger/kept_row.h"
#include "pg/relation.h"
#include "pipeline/handover/child_row.h"
#include "pipeline/handover/handover.h"

/*
 * Of a hand-over: it is of the source $1. A few late rows are no snapshot, so $2 leaves those out.
 */
#define OF_PARENT "target || '.' || source = $1 AND (extent <> 'late' OR NOT $2) "

#define LAST_READ                                                                                  \
	"(SELECT max(input_id) FROM winnow._handover_read WHERE target = $3 AND source = $4) "

/* Some rows of the parent that one input first read. */
typedef struct Parents
{
	int64 input_id;
	int64 last;
	RowSet *numbers;
} Parents;

typedef struct ChildReader
{
	SourceReader reader;
	int64 handover;

	/* Of its last reading. The n-th of the first rows came from the n-th of the parents. */
	RowSet *first_children;
	List *parents; /* of Parents */
	int64 nrows;
	MemoryContext memory;
} ChildReader;

/* One part of a hand-over. */
typedef struct Part
{
	int nrows;
	Datum *inputs;
	Datum *numbers;
	KeptRow cells;
} Part;

typedef struct ChildStream
{
	RowStream stream;
	ChildReader *reader;
	InputRecord *record;
	FindingSink *sink; /* NULL for a second reading */
	ChildLayout *layout;
	int width; /* of a parent's row */
	int64 count;

	MemoryContext part_memory;
	int position; /* of the next part */
	Part part;
	int row; /* the current one in it */

	MemoryContext row_memory;
	JsonbContainer *records;
	int next_record;
	int nrecords;
} ChildStream;

/* Reads a part into the current memory context. It has no rows past the last. */
static Part
read_part(int64 handover, int position)
{
	SqlResult *found = store_run("SELECT inputs, row_numbers, cells "
	                             "FROM winnow._handover_part WHERE input_id = $1 AND position = $2",
	                             ARGS(arg_int(handover), arg_int(position)));
	Part part = {0};

	if (found->nrows == 0)
		return part;
	deconstruct_array(DatumGetArrayTypeP(arg_stored(found, "inputs").value), INT8OID, sizeof(int64),
	                  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &part.inputs, NULL, &part.nrows);
	deconstruct_array(DatumGetArrayTypeP(arg_stored(found, "row_numbers").value), INT8OID,
	                  sizeof(int64), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &part.numbers, NULL,
	                  &part.nrows);
	part.cells = kept_row(arg_stored(found, "cells").value);
	return part;
}

static RowImage
parent_image(const ChildStream *self)
{
	Size first = (Size) self->row * self->width;

	return (RowImage){self->part.cells.texts + first, self->part.cells.nulls + first};
}

/*
 * A dry run's hand-over is gone by the time that its rejects are recorded, so this is kept apart.
 */
static void
note_parent(const ChildStream *self)
{
	ChildReader *reader = self->reader;
	Parents *parents = reader->parents ? llast(reader->parents) : NULL;
	int64 input_id = DatumGetInt64(self->part.inputs[self->row]);
	int64 number = DatumGetInt64(self->part.numbers[self->row]);
	MemoryContext caller;

	if (self->sink == NULL)
		return;
	caller = MemoryContextSwitchTo(reader->memory);
	if (parents == NULL || parents->input_id != input_id || parents->last >= number)
	{
		parents = palloc(sizeof(Parents));
		*parents = (Parents){input_id, 0, rowset_create()};
		reader->parents = lappend(reader->parents, parents);
	}
	rowset_add(parents->numbers, parents->last = number);
	rowset_add(reader->first_children, self->count + 1);
	MemoryContextSwitchTo(caller);
}

/* An array that cannot be read counts as one record, as a file's malformed line does. */
static void
reject_records(ChildStream *self, const char *problem, const char *text)
{
	note_parent(self);
	self->count++;
	if (self->sink == NULL)
		return;
	self->record->counts.read++;
	self->sink->add(self->sink,
	                &(Finding){self->count, SEVERITY_ERROR, "records", NULL, "malformed", NULL,
	                           text,
	                           psprintf("row " INT64_FORMAT " of source \"%s\": %s",
	                                    DatumGetInt64(self->part.numbers[self->row]),
	                                    self->reader->reader.source->from_source, problem)});
}

/* Moves on to the parent's next row, and finds its records. False at the end. */
static bool
next_parent(ChildStream *self)
{
	MemoryContext caller = MemoryContextSwitchTo(self->part_memory);
	const char *problem = NULL;
	const char *text = NULL;

	CHECK_FOR_INTERRUPTS();
	if (++self->row >= self->part.nrows)
	{
		MemoryContextReset(self->part_memory);
		self->part = read_part(self->reader->handover, self->position++);
		self->row = 0;
	}
	MemoryContextReset(self->row_memory);
	MemoryContextSwitchTo(self->row_memory);
	self->next_record = 0;
	self->nrecords = self->part.nrows > 0;
	if (self->part.nrows > 0 && child_layout_has_records(self->layout))
	{
		self->records = child_records(self->layout, parent_image(self), &problem, &text);
		self->nrecords = self->records ? (int) JsonContainerSize(self->records) : 0;
	}
	if (problem != NULL)
		reject_records(self, problem, text);
	else if (self->nrecords > 0)
		note_parent(self);
	MemoryContextSwitchTo(caller);
	return self->part.nrows > 0;
}

static void
add_row(ChildStream *self, Chunk *chunk)
{
	Datum *values = chunk_values(chunk, chunk->nrows);
	bool *nulls = chunk_nulls(chunk, chunk->nrows++);

	child_take_parent(self->layout, parent_image(self), values, nulls);
	if (self->records != NULL)
		child_take_element(self->layout,
		                   getIthJsonbValueFromContainer(self->records, self->next_record), values,
		                   nulls);
	self->next_record++;
	values[chunk->width - 1] = Int64GetDatum(++self->count);
	nulls[chunk->width - 1] = false;
}

static bool
child_next(RowStream *stream, Chunk *chunk)
{
	ChildStream *self = (ChildStream *) stream;
	MemoryContext caller;

	chunk_reset(chunk);
	caller = MemoryContextSwitchTo(chunk->memory);
	while (!chunk_is_full(chunk) && (self->next_record < self->nrecords || next_parent(self)))
		if (self->next_record < self->nrecords)
			add_row(self, chunk);
	MemoryContextSwitchTo(caller);
	if (self->sink != NULL)
		self->reader->nrows = self->count;
	return chunk->nrows > 0;
}

static void
child_close(RowStream *stream)
{
	const ChildStream *self = (ChildStream *) stream;

	MemoryContextDelete(self->part_memory);
	MemoryContextDelete(self->row_memory);
}

static RowStream *
stream_create(ChildReader *reader, InputRecord *record, const ParentColumns *parent,
              FindingSink *sink)
{
	ChildStream *self = palloc(sizeof(ChildStream));

	*self = (ChildStream){
		.stream = {child_next, child_close},
		.reader = reader,
		.record = record,
		.sink = sink,
		.layout = child_layout_create(reader->reader.source,
	                                  list_delete_last(desc_names(record->columns)), parent),
		.width = list_length(parent->names),
		.part_memory =
			AllocSetContextCreate(CurrentMemoryContext, "winnow hand-over", ALLOCSET_DEFAULT_SIZES),
		.row_memory = AllocSetContextCreate(CurrentMemoryContext, "winnow parent row",
	                                        ALLOCSET_DEFAULT_SIZES)};
	return &self->stream;
}

/* The lock keeps the parent's next run from removing the rows. The mark goes if the unit fails. */
static RowStream *
child_open(SourceReader *reader, InputRecord *record, Rejects *rejects)
{
	ChildReader *self = (ChildReader *) reader;
	const Source *child = reader->source;
	SqlResult *found = store_run(
		"SELECT columns, numbers, rows FROM winnow._handover WHERE input_id = $1 FOR KEY SHARE",
		ARGS(arg_int(self->handover)));
	MemoryContext caller;
	ParentColumns parent;

	if (found->nrows == 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
		        errmsg("source \"%s\" has just loaded other rows", child->from_source),
		        errhint("Run source \"%s\" again.", child->scope));
	store_run("INSERT INTO winnow._handover_read VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
	          ARGS(arg_text(child->target->name), arg_text(child->name), arg_int(self->handover),
	               arg_id(journal_current() ? journal_run_id(journal_current()) : 0)));
	caller = MemoryContextSwitchTo(self->memory);
	self->first_children = rowset_create();
	self->parents = NIL;
	MemoryContextSwitchTo(caller);
	parent = (ParentColumns){sql_list(found, 0, "columns"), sql_list(found, 0, "numbers")};
	reader->expected_rows = (double) sql_int(found, 0, "rows");
	reader->again = stream_create(self, record, &parent, NULL);
	return stream_create(self, record, &parent, &rejects->sink);
}

/* The source readers of the hand-overs that meet a condition. */
static List *
readers_where(const Source *child, const char *condition)
{
	SqlResult *found = store_run(
		psprintf("SELECT input_id, extent FROM winnow._handover WHERE " OF_PARENT
	             "AND %s ORDER BY 1",
	             condition),
		ARGS(arg_text(child->from_source), arg_bool(mode_takes_snapshots(child->target->mode)),
	         arg_text(child->target->name), arg_text(child->name)));
	List *readers = NIL;

	for (int i = 0; i < found->nrows; i++)
	{
		ChildReader *reader = palloc(sizeof(ChildReader));

		*reader = (ChildReader){{.source = child,
		                         .is_origin = true,
		                         .has_new_rows = strcmp(sql_text(found, i, "extent"), "whole") != 0,
		                         .open = child_open},
		                        sql_int(found, i, "input_id"),
		                        .memory = CurrentMemoryContext};
		readers = lappend(readers, reader);
	}
	return readers;
}

List *
child_readers_unread(const Source *child)
{
	return readers_where(
		child, "delivery_id = (SELECT min(delivery_id) FROM winnow._handover WHERE " OF_PARENT
			   "AND input_id > coalesce(" LAST_READ ", 0))");
}

List *
child_readers_latest(const Source *child, bool only_whole)
{
	return readers_where(
		child,
		psprintf("delivery_id = (SELECT max(delivery_id) FROM winnow._handover WHERE " OF_PARENT
	             "AND extent <> 'late') AND %s",
	             only_whole ? "extent = 'whole'" : "true"));
}

bool
child_has_loaded(const Source *child)
{
	return store_run(
			   "SELECT FROM winnow._input AS i JOIN winnow._run USING (run_id) WHERE target = $1 "
			   "AND source = $2 AND saved AND i.rows_loaded > 0 AND undone_by IS NULL LIMIT 1",
			   ARGS(arg_text(child->target->name), arg_text(child->name)))
	           ->nrows > 0;
}

SourceReader *
child_reader_again(const Source *child)
{
	List *readers = readers_where(child, "input_id = " LAST_READ);

	return readers ? linitial(readers) : NULL;
}

void
child_record_parents(const SourceReader *reader, int64 input_id, const RowSet *rejected)
{
	const ChildReader *self = (const ChildReader *) reader;
	Spool *found;
	int64 first;
	int64 row;
	ListCell *cell;

	if (reader->open != child_open || self->parents == NIL || rejected->count == 0)
		return;
	found = spool_create("winnow_parents",
	                     desc_of("row", INT8OID, "input", INT8OID, "number", INT8OID, NULL));
	first = rowset_next(self->first_children, 0);
	row = rowset_next(rejected, 0);
	foreach (cell, self->parents)
	{
		const Parents *parents = lfirst(cell);

		for (int64 number = 0; (number = rowset_next(parents->numbers, number)) > 0;)
		{
			first = rowset_next(self->first_children, first);
			for (; row > 0 && row < (first > 0 ? first : self->nrows + 1);
			     row = rowset_next(rejected, row))
				spool_put(found,
				          (Datum[]){Int64GetDatum(row), Int64GetDatum(parents->input_id),
				                    Int64GetDatum(number)},
				          (bool[]){false, false, false});
		}
	}
	store_run_over("INSERT INTO winnow._parent_row SELECT $1, * FROM winnow_parents",
	               ARGS(arg_int(input_id)), list_make1(found));
	spool_free(found);
}

void
added_record_parents(int64 input_id, Spool *lineage)
{
	if (lineage != NULL)
		store_run_over(
			"INSERT INTO winnow._parent_row SELECT $1, row, $1, parent FROM winnow_lineage",
			ARGS(arg_int(input_id)), list_make1(lineage));
}
