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
#include "rule/workbench.h"

/* Below this, deleting the rows is quicker than TRUNCATE, which makes and syncs new files. */
#define TRUNCATE_PAGES 128

/* Below this, any plan will do. */
#define ANALYZE_ROWS 500

/* Sorts a scan's rows into those whose numbers stand and those that need new ones. */
typedef struct Numbering
{
	Workbench *bench;
	const RowSet *known;
	RowSet *seen;
	Spool *fresh;
} Numbering;

/* Opens a source's stage table. */
Workbench *
workbench_for_source(const Source *source, LOCKMODE lock)
{
	Workbench *bench = palloc0(sizeof(Workbench));
	Relation stage;

	bench->source = source;
	bench->stage = stage_relation(source, lock);
	bench->columns = source_stage_columns(source);
	stage = table_open(bench->stage, NoLock);
	bench->positions = make_attrmap(RelationGetNumberOfAttributes(stage));
	for (int i = 0; i < bench->positions->maplen; i++)
		bench->positions->attnums[i] =
			(AttrNumber) (desc_find(bench->columns, desc_name(RelationGetDescr(stage), i)) + 1);
	table_close(stage, NoLock);
	return bench;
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
workbench_clear(Workbench *bench)
{
	BlockNumber pages = count_pages(bench->stage);
	bool is_remote = citus_has_table(bench->stage);

	if (is_remote ||
	    (pages >= TRUNCATE_PAGES && ConditionalLockRelationOid(bench->stage, AccessExclusiveLock)))
		sql_run(psprintf("TRUNCATE %s", bench->source->stage), NULL);
	else if (pages > 0)
		sql_run(psprintf("DELETE FROM %s", bench->source->stage), NULL);
	bench->in_order = !is_remote;
	bench->analyzed = false;
}

/* Starts adding rows at the stage table's end. */
Writer *
workbench_writer(const Workbench *bench)
{
	WriterPlan plan = writer_plan_by_name(bench->stage, bench->columns);

	plan.in_order = true;
	return writer_open(&plan);
}

void
workbench_refill_from(Workbench *bench, RowStream *rows)
{
	Chunk *chunk = chunk_create(bench->columns);
	Writer *writer;

	workbench_clear(bench);
	writer = workbench_writer(bench);
	while (rows->next(rows, chunk))
		writer_put_chunk(writer, chunk);
	writer_close(writer);
	rows->close(rows);
	chunk_free(chunk);
}

/* Gives the planner statistics, as autovacuum cannot inside a run. A small sample is enough. */
void
workbench_analyze(Workbench *bench)
{
	Persona persona;

	if (bench->analyzed || bench->last_row < ANALYZE_ROWS)
		return;
	persona = persona_enter_path(NULL);
	setting_pin("default_statistics_target", "20");
	sql_run(psprintf("ANALYZE %s", bench->source->stage), NULL);
	persona_leave(persona);
	bench->analyzed = true;
}

RowStream *
workbench_rows(const Workbench *bench)
{
	return query_stream(psprintf("SELECT %s FROM %s%s",
	                             identifiers_join(desc_names(bench->columns)), bench->source->stage,
	                             bench->in_order ? "" : " ORDER BY _row"),
	                    NULL);
}

/* Keeps a row's number if it is a known one that no other row has. */
static void
judge_number(Numbering *numbering, const Datum *values, const bool *nulls)
{
	int64 number = nulls[1] ? 0 : DatumGetInt64(values[1]);

	if (number > 0 &&
	    (numbering->known ? rowset_has(numbering->known, number)
	                      : number <= numbering->bench->last_row) &&
	    rowset_add(numbering->seen, number))
		return;
	spool_put(numbering->fresh, (Datum[]){values[0], Int64GetDatum(++numbering->bench->last_row)},
	          (bool[]){false, false});
}

/*
 * Gives a new number to each row that a procedure added: one with no number, another row's, or one
 * that was not known. Returns how many rows the stage has.
 */
int64
workbench_renumber(Workbench *bench, const RowSet *known)
{
	Numbering numbering = {
		bench, known, rowset_create(),
		spool_create("winnow_fresh", desc_of("place", TIDOID, "number", INT8OID, NULL))};
	Chunk *chunk = chunk_create(numbering.fresh->desc);
	/* A stream is a plain scan, so of two rows with one number, the first in the heap keeps it. */
	RowStream *scan =
		query_stream(psprintf("SELECT ctid, _row FROM %s", bench->source->stage), NULL);
	int64 rows;

	while (scan->next(scan, chunk))
		for (int i = 0; i < chunk->nrows; i++)
			judge_number(&numbering, chunk_values(chunk, i), chunk_nulls(chunk, i));
	scan->close(scan);
	chunk_free(chunk);
	if (numbering.fresh->count > 0)
		sql_run_over(psprintf("UPDATE %s AS t SET _row = f.number FROM winnow_fresh AS f "
		                      "WHERE t.ctid OPERATOR(pg_catalog.=) f.place",
		                      bench->source->stage),
		             NULL, list_make1(numbering.fresh));
	rows = numbering.seen->count + numbering.fresh->count;
	spool_free(numbering.fresh);
	bench->in_order = false;
	return rows;
}

/* Takes over the stage as it stands. */
int64
workbench_survey(Workbench *bench)
{
	bench->last_row = sql_int(
		sql_run(psprintf("SELECT pg_catalog.max(_row) FROM %s", bench->source->stage), NULL), 0,
		"max");
	bench->last_row = Max(bench->last_row, 0);
	return workbench_renumber(bench, NULL);
}
