/* The rows of the table that a snapshot lacks. */
#ifndef WINNOW_MISSING_H
#define WINNOW_MISSING_H

#include "pipeline/input.h"
#include "pipeline/router.h"

typedef struct MissingSearch MissingSearch;

/* For the mode sync, in this order. The keys are noted for each chunk once it is routed. */
extern MissingSearch *missing_begin(Input *input, Datum time);
extern void missing_note_keys(const MissingSearch *search, const Chunk *typed);
extern void missing_end_rows(const MissingSearch *search, const Router *router);
extern void missing_remove_early(MissingSearch *search, bool inputs_remain);
extern void missing_end(MissingSearch *search, bool inputs_remain);

/* Refuses a snapshot that lacks more of a table's rows than max_missing allows. */
extern void missing_limit(const Input *input, int64 missing, int64 rows);

#endif
