/*
 * Standing write-offs of rows that a rule adds. No source delivers those, so they are known as
 * pushed.
 */
#include "postgres.h"

#include "run/correction/remembered.h"

/* Each row that a rule has added, with the digest that a reject of it would have. */
static Spool *
spool_added(const Input *input)
{
	Spool *added = spool_create("winnow_added", desc_of("row", INT8OID, "digest", INT8OID, NULL));
	Chunk *chunk = chunk_create(input->binding->fields);
	Renderer *renderer = renderer_create(chunk->desc, chunk->width - 1);
	RowStream *rows = input_pushed_rows(input, NULL);

	while (rows->next(rows, chunk))
	{
		MemoryContext caller = MemoryContextSwitchTo(chunk->memory);
		Persona persona = rendering_enter(input->source);

		for (int i = 0; i < chunk->nrows; i++)
		{
			const Datum *values = chunk_values(chunk, i);

			if (chunk_row_number(chunk, i) > input->rejects->last_read)
				spool_put(added,
				          (Datum[]){values[chunk->width - 1],
				                    UInt64GetDatum(
										render_digest(renderer, values, chunk_nulls(chunk, i), 0))},
				          (bool[]){false, false});
		}
		persona_leave(persona);
		MemoryContextSwitchTo(caller);
	}
	rows->close(rows);
	chunk_free(chunk);
	return added;
}

/* Keeps a row to be removed. */
static void
keep_row(TupleTableSlot *row, void *spool)
{
	spool_put(spool, row->tts_values, row->tts_isnull);
}

/* Removes such rows from the stage table. Of equal rows, as many go as were written off. */
void
remembered_drop_added(const Remembered *remembered)
{
	Input *input = remembered->input;
	Spool *added = spool_added(input);
	Spool *dropped = spool_create("winnow_dropped", desc_of("number", INT8OID, NULL));

	store_each(
		"SELECT row FROM (SELECT *, row_number() OVER (PARTITION BY digest ORDER BY row DESC) AS n "
		"FROM winnow_added) AS a JOIN (SELECT added_digest AS digest, count(DISTINCT row_number) "
		"FROM winnow._correction WHERE " STANDING
		" GROUP BY 1) AS c USING (digest) WHERE n <= count",
		STANDING_ARGS(input), list_make1(added), keep_row, dropped);
	remembered_count_written_off(
		remembered,
		sql_into(
			NULL,
			psprintf("DELETE FROM %s WHERE _row OPERATOR(pg_catalog.=) ANY (TABLE winnow_dropped)",
	                 input->source->stage),
			list_make1(dropped)));
	spool_free(dropped);
	spool_free(added);
}
