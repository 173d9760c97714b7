/* Batches as they are kept: their state and their bytes. */
#ifndef WINNOW_BATCH_H
#define WINNOW_BATCH_H

#include "datatype/timestamp.h"
#include "utils/jsonb.h"

#include "pg/sql.h"
#include "value/span.h"

/*
 * Bytes are kept in parts of at most this size. Larger ones cost fresh pages of memory each time.
 */
#define BATCH_PART_BYTES (256 * 1024)

typedef enum BatchState
{
	BATCH_RECEIVING,
	BATCH_PENDING,
	BATCH_LOADED,
	BATCH_BLOCKED,
	BATCH_CANCELLED,
	BATCH_DISCARDED
} BatchState;

extern const char *const batch_state_names[];

typedef struct Batch
{
	int64 id;
	const char *target;
	const char *source;
	Oid owner;
	const char *name;
	BatchState state;
	Jsonb *options;   /* or NULL */
	const char *mode; /* or NULL */
	int64 size;
	bool purged;
	TimestampTz received_at;
	const char *message;
	int64 first_id; /* once it has just been sent: the batch by which its bytes are known */
} Batch;

typedef void (*BatchPartFunction)(Span bytes, void *arg);

/* Refuses a batch that is not there, or is another's. */
extern Batch *batch_get(int64 id);

/* A target's pending and blocked batches, in arrival order. */
extern List *batches_waiting(const char *target);
extern bool batch_other_waits(const char *target, int64 batch_id);

/* What is known of a batch, under the keys that an error profile names, and the sender's own. */
extern SqlArg batch_facts(int64 id);

extern void batch_append(int64 id, Span bytes);
extern void batch_drop_bytes(int64 id);

/* Calls a function with a part's bytes, which last only for the call. False past the last part. */
extern bool batch_read_part(int64 id, int position, BatchPartFunction function, void *arg);

/* The same, appending them to a buffer. */
extern bool batch_copy_part(int64 id, int position, StringInfo out);

/* For a source that is dropped: discards what waits, and forgets what it was sent. */
extern void batches_abandon(const char *target, const char *source);

/* Frees the bytes of the current user's batches that are done with. Returns how many there were. */
extern int64 batches_purge(TimestampTz cutoff);

/*
 * Removes those of them that no run has any more, and forgets their bytes. It keeps each source's
 * last ones, and those whose files keep coming.
 */
extern void batches_forget(TimestampTz cutoff);

#endif
