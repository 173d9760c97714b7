/* A Bloom filter of digests. */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/memutils.h"

#include "pg/sieve.h"

/* With these, at most one digest in 400 passes by chance. */
#define BYTES_PER_DIGEST 2
#define PROBES 4

#define LEAST_BYTES 1024

struct Sieve
{
	uint64 mask; /* of a bit's number */
	uint8 bits[FLEXIBLE_ARRAY_MEMBER];
};

/* Makes an empty sieve. */
Sieve *
sieve_create(int64 count)
{
	uint64 most = pg_prevpower2_64(Min((uint64) work_mem * 1024, MaxAllocSize / 2));
	uint64 bytes = Min(pg_nextpower2_64(Max(count * BYTES_PER_DIGEST, LEAST_BYTES)), most);
	Sieve *sieve = palloc0(offsetof(Sieve, bits) + bytes);

	sieve->mask = bytes * BITS_PER_BYTE - 1;
	return sieve;
}

/* The bit of a digest's nth probe. Its two halves serve as two hashes. */
static inline uint64
probe(const Sieve *sieve, uint64 digest, int n)
{
	return (digest + (uint64) n * (digest >> 32 | 1)) & sieve->mask;
}

/* Adds a digest. */
void
sieve_add(Sieve *sieve, uint64 digest)
{
	for (int n = 0; n < PROBES; n++)
	{
		uint64 bit = probe(sieve, digest, n);

		sieve->bits[bit / BITS_PER_BYTE] |= 1 << bit % BITS_PER_BYTE;
	}
}

/* Might a digest have been added? */
bool
sieve_may_have(const Sieve *sieve, uint64 digest)
{
	for (int n = 0; n < PROBES; n++)
	{
		uint64 bit = probe(sieve, digest, n);

		if ((sieve->bits[bit / BITS_PER_BYTE] & 1 << bit % BITS_PER_BYTE) == 0)
			return false;
	}
	return true;
}
