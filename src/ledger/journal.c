/* Writing the journal. */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "ledger/journal.h"
#include "ledger/planning.h"
#include "ledger/row_codec.h"
#include "pg/clause.h"
#include "pg/foreign.h"
#include "pg/relation.h"
#include "pg/table.h"

#define BLOCK_CHANGES 8192
#define BLOCK_BYTES (512 * 1024)

/* Each part starts with room for a varlena's header. */
typedef struct Block
{
	StringInfoData forms;
	StringInfoData hashes;
	StringInfoData rows;
} Block;

/* An entry in the stack of open journals. It leaves when its memory goes, as after an error. */
typedef struct Opening
{
	Journal *journal;
	struct Opening *outer;
	MemoryContextCallback callback;
} Opening;

struct Journal
{
	int64 id;
	int64 run_id;
	const char *target;
	const char *relation;
	bool reads_back;
	List *key;
	List *columns; /* those that are not dropped */
	MemoryContext memory;
	Opening *opening;
	TupleDesc desc;
	RowCodec *of_rows;
	RowCodec *of_keys;
	Block block;
	int nblocks;
	RowCounts counts;
	List *unchanged; /* the columns that no update has changed so far */
	bool emptied_ahead;
	bool is_closed;
	const char *obstacle;
};

static Opening *innermost;

static void
leave_stack(void *opening)
{
	for (Opening **link = &innermost; *link != NULL; link = &(*link)->outer)
		if (*link == opening)
		{
			*link = (*link)->outer;
			return;
		}
}

static Opening *
enter_stack(Journal *journal)
{
	Opening *opening = palloc(sizeof(Opening));

	*opening = (Opening){journal, innermost, {leave_stack, opening, NULL}};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &opening->callback);
	return innermost = opening;
}

Journal *
journal_current(void)
{
	Journal *journal = innermost ? innermost->journal : NULL;

	return journal != NULL && journal->obstacle == NULL ? journal : NULL;
}

void
journal_suspend(void)
{
	enter_stack(NULL);
}

static void
block_init(Block *block)
{
	initStringInfo(&block->forms);
	initStringInfo(&block->hashes);
	initStringInfo(&block->rows);
	block->forms.len = block->hashes.len = block->rows.len = VARHDRSZ;
}

static bool
block_is_full(const Block *block)
{
	return block->forms.len == VARHDRSZ + BLOCK_CHANGES || block->rows.len >= BLOCK_BYTES;
}

static SqlArg
arg_part(StringInfo part)
{
	SET_VARSIZE(part->data, part->len);
	return arg_datum(BYTEAOID, PointerGetDatum(part->data));
}

static List *
type_names(TupleDesc desc)
{
	List *names = NIL;

	for (int i = 0; i < desc->natts; i++)
		names = lappend(names, clause_type(getBaseType(TupleDescAttr(desc, i)->atttypid)));
	return names;
}

/*
 * Writes the journal's own row as it stands. A subtransaction may have taken an earlier one back.
 */
static void
write_header(const Journal *journal)
{
	TupleDesc live = desc_select(journal->desc, journal->columns);
	List *updated = list_difference_int(journal->columns, journal->unchanged);
	RowCounts counts = journal->counts;

	store_run(
		"INSERT INTO winnow._journal VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) "
		"ON CONFLICT (journal_id) DO UPDATE SET (updated_columns, changes, emptied_ahead, obstacle) = ($9, $10, $11, $12) "
		"WHERE $13",
		ARGS(arg_int(journal->id), arg_int(journal->run_id), arg_text(journal->target),
	         arg_text(journal->relation), arg_list(desc_names(live)), arg_list(type_names(live)),
	         arg_list(desc_names(desc_select(journal->desc, journal->key))),
	         arg_text(codec_platform()), arg_list(desc_names(desc_select(journal->desc, updated))),
	         arg_int(counts.inserted + counts.updated + counts.deleted),
	         arg_bool(journal->emptied_ahead), arg_text(journal->obstacle),
	         arg_bool(journal->is_closed)));
}

/* Writes a block, unless it is empty, and empties it. */
static void
block_write(Journal *journal, const char *name, Block *block)
{
	if (block->forms.len == VARHDRSZ)
		return;
	if (!journal->is_closed)
		write_header(journal);
	store_run("INSERT INTO winnow._journal_block VALUES ($1, $2, $3::bigint, $4, $5, $6)",
	          ARGS(arg_int(journal->id), arg_text(name), arg_int(journal->nblocks++),
	               arg_part(&block->forms), arg_part(&block->hashes), arg_part(&block->rows)));
	block->forms.len = block->hashes.len = block->rows.len = VARHDRSZ;
}

Journal *
journal_open(int64 run_id, const char *target, Oid relid, const List *key)
{
	Journal *journal = palloc(sizeof(Journal));
	Relation table = table_open(relid, NoLock);
	TupleDesc desc = CreateTupleDescCopy(RelationGetDescr(table));
	SqlResult *row = store_run("SELECT nextval('winnow._journal_journal_id_seq') AS id", NULL);

	table_close(table, NoLock);
	*journal =
		(Journal){.id = sql_int(row, 0, "id"),
	              .relation = relation_qualified(relid),
	              .reads_back = foreign_parts(relid) != NIL && !table_has_triggers_or_rules(relid),
	              .key = list_copy(key),
	              .columns = desc_all(desc),
	              .run_id = run_id,
	              .target = target,
	              .memory = CurrentMemoryContext,
	              .opening = enter_stack(journal),
	              .desc = desc,
	              .of_rows = codec_create(desc, desc_all(desc)),
	              .of_keys = codec_create(desc, key),
	              .unchanged = desc_all(desc)};
	block_init(&journal->block);
	if (!table_is_readable(relid, journal->columns))
		journal_obstruct(journal, psprintf("its owner could not read %s", journal->relation));
	return journal;
}

static void
note_updated_columns(Journal *journal, RowImage old, RowImage new)
{
	ListCell *cell;

	foreach (cell, journal->unchanged)
	{
		int i = lfirst_int(cell);
		Form_pg_attribute attr = TupleDescAttr(journal->desc, i);

		if (old.nulls[i] != new.nulls[i] ||
		    (!old.nulls[i] &&
		     !datum_image_eq(old.values[i], new.values[i], attr->attbyval, attr->attlen)))
			journal->unchanged = foreach_delete_current(journal->unchanged, cell);
	}
}

static inline void
put_form(Journal *journal, RowCodec *stored, RowImage row)
{
	StringInfo hashes = &journal->block.hashes;
	int64 hash = codec_hash(journal->of_rows, row.values, row.nulls);

	if (unlikely(hashes->maxlen - hashes->len <= (int) sizeof(hash)))
		enlargeStringInfo(hashes, sizeof(hash));
	memcpy(hashes->data + hashes->len, &hash, sizeof(hash));
	hashes->len += sizeof(hash);
	codec_encode(stored, row.values, row.nulls, &journal->block.rows);
}

void
journal_put(Journal *journal, RowImage old, RowImage new)
{
	if (journal->obstacle != NULL)
		return;
	if (old.values == NULL)
		journal->counts.inserted++;
	else
		++*(new.values ? &journal->counts.updated : &journal->counts.deleted);
	appendStringInfoCharMacro(&journal->block.forms, (char) ((old.values ? HAS_OLD_FORM : 0) |
	                                                         (new.values ? HAS_NEW_FORM : 0)));
	if (old.values != NULL)
		put_form(journal, journal->of_rows, old);
	if (new.values != NULL)
		put_form(journal, journal->of_keys, new);
	if (old.values != NULL && new.values != NULL)
		note_updated_columns(journal, old, new);
	if (!block_is_full(&journal->block))
		return;
	block_write(journal, "", &journal->block);
	codec_restart(journal->of_rows);
	codec_restart(journal->of_keys);
}

/* Spreads a row over the table's columns, some of which may have been dropped. */
static RowImage
spread_row(const Journal *journal, const Datum *values, const bool *nulls)
{
	Datum *all_values = palloc(sizeof(Datum) * journal->desc->natts);
	bool *all_nulls = palloc(sizeof(bool) * journal->desc->natts);
	ListCell *cell;

	foreach (cell, journal->columns)
	{
		all_values[lfirst_int(cell)] = values[foreach_current_index(cell)];
		all_nulls[lfirst_int(cell)] = nulls[foreach_current_index(cell)];
	}
	return (RowImage){all_values, all_nulls};
}

static RowImage
open_record(const Journal *journal, Datum record)
{
	HeapTupleHeader header = DatumGetHeapTupleHeader(record);
	HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(header), .t_data = header};
	Datum *values = palloc(sizeof(Datum) * journal->desc->natts);
	bool *nulls = palloc(sizeof(bool) * journal->desc->natts);

	heap_deform_tuple(&tuple, journal->desc, values, nulls);
	return (RowImage){values, nulls};
}

void
journal_put_spool(Journal *journal, Spool *rows, JournalRows kind)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow journal", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	const RowImage none = {0};
	const TupleTableSlot *row;

	for (spool_rewind(rows); (row = spool_next(rows)) != NULL; MemoryContextReset(scratch))
		if (kind == ROWS_INSERTED)
			journal_put(journal, none, spread_row(journal, row->tts_values, row->tts_isnull));
		else if (kind == ROWS_DELETED)
			journal_put(journal, spread_row(journal, row->tts_values, row->tts_isnull), none);
		else
			journal_put(journal, open_record(journal, row->tts_values[0]),
			            open_record(journal, row->tts_values[1]));
	spool_rewind(rows);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

RowCounts
journal_counts(const Journal *journal)
{
	return journal->counts;
}

int64
journal_run_id(const Journal *journal)
{
	return journal->run_id;
}

bool
journal_reads_back(const Journal *journal, const List *columns)
{
	return journal->reads_back &&
	       list_difference_int(journal->key ? journal->key : journal->columns, columns) == NIL;
}

void
journal_obstruct(Journal *journal, const char *why)
{
	if (journal->obstacle == NULL)
		journal->obstacle = MemoryContextStrdup(journal->memory, why);
}

void
journal_note_emptied_ahead(Journal *journal)
{
	journal->emptied_ahead = true;
}

void
journal_save_rows(Journal *journal, const char *name, Spool *rows)
{
	RowCodec *codec = codec_create(rows->desc, desc_all(rows->desc));
	const TupleTableSlot *row;
	Block block;

	block_init(&block);
	for (spool_rewind(rows); (row = spool_next(rows)) != NULL;)
	{
		appendStringInfoChar(&block.forms, HAS_OLD_FORM);
		codec_encode(codec, row->tts_values, row->tts_isnull, &block.rows);
		if (!block_is_full(&block))
			continue;
		block_write(journal, name, &block);
		codec_restart(codec);
	}
	block_write(journal, name, &block);
}

int64
journal_close(Journal *journal)
{
	leave_stack(journal->opening);
	journal->is_closed = true;
	write_header(journal);
	if (journal->obstacle == NULL)
		block_write(journal, "", &journal->block);
	else
		ledger_by_id("DELETE FROM winnow._journal_block WHERE journal_id = $1",
		             ARGS(arg_int(journal->id)));
	return journal->obstacle ? 0 : journal->id;
}

Spool *
journal_expect_beside(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	bool may_return =
		table->rd_rules == NULL && table_shows_all_rows(relid, desc_all(table->rd_att));

	table_close(table, NoLock);
	return may_return && journal_current() != NULL
	           ? spool_create("winnow_beside", relation_columns(relid))
	           : NULL;
}

void
journal_write_beside(Oid relid, Spool *inserted, int64 count)
{
	Journal *journal = journal_current();

	if (journal != NULL && (inserted == NULL || inserted->count != count))
		journal_obstruct(journal, psprintf("the rows that it moved to %s could not be read back",
		                                   relation_qualified(relid)));
	else if (journal != NULL)
	{
		journal = journal_open(journal->run_id, journal->target, relid, NIL);
		journal_put_spool(journal, inserted, ROWS_INSERTED);
		journal_close(journal);
	}
	spool_free(inserted);
}

/* A purge may be removing the same rows, in another order, so locked ones are left to it. */
void
journals_prune(const char *target, int keep)
{
	SqlResult *pruned = ledger_by_id(
		"DELETE FROM winnow._journal WHERE journal_id = ANY (ARRAY("
		"SELECT journal_id FROM winnow._journal WHERE target = $1 AND run_id < ("
		"  WITH RECURSIVE kept (nth, id) AS (SELECT 0, $3 UNION ALL SELECT nth + 1, ("
		"    SELECT run_id FROM winnow._journal WHERE target = $1 AND (changes > 0 OR obstacle IS NOT NULL) "
		"    AND run_id < id ORDER BY run_id DESC LIMIT 1) FROM kept WHERE nth < $2 AND id IS NOT NULL) "
		"  SELECT id FROM kept WHERE nth = $2) FOR UPDATE SKIP LOCKED))",
		ARGS(arg_text(target), arg_int(keep), arg_int(PG_INT64_MAX)));

	if (pruned->processed > 0)
		journals_prune_drift(target);
}

void
journals_prune_drift(const char *target)
{
	ledger_by_id("DELETE FROM winnow._journal_drift WHERE ctid = ANY (ARRAY("
	             "SELECT ctid FROM winnow._journal_drift WHERE target = $1 AND (journal_id >= "
	             "(SELECT min(journal_id) FROM winnow._journal WHERE target = $1)) IS NOT TRUE "
	             "FOR UPDATE SKIP LOCKED))",
	             ARGS(arg_text(target)));
}
