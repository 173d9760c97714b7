/* Keeping the rejected rows, and superseding the earlier rejects that are read again. */
#ifndef WINNOW_RECALL_H
#define WINNOW_RECALL_H

#include "run/unit.h"

typedef struct Recall Recall;

extern Recall *recall_begin(Input *input);

/* With rows that were just judged and, if given, the same as their rejects will have them as read.
 */
extern void recall_pushed(Recall *recall, const Chunk *pushed, const Chunk *read);

/* Only for an input that does not keep all its rows as read, and after recall_pushed. */
extern void recall_read(const Recall *recall, const Chunk *read);
extern void recall_end(Recall *recall);

/* The hash by which a pushed row's key supersedes rejects. Call it under rendering_enter. */
extern SqlArg recall_key_digest(const Recall *recall, const Datum *values, const bool *nulls);

#endif
