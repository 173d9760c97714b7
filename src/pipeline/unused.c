/* The notice of columns that nothing uses: usually a sign of a missing winnow.map. */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "catalog/mapping.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "pipeline/input.h"
#include "pipeline/unused.h"

/* The fields that the target or a check takes. */
static Bitmapset *
fields_used(const Input *input)
{
	const Binding *binding = input->binding;
	Bitmapset *used =
		bms_union(validator_fields_used(input->push->validator), input->push->checks->fields_used);
	ListCell *cell;

	foreach (cell, binding->supplied)
		used = bms_add_member(used, binding->field_of[lfirst_int(cell)]);
	foreach (cell, input->context->target->totals)
		if (binding_find_field(binding, lfirst(cell)) >= 0)
			used = bms_add_member(used, binding_find_field(binding, lfirst(cell)));
	foreach (cell, input->push->mappings)
		if (((Mapping *) lfirst(cell))->value_map != NULL)
			used = bms_add_member(used,
			                      desc_find(binding->fields, mapping_legacy_field(lfirst(cell))));
	return used;
}

/* The columns that a source's children take, or whose arrays they read. */
static List *
read_by_children(const Source *source, TupleDesc columns)
{
	SqlResult *names = store_run(
		"SELECT attname::text AS name FROM winnow._source JOIN pg_attribute ON attrelid = winnow._relation(stage) "
		"WHERE from_source = $1 AND attnum > 0 UNION "
		"SELECT split_part(options ->> 'records', '.', 1) FROM winnow._source WHERE from_source = $1 AND options ? 'records'",
		ARGS(arg_text(source->scope)));
	List *read = NIL;

	for (int i = 0; i < names->nrows; i++)
	{
		int column = sql_is_null(names, i, "name")
		                 ? -1
		                 : desc_find_loosely(columns, sql_text(names, i, "name"));

		if (column >= 0)
			read = lappend(read, unconstify(char *, desc_name(columns, column)));
	}
	return read;
}

/* The stage columns that no used field reads, and the mapped fields that nothing takes. */
static List *
unused_by_push(const Input *input)
{
	TupleDesc fields = input->binding->fields;
	TupleDesc columns = input->stage->columns;
	Oid view = relation_find(source_push_view(input->source), AccessShareLock);
	const Bitmapset *used = fields_used(input);
	const Bitmapset *read;
	List *declared = mappings_unused_columns(input->push->mappings, columns);
	List *outputs = NIL;
	List *unused = NIL;

	for (int field = 0; field < fields->natts - 1; field++)
	{
		if (bms_is_member(field, used))
			outputs = lappend_int(outputs, get_attnum(view, desc_name(fields, field)) - 1);
		else if (desc_find(columns, desc_name(fields, field)) < 0)
			unused = lappend(unused, unconstify(char *, desc_name(fields, field)));
	}
	if (input->source->watermark != NULL)
		declared = lappend(declared, pstrdup(input->source->watermark));
	declared = list_concat(declared, read_by_children(input->source, columns));
	read = view_columns_read(input->stage, view, outputs);
	for (int column = 0; column < columns->natts - 1; column++)
		if (!bms_is_member(column, read) && strings_find(declared, desc_name(columns, column)) < 0)
			unused = lappend(unused, unconstify(char *, desc_name(columns, column)));
	return unused;
}

/* The names of a source's columns that neither a field nor a rule's view uses. */
List *
input_unused(const Input *input)
{
	const Source *source = input->source;
	List *unused = unused_by_push(input);

	if (unused != NIL)
		unused = sql_list(
			store_run(
				"SELECT array_agg(name ORDER BY n) AS names FROM unnest($4) WITH ORDINALITY AS u (name, n) "
				"WHERE NOT EXISTS (SELECT FROM winnow._rule AS r, pg_rewrite AS w, pg_depend AS d, pg_attribute AS a "
				"  WHERE (r.target, r.source) = ($1, $2) AND w.ev_class = winnow._relation(r.view) "
				"  AND (d.classid, d.objid, d.refobjid) = (w.tableoid, w.oid, $3) "
				"  AND (a.attrelid, a.attnum, a.attname) = ($3, d.refobjsubid, u.name::name))",
				ARGS(arg_text(source->target->name), arg_text(source->name),
		             arg_datum(OIDOID, ObjectIdGetDatum(input->stage->relid)), arg_list(unused))),
			0, "names");
	return unused;
}

/* Notes them, unless the run is rolled back. Says whether any is new. */
static bool
note_unused(const Source *source, const List *unused)
{
	if (strcmp(identifiers_join(unused), identifiers_join(source->known_unused)) == 0)
		return false;
	return sql_bool(
		store_run("UPDATE winnow._source SET known_unused = $3 WHERE target = $1 AND name = $2 "
	              "RETURNING NOT coalesce($3, '{}') <@ coalesce($4, '{}') AS has_new",
	              ARGS(arg_text(source->target->name), arg_text(source->name), arg_list(unused),
	                   arg_list(source->known_unused))),
		0, "has_new");
}

/* Gives notice of those until a run is saved, and again when there is a new one. */
void
input_notice_unused(Input *input)
{
	const InputContext *context = input->context;
	const Source *source = input->source;
	List *unused;
	MemoryContext caller;
	ErrorData *notice;

	if (strings_find(context->run.notes->noticed, source->scope) >= 0)
		return;
	unused = input_unused(input);
	if (!note_unused(source, unused))
		return;
	notice = message_create(0, "nothing uses these columns of source \"%s\": %s", source->scope,
	                        identifiers_join(unused));
	ereport(NOTICE, errmsg("%s", notice->message));
	context_log(context, "notice",
	            &(LogPlace){.target = source->target->name, .source = source->name}, notice);
	caller = MemoryContextSwitchTo(context->run.memory);
	context->run.notes->noticed = lappend(context->run.notes->noticed, pstrdup(source->scope));
	MemoryContextSwitchTo(caller);
}
