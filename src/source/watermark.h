/* Reading only those rows of an origin that no saved run has read. */
#ifndef WINNOW_SOURCE_WATERMARK_H
#define WINNOW_SOURCE_WATERMARK_H

#include "source/source_reader.h"

/*
 * The SQL condition for the rows that a run is to read, or NULL for a source with no watermark.
 * Call it as the owner, inside the unit: it moves the watermark, which a rollback takes back.
 */
extern const char *watermark_advance(const Source *source, int64 run_id);

/*
 * The source reader that reads again what a saved run, or with 0 the last one, read of an origin.
 */
extern SourceReader *watermark_reader(const Source *source, int64 run_id);

/* As the owner: would a run find no row to read? Any doubt is for the run to report. */
extern bool watermark_is_idle(const Source *source);

/* Puts the watermarks of a target back to where a run found them. */
extern void watermark_undo(const char *target, int64 run_id);

#endif
