/*
 * Writing an input's rejects: its findings, merged with the rows that they are about. The rows of
 * the ledger are assembled first, and stamped with their ids and state as they are written. In
 * between they may wait on a shelf.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "commands/sequence.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#include "ledger/rejects.h"
#include "ledger/supersession.h"
#include "pg/relation.h"
#include "pg/render.h"

/* The columns of as_pushed. */
enum
{
	PUSHED_ROW,
	PUSHED_KEY_DIGEST,
	PUSHED_DIGEST,
	PUSHED_VALUES,
	PUSHED_AS_READ
};

/* Columns of winnow._reject. The other two tables are narrower, and start with their input_id. */
enum
{
	REJECT_ID = 0,
	REJECT_INPUT = 1,
	REJECT_KEY_DIGEST = 5,
	REJECT_STATE = 8,
	REJECT_PROVISIONAL = 13,
	REJECT_COLUMNS = 22
};

typedef enum Table
{
	TABLE_REJECT,
	TABLE_WARNING,
	TABLE_REASON,
	TABLES
} Table;

static const char *const table_names[TABLES] = {"winnow._reject", "winnow._warning",
                                                "winnow._reason"};

struct RejectShelf
{
	Spool *spools[TABLES];
	int64 taken[TABLES];
};

/* Where an input's rows are on a shelf. */
typedef struct Shelved
{
	RejectShelf *shelf;
	int64 start[TABLES];
	int64 end[TABLES];
} Shelved;

/* What the ledger's rows get as they are written. */
typedef struct Stamp
{
	int64 input_id;
	int64 next_id;
	Datum state;
	bool is_provisional;
	Spool *key_digests; /* takes those of the rejects, if given */
	Writer *writers[TABLES];
} Stamp;

/* An input's rejects on their way to a shelf, or else to the ledger. */
typedef struct Assembly
{
	Rejects *rejects;
	Oid owner;
	SqlArg target;
	SqlArg source;
	const RowSet *hold; /* the rows to leave for later, or NULL */
	Renderer *renderer;
	RejectShelf *shelf;
	Stamp *stamp;
} Assembly;

/*
 * Takes so many ids in a row, and returns the first. The lock keeps another run's out from between.
 */
static int64
take_ids(int64 count)
{
	Oid sequence = relation_find("winnow._reject_reject_id_seq", NoLock);
	int64 first;

	if (count == 0)
		return 0;
	LockDatabaseObject(RelationRelationId, sequence, 1, ExclusiveLock);
	first = nextval_internal(sequence, false);
	if (count > 1)
		DirectFunctionCall2(setval_oid, ObjectIdGetDatum(sequence),
		                    Int64GetDatum(first + count - 1));
	UnlockDatabaseObject(RelationRelationId, sequence, 1, ExclusiveLock);
	return first;
}

/* Prepares to write so many rejects. The caller has entered the store. */
static void
stamp_begin(Stamp *stamp, int64 count, bool has_warnings, bool has_reasons)
{
	bool has_rows[TABLES] = {count > 0, has_warnings, has_reasons};

	stamp->next_id = take_ids(count);
	for (Table table = 0; table < TABLES; table++)
		stamp->writers[table] = has_rows[table] ? ledger_writer(table_names[table]) : NULL;
}

static void
stamp_row(Stamp *stamp, Table table, Datum *values, bool *nulls)
{
	values[table == TABLE_REJECT ? REJECT_INPUT : 0] = Int64GetDatum(stamp->input_id);
	if (table == TABLE_REJECT)
	{
		values[REJECT_ID] = Int64GetDatum(stamp->next_id++);
		values[REJECT_STATE] = stamp->state;
		nulls[REJECT_STATE] = false;
		values[REJECT_PROVISIONAL] = BoolGetDatum(stamp->is_provisional);
		if (stamp->key_digests != NULL && !nulls[REJECT_KEY_DIGEST])
			spool_put(stamp->key_digests, &values[REJECT_KEY_DIGEST], &nulls[REJECT_KEY_DIGEST]);
	}
	writer_put(stamp->writers[table], values, nulls);
}

static void
stamp_end(const Stamp *stamp)
{
	for (int table = TABLES - 1; table >= 0; table--)
		if (stamp->writers[table] != NULL)
			writer_close(stamp->writers[table]);
}

static void
put_row(const Assembly *assembly, Table table, const SqlArg *row)
{
	Datum values[REJECT_COLUMNS];
	bool nulls[REJECT_COLUMNS];

	args_to_arrays(row, values, nulls);
	if (assembly->shelf != NULL)
		spool_put(assembly->shelf->spools[table], values, nulls);
	else
		stamp_row(assembly->stamp, table, values, nulls);
}

static void
put_reason(const SqlArg *row, void *assembly)
{
	put_row(assembly, TABLE_REASON, row);
}

/* Moves an ordered spool on to a row; NULL if it has none with that number. */
static TupleTableSlot *
seek_row(Spool *spool, int column, int64 row)
{
	TupleTableSlot *slot = spool->slot;

	while (TTS_EMPTY(slot) || DatumGetInt64(slot->tts_values[column]) < row)
		if (spool_next(spool) == NULL)
			return NULL;
	return DatumGetInt64(slot->tts_values[column]) == row ? slot : NULL;
}

/* A column of a slot that may be missing. */
static SqlArg
arg_column(const TupleTableSlot *slot, int column, Oid type)
{
	if (slot == NULL)
		return (SqlArg){type, 0, true};
	return (SqlArg){type, slot->tts_values[column], slot->tts_isnull[column]};
}

/*
 * Assembles a reject. One that a rule added was never read; one that was malformed, never pushed.
 */
static void
put_reject(const Assembly *assembly, int64 row, SqlArg findings)
{
	Rejects *rejects = assembly->rejects;
	const TupleTableSlot *read = seek_row(rejects->as_read, rejects->as_read->desc->natts - 1, row);
	const TupleTableSlot *pushed = seek_row(rejects->as_pushed, PUSHED_ROW, row);
	const TupleTableSlot *carried = seek_row(rejects->carried, CARRIED_ROW, row);
	const TupleTableSlot *malformed = seek_row(rejects->malformed, 0, row);
	SqlArg digest = arg_column(pushed, PUSHED_DIGEST, INT8OID);
	SqlArg key = arg_column(pushed, PUSHED_KEY_DIGEST, INT8OID);
	SqlArg original = {TEXTARRAYOID, 0, true};

	rowset_add(rejects->written, row);
	if (carried != NULL)
	{
		row = DatumGetInt64(carried->tts_values[CARRIED_ROW_NUMBER]);
		digest = arg_column(carried, CARRIED_DIGEST, INT8OID);
		original = arg_column(carried, CARRIED_ORIGINAL, TEXTARRAYOID);
	}
	else if (read != NULL)
	{
		digest = arg_int(
			(int64) render_digest(assembly->renderer, read->tts_values, read->tts_isnull, 0));
		original = arg_datum(TEXTARRAYOID,
		                     render_array(assembly->renderer, read->tts_values, read->tts_isnull));
	}
	if (malformed != NULL)
		digest = arg_column(malformed, 1, INT8OID);
	put_row(assembly, TABLE_REJECT,
	        ARGS(arg_int(0), arg_int(0), arg_int(row), arg_role(assembly->owner), digest, key,
	             assembly->target, assembly->source, arg_text(NULL), original,
	             arg_column(pushed, PUSHED_VALUES, TEXTARRAYOID),
	             arg_column(pushed, PUSHED_AS_READ, BYTEAOID), findings, arg_bool(false),
	             arg_column(carried, CARRIED_DELIVERED, TEXTARRAYOID),
	             arg_column(carried, CARRIED_FIRST_REJECT, INT8OID),
	             arg_column(carried, CARRIED_DELIVERY, INT8OID), arg_bool(false), arg_id(0),
	             arg_text(NULL), arg_id(0), arg_id(0)));
}

/* Assembles every row that has findings. Types' output functions are never users' code. */
static void
assemble(Assembly *assembly)
{
	Rejects *rejects = assembly->rejects;
	MemoryContext caller;
	SqlArg findings;

	assembly->renderer = renderer_create(rejects->as_read->desc, rejects->as_read->desc->natts - 1);
	spool_rewind(rejects->as_read);
	spool_rewind(rejects->as_pushed);
	spool_rewind(rejects->carried);
	spool_rewind(rejects->malformed);
	caller = MemoryContextSwitchTo(rejects->scratch);
	for (int64 row; (row = findings_next(rejects->findings, assembly->hold, &findings)) > 0;
	     MemoryContextReset(rejects->scratch))
		if (rowset_has(rejects->rejected, row))
			put_reject(assembly, row, findings);
		else
			put_row(assembly, TABLE_WARNING, ARGS(arg_int(0), arg_int(row), findings));
	MemoryContextSwitchTo(caller);
	if (assembly->hold == NULL)
		findings_each_reason(rejects->findings, put_reason, assembly);
}

/* Writes the rejects that have gathered, but for those to hold. */
static void
write_gathered(Rejects *rejects, Oid owner, const InputRecord *input, Stamp *stamp,
               const RowSet *hold)
{
	int64 written = rejects->written->count;
	int64 due = rejects->rejected->count - written - (hold ? rejects->nheld : 0);

	stamp_begin(stamp, due, true, hold == NULL);
	assemble(&(Assembly){rejects, owner, arg_text(input->target), arg_text(input->source), hold,
	                     .stamp = stamp});
	if (rejects->written->count != written + due)
		elog(ERROR, "the rejects that were written are not those that were counted");
	stamp_end(stamp);
}

/* Writes an input's rows from a shelf, passing over those of inputs that were not written. */
static void
write_shelved(const Shelved *shelved, Stamp *stamp)
{
	RejectShelf *shelf = shelved->shelf;

	stamp_begin(stamp, shelved->end[TABLE_REJECT] - shelved->start[TABLE_REJECT],
	            shelved->end[TABLE_WARNING] > shelved->start[TABLE_WARNING], true);
	for (Table table = 0; table < TABLES; table++)
	{
		Assert(shelf->taken[table] <= shelved->start[table]);
		while (shelf->taken[table] < shelved->end[table])
		{
			TupleTableSlot *row = spool_next(shelf->spools[table]);

			if (shelf->taken[table]++ >= shelved->start[table])
				stamp_row(stamp, table, row->tts_values, row->tts_isnull);
		}
	}
	stamp_end(stamp);
}

/* Writes rejects, with those on a shelf; with rows to hold, as an instalment of a saved input. */
static void
write_rejects(Rejects *rejects, const RunRecord *run, const InputRecord *input, const char *state,
              const RowSet *hold)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow assembly", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(rejects->memory ? rejects->memory : memory);
	Stamp stamp = {.input_id = input->id, .is_provisional = hold == NULL && !input->saved};
	TupleDesc keys = desc_of("digest", INT8OID, NULL);
	SavedUserContext saved_user;

	if (!stamp.is_provisional && rejects->key_digests == NULL)
		rejects->key_digests = hold ? spool_create_for(rejects->keeper, "winnow_keys", keys)
		                            : spool_create("winnow_keys", keys);
	MemoryContextSwitchTo(memory);
	saved_user = store_enter();
	stamp.state = arg_text(state).value;
	stamp.key_digests = rejects->key_digests;
	if (rejects->shelved != NULL)
		write_shelved(rejects->shelved, &stamp);
	else
		write_gathered(rejects, run->owner, input, &stamp, hold);
	user_context_leave(saved_user);
	if (hold == NULL && stamp.key_digests != NULL)
	{
		rejects->key_digests = NULL;
		supersession_flag_shared_keys(input, stamp.key_digests);
		spool_free(stamp.key_digests);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

void
rejects_write(Rejects *rejects, const RunRecord *run, const InputRecord *input, const char *state)
{
	if (rejects->findings != NULL || rejects->shelved != NULL)
		write_rejects(rejects, run, input, state, NULL);
}

void
rejects_write_settled(Rejects *rejects, const RunRecord *run, const InputRecord *input)
{
	write_rejects(rejects, run, input, "open", rejects->waiting);
	spool_clear(rejects->as_read);
	spool_clear(rejects->as_pushed);
	memset(rejects->kept->words, 0, sizeof(uint64) * rejects->kept->nwords);
	rejects->kept->count = 0;
}

RejectShelf *
reject_shelf_create(ResourceOwner keeper)
{
	RejectShelf *shelf = palloc0(sizeof(RejectShelf));
	SavedUserContext saved_user = store_enter();

	for (Table table = 0; table < TABLES; table++)
		shelf->spools[table] =
			spool_create_for(keeper, "winnow_shelf",
		                     relation_columns(relation_find(table_names[table], AccessShareLock)));
	user_context_leave(saved_user);
	return shelf;
}

void
reject_shelf_free(RejectShelf *shelf)
{
	for (Table table = 0; table < TABLES; table++)
		spool_free(shelf->spools[table]);
}

void
rejects_shelve(Rejects *rejects, RejectShelf *shelf, Oid owner, const InputRecord *input)
{
	if (rejects->findings != NULL)
	{
		Shelved *shelved = MemoryContextAlloc(GetMemoryChunkContext(rejects), sizeof(Shelved));
		MemoryContext caller = MemoryContextSwitchTo(rejects->memory);

		shelved->shelf = shelf;
		for (Table table = 0; table < TABLES; table++)
			shelved->start[table] = shelf->spools[table]->count;
		assemble(&(Assembly){rejects, owner, arg_text(input->target), arg_text(input->source),
		                     .shelf = shelf});
		for (Table table = 0; table < TABLES; table++)
			shelved->end[table] = shelf->spools[table]->count;
		MemoryContextSwitchTo(caller);
		rejects->shelved = shelved;
	}
	rejects_free(rejects);
}
