/* A batch as a source reader. */
#ifndef WINNOW_BATCH_READER_H
#define WINNOW_BATCH_READER_H

#include "ledger/batch.h"
#include "source/file.h"
#include "source/source_reader.h"

typedef struct BatchReader
{
	SourceReader reader;
	const Batch *batch;

	/* Once it has been read: the lines that were no rows, and what to tell the user. */
	List *skipped;
	List *notices;
} BatchReader;

extern BatchReader *source_reader_of_batch(const Source *source, const Batch *batch);

/* Opens a batch's file as a run does, and gives the options in force. End with file_close. */
extern FileReader *batch_reader_open(const Batch *batch, Jsonb **options);

/* The same for a source as it is for the batch. */
extern FileReader *batch_open_file(const Source *source, const Batch *batch);

/* The place of each of a reader's columns among the stage's. */
extern int *batch_stage_places(const Source *source, const FileReader *file, TupleDesc stage);

/* Does a load of the source treat an absent value otherwise than NULL? */
extern bool batch_minds_absent(const Source *source);

/* Adds a row to the sets, by the stage's column, of the columns that the current record lacks. */
extern void batch_note_absent(RowSet **absent, const FileReader *file, const int *places,
                              int64 row);

/*
 * Under extra_columns add, gives a source a batch's new columns. The caller holds the target's
 * lock.
 */
extern void batch_add_columns(Source *source, const Batch *batch);

/* A source as it is for one of its batches, with that one's options and mode. Id 0 is none. */
extern const Source *batch_source(const Source *source, int64 batch_id);

/*
 * Gives a placeholder the columns of a batch, and returns NULL, or the error that was met. The
 * caller holds the target's lock.
 */
extern ErrorData *batch_give_columns(Source *source, const Batch *batch);

#endif
