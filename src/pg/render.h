/* Rows as text: to keep, to show and to recognize again. */
#ifndef WINNOW_RENDER_H
#define WINNOW_RENDER_H

#include "fmgr.h"

#include "pg/chunk.h"
#include "pg/user_context.h"

/* Writes the first columns of a row type as their types do, under the current settings. */
typedef struct Renderer
{
	int ncolumns;
	FmgrInfo *outputs; /* with no function for text, which is taken as it is */
} Renderer;

/* Adds to a source's settings those under which its values, as text, read back exactly. */
extern SavedUserContext render_settings_enter(void);

extern Renderer *renderer_create(TupleDesc desc, int ncolumns);
extern text *render_value(const Renderer *renderer, int column, Datum value);
extern Datum render_array(const Renderer *renderer, const Datum *values, const bool *nulls);

/* A hash of the values' text, so it holds across dumps and versions. */
extern uint64 render_digest(const Renderer *renderer, const Datum *values, const bool *nulls,
                            uint64 seed);

/* A letter for each column, by which winnow._row_json turns its text into the right JSON type. */
extern char *render_forms(TupleDesc desc, int ncolumns);

#endif
