/* What a JSON text's punctuation tells before it is parsed. */
#ifndef WINNOW_JSON_OUTLINE_H
#define WINNOW_JSON_OUTLINE_H

#include "utils/jsonb.h"

#include "value/span.h"

/* The server's own limit is its stack, which differs from one to the next. */
#define JSON_MAX_DEPTH 1000

typedef struct JsonOutline
{
	int members; /* of all its objects */
	int depth;
	bool has_exponent;
} JsonOutline;

extern JsonOutline json_outline(Span text);
extern bool json_lost_members(Jsonb *parsed, JsonOutline outline);

#endif
