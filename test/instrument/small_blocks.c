/*
 * Linked into sanitized builds. AddressSanitizer sees a memory context's blocks, not the chunks in
 * them. With the smallest blocks, every chunk past 128 bytes has one of its own, and a reset frees
 * all but the first kilobyte.
 */
#include "postgres.h"

#include "utils/memutils.h"

#define SMALLEST_BLOCK 1024

extern typeof(AllocSetContextCreateInternal) __real_AllocSetContextCreateInternal;
extern typeof(AllocSetContextCreateInternal) __wrap_AllocSetContextCreateInternal;

/* Stands in for the server's function, by the linker's --wrap. */
MemoryContext
__wrap_AllocSetContextCreateInternal(MemoryContext parent, const char *name, Size least, Size first,
                                     Size most)
{
	return __real_AllocSetContextCreateInternal(parent, name, 0, SMALLEST_BLOCK, SMALLEST_BLOCK);
}
