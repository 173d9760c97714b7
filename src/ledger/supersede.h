/* Superseding the rejects whose row or key a run has read again. */
#ifndef WINNOW_SUPERSEDE_H
#define WINNOW_SUPERSEDE_H

#include "ledger/record.h"
#include "pg/sieve.h"

/* What was seen again. */
typedef enum Sighting
{
	SIGHTING_ROW,       /* the row as read, by the same source */
	SIGHTING_KEY,       /* its key, by the same source */
	SIGHTING_KEY_LOADED /* its key, in a row that is now in the target, from any source */
} Sighting;

/* The digests of a target's open rejects, kept from one batch of a run to the next. */
typedef struct Awaited
{
	MemoryContext memory; /* the run's */
	Sieve *sieve;         /* or NULL */
	int64 room;           /* for how many more rejects */
	int64 last_reject_id; /* that it has seen */
} Awaited;

typedef struct Supersession
{
	Sieve *awaited; /* the digests of the target's open rejects */
	bool is_kept;   /* for the next batch */
	Spool *keys;
	Spool *rows;
	Spool *outbox; /* takes the place of both in a shard's run */
} Supersession;

/* NULL if the target has no open or provisional rejects. With kept, it reads only the new ones. */
extern Supersession *supersession_begin(const RunRecord *run, const char *target, Awaited *kept);
extern void supersession_digests(const RunRecord *run, const InputRecord *input, SqlArg *rows,
                                 SqlArg *keys);
extern bool supersession_awaits(const Supersession *supersession, uint64 digest);
extern void supersession_note(Supersession *supersession, uint64 digest, Sighting sighting);
extern void supersession_apply(Supersession *supersession, const RunRecord *run,
                               const InputRecord *input);
extern void supersession_end(Supersession *supersession);

/* Has the input's source any open or provisional rejects left? */
extern bool supersession_remains(const RunRecord *run, const InputRecord *input);

/* A rehearsal's rejects give way to the next reading of their input, whatever it holds. */
extern void supersede_provisional(const RunRecord *run, const InputRecord *input);

#endif
