/* What an input shows of the rows that earlier ones rejected, for winnow.compare. */
#ifndef WINNOW_SIGHTING_H
#define WINNOW_SIGHTING_H

#include "pipeline/input.h"

/* Starts following an input. Only if there are rejects to watch for are any sightings added. */
extern void sightings_begin(Input *input, bool watches);

/* With each chunk as it is pushed, and with the hash of a row or a key that a reject may have. */
extern void sightings_pushed(Input *input, const Chunk *pushed);
extern void sightings_add(const Input *input, uint64 digest, int64 row);

/* Once the rows have their fates, and once the input has been recorded. */
extern void sightings_end(Input *input);
extern void sightings_record(const Input *input);

#endif
