/* Superseding the rejects whose row or key a run has read again. */
#ifndef WINNOW_SUPERSEDE_H
#define WINNOW_SUPERSEDE_H

#include "lib/bloomfilter.h"

#include "ledger/record.h"

/* What was seen again. */
typedef enum Sighting
{
	SIGHTING_ROW,       /* the row as read, by the same source */
	SIGHTING_KEY,       /* its key, by the same source */
	SIGHTING_KEY_LOADED /* its key, in a row that is now in the target, from any source */
} Sighting;

typedef struct Supersession
{
	bloom_filter *awaited; /* the digests of the target's open rejects */
	Spool *keys;
	Spool *rows;
	Spool *outbox; /* takes the place of both in a shard's run */
} Supersession;

/* NULL if the target has no open rejects. */
extern Supersession *supersession_begin(const RunRecord *run, const char *target);
extern void supersession_digests(const RunRecord *run, const InputRecord *input, SqlArg *rows,
                                 SqlArg *keys);
extern bool supersession_awaits(const Supersession *supersession, uint64 digest);
extern void supersession_note(Supersession *supersession, uint64 digest, Sighting sighting);
extern void supersession_apply(Supersession *supersession, const RunRecord *run,
                               const InputRecord *input);
extern void supersession_end(Supersession *supersession);

/* Has the input's source any open rejects left? */
extern bool supersession_remains(const RunRecord *run, const InputRecord *input);

/* A rehearsal's rejects give way to the next reading of their input, whatever it holds. */
extern void supersede_provisional(const RunRecord *run, const InputRecord *input);

#endif
