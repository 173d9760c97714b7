/* The format in which winnow.try_cast reads. */
#ifndef WINNOW_TRY_CAST_H
#define WINNOW_TRY_CAST_H

#include "utils/jsonb.h"

/* Calls work while try_cast reads text as a source with these options does. NULL is the default. */
extern void try_cast_within(Jsonb *options, void (*work)(void *arg), void *arg);

#endif
