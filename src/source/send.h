/* Sending a file to a source. */
#ifndef WINNOW_SEND_H
#define WINNOW_SEND_H

#include "catalog/target.h"
#include "ledger/batch.h"
#include "source/content.h"

/* What becomes of bytes that the source has been sent before. */
typedef enum Duplicates
{
	DUPLICATES_REFUSE,
	DUPLICATES_ALLOW,
	DUPLICATES_RETRY, /* the earlier batch is queued again, unless it has loaded */
	DUPLICATES_SKIP
} Duplicates;

/* The source that a scope names, or its target's only one that takes files. */
extern Source *send_source(const char *scope);

/* Begin a batch, give it bytes with batch_append, then end it. */
extern Batch *send_begin(const Source *source, const char *name, SqlArg metadata, SqlArg options,
                         const char *mode);

/*
 * Returns a Batch for the file or, of an archive, for each file in it; a skipped one has the id 0.
 * The content has the batch's bytes, if they are at hand. A damaged archive raises a Fault.
 */
extern List *send_end(Batch *batch, Content content, Duplicates duplicates);

/* The same without unpacking. */
extern Batch *send_end_as_is(Batch *batch, Content content, Duplicates duplicates);

/* Notes a batch's size and checksum. Returns the first batch of its source that had these bytes. */
extern int64 send_seal(Batch *batch, Content content);
extern void send_refuse_duplicate(const Batch *batch, int64 first_id);

#endif
