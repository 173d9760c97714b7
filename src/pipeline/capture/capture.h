/* Reject capture: keeping an input's rejected rows as they were read and as they were pushed. */
#ifndef WINNOW_CAPTURE_H
#define WINNOW_CAPTURE_H

#include "pipeline/input.h"

typedef struct Capture Capture;

extern Capture *capture_begin(Input *input);

/*
 * With rows that were just checked and, if given, the same as their rejects will have them as read.
 */
extern void capture_pushed(Capture *capture, const Chunk *pushed, const Chunk *read);

/*
 * With each chunk as it was read, and its rows' digests by capture_digester, unless that is NULL.
 */
extern void capture_read(const Capture *capture, const Chunk *read, const uint64 *digests);
extern const Renderer *capture_digester(const Capture *capture);

/* Once the rows' fates are known. It also supersedes the earlier rejects that were read again. */
extern void capture_end(Capture *capture);

/* The hash by which a pushed row's key supersedes rejects. Call it under rendering_enter. */
extern SqlArg capture_key_digest(const Capture *capture, const Datum *values, const bool *nulls);

/* Once it is known which rows are deferred. The rows as read may be NULL. */
extern void capture_routed(Capture *capture, const Chunk *read, const Chunk *pushed);

#endif
