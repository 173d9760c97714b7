/* Finding where a JSON file's records start and end, so that each can be parsed on its own. */
#ifndef WINNOW_JSON_SPLIT_H
#define WINNOW_JSON_SPLIT_H

#include "catalog/read_options.h"
#include "source/window.h"

#define JSON_MAX_DEPTH 1000

typedef enum JsonShape
{
	SHAPE_ARRAY,  /* the elements of an array, perhaps inside objects */
	SHAPE_LINES,  /* one on each line */
	SHAPE_VALUES, /* one after another, over any lines */
	SHAPE_ENDED
} JsonShape;

typedef struct JsonSplitter
{
	Window *window;
	JsonShape shape;
	const List *path; /* the keys of the objects round the array */
	bool started;
	bool has_objects;

	/* The record last found. */
	Span raw;
	int64 line;
	int depth;
} JsonSplitter;

/* Moves a window that is at the file's start on to its first record. */
extern JsonSplitter json_split_begin(Window *window, FileFormat format, const List *path);
extern bool json_split_next(JsonSplitter *splitter);

#endif
