/*
 * A Bloom filter of 64-bit digests. Unlike the server's, it can be small, does not hash them again,
 * and costs one line of the processor's cache for each.
 */
#ifndef WINNOW_SIEVE_H
#define WINNOW_SIEVE_H

/* A digest sets a bit in each word of one block. */
#define SIEVE_BLOCK_WORDS 8

typedef struct Sieve
{
	uint64 *words;
	uint32 blocks;
} Sieve;

/* For so many digests within work_mem, or of a given size. Free it with pfree. */
extern Sieve *sieve_create(int64 count);
extern Sieve *sieve_of_bytes(Size bytes);

/* Returns whether it may have been added before. */
extern bool sieve_add(Sieve *sieve, uint64 digest);
extern bool sieve_may_have(const Sieve *sieve, uint64 digest);

/* A digest's block, which a caller may prefetch. */
static inline uint64 *
sieve_block(const Sieve *sieve, uint64 digest)
{
	return sieve->words + (Size) ((digest >> 32) * sieve->blocks >> 32) * SIEVE_BLOCK_WORDS;
}

#endif
