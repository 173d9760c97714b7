/* The definitions that a run runs with. */
#ifndef WINNOW_DEFINITIONS_H
#define WINNOW_DEFINITIONS_H

#include "catalog/target.h"

typedef struct Definitions
{
	char *hash;  /* SHA-256, in hexadecimal */
	Datum items; /* a jsonb array of the rows of winnow._definitions */
} Definitions;

/* As they are now. Call it as the target's owner, who reads its value maps. */
extern Definitions *definitions_gather(const Target *target, MemoryContext memory);

/* Stores them, unless an earlier run has, and returns their id. */
extern int64 definitions_store(const Definitions *definitions);

/* Takes the settings under which the same definition always gives the same text. */
extern SavedUserContext definitions_enter(void);

#endif
