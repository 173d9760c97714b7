/* Mapped fields, as registered. */
#ifndef WINNOW_MAPPING_H
#define WINNOW_MAPPING_H

#include "catalog/target.h"

#define LEGACY_SUFFIX "_before_map"

/* With no expression, value map or key_of, the field is not used. */
typedef struct Mapping
{
	const char *field;
	const char *expression;
	const char *value_map;
	const char *comment;
	Settings settings;
	const char *key_of; /* the source, as target.source, whose key the value is */
	OnError on_error;
} Mapping;

extern List *mappings_get(const Source *source);
extern const Mapping *mappings_find(const List *mappings, const char *field);

/* The push view's column that shows a field's value before its value map. */
extern char *mapping_legacy_field(const Mapping *mapping);

/* The stage columns that are declared not to be used, by name. */
extern List *mappings_unused_columns(const List *mappings, TupleDesc stage);

static inline bool
mapping_is_used(const Mapping *mapping)
{
	return mapping->expression != NULL || mapping->value_map != NULL || mapping->key_of != NULL;
}

#endif
