/* A source with latest_by or delete_when. */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "catalog/generated.h"
#include "check/change_file.h"
#include "check/set_rewrite.h"
#include "ledger/place.h"
#include "pg/clause.h"
#include "pg/expression.h"
#include "pg/relation.h"
#include "pg/text.h"

/* A held finding is its row's number, its severity, and then these texts. */
#define FINDING_TEXTS 6

struct ChangeFile
{
	FindingSink sink;
	FindingSink *next;
	SetChecks *checks;
	const List *key; /* positions in the typed row */
	List *key_names;
	RowSet *faulty_key;
	Spool *findings;
	Spool *pushed;
};

static Bitmapset *
fields_read(const Binding *binding, const char *option, const char *sql)
{
	Bitmapset *fields = NULL;
	ListCell *cell;
	Query *query;

	if (sql == NULL)
		return NULL;
	query = generated_query_analyze(psprintf("SELECT %s FROM %s", expression_enclose(option, sql),
	                                         source_push_view(binding->source)));
	foreach (cell, expression_columns((Node *) query->targetList))
		if (lfirst_int(cell) >= 0)
			fields = bms_add_member(
				fields, desc_find(binding->fields,
			                      get_attname(linitial_node(RangeTblEntry, query->rtable)->relid,
			                                  (AttrNumber) (lfirst_int(cell) + 1), false)));
	return fields;
}

Bitmapset *
change_file_fields(const Binding *binding)
{
	return bms_join(fields_read(binding, "latest_by", binding->source->latest_by),
	                fields_read(binding, "delete_when", binding->source->delete_when));
}

static bool
is_about_key(const ChangeFile *file, const char *path)
{
	return path != NULL && strings_find(file->key_names, path) >= 0;
}

/*
 * A row that a rule rejects, or that cannot be read, goes no further, so its finding need not wait.
 */
static void
hold_finding(FindingSink *sink, const Finding *finding)
{
	ChangeFile *file = (ChangeFile *) sink;
	const char *texts[FINDING_TEXTS] = {finding->check, finding->path,  finding->kind,
	                                    finding->code,  finding->value, finding->message};
	Datum values[2 + FINDING_TEXTS] = {Int64GetDatum(finding->row_number),
	                                   Int32GetDatum(finding->severity)};
	bool nulls[2 + FINDING_TEXTS] = {false};

	if (strcmp(finding->kind, "rule") == 0 || strcmp(finding->kind, "malformed") == 0)
	{
		file->next->add(file->next, finding);
		return;
	}
	if (finding->severity == SEVERITY_ERROR && is_about_key(file, finding->path))
		rowset_add(file->faulty_key, finding->row_number);
	for (int i = 0; i < FINDING_TEXTS; i++)
	{
		nulls[2 + i] = texts[i] == NULL;
		values[2 + i] = CStringGetDatum(texts[i]);
	}
	spool_put(file->findings, values, nulls);
}

ChangeFile *
change_file_begin(SetChecks *checks)
{
	const Binding *binding = checks->binding;
	const UniqueKey *first = checks->uniques ? linitial(checks->uniques) : NULL;
	ChangeFile *file = palloc(sizeof(ChangeFile));
	ListCell *cell;

	*file = (ChangeFile){
		{hold_finding},
		checks->fates->sink,
		checks,
		first != NULL && first->is_match_key ? first->values : binding->key,
		list_copy(binding->source->key),
		rowset_create(),
		spool_create("winnow_held",
	                 desc_of(ROW_NUMBER, INT8OID, "severity", INT4OID, "check", CSTRINGOID, "path",
	                         CSTRINGOID, "kind", CSTRINGOID, "code", CSTRINGOID, "value",
	                         CSTRINGOID, "message", CSTRINGOID, NULL)),
		spool_create("winnow_pushed", binding->fields)};
	if (file->key == NIL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("source \"%s\" has a latest_by, but supplies no key", binding->source->scope),
			errhint("Give the table a primary key, or name the columns with key => ARRAY[...]."));
	foreach (cell, binding->key)
	{
		int field = binding->field_of[lfirst_int(cell)];

		file->key_names =
			lappend(file->key_names, pstrdup(desc_name(binding->columns, lfirst_int(cell))));
		if (field >= 0)
			file->key_names = lappend(file->key_names, pstrdup(desc_name(binding->fields, field)));
	}
	checks->fates->sink = &file->sink;
	return file;
}

void
change_file_add(ChangeFile *file, const Chunk *pushed)
{
	spool_put_chunk(file->pushed, pushed);
}

/* The rows that have a key which passes its own checks. */
static Spool *
spool_keyed(const ChangeFile *file, Spool *typed)
{
	Spool *keyed = spool_create("winnow_keyed", typed->desc);
	const TupleTableSlot *row;

	for (spool_rewind(typed); (row = spool_next(typed)) != NULL;)
		if (!rowset_has(file->faulty_key, typed_row_number(row)) &&
		    (file->checks->binding->nulls_match || !key_has_null(file->key, row->tts_isnull)))
			spool_put(keyed, row->tts_values, row->tts_isnull);
	return keyed;
}

/*
 * SQL for the place that the row winnow_pushed has among all deliveries, or NULL if it has none. A
 * row's number means nothing outside its own, and only a merge builds on the ones before. That
 * may be the target's mode while this batch has another.
 */
static const char *
lasting_place(const Binding *binding, const char *place)
{
	int number = desc_find(binding->fields, ROW_NUMBER);
	const Target *target = binding->source->target;
	Bitmapset *read = target->mode == MODE_MERGE || target_get(target->name)->mode == MODE_MERGE
	                      ? fields_read(binding, "latest_by", binding->source->latest_by)
	                      : NULL;
	List *fields = NIL;

	for (int field = -1; (field = bms_next_member(read, field)) >= 0;)
		if (field != number)
			fields = lappend_int(fields, field);
	if (fields == NIL)
		return NULL;
	if (list_length(fields) == bms_num_members(read))
		return place;
	return psprintf("(SELECT %s FROM (SELECT %s, 1::pg_catalog.int8 AS _row) AS winnow_pushed)",
	                place,
	                strings_join(clause_columns("winnow_pushed", binding->fields, fields), ", "));
}

/*
 * The columns that change_order.h names, and then whether a later row has the key: NULL if the row
 * has no place. Of equal places, the last row's counts.
 */
static Spool *
spool_ranked(const ChangeFile *file, Spool *typed, const char *place, const char *lasting)
{
	const char *key = strings_join(clause_columns("r", typed->desc, file->key), ", ");
	Spool *keyed = spool_keyed(file, typed);
	Spool *ranked = sql_spool(
		"winnow_ranked",
		psprintf(
			"SELECT r._row, p.lasting, %1$s, CASE WHEN p.place IS NOT NULL THEN pg_catalog.row_number() "
			"OVER (PARTITION BY %1$s ORDER BY p.place IS NOT NULL DESC, p.place DESC, r._row DESC) OPERATOR(pg_catalog.>) 1 END "
			"FROM winnow_keyed AS r JOIN (SELECT _row, %2$s AS place, %3$s AS lasting FROM winnow_pushed) AS p "
			"ON p._row OPERATOR(pg_catalog.=) r._row",
			key, place, lasting ? lasting : "NULL"),
		list_make2(keyed, file->pushed));

	spool_free(keyed);
	return ranked;
}

static bool
is_among(int64 row, const void *rows)
{
	return rowset_has(rows, row);
}

/* A row with no place is rejected. */
static void
find_merged(const ChangeFile *file, Spool *typed, ChangeRows *rows)
{
	const Binding *binding = file->checks->binding;
	const char *place = expression_enclose("latest_by", binding->source->latest_by);
	Spool *ranked = spool_ranked(file, typed, place, lasting_place(binding, place));
	int last = ranked->desc->natts - 1;
	Spool *latest = spool_create(
		"winnow_latest", desc_select(ranked->desc, list_delete_last(desc_all(ranked->desc))));
	RowSet *unordered = rowset_create();
	RowSet *stale = rowset_create();
	const TupleTableSlot *row;

	while ((row = spool_next(ranked)) != NULL)
		if (row->tts_isnull[last] || DatumGetBool(row->tts_values[last]))
			rowset_add(row->tts_isnull[last] ? unordered : rows->merged,
			           DatumGetInt64(row->tts_values[LATEST_ROW]));
		else if (!row->tts_isnull[LATEST_PLACE])
			spool_put(latest, row->tts_values, row->tts_isnull);
	spool_free(ranked);
	if (latest->count > 0)
		rows->order = change_order_compare(binding, latest, stale, rows->late);
	spool_free(latest);
	rowset_add_all(rows->merged, stale);
	rowset_add_all(rows->late, rows->merged);
	rows->stale = stale->count;
	if (stale->count > 0 && binding->source->target->history != NIL)
		rows->stale_rows = set_pick(typed, "winnow_stale", is_among, stale);
	for (int64 number = 0; (number = rowset_next(unordered, number)) > 0;)
	{
		set_report(file->checks,
		           &(CheckLabel){.name = "latest_by", .path = "latest_by", .kind = "required"},
		           number, NULL, "%s has no value, so the row's place among the changes is unknown",
		           binding->source->latest_by);
		MemoryContextReset(file->checks->scratch);
	}
}

static void
release_findings(const ChangeFile *file, ChangeRows rows)
{
	const TupleTableSlot *held;

	while ((held = spool_next(file->findings)) != NULL)
	{
		int64 row = DatumGetInt64(held->tts_values[0]);
		const char *texts[FINDING_TEXTS];

		for (int i = 0; i < FINDING_TEXTS; i++)
			texts[i] = held->tts_isnull[2 + i] ? NULL : DatumGetCString(held->tts_values[2 + i]);
		if (!rowset_has(rows.merged, row) &&
		    (!rowset_has(rows.deletes, row) || is_about_key(file, texts[1])))
			file->next->add(file->next,
			                &(Finding){row, (Severity) DatumGetInt32(held->tts_values[1]), texts[0],
			                           texts[1], texts[2], texts[3], texts[4], texts[5]});
	}
}

/* With nulls outside its key, a delete passes the set checks that are about other columns. */
static void
trim_rows(Spool *typed, ChangeRows rows, const List *kept)
{
	Spool *copy = spool_create("winnow_trimmed", typed->desc);
	TupleTableSlot *row;

	for (spool_rewind(typed); (row = spool_next(typed)) != NULL;)
		if (!rowset_has(rows.merged, typed_row_number(row)))
			spool_put(copy, row->tts_values, row->tts_isnull);
	spool_clear(typed);
	while ((row = spool_next(copy)) != NULL)
	{
		for (int i = 0;
		     rowset_has(rows.deletes, typed_row_number(row)) && i < typed->desc->natts - 1; i++)
			row->tts_isnull[i] = row->tts_isnull[i] || !list_member_int(kept, i);
		spool_put(typed, row->tts_values, row->tts_isnull);
	}
	spool_free(copy);
}

ChangeRows
change_file_end(ChangeFile *file, Spool *typed)
{
	const Binding *binding = file->checks->binding;
	const Source *source = binding->source;
	ChangeRows rows = {rowset_create(), rowset_create(), rowset_create(), 0, NULL, NULL};
	List *kept = list_union_int(file->key, binding->key);

	file->checks->fates->sink = file->next;
	file->checks->deletes = rows.deletes;
	place_enter("option", "latest_by");
	if (source->latest_by != NULL)
		find_merged(file, typed, &rows);
	place_enter("option", "delete_when");
	if (source->delete_when != NULL)
		sql_each(psprintf("SELECT _row FROM winnow_pushed WHERE %s",
		                  expression_enclose("delete_when", source->delete_when)),
		         list_make1(file->pushed), sql_collect_row_number, rows.deletes);
	place_leave();
	release_findings(file, rows);
	if (source->target->history != NIL)
		kept = lappend_int(kept, desc_find(binding->columns, linitial(source->target->history)));
	if (rows.merged->count > 0 || rows.deletes->count > 0)
		trim_rows(typed, rows, kept);
	spool_free(file->findings);
	spool_free(file->pushed);
	return rows;
}
