/* The stage table during a run. */
#include "postgres.h"

#include "access/table.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/rel.h"

#include "catalog/stage.h"
#include "exec/writer.h"
#include "pg/citus.h"
#include "pg/query.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "rule/stage.h"

/* Below this, deleting the rows is quicker than TRUNCATE, which makes and syncs new files. */
#define TRUNCATE_PAGES 128

/* Below this, any plan will do. */
#define ANALYZE_ROWS 500

/* Sorts a scan's rows into those whose numbers stand and those that need new ones. */
typedef struct Numbering
{
	Stage *stage;
	const RowSet *known;
	RowSet *seen;
	Spool *fresh;
} Numbering;

/* Opens a source's stage table. */
Stage *
stage_for_source(const Source *source, LOCKMODE lock)
{
	Stage *stage = palloc0(sizeof(Stage));
	Relation table;

	stage->source = source;
	stage->relid = stage_relation(source, lock);
	stage->columns = source_stage_columns(source);
	table = table_open(stage->relid, NoLock);
	stage->positions = make_attrmap(RelationGetNumberOfAttributes(table));
	for (int i = 0; i < stage->positions->maplen; i++)
		stage->positions->attnums[i] =
			(AttrNumber) (desc_find(stage->columns, desc_name(RelationGetDescr(table), i)) + 1);
	table_close(table, NoLock);
	return stage;
}

/* The size of a table, with that of its long values. */
static BlockNumber
count_pages(Oid relid)
{
	Relation table = table_open(relid, AccessShareLock);
	BlockNumber pages = RelationGetNumberOfBlocks(table);

	if (OidIsValid(table->rd_rel->reltoastrelid))
		pages += count_pages(table->rd_rel->reltoastrelid);
	table_close(table, NoLock);
	return pages;
}

/* TRUNCATE would wait for any reader, such as pg_dump, so then the rows are deleted. */
void
stage_clear(Stage *stage)
{
	BlockNumber pages = count_pages(stage->relid);
	bool is_remote = citus_has_table(stage->relid);

	if (is_remote ||
	    (pages >= TRUNCATE_PAGES && ConditionalLockRelationOid(stage->relid, AccessExclusiveLock)))
		sql_run(psprintf("TRUNCATE %s", stage->source->stage), NULL);
	else if (pages > 0)
		sql_run(psprintf("DELETE FROM %s", stage->source->stage), NULL);
	stage->in_order = !is_remote;
	stage->analyzed = false;
}

/* Starts adding rows at the stage table's end. */
Writer *
stage_writer(const Stage *stage)
{
	WriterPlan plan = writer_plan_by_name(stage->relid, stage->columns);

	plan.in_order = true;
	return writer_open(&plan);
}

void
stage_refill_from(Stage *stage, RowStream *rows)
{
	Chunk *chunk = chunk_create(stage->columns);
	Writer *writer;

	stage_clear(stage);
	writer = stage_writer(stage);
	while (rows->next(rows, chunk))
		writer_put_chunk(writer, chunk);
	writer_close(writer);
	rows->close(rows);
	chunk_free(chunk);
}

/* Gives the planner statistics, as autovacuum cannot inside a run. A small sample is enough. */
void
stage_analyze(Stage *stage)
{
	SavedUserContext saved_user;

	if (stage->analyzed || stage->last_row < ANALYZE_ROWS)
		return;
	saved_user = user_context_enter_path(NULL);
	setting_pin("default_statistics_target", "20");
	sql_run(psprintf("ANALYZE %s", stage->source->stage), NULL);
	user_context_leave(saved_user);
	stage->analyzed = true;
}

RowStream *
stage_rows(const Stage *stage)
{
	return query_stream(psprintf("SELECT %s FROM %s%s",
	                             identifiers_join(desc_names(stage->columns)), stage->source->stage,
	                             stage->in_order ? "" : " ORDER BY _row"),
	                    NULL);
}

/* Keeps a row's number if it is a known one that no other row has. */
static void
check_number(Numbering *numbering, const Datum *values, const bool *nulls)
{
	int64 number = nulls[1] ? 0 : DatumGetInt64(values[1]);

	if (number > 0 &&
	    (numbering->known ? rowset_has(numbering->known, number)
	                      : number <= numbering->stage->last_row) &&
	    rowset_add(numbering->seen, number))
		return;
	spool_put(numbering->fresh, (Datum[]){values[0], Int64GetDatum(++numbering->stage->last_row)},
	          (bool[]){false, false});
}

/*
 * Gives a new number to each row that a procedure added: one with no number, another row's, or one
 * that was not known. Returns how many rows the stage has.
 */
int64
stage_renumber(Stage *stage, const RowSet *known)
{
	Numbering numbering = {
		stage, known, rowset_create(),
		spool_create("winnow_fresh", desc_of("place", TIDOID, "number", INT8OID, NULL))};
	Chunk *chunk = chunk_create(numbering.fresh->desc);
	/* A stream is a plain scan, so of two rows with one number, the first in the heap keeps it. */
	RowStream *scan =
		query_stream(psprintf("SELECT ctid, _row FROM %s", stage->source->stage), NULL);
	int64 rows;

	while (scan->next(scan, chunk))
		for (int i = 0; i < chunk->nrows; i++)
			check_number(&numbering, chunk_values(chunk, i), chunk_nulls(chunk, i));
	scan->close(scan);
	chunk_free(chunk);
	if (numbering.fresh->count > 0)
		sql_run_over(psprintf("UPDATE %s AS t SET _row = f.number FROM winnow_fresh AS f "
		                      "WHERE t.ctid OPERATOR(pg_catalog.=) f.place",
		                      stage->source->stage),
		             NULL, list_make1(numbering.fresh));
	rows = numbering.seen->count + numbering.fresh->count;
	spool_free(numbering.fresh);
	stage->in_order = false;
	return rows;
}

/* Takes over the stage as it stands. */
int64
stage_survey(Stage *stage)
{
	stage->last_row = sql_int(
		sql_run(psprintf("SELECT pg_catalog.max(_row) FROM %s", stage->source->stage), NULL), 0,
		"max");
	stage->last_row = Max(stage->last_row, 0);
	return stage_renumber(stage, NULL);
}
