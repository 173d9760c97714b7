/*
 * A Bloom filter of values that are hashes already. The server's takes at least a megabyte, and to
 * clear that is a fifth of a small run.
 */
#ifndef WINNOW_SIEVE_H
#define WINNOW_SIEVE_H

typedef struct Sieve Sieve;

/* For so many digests, within work_mem. Free it with pfree. */
extern Sieve *sieve_create(int64 count);
extern void sieve_add(Sieve *sieve, uint64 digest);

/* False only for a digest that was never added. */
extern bool sieve_may_have(const Sieve *sieve, uint64 digest);

#endif
