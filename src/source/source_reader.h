/* Where an input's rows come from. */
#ifndef WINNOW_SOURCE_READER_H
#define WINNOW_SOURCE_READER_H

#include "catalog/read_options.h"
#include "catalog/target.h"
#include "ledger/rejects.h"

typedef struct SourceReader SourceReader;

struct SourceReader
{
	const Source *source;
	int64 batch_id;
	bool is_origin;
	bool has_new_rows; /* it is read like an origin, but gives no row that an earlier run read */
	const char *condition; /* in SQL, where only some rows of the origin are to be read */

	/*
	 * Starts reading, as the owner; it is called again for each try of the unit. The stream fills
	 * record->columns, and numbers its rows upwards from 1. The caller counts the rows that it
	 * gives.
	 */
	RowStream *(*open)(SourceReader *reader, InputRecord *record, Rejects *rejects);

	/*
	 * open may set this to a stream that gives the same rows once more, and reports nothing. That
	 * spares keeping them all. It is often closed unread, so it should start only when asked.
	 */
	RowStream *again;

	/* And this to the names of the columns that the delivery has, unknown ones included. */
	List *layout;

	/* And this to about the input's size, if any other session would read the same rows from it. */
	double shared_bytes;
	double expected_rows; /* if it has an estimate */

	/*
	 * If not NULL, for each of the stage's columns: NULL, or the rows read so far whose record
	 * lacked it.
	 */
	RowSet **absent;

	/* Once it has been read: its dialect suggests that a point, as in 25.000, groups thousands. */
	bool doubts_points;
};

extern SourceReader *source_reader_of_origin(const Source *source);

#endif
