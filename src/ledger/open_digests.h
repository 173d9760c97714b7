/* A quick test of whether one of a target's open or provisional rejects may have a digest. */
#ifndef WINNOW_OPEN_DIGESTS_H
#define WINNOW_OPEN_DIGESTS_H

typedef enum DigestKind
{
	DIGEST_OF_ROW,
	DIGEST_OF_KEY
} DigestKind;

typedef struct OpenDigests OpenDigests;

/* The rejects that the indexes on the digests hold. */
#define REJECT_IS_INDEXED "state IN ('open', 'provisional', 'fixed')"

/* NULL if the target has no such rejects. A shard has no indexes, only a list of the digests. */
extern OpenDigests *open_digests_create(const char *target, Oid owner, bool on_shard);

/* It never answers false in error. */
extern bool open_digests_may_have(OpenDigests *digests, DigestKind kind, uint64 digest);

/* Would reading all the open rejects cost less than looking up so many digests? */
extern bool open_digests_favour_scan(const OpenDigests *digests, int64 lookups);

extern void open_digests_free(OpenDigests *digests);

#endif
