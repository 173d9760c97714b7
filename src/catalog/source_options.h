/*
 * Refusing a source's options that do not suit each other, its target or the sources that it reads.
 */
#ifndef WINNOW_SOURCE_OPTIONS_H
#define WINNOW_SOURCE_OPTIONS_H

#include "catalog/target.h"

extern void source_require_options(const Source *source);

/*
 * Refuses a target whose sources do not suit its mode. A batch may bring another mode than the
 * registered one.
 */
extern void sources_require_mode(const Target *target);

/* Refuses a key_of that names no source with a key, or one of another owner. */
extern void source_require_keyed(const Source *reader, const char *scope);

/* Refuses to drop a source that another reads. Those of its own target may be going with it. */
extern void source_require_unread(const Source *source, bool target_goes);

/* For a source with a batch's mode: all that concerns the mode, or only that some options need a
 * merge. */
extern void source_require_mode(const Source *source);
extern void source_require_merge(const Source *source);

#endif
