/*
 * Closing the rejects that a later delivery has made obsolete. A reject is superseded by:
 *
 * - an identical row from the same origin or batch, one for one;
 * - a later load of its key;
 * - a later reject from its source that alone has its key, and has no error on that key;
 * - a later snapshot.
 *
 * A reject that repeated a key in its own delivery is never superseded by that key: rows that share
 * a placeholder, such as 0 or TBD, are not versions of one row.
 */
#ifndef WINNOW_SUPERSESSION_H
#define WINNOW_SUPERSESSION_H

#include "ledger/corrections.h"
#include "ledger/open_digests.h"
#include "ledger/record.h"

/*
 * Of a reject, j: it shared its key with another row of its delivery. Reprocessing may have lost
 * sight of that row, so the reject that it began as counts too. names is SQL for a text[]; see
 * Rejects.key_names.
 */
#define REJECT_REPEATS_KEY(names)                                                                    \
	"EXISTS (SELECT FROM (SELECT j.shares_key, j.findings UNION ALL "                                \
	"  SELECT shares_key, findings FROM winnow._reject "                                             \
	"  WHERE reject_id = j.first_reject_id AND (key_digest = j.key_digest) IS TRUE) AS was "         \
	"WHERE was.shares_key OR EXISTS (SELECT FROM unnest(was.findings) AS f WHERE " FINDING_IS_REPEAT \
	"  AND (string_to_array(f.path, ', ') <@ " names ") IS NOT FALSE))"

/* What a delivery has, that an open reject may have too. */
typedef enum Redelivery
{
	REDELIVERED_ROW,           /* the row as read */
	REDELIVERED_KEY_LOADED,    /* the key, in a row that is now the target's newest version */
	REDELIVERED_KEY_UNCHANGED, /* in a row that the target had already */
	REDELIVERED_KEY_REJECTED,  /* in a row that was rejected for its other values */
	REDELIVERED_KEY_FAULTY     /* in a row with an error on the key itself */
} Redelivery;

typedef struct Supersession
{
	OpenDigests *open;
	const List *key_names;
	Spool *rows;
	Spool *keys;
	Spool *outbox; /* takes the place of both in a shard's run */
	int64 run_id;
} Supersession;

/* NULL if the target has no open or provisional rejects. For key_names, see Rejects. */
extern Supersession *supersession_begin(const RunRecord *run, const char *target,
                                        const List *key_names);

/* The digests of the open rejects, as two arrays to send to shards. */
extern void supersession_digests(const RunRecord *run, const InputRecord *input, SqlArg *rows,
                                 SqlArg *keys);

/* Call it at most once for each row, and once for its key. */
extern void supersession_note(Supersession *supersession, uint64 digest, Redelivery what);

/* Supersedes by all that was noted. The input's own rejects stay. */
extern void supersession_apply(Supersession *supersession, const RunRecord *run,
                               InputRecord *input);
extern void supersession_end(Supersession *supersession);

/* Has the input's source any earlier open or provisional rejects? */
extern bool supersession_concerns(const RunRecord *run, const InputRecord *input);

/* A snapshot closes all the rejects of the inputs before its first. Says if there were any. */
extern bool supersede_by_snapshot(const RunRecord *run, const InputRecord *first);

/* A rehearsal's rejects give way to the next reading of their input, whatever it holds. */
extern void supersede_provisional(const RunRecord *run, const InputRecord *input);

/* Flags a saved input's rejects that have the same key as another, given a spool of their keys. */
extern void supersession_flag_shared_keys(const InputRecord *input, Spool *key_digests);

#endif
