/* Reading a batch's file again, for what its rejects did not keep. */
#ifndef WINNOW_REREAD_H
#define WINNOW_REREAD_H

#include "source/source_reader.h"

/* The sources here are as they are for the batch. The ids are a bigint[] of its rejects. */

/* Would the source's options now make anything else of one of these malformed records? */
extern bool reread_would_help(const Source *source, int64 batch_id, SqlArg ids);

/*
 * What has become of those malformed records among the rejects that now read otherwise, as the
 * spool winnow_reread (reject_id, piece, texts, code, raw, problem). One may have become several
 * records, of which some are malformed again; or none, and then it has one row of NULLs.
 */
extern Spool *reread_malformed(const Source *source, int64 batch_id, SqlArg ids, TupleDesc stage);

/*
 * For each of the stage's columns, the rows up to a number that lacked it, or NULL. NULL where no
 * row can have. *is_known is false if the file can no longer be read.
 */
extern RowSet **reread_absent(const Source *source, int64 batch_id, int64 last_row, TupleDesc stage,
                              bool *is_known);

#endif
