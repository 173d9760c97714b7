/* Writing rows into the target as they leave the pass, without spooling them first. */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "utils/rel.h"

#include "load/statement.h"
#include "pg/census.h"
#include "pg/writer_routes.h"

/*
 * Is the table a plain one that the checks know all about, so that a refusal would be a surprise?
 */
bool
load_can_stream(const Binding *binding)
{
	Relation table = table_open(binding->relid, NoLock);
	bool plain = (table->rd_rel->relkind == RELKIND_RELATION || table_takes_batches(table)) &&
	             !(table->trigdesc != NULL && table->trigdesc->trig_insert_after_row);
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		plain = plain && !index->rd_index->indisexclusion;
		index_close(index, NoLock);
	}
	table_close(table, NoLock);
	return plain && !table_has_reactions(binding->relid);
}

/* Starts the stream's statement. */
void
load_stream_begin(Load *load)
{
	load->spans = sequences_find(load->binding);
	load->stream = palloc(sizeof(Statement));
	*load->stream = statement_begin(load, palloc0(sizeof(Tally)));
}

/* Writes a typed row. The target has no key, or lacks this one, so it is a new row. */
void
load_stream_put(Load *load, const Chunk *typed, int row)
{
	load->stream->tally->inserts++;
	writer_put_row(load->stream->writer, typed, row);
	sequences_note(load->spans, chunk_values(typed, row), chunk_nulls(typed, row));
}

/* Ends the statement. With no trigger on the table, its count is the truth. */
void
load_stream_end(Load *load)
{
	statement_end(load->stream);
	load->sent = load->stream->tally->inserts;
	load->landed = load->stream->tally->inserted;
	load->stream = NULL;
}
