/* A Bloom filter of digests. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/bloom_filter.h"

/* With these, about one digest in a thousand passes by chance. */
#define BYTES_PER_DIGEST 2

#define LEAST_BYTES 1024
#define BLOCK_BYTES (sizeof(uint64) * BLOOM_BLOCK_WORDS)

/* Makes an empty Bloom filter of a size. */
BloomFilter *
bloom_filter_of_bytes(Size bytes)
{
	Size blocks = Min(Max(bytes, LEAST_BYTES), MaxAllocSize / 2) / BLOCK_BYTES;
	BloomFilter *bloom = palloc0(sizeof(BloomFilter) + (blocks + 1) * BLOCK_BYTES);

	*bloom = (BloomFilter){(uint64 *) TYPEALIGN(BLOCK_BYTES, bloom + 1), (uint32) blocks};
	return bloom;
}

/* Makes one for so many digests. */
BloomFilter *
bloom_filter_create(int64 count)
{
	return bloom_filter_of_bytes(Min((Size) count * BYTES_PER_DIGEST, (Size) work_mem * 1024));
}

/* A digest's bit in one word of its block. Its high half chose the block, so it is mixed first. */
static inline uint64
bit_in_word(uint64 digest, int word)
{
	return UINT64CONST(1) << (digest * UINT64CONST(0x9E3779B97F4A7C15) << 6 * word >> 58);
}

/* Might a digest have been added? */
bool
bloom_filter_may_have(const BloomFilter *bloom, uint64 digest)
{
	const uint64 *block = bloom_filter_block(bloom, digest);
	uint64 missing = 0;

	for (int word = 0; word < BLOOM_BLOCK_WORDS; word++)
		missing |= ~block[word] & bit_in_word(digest, word);
	return missing == 0;
}

/* Adds a digest. */
bool
bloom_filter_add(BloomFilter *bloom, uint64 digest)
{
	uint64 *block = bloom_filter_block(bloom, digest);
	bool had = bloom_filter_may_have(bloom, digest);

	for (int word = 0; word < BLOOM_BLOCK_WORDS; word++)
		block[word] |= bit_in_word(digest, word);
	return had;
}
