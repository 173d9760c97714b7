/* A batch as an intake. */
#ifndef WINNOW_BATCH_INTAKE_H
#define WINNOW_BATCH_INTAKE_H

#include "intake/file.h"
#include "intake/intake.h"
#include "ledger/batch.h"

typedef struct BatchIntake
{
	Intake intake;
	const Batch *batch;
	List *skipped; /* the lines above the header, once it has been opened */
	List *total;   /* and the line of totals, if there is one */
} BatchIntake;

extern BatchIntake *intake_of_batch(const Source *source, const Batch *batch);

/* Opens a batch's file as a run does, and gives the options in force. End with file_close. */
extern FileReader *batch_reader_open(const Batch *batch, Jsonb **options);

/* A source as it is for one of its batches, with that one's options and mode. Id 0 is none. */
extern const Source *batch_source(const Source *source, int64 batch_id);

/*
 * Gives a placeholder the columns of a batch, and returns NULL, or the error that was met. The
 * caller holds the target's lock.
 */
extern ErrorData *batch_give_columns(Source *source, const Batch *batch);

#endif
