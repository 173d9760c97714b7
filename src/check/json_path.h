/* Paths within a document: $.a.b, $a.b, $.items[*].qty, $.items[0], $."a b" and $['a b']. */
#ifndef WINNOW_JSON_PATH_H
#define WINNOW_JSON_PATH_H

#include "check/check.h"
#include "value/span.h"

#define PATH_MAX_STEPS 100
#define EVERY_ELEMENT (-1)

typedef struct PathStep
{
	Span key;  /* its data is NULL for a step into an array */
	int index; /* or EVERY_ELEMENT */
} PathStep;

/* The steps of the end of a check's path, which starts with $. Refuses a bad one. */
extern List *json_path_parse(const CheckDef *check, const char *path);

/* The path in its one standard spelling. */
extern char *json_path_text(const List *steps);

#endif
