/* An input's findings and rejects, gathered while it runs and written when its unit has ended. */
#ifndef WINNOW_REJECTS_H
#define WINNOW_REJECTS_H

#include "utils/resowner.h"

#include "ledger/findings.h"
#include "ledger/record.h"

/* The columns of Rejects.carried. */
enum
{
	CARRIED_ROW,
	CARRIED_REJECT, /* the one being reprocessed */
	CARRIED_FIRST_REJECT,
	CARRIED_DELIVERY,
	CARRIED_ROW_NUMBER, /* in its delivery */
	CARRIED_DIGEST,
	CARRIED_DELIVERED,
	CARRIED_ORIGINAL,
	CARRIED_PUSHED, /* in place of the original, for a row that a rule added */
	CARRIED_COLUMNS
};

/* A rejected row as the rules left it. */
typedef struct PushedRow
{
	SqlArg key_digest;
	uint64 digest; /* of one that a rule added */
	Datum values;  /* text[] */

	/* A bytea with a bit for each value that is left out, being the one as read; or 0. */
	Datum as_read;
} PushedRow;

typedef struct Rejects
{
	FindingSink sink;
	RowSet *rejected;     /* the rows with an error finding */
	RowSet *waiting;      /* those that may get more findings after the stream has passed them */
	int64 nheld;          /* of those, how many were rejected by then */
	RowSet *written;      /* the rejected ones that are in the ledger already */
	RowSet *kept;         /* the rejected ones that have been put in as_read */
	RowSet *unreadable;   /* the malformed records */
	bool saw_other_marks; /* a failed value may be a number with a decimal comma or grouping points
	                       */
	int64 last_read;      /* rows with higher numbers were added by a rule */

	/*
	 * A finding is about the key if each name in its path is one of these. While they are set, the
	 * rows with such an error are noted.
	 */
	const List *key_names;
	RowSet *faulty_key;

	/* Filled by the input, each in the order of its rows. */
	Spool *as_read;   /* at least the rejected rows */
	Spool *as_pushed; /* each rejected row's number and its PushedRow */
	Spool
		*carried; /* the history of each row that is reprocessed, or that a standing fix changed */
	Spool *malformed; /* each malformed record's number, and the digest of its text */
	void *holder;     /* for whoever stands in for the sink */

	ResourceOwner keeper;
	MemoryContext memory; /* NULL once they are shelved or freed; only "rejected" is then left */
	MemoryContext scratch;
	Spool *key_digests; /* of the rejects that have been written as open ones */
	Findings *findings; /* NULL until the first */
	struct Shelved *shelved;
} Rejects;

/* The rejects of many inputs, which wait in files to be written in the order that they came. */
typedef struct RejectShelf RejectShelf;

/* Is it the finding of a record that could not be read? Its value is then the record's text. */
static inline bool
finding_is_malformed(const Finding *finding)
{
	return finding->value != NULL && strcmp(finding->kind, "malformed") == 0;
}

/* Its files belong to the keeper, and so outlast a unit that is rolled back. */
extern Rejects *rejects_create(TupleDesc read, ResourceOwner keeper);
extern void rejects_note_malformed(Rejects *rejects, int64 row, const char *record);
extern void rejects_note_waiting(Rejects *rejects, int64 row);
extern void rejects_add_pushed(Rejects *rejects, int64 row, PushedRow pushed);

/*
 * Writes them under the input, which is recorded, with a state. Call it under the run's settings.
 */
extern void rejects_write(Rejects *rejects, const RunRecord *run, const InputRecord *input,
                          const char *state);

/*
 * Writes those so far that do not wait, as open ones of an input that has an id, and forgets them.
 */
extern void rejects_write_settled(Rejects *rejects, const RunRecord *run, const InputRecord *input);

/*
 * Shelving frees an input's memory where its record has to wait. Call it under the run's settings.
 */
extern RejectShelf *reject_shelf_create(ResourceOwner keeper);
extern void rejects_shelve(Rejects *rejects, RejectShelf *shelf, Oid owner,
                           const InputRecord *input);
extern void reject_shelf_free(RejectShelf *shelf);

extern void rejects_free(Rejects *rejects);

#endif
