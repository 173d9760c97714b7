/* The checksum of a file's bytes. */
#include "postgres.h"

#include "common/cryptohash.h"
#include "common/sha2.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "ledger/batch.h"
#include "source/content_hash.h"

typedef struct Checksum
{
	pg_cryptohash_ctx *hash;
	int64 size;
} Checksum;

/* Raises a failure of the server's hash. */
static void
require_hashed(const Checksum *checksum, int status)
{
	if (status < 0)
		elog(ERROR, "could not compute a checksum: %s", pg_cryptohash_error(checksum->hash));
}

/* Adds a part to a checksum. */
static void
hash_part(Span bytes, void *arg)
{
	Checksum *checksum = arg;

	require_hashed(checksum,
	               pg_cryptohash_update(checksum->hash, (const uint8 *) bytes.data, bytes.length));
	checksum->size += bytes.length;
}

char *
content_hash(Content content, int64 *size)
{
	Checksum checksum = {pg_cryptohash_create(PG_SHA256), 0};
	uint8 digest[PG_SHA256_DIGEST_LENGTH];
	char *hex = palloc0(PG_SHA256_DIGEST_STRING_LENGTH);

	require_hashed(&checksum, pg_cryptohash_init(checksum.hash));
	if (content.batch_id == 0)
		hash_part(content.bytes, &checksum);
	for (int part = 0;
	     content.batch_id != 0 && batch_read_part(content.batch_id, part, hash_part, &checksum);
	     part++)
		CHECK_FOR_INTERRUPTS();
	require_hashed(&checksum, pg_cryptohash_final(checksum.hash, digest, sizeof(digest)));
	pg_cryptohash_free(checksum.hash);
	hex_encode((const char *) digest, sizeof(digest), hex);
	*size = checksum.size;
	return hex;
}
