/*
 * A text's provenance: who spelt it. SQL writes 1.125 where a source may write 1,125, and mean 1125
 * by the other, so text that a view makes cannot always be read in the source's format.
 */
#ifndef WINNOW_PROVENANCE_H
#define WINNOW_PROVENANCE_H

#include "catalog/target.h"

/* Of the first three, a later one outweighs an earlier. */
typedef enum Provenance
{
	PROVENANCE_SOURCE,  /* it is made of the stage's text alone */
	PROVENANCE_UNKNOWN, /* a user's function, another table or a constant has a part in it */
	PROVENANCE_MIXED,   /* some of it may be a typed value, as SQL writes that */
	PROVENANCE_SERVER   /* it is a typed value cast to text, and nothing else */
} Provenance;

/* Who spelt a column of one of a source's views. */
extern Provenance view_provenance(const Source *source, Oid view, const char *column);

/*
 * Refuses a view that gives the source's text to a cast of SQL's, which could read another value.
 */
extern void view_require_format(const Source *source, Oid view);

#endif
