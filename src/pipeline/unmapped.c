/* Rejecting the rows whose values a value map lacks. */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "catalog/mapping.h"
#include "catalog/value_map.h"
#include "pg/relation.h"
#include "pg/rowset.h"
#include "pg/text.h"
#include "pipeline/unmapped.h"
#include "value/span.h"

/* How much of a value a finding keeps. The reject has all of it. */
#define VALUE_BYTES 1000

/* A field with a value map. It is also a sink, which passes on what is not about its gaps. */
typedef struct MappedField
{
	FindingSink filter;
	FindingSink *next;
	const Mapping *mapping;
	const char *check;
	const char *path; /* the column that it fills, else its own name */
	int field;
	int legacy;
	Lookup *lookup;
	RowSet *gaps;
} MappedField;

/* Passes a finding on, unless it only says that an unmapped value is missing. */
static void
filter_finding(FindingSink *sink, const Finding *finding)
{
	const MappedField *map = (MappedField *) sink;

	if (!rowset_has(map->gaps, finding->row_number) || strcmp(finding->kind, "required") != 0 ||
	    finding->path == NULL || strcmp(finding->path, map->path) != 0)
		map->next->add(map->next, finding);
}

/* Finds a mapped field in the push view. */
static MappedField *
prepare_field(const Binding *binding, const Mapping *mapping)
{
	MappedField *map = palloc0(sizeof(MappedField));
	int column;

	map->filter.add = filter_finding;
	map->mapping = mapping;
	map->field = desc_find(binding->fields, mapping->field);
	map->legacy = desc_find(binding->fields, mapping_legacy_field(mapping));
	if (map->field < 0 || map->legacy < 0 ||
	    TupleDescAttr(binding->fields, map->legacy)->atttypid != TEXTOID)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
		        errmsg("the push view of source \"%s\" has lost the value map of field \"%s\"",
		               binding->source->scope, mapping->field),
		        errhint("Call winnow.map again."));
	column = binding_column_of(binding, map->field);
	map->path = column >= 0 ? desc_name(binding->columns, column) : mapping->field;
	map->check = psprintf("%s.unmapped", mapping->field);
	map->lookup = lookup_create(value_map_relation(mapping->value_map, binding->source->target));
	map->gaps = rowset_create();
	return map;
}

/* Prepares each field that has a value map. */
List *
unmapped_prepare(const Binding *binding, const List *mappings)
{
	List *maps = NIL;
	ListCell *cell;

	foreach (cell, mappings)
		if (((Mapping *) lfirst(cell))->value_map != NULL)
			maps = lappend(maps, prepare_field(binding, lfirst(cell)));
	return maps;
}

/* Checks a value that became NULL. Only an entry that says NULL excuses it, not one added since. */
static void
check_value(const MappedField *map, const Chunk *pushed, int row, FindingSink *sink)
{
	MemoryContext caller = MemoryContextSwitchTo(pushed->memory);
	Datum legacy = chunk_values(pushed, row)[map->legacy];
	const text *target;
	bool is_meant = lookup_find(map->lookup, DatumGetTextPP(legacy), &target) && target == NULL;
	Finding finding = {.row_number = chunk_row_number(pushed, row),
	                   .check = map->check,
	                   .path = map->path,
	                   .kind = "unmapped"};

	if (!is_meant)
	{
		finding.value = text_shorten(TextDatumGetCString(legacy), VALUE_BYTES);
		finding.message = psprintf("%s: %s has no entry in the value map %s", map->path,
		                           span_quote(span_of_datum(legacy)), map->mapping->value_map);
	}
	MemoryContextSwitchTo(caller);
	if (is_meant)
		return;
	rowset_add(map->gaps, finding.row_number);
	sink->add(sink, &finding);
}

/* Checks the mapped values of a chunk; see the header. */
FindingSink *
unmapped_check(const List *maps, const Chunk *pushed, FindingSink *sink)
{
	FindingSink *filtered = sink;
	ListCell *cell;

	foreach (cell, maps)
	{
		MappedField *map = lfirst(cell);

		for (int row = 0; row < pushed->nrows; row++)
			if (chunk_nulls(pushed, row)[map->field] && !chunk_nulls(pushed, row)[map->legacy])
				check_value(map, pushed, row, sink);
		map->next = filtered;
		filtered = &map->filter;
	}
	return filtered;
}
