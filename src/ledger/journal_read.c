/* Reading a journal back. */
#include "postgres.h"

#include "access/htup_details.h"
#include "libpq/pqformat.h"
#include "miscadmin.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ledger/journal.h"
#include "ledger/journal_read.h"
#include "ledger/planning.h"
#include "ledger/row_codec.h"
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

/* An update or a removal, which may carry on from an earlier change of the same row. */
typedef struct Successor
{
	int64 old_hash;
	int64 number;
	int64 taken;      /* for the first with its hash: how many of those are no longer free */
	bool carries_on;  /* from such a change */
	HeapTuple origin; /* then the row before all of them; NULL if it began as an insert */
} Successor;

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
	MemoryContext memory;
	int64 number; /* of the change in hand */
	bool any_new;
	Successor *successors; /* by hash and number */
	int64 nsuccessors;
	int64 capacity;
	HTAB *drift;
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

/* The removals with which a replacement starts follow nothing, and so take no memory. */
static void
gather_successors(Block *block, void *arg)
{
	Reader *reader = arg;

	for (Entry entry; next_entry(block, &entry); reader->number++)
	{
		if (entry.has_old && reader->any_new)
		{
			if (reader->nsuccessors == reader->capacity)
				reader->successors =
					repalloc_huge(reader->successors, sizeof(Successor) * (reader->capacity *= 2));
			reader->successors[reader->nsuccessors++] =
				(Successor){.old_hash = entry.old_hash, .number = reader->number};
		}
		reader->any_new = reader->any_new || entry.has_new;
	}
}

static int
compare_successors(const void *first, const void *second)
{
	const Successor *a = first;
	const Successor *b = second;

	if (a->old_hash != b->old_hash)
		return a->old_hash < b->old_hash ? -1 : 1;
	return (a->number > b->number) - (a->number < b->number);
}

/* The first successor with a hash, from a change's number on; NULL if there is none. */
static Successor *
find_successor(const Reader *reader, int64 hash, int64 number)
{
	const Successor wanted = {.old_hash = hash, .number = number};
	int64 low = 0;

	for (int64 high = reader->nsuccessors; low < high;)
	{
		int64 middle = low + (high - low) / 2;

		if (compare_successors(&reader->successors[middle], &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low < reader->nsuccessors && reader->successors[low].old_hash == hash
	           ? &reader->successors[low]
	           : NULL;
}

/* Takes the next change of a row that now has some hash. Of equal rows, any will do. */
static Successor *
take_successor(const Reader *reader, int64 hash)
{
	Successor *first = find_successor(reader, hash, 0);
	Successor *next = first ? find_successor(reader, hash, reader->number + 1) : NULL;

	if (next == NULL)
		return NULL;
	next = Max(next, first + first->taken);
	if (next == reader->successors + reader->nsuccessors || next->old_hash != hash)
		return NULL;
	first->taken = next - first + 1;
	return next;
}

/* Puts the row as it first was in place of the old form just read. False if it was inserted. */
static bool
recall_origin(const Reader *reader, int64 old_hash)
{
	Successor *own = find_successor(reader, old_hash, reader->number);

	if (own == NULL || own->number != reader->number || !own->carries_on)
		return true;
	if (own->origin == NULL)
		return false;
	heap_deform_tuple(heap_copytuple(own->origin), reader->net.updated->desc, reader->values,
	                  reader->nulls);
	heap_freetuple(own->origin);
	return true;
}

/* Leaves a change to the next one of its row, if there is one. */
static bool
pass_on(const Reader *reader, int64 new_hash, bool existed)
{
	Successor *next = take_successor(reader, new_hash);
	MemoryContext caller;

	if (next == NULL)
		return false;
	caller = MemoryContextSwitchTo(reader->memory);
	next->carries_on = true;
	if (existed)
		next->origin = heap_form_tuple(reader->net.updated->desc, reader->values, reader->nulls);
	MemoryContextSwitchTo(caller);
	return true;
}

static void
read_change(const Reader *reader, Block *block, const Entry *entry)
{
	Datum *values = reader->values;
	bool *nulls = reader->nulls;
	bool existed = entry->has_old;
	const Drift *drift;

	memset(nulls, true, reader->old_at);
	if (entry->has_old)
	{
		values[reader->old_at] = Int64GetDatum(entry->old_hash);
		nulls[reader->old_at] = false;
		codec_decode(reader->of_rows, &block->rows, values, nulls);
		existed = recall_origin(reader, entry->old_hash);
	}
	if (!entry->has_new)
	{
		if (existed)
			spool_put(reader->net.removed, values, nulls);
		return;
	}
	codec_decode(reader->of_keys, &block->rows, values, nulls);
	if (pass_on(reader, entry->new_hash, existed))
		return;
	drift = reader->drift ? hash_search(reader->drift, &entry->new_hash, HASH_FIND, NULL) : NULL;
	values[0] = Int64GetDatum(drift ? drift->found : entry->new_hash);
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
add_drift(TupleTableSlot *row, void *arg)
{
	Reader *reader = arg;
	int64 expected = DatumGetInt64(row->tts_values[0]);
	HASHCTL control = {
		.keysize = sizeof(int64), .entrysize = sizeof(Drift), .hcxt = reader->memory};

	if (reader->drift == NULL)
		reader->drift =
			hash_create("winnow drift", 1024, &control, HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	((Drift *) hash_search(reader->drift, &expected, HASH_ENTER, NULL))->found =
		DatumGetInt64(row->tts_values[1]);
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
	                 .capacity = 1};

	reader.memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow successors", ALLOCSET_DEFAULT_SIZES);
	reader.successors = MemoryContextAlloc(reader.memory, sizeof(Successor));
	store_each(
		"SELECT expected, found FROM winnow._journal_drift WHERE target = $1 AND journal_id >= $2",
		ARGS(arg_text(journal->target), arg_int(journal->id)), NIL, add_drift, &reader);
	each_block(journal->id, "", false, gather_successors, &reader);
	qsort(reader.successors, reader.nsuccessors, sizeof(Successor), compare_successors);
	reader.number = 0;
	each_block(journal->id, "", true, read_changes, &reader);
	MemoryContextDelete(reader.memory);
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
