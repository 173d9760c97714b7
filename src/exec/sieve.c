/* A Bloom filter of digests. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "exec/sieve.h"

/* With these, about one digest in a thousand passes by chance. */
#define BYTES_PER_DIGEST 2

#define LEAST_BYTES 1024
#define BLOCK_BYTES (sizeof(uint64) * SIEVE_BLOCK_WORDS)

/* Makes an empty sieve of a size. */
Sieve *
sieve_of_bytes(Size bytes)
{
	Size blocks = Min(Max(bytes, LEAST_BYTES), MaxAllocSize / 2) / BLOCK_BYTES;
	Sieve *sieve = palloc0(sizeof(Sieve) + (blocks + 1) * BLOCK_BYTES);

	*sieve = (Sieve){(uint64 *) TYPEALIGN(BLOCK_BYTES, sieve + 1), (uint32) blocks};
	return sieve;
}

/* Makes one for so many digests. */
Sieve *
sieve_create(int64 count)
{
	return sieve_of_bytes(Min((Size) count * BYTES_PER_DIGEST, (Size) work_mem * 1024));
}

/* A digest's bit in one word of its block. Its high half chose the block, so it is mixed first. */
static inline uint64
bit_in_word(uint64 digest, int word)
{
	return UINT64CONST(1) << (digest * UINT64CONST(0x9E3779B97F4A7C15) << 6 * word >> 58);
}

/* Might a digest have been added? */
bool
sieve_may_have(const Sieve *sieve, uint64 digest)
{
	const uint64 *block = sieve_block(sieve, digest);
	uint64 missing = 0;

	for (int word = 0; word < SIEVE_BLOCK_WORDS; word++)
		missing |= ~block[word] & bit_in_word(digest, word);
	return missing == 0;
}

/* Adds a digest. */
bool
sieve_add(Sieve *sieve, uint64 digest)
{
	uint64 *block = sieve_block(sieve, digest);
	bool had = sieve_may_have(sieve, digest);

	for (int word = 0; word < SIEVE_BLOCK_WORDS; word++)
		block[word] |= bit_in_word(digest, word);
	return had;
}
