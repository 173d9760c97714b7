/*
 * A Bloom filter of 64-bit digests. Unlike the server's, it can be small, does not hash them again,
 * and costs one line of the processor's cache for each.
 */
#ifndef WINNOW_BLOOM_FILTER_H
#define WINNOW_BLOOM_FILTER_H

/* A digest sets a bit in each word of one block. */
#define BLOOM_BLOCK_WORDS 8

typedef struct BloomFilter
{
	uint64 *words;
	uint32 blocks;
} BloomFilter;

/* For so many digests within work_mem, or of a given size. Free it with pfree. */
extern BloomFilter *bloom_filter_create(int64 count);
extern BloomFilter *bloom_filter_of_bytes(Size bytes);

/* Returns whether it may have been added before. */
extern bool bloom_filter_add(BloomFilter *bloom, uint64 digest);
extern bool bloom_filter_may_have(const BloomFilter *bloom, uint64 digest);

/* A digest's block, which a caller may prefetch. */
static inline uint64 *
bloom_filter_block(const BloomFilter *bloom, uint64 digest)
{
	return bloom->words + (Size) ((digest >> 32) * bloom->blocks >> 32) * BLOOM_BLOCK_WORDS;
}

#endif
