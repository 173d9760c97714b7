/* The rows that a source has standing corrections for, in the order of their keys' hashes. */
#ifndef WINNOW_STANDING_KNOWN_H
#define WINNOW_STANDING_KNOWN_H

#include "correction/standing.h"

/* A corrected row. A malformed record's key and digest are both the hash of its text. */
typedef struct Known
{
	uint64 key;
	uint64 digest;
	int64 row_number;
	int64 first_reject_id;
	bool has_key; /* its key names a row, as a blank one does not */
	bool repeats; /* it was rejected because an earlier row had its key */
} Known;

/*
 * A source's standing corrections. While a run lasts they can only lapse, so its batches share
 * this.
 */
typedef struct Standing
{
	MemoryContext memory;
	const char *source;
	int64 count;
	int64 fixes;
	int64 added; /* corrections of rows that a rule added */

	const char *key; /* the columns that the keys were made of; NULL until they are read */
	Known *known;    /* in the order of their members */
	int64 nknown;
} Standing;

extern void known_read(const Corrections *corrections);
extern uint64 known_key_digest(const Corrections *corrections, const Renderer *renderer,
                               const Datum *values, const bool *nulls, bool *blank);
extern int64 known_seek(const Standing *standing, uint64 key, uint64 digest);

#endif
