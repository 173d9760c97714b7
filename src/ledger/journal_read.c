/* Reading a journal back. */
#include "postgres.h"

#include "access/htup_details.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ledger/journal.h"
#include "ledger/journal_read.h"
#include "ledger/planning.h"
#include "ledger/row_codec.h"
#include "pg/paged.h"
#include "pg/relation.h"

typedef struct Block
{
	StringInfoData forms;
	StringInfoData hashes;
	StringInfoData rows;
} Block;

typedef void (*BlockFunction)(Block *block, void *arg);

/* One change of a block, without its values. */
typedef struct Entry
{
	bool has_old;
	bool has_new;
	int64 old_hash;
	int64 new_hash;
} Entry;

/* The forms of rows that a journal's changes took and left: each a hash, and a turn. */
typedef struct Forms
{
	Spool *taken; /* its turn is twice the change's number */
	Spool *left;  /* and this one's is one more */
	int64 number;
	bool any_left;
} Forms;

/* How a change stands to others of the same row. Changes are numbered from 1. */
typedef struct Link
{
	int64 next;      /* the change that carries on from this one, or 0 */
	int64 under;     /* while they are paired: an earlier one that left an equal row, or 0 */
	int64 origin;    /* where the row as it first was is kept */
	uint32 length;   /* of that; 0 if it began as an insert */
	bool carries_on; /* from an earlier change; otherwise the last two mean nothing */
} Link;

typedef struct Pairing
{
	Paged *links;
	int64 hash;
	int64 top; /* the last change that left a row with that hash which none has taken, or 0 */
} Pairing;

typedef struct Drift
{
	int64 expected;
	int64 found;
} Drift;

typedef struct Reader
{
	NetChanges net;
	RowCodec *of_rows;
	RowCodec *of_keys;
	int old_at; /* the position of old_hash in the spools */
	Datum *values;
	bool *nulls;
	int64 number; /* of the change in hand */
	Paged *links; /* by number */
	Paged *origins;
	int64 origins_end;
	Paged *drift; /* a hash table, by linear probing */
	uint64 drift_mask;
} Reader;

typedef struct LaterRows
{
	Spool *spool;
	int64 run_id;
	bool left_too;
} LaterRows;

typedef struct SavedRows
{
	Spool *spool;
	RowCodec *codec;
} SavedRows;

static List *
journals_from(const SqlResult *rows)
{
	List *journals = NIL;

	for (int i = 0; i < rows->nrows; i++)
	{
		StoredJournal *journal = palloc(sizeof(StoredJournal));

		*journal = (StoredJournal){.id = sql_int(rows, i, "journal_id"),
		                           .run_id = sql_int(rows, i, "run_id"),
		                           .target = sql_text(rows, i, "target"),
		                           .relation = sql_text(rows, i, "relation"),
		                           .columns = sql_list(rows, i, "columns"),
		                           .types = sql_list(rows, i, "types"),
		                           .key = sql_list(rows, i, "key"),
		                           .updated_columns = sql_list(rows, i, "updated_columns"),
		                           .platform = sql_text(rows, i, "platform"),
		                           .obstacle = sql_text(rows, i, "obstacle"),
		                           .changes = sql_int(rows, i, "changes"),
		                           .emptied_ahead = sql_bool(rows, i, "emptied_ahead")};
		journals = lappend(journals, journal);
	}
	return journals;
}

List *
journals_of_run(int64 run_id)
{
	return journals_from(ledger_by_id(
		"SELECT * FROM winnow._journal WHERE run_id = ANY ((SELECT winnow._family($1))::bigint[]) "
		"ORDER BY journal_id + 0 DESC",
		ARGS(arg_int(run_id))));
}

StoredJournal *
journal_get(int64 id)
{
	return linitial(journals_from(
		ledger_by_id("SELECT * FROM winnow._journal WHERE journal_id = $1", ARGS(arg_int(id)))));
}

static StringInfoData
part_of(const SqlResult *row, const char *name)
{
	bool isnull;
	bytea *part = DatumGetByteaPP(sql_datum(row, 0, name, &isnull));

	return (StringInfoData){.data = VARDATA_ANY(part), .len = (int) VARSIZE_ANY_EXHDR(part)};
}

/* Calls a function for each block, in memory that is then freed. Users' types are safe in it. */
static void
each_block(int64 journal_id, const char *name, bool with_rows, BlockFunction function, void *arg)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow journal", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);

	for (int64 position = -1;; MemoryContextReset(scratch))
	{
		SqlResult *row = ledger_by_id(
			"SELECT position, forms, hashes, CASE WHEN $4 THEN rows ELSE '' END AS rows "
			"FROM winnow._journal_block WHERE journal_id = $1 AND name = $2 AND position > $3 "
			"ORDER BY position LIMIT 1",
			ARGS(arg_int(journal_id), arg_text(name), arg_int(position), arg_bool(with_rows)));

		if (row->nrows == 0)
			break;
		position = sql_int(row, 0, "position");
		function(&(Block){part_of(row, "forms"), part_of(row, "hashes"), part_of(row, "rows")},
		         arg);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static bool
next_entry(Block *block, Entry *entry)
{
	int forms;

	CHECK_FOR_INTERRUPTS();
	if (block->forms.cursor == block->forms.len)
		return false;
	forms = pq_getmsgbyte(&block->forms);
	*entry =
		(Entry){.has_old = (forms & HAS_OLD_FORM) != 0, .has_new = (forms & HAS_NEW_FORM) != 0};
	if (entry->has_old)
		memcpy(&entry->old_hash, pq_getmsgbytes(&block->hashes, sizeof(int64)), sizeof(int64));
	if (entry->has_new)
		memcpy(&entry->new_hash, pq_getmsgbytes(&block->hashes, sizeof(int64)), sizeof(int64));
	return true;
}

static void
put_form(Spool *forms, int64 hash, int64 turn)
{
	spool_put(forms, (Datum[]){Int64GetDatum(hash), Int64GetDatum(turn)}, (bool[]){false, false});
}

/* The removals with which a replacement starts follow nothing. */
static void
gather_taken(Block *block, void *arg)
{
	Forms *forms = arg;

	for (Entry entry; next_entry(block, &entry); forms->number++)
	{
		if (entry.has_old && forms->any_left)
			put_form(forms->taken, entry.old_hash, 2 * forms->number);
		forms->any_left = forms->any_left || entry.has_new;
	}
}

static void
gather_left(Block *block, void *arg)
{
	Forms *forms = arg;

	for (Entry entry; next_entry(block, &entry); forms->number++)
		if (entry.has_new)
			put_form(forms->left, entry.new_hash, 2 * forms->number + 1);
}

static Link
link_of(Paged *links, int64 number)
{
	Link link;

	paged_get(links, number, &link);
	return link;
}

/* Takes the forms by hash and turn. Of equal rows any will do, so a change takes the latest. */
static void
pair_form(TupleTableSlot *form, void *arg)
{
	Pairing *pairing = arg;
	int64 turn = DatumGetInt64(form->tts_values[1]);

	if (DatumGetInt64(form->tts_values[0]) != pairing->hash)
		*pairing = (Pairing){pairing->links, DatumGetInt64(form->tts_values[0]), 0};
	if (turn % 2 == 1)
	{
		if (pairing->top != 0)
			paged_set(pairing->links, turn / 2, &(Link){.under = pairing->top});
		pairing->top = turn / 2;
	}
	else if (pairing->top != 0)
	{
		int64 under = link_of(pairing->links, pairing->top).under;

		paged_set(pairing->links, pairing->top, &(Link){.next = turn / 2});
		pairing->top = under;
	}
}

/* Finds for each change the next one of its row. */
static void
link_changes(const StoredJournal *journal, Paged *links)
{
	TupleDesc desc = desc_of("hash", INT8OID, "turn", INT8OID, NULL);
	Forms forms = {spool_create("winnow_taken", desc), spool_create("winnow_left", desc), 1, false};

	each_block(journal->id, "", false, gather_taken, &forms);
	forms.number = 1;
	if (forms.taken->count > 0)
	{
		each_block(journal->id, "", false, gather_left, &forms);
		store_each(
			"WITH left_over AS (SELECT * FROM winnow_left WHERE hash IN (SELECT hash FROM winnow_taken)) "
			"SELECT * FROM winnow_taken WHERE EXISTS (TABLE left_over) UNION ALL TABLE left_over ORDER BY 1, 2",
			NULL, list_make2(forms.taken, forms.left), pair_form, &(Pairing){.links = links});
	}
	spool_free(forms.taken);
	spool_free(forms.left);
}

/* Puts the row as it first was in place of the old form just read. False if it was inserted. */
static bool
recall_origin(const Reader *reader, const Link *link)
{
	HeapTupleData origin = {.t_len = link->length};

	if (!link->carries_on || link->length == 0)
		return !link->carries_on;
	origin.t_data = palloc(link->length);
	paged_read(reader->origins, link->origin, origin.t_data, link->length);
	heap_deform_tuple(&origin, reader->net.updated->desc, reader->values, reader->nulls);
	return true;
}

/* Leaves a change to a later one of its row. */
static void
pass_on(Reader *reader, int64 number, bool existed)
{
	Link next = link_of(reader->links, number);

	next.carries_on = true;
	if (existed)
	{
		HeapTuple origin =
			heap_form_tuple(reader->net.updated->desc, reader->values, reader->nulls);

		next.origin = reader->origins_end;
		next.length = origin->t_len;
		paged_write(reader->origins, next.origin, origin->t_data, origin->t_len);
		reader->origins_end += origin->t_len;
	}
	paged_set(reader->links, number, &next);
}

/* The place that has a hash, or the free one where it would be. That is all zeros. */
static uint64
find_drift(const Reader *reader, int64 expected, Drift *drift)
{
	for (uint64 place = (uint64) expected;; place++)
	{
		paged_get(reader->drift, place & reader->drift_mask, drift);
		if (drift->expected == expected || drift->expected == 0)
			return place & reader->drift_mask;
	}
}

static void
read_change(Reader *reader, Block *block, const Entry *entry)
{
	Datum *values = reader->values;
	bool *nulls = reader->nulls;
	bool existed = entry->has_old;
	Link link = link_of(reader->links, reader->number);
	Drift drift;

	memset(nulls, true, reader->old_at);
	if (entry->has_old)
	{
		values[reader->old_at] = Int64GetDatum(entry->old_hash);
		nulls[reader->old_at] = false;
		codec_decode(reader->of_rows, &block->rows, values, nulls);
		existed = recall_origin(reader, &link);
	}
	if (!entry->has_new)
	{
		if (existed)
			spool_put(reader->net.removed, values, nulls);
		return;
	}
	codec_decode(reader->of_keys, &block->rows, values, nulls);
	if (link.next != 0)
	{
		pass_on(reader, link.next, existed);
		return;
	}
	find_drift(reader, entry->new_hash, &drift);
	values[0] = Int64GetDatum(drift.expected != 0 ? drift.found : entry->new_hash);
	nulls[0] = false;
	if (!existed || values[0] != values[reader->old_at])
		spool_put(existed ? reader->net.updated : reader->net.inserted, values, nulls);
}

static void
read_changes(Block *block, void *arg)
{
	Reader *reader = arg;

	codec_restart(reader->of_rows);
	codec_restart(reader->of_keys);
	for (Entry entry; next_entry(block, &entry); reader->number++)
		read_change(reader, block, &entry);
}

static void
read_drift(Reader *reader, const StoredJournal *journal)
{
	Spool *rows = store_spool(
		"winnow_drift",
		"SELECT expected, found FROM winnow._journal_drift WHERE target = $1 AND journal_id >= $2",
		ARGS(arg_text(journal->target), arg_int(journal->id)), NIL);
	const TupleTableSlot *row;

	reader->drift_mask = pg_nextpower2_64(2 * rows->count + 1) - 1;
	while ((row = spool_next(rows)) != NULL)
	{
		Drift drift = {DatumGetInt64(row->tts_values[0]), DatumGetInt64(row->tts_values[1])};
		uint64 place = find_drift(reader, drift.expected, &(Drift){0});

		paged_set(reader->drift, place, &drift);
	}
	spool_free(rows);
}

/* Without their domains and type modifiers, which are checked as the values go back. */
static void
describe_column(TupleDesc desc, int position, const char *name, TupleDesc columns, int column)
{
	Form_pg_attribute attr = TupleDescAttr(columns, column);

	TupleDescInitEntry(desc, (AttrNumber) (position + 1), name, getBaseType(attr->atttypid), -1, 0);
	TupleDescInitEntryCollation(desc, (AttrNumber) (position + 1), attr->attcollation);
}

static TupleDesc
describe_changes(const StoredJournal *journal, TupleDesc columns)
{
	int old_at = 1 + list_length(journal->key);
	TupleDesc desc = CreateTemplateTupleDesc(old_at + 1 + columns->natts);

	TupleDescInitEntry(desc, 1, "hash", INT8OID, -1, 0);
	for (int i = 1; i < old_at; i++)
		describe_column(desc, i, psprintf("k%d", i), columns,
		                desc_find(columns, list_nth(journal->key, i - 1)));
	TupleDescInitEntry(desc, (AttrNumber) (old_at + 1), "old_hash", INT8OID, -1, 0);
	for (int i = 1; i <= columns->natts; i++)
		describe_column(desc, old_at + i, psprintf("c%d", i), columns, i - 1);
	return desc;
}

NetChanges
journal_net_changes(const StoredJournal *journal, TupleDesc columns)
{
	TupleDesc desc = describe_changes(journal, columns);
	int old_at = 1 + list_length(journal->key);
	List *left = list_truncate(desc_all(desc), old_at);
	Reader reader = {.net = {spool_create("winnow_inserted", desc_select(desc, left)),
	                         spool_create("winnow_updated", desc),
	                         spool_create("winnow_removed", desc)},
	                 .of_rows = codec_create(desc, list_copy_tail(desc_all(desc), old_at + 1)),
	                 .of_keys = codec_create(desc, list_copy_tail(left, 1)),
	                 .old_at = old_at,
	                 .values = palloc(sizeof(Datum) * desc->natts),
	                 .nulls = palloc(sizeof(bool) * desc->natts),
	                 .number = 1,
	                 .links = paged_create(),
	                 .origins = paged_create(),
	                 .drift = paged_create()};

	read_drift(&reader, journal);
	link_changes(journal, reader.links);
	each_block(journal->id, "", true, read_changes, &reader);
	paged_free(reader.links);
	paged_free(reader.origins);
	paged_free(reader.drift);
	return reader.net;
}

void
net_changes_free(const NetChanges *changes)
{
	spool_free(changes->inserted);
	spool_free(changes->updated);
	spool_free(changes->removed);
}

static void
put_later_row(const LaterRows *later, int64 hash)
{
	spool_put(later->spool, (Datum[]){Int64GetDatum(later->run_id), Int64GetDatum(hash)},
	          (bool[]){false, false});
}

static void
add_later_rows(Block *block, void *arg)
{
	const LaterRows *later = arg;

	for (Entry entry; next_entry(block, &entry);)
	{
		if (entry.has_old)
			put_later_row(later, entry.old_hash);
		if (entry.has_new && later->left_too)
			put_later_row(later, entry.new_hash);
	}
}

Spool *
journal_later_rows(const StoredJournal *journal, bool left_too)
{
	LaterRows later = {
		spool_create("winnow_later", desc_of("run_id", INT8OID, "hash", INT8OID, NULL)), 0,
		left_too};
	SqlResult *journals = ledger_by_id(
		"SELECT journal_id, run_id FROM winnow._journal WHERE target = $1 AND run_id > $2 "
		"AND relation = $3 AND changes > 0",
		ARGS(arg_text(journal->target), arg_int(journal->run_id), arg_text(journal->relation)));

	for (int i = 0; i < journals->nrows; i++)
	{
		later.run_id = sql_int(journals, i, "run_id");
		each_block(sql_int(journals, i, "journal_id"), "", false, add_later_rows, &later);
	}
	return later.spool;
}

static void
add_saved_rows(Block *block, void *arg)
{
	const SavedRows *saved = arg;
	Datum *values = palloc(sizeof(Datum) * saved->spool->desc->natts);
	bool *nulls = palloc(sizeof(bool) * saved->spool->desc->natts);

	codec_restart(saved->codec);
	for (int i = 0; i < block->forms.len; i++)
	{
		codec_decode(saved->codec, &block->rows, values, nulls);
		spool_put(saved->spool, values, nulls);
	}
}

Spool *
journal_saved_rows(const StoredJournal *journal, const char *name, TupleDesc desc)
{
	SavedRows saved = {spool_create("winnow_saved", desc), codec_create(desc, desc_all(desc))};

	each_block(journal->id, name, true, add_saved_rows, &saved);
	return saved.spool;
}

bool
journal_has_earlier(const StoredJournal *journal)
{
	return ledger_by_id(
			   "SELECT FROM winnow._journal WHERE target = $1 AND journal_id + 0 < $2 "
			   "AND relation = $3 AND changes > 0 LIMIT 1",
			   ARGS(arg_text(journal->target), arg_int(journal->id), arg_text(journal->relation)))
	           ->nrows > 0;
}

/* A row that drifts again is still found in one step. */
void
journal_note_drift(const StoredJournal *journal, Spool *drift)
{
	const SqlArg *args = ARGS(arg_text(journal->target), arg_int(journal->id));
	SavedUserContext planning;

	if (drift->count == 0)
		return;
	planning = planning_in_bulk();
	store_run_over(psprintf("UPDATE winnow._journal_drift AS d SET found = n.found FROM %s AS n "
	                        "WHERE target = $1 AND d.found = n.expected",
	                        drift->name),
	               args, list_make1(drift));
	store_run_over(
		psprintf(
			"INSERT INTO winnow._journal_drift SELECT DISTINCT ON (expected) $1, expected, found, $2 "
			"FROM %s ON CONFLICT (target, expected) DO UPDATE SET (found, journal_id) = (excluded.found, $2)",
			drift->name),
		args, list_make1(drift));
	user_context_leave(planning);
}

void
journal_drop(const StoredJournal *journal)
{
	ledger_by_id("DELETE FROM winnow._journal WHERE journal_id = $1", ARGS(arg_int(journal->id)));
}
