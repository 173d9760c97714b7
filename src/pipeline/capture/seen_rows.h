/* What an input shows of the rows that earlier ones rejected, for winnow.compare. */
#ifndef WINNOW_SEEN_ROWS_H
#define WINNOW_SEEN_ROWS_H

#include "pipeline/input.h"

/* Starts following an input. Rows are added only if there are rejects to watch for. */
extern void seen_rows_begin(Input *input, bool watches);

/* With each chunk as it is pushed, and with the hash of a row or a key that a reject may have. */
extern void seen_rows_pushed(Input *input, const Chunk *pushed);
extern void seen_rows_add(const Input *input, uint64 digest, int64 row);

/* Once the rows have their fates, and once the input has been recorded. */
extern void seen_rows_end(Input *input);
extern void seen_rows_record(const Input *input);

#endif
