/* An audit's sample, drawn from rows that pass by once. */
#ifndef WINNOW_SAMPLE_H
#define WINNOW_SAMPLE_H

#include "datatype/timestamp.h"

#include "catalog/audit.h"
#include "pg/render.h"

/*
 * Each row has a seeded ticket, and the sample is the rows with the lowest. So it does not depend
 * on their order, and a row that was sampled in one rehearsal tends to be in the next.
 */
typedef struct Sample
{
	Audit audit;
	SampleSize size;
	uint64 seed;
	int64 rows;
	double seconds;
	TimestampTz taken_at; /* 0 until it is complete */
	TupleDesc columns;
	Renderer *renderer;
	Spool *candidates;
	int64 lowest_dropped; /* of the tickets */
	bool keeps_all;
	MemoryContext scratch;
} Sample;

/* It lives in the given memory, and its file is the keeper's. Its rows have the first ncolumns. */
extern Sample *sample_create(const Audit *audit, TupleDesc desc, int ncolumns, MemoryContext memory,
                             ResourceOwner keeper);

/* Counts a row, known by a number or a hash. If it returns true, pass the ticket to sample_keep. */
extern bool sample_offer(Sample *sample, uint64 identity, int64 *ticket);
extern void sample_keep(Sample *sample, int64 ticket, int64 row, RowImage before, RowImage after);

/* Where few rows differ, too many may have been dropped. Then restart, and offer all again. */
extern bool sample_is_sure(const Sample *sample);
extern void sample_restart(Sample *sample);

extern void sample_record(Sample *sample, int64 input_id);
extern void sample_free(Sample *sample);

#endif
