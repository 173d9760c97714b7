/* Error profiles: what is kept with a cancelled batch. */
#ifndef WINNOW_ERROR_STORE_H
#define WINNOW_ERROR_STORE_H

#include "catalog/target.h"

/* Refuses a profile that the target's owner does not have. */
extern void error_profile_require(const Target *target, const char *name);

/* Gives a batch that was just cancelled the metadata and retention of its source's profile. */
extern void error_profile_apply(const Source *source, int64 batch_id);

#endif
