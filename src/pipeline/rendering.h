/* Looking at rows under the settings in which their values are kept as text. */
#ifndef WINNOW_RENDERING_H
#define WINNOW_RENDERING_H

#include "catalog/target.h"
#include "pg/chunk.h"
#include "pg/user_context.h"

typedef void (*ChunkFunction)(const Chunk *chunk, void *arg);

extern SavedUserContext rendering_enter(const Source *source);
extern void rendering_visit(const Source *source, const Chunk *chunk, ChunkFunction function,
                            void *arg);
extern void rendering_walk(const Source *source, RowStream *rows, TupleDesc desc,
                           ChunkFunction function, void *arg);

#endif
