/* JSON values: parsing them, telling their types, and writing them. */
#ifndef WINNOW_JSON_VALUE_H
#define WINNOW_JSON_VALUE_H

#include "utils/jsonb.h"

#include "value/span.h"

extern bool json_is_valid(Span text);
extern Jsonb *json_parse(Span text);

/* A value's text, a string's without quotes; and its type, like "an array". */
extern Span json_text(const JsonbValue *value);
extern const char *json_type_phrase(const JsonbValue *value);

/* Fills in a document's outermost value, and returns that. */
static inline JsonbValue *
json_root(Jsonb *document, JsonbValue *value)
{
	if (!JsonbExtractScalar(&document->root, value))
		JsonbToJsonbValue(document, value);
	return value;
}

static inline Span
json_string(const JsonbValue *value)
{
	return (Span){value->val.string.val, value->val.string.len};
}

static inline bool
json_is_object(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsObject(value->val.binary.data);
}

static inline bool
json_is_array(const JsonbValue *value)
{
	return value->type == jbvBinary && JsonContainerIsArray(value->val.binary.data);
}

#endif
