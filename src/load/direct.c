/* Writing rows into the target as they leave the pass, without spooling them first. */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_am.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

#include "exec/writer_routes.h"
#include "load/statement.h"
#include "pg/table.h"

const char *
load_why_not_direct(const Binding *binding)
{
	Relation table = table_open(binding->relid, NoLock);
	bool is_plain = table->rd_rel->relkind == RELKIND_RELATION || table_takes_batches(table);

	table_close(table, NoLock);
	return is_plain ? NULL : "the table is not a plain local one";
}

/* Would each index take any short row that is no duplicate? An expression might raise an error. */
static bool
indexes_take_any_row(Relation table)
{
	bool takes = true;
	ListCell *cell;

	foreach (cell, RelationGetIndexList(table))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		takes =
			takes && (index->rd_index->indisunique || (index->rd_rel->relam == BTREE_AM_OID &&
		                                               RelationGetIndexExpressions(index) == NIL &&
		                                               RelationGetIndexPredicate(index) == NIL));
		index_close(index, NoLock);
	}
	return takes;
}

DirectMode
load_direct_mode(const Binding *binding, bool is_empty, bool rows_are_unseen)
{
	Relation table = table_open(binding->relid, NoLock);
	bool is_plain = table->rd_rel->relkind == RELKIND_RELATION && table_takes_batches(table);
	bool discards = is_plain && rows_are_unseen && indexes_take_any_row(table);
	bool may_build = is_plain && binding->source->target->exclusive && table->rd_rel->relhasindex &&
	                 has_privs_of_role(GetUserId(), table->rd_rel->relowner);

	table_close(table, NoLock);
	if (discards)
		return DIRECT_DISCARD;
	return may_build && is_empty ? DIRECT_BUILD_INDEXES : DIRECT_WRITE;
}

void
load_direct_begin(Load *load)
{
	Tally *tally = palloc(sizeof(Tally));

	*tally = tally_begin(load);
	load->stream = statement_begin(load, tally, true);
}

/* The target has no key, or lacks this one, so it is a new row. */
void
load_direct_put(Load *load, const Chunk *typed, int row)
{
	statement_put_new(load->stream, typed, row);
	sequences_note(load->spans, chunk_values(typed, row), chunk_nulls(typed, row));
}

/* With no trigger for an insert, the statement's count is the truth. */
void
load_direct_end(Load *load)
{
	Tally *tally = load->stream->tally;

	statement_end(load->stream);
	load->stream = NULL;
	load->sent = tally->inserts;
	load->landed = tally->inserted;
	load->discarded = tally->discarded;
	tally_tell(tally, load);
}
