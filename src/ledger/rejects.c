/* An input's rejects: its findings, merged with the rows that they are about. */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "commands/sequence.h"
#include "common/hashfn.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/memutils.h"

#include "ledger/rejects.h"
#include "ledger/supersession.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pg/text.h"
#include "value/marking.h"

/* The columns of as_pushed. */
enum
{
	PUSHED_ROW,
	PUSHED_KEY_DIGEST,
	PUSHED_DIGEST,
	PUSHED_VALUES,
	PUSHED_AS_READ
};

/* The rejects of an input as they are written. */
typedef struct Assembly
{
	Rejects *rejects;
	const RunRecord *run;
	const InputRecord *input;
	SqlArg target;
	SqlArg source;
	SqlArg state;
	bool is_provisional;
	const RowSet *hold; /* the rows to leave for later, or NULL */
	int64 next_id;
	Renderer *renderer;
	Writer *writer;
} Assembly;

/* Notes a malformed record, so that it supersedes, and is superseded by, one with the same text. */
void
rejects_note_malformed(Rejects *rejects, int64 row, const char *record)
{
	uint64 digest = hash_bytes_extended((const unsigned char *) record, (int) strlen(record), 0);

	spool_put(rejects->malformed, (Datum[]){Int64GetDatum(row), UInt64GetDatum(digest)},
	          (bool[]){false, false});
}

/* Is a path, such as "order_id, line", made of the key's names? */
static bool
is_about_key(const char *path, const List *key_names)
{
	const char *end;

	if (path == NULL || key_names == NIL)
		return false;
	for (; strings_find(key_names, path) < 0; path = end + 2)
		if ((end = strstr(path, ", ")) == NULL ||
		    strings_find(key_names, pnstrdup(path, end - path)) < 0)
			return false;
	return true;
}

/* Takes a finding. */
static void
add_finding(FindingSink *sink, const Finding *finding)
{
	Rejects *rejects = (Rejects *) sink;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(rejects));

	if (rejects->findings == NULL)
		rejects->findings = findings_create(rejects->keeper);
	if (finding->severity == SEVERITY_ERROR)
		rowset_add(rejects->rejected, finding->row_number);
	if (finding->value != NULL && marking_of(span_of(finding->value)) >= MARKING_COMMA)
		rejects->saw_other_marks = true;
	if (finding_is_malformed(finding))
	{
		rowset_add(rejects->unreadable, finding->row_number);
		rejects_note_malformed(rejects, finding->row_number, finding->value);
	}
	MemoryContextSwitchTo(rejects->scratch);
	if (finding->severity == SEVERITY_ERROR && is_about_key(finding->path, rejects->key_names))
		rowset_add(rejects->faulty_key, finding->row_number);
	findings_add(rejects->findings, finding);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(rejects->scratch);
}

/* Makes an empty collection. */
Rejects *
rejects_create(TupleDesc read, ResourceOwner keeper)
{
	Rejects *rejects = palloc0(sizeof(Rejects));

	rejects->sink.add = add_finding;
	rejects->rejected = rowset_create();
	rejects->waiting = rowset_create();
	rejects->written = rowset_create();
	rejects->kept = rowset_create();
	rejects->unreadable = rowset_create();
	rejects->faulty_key = rowset_create();
	rejects->key_digests =
		spool_create_for(keeper, "winnow_keys", desc_of("digest", INT8OID, NULL));
	rejects->keeper = keeper;
	rejects->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow reject", ALLOCSET_DEFAULT_SIZES);
	rejects->as_read = spool_create_for(keeper, "winnow_read", read);
	rejects->as_pushed =
		spool_create_for(keeper, "winnow_rejected",
	                     desc_of("row_number", INT8OID, "key_digest", INT8OID, "digest", INT8OID,
	                             "fields", TEXTARRAYOID, "as_read", BYTEAOID, NULL));
	rejects->malformed = spool_create_for(keeper, "winnow_malformed",
	                                      desc_of("row", INT8OID, "digest", INT8OID, NULL));
	rejects->carried = spool_create_for(
		keeper, "winnow_carried",
		desc_of("row", INT8OID, "reject_id", INT8OID, "first_reject", INT8OID, "delivery", INT8OID,
	            "number", INT8OID, "digest", INT8OID, "as_delivered", TEXTARRAYOID, "as_fixed",
	            TEXTARRAYOID, "as_pushed", TEXTARRAYOID, NULL));
	return rejects;
}

/* Keeps a rejected row as the rules left it. */
void
rejects_add_pushed(Rejects *rejects, int64 row, PushedRow pushed)
{
	spool_put(rejects->as_pushed,
	          (Datum[]){Int64GetDatum(row), pushed.key_digest.value, UInt64GetDatum(pushed.digest),
	                    pushed.values, pushed.as_read},
	          (bool[]){false, pushed.key_digest.isnull, false, false, pushed.as_read == 0});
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

/* Writes a reject. One that a rule added was never read; one that was malformed, never pushed. */
static void
write_reject(Assembly *assembly, int64 row, SqlArg findings)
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
	if (!key.isnull && !assembly->is_provisional)
		spool_put(rejects->key_digests, &key.value, &key.isnull);
	writer_put_args(assembly->writer,
	                ARGS(arg_int(assembly->next_id++), arg_int(assembly->input->id), arg_int(row),
	                     arg_role(assembly->run->owner), digest, key, assembly->target,
	                     assembly->source, assembly->state, original,
	                     arg_column(pushed, PUSHED_VALUES, TEXTARRAYOID),
	                     arg_column(pushed, PUSHED_AS_READ, BYTEAOID), findings,
	                     arg_bool(assembly->is_provisional),
	                     arg_column(carried, CARRIED_DELIVERED, TEXTARRAYOID),
	                     arg_column(carried, CARRIED_FIRST_REJECT, INT8OID),
	                     arg_column(carried, CARRIED_DELIVERY, INT8OID), arg_bool(false)));
}

/* Takes so many ids in a row, and returns the first. The lock keeps another run's out from between.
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

/* Writes every row that has findings. */
static void
assemble(Assembly *assembly)
{
	Rejects *rejects = assembly->rejects;
	Writer *warnings = ledger_writer("winnow._warning");
	MemoryContext caller = MemoryContextSwitchTo(rejects->scratch);
	SqlArg findings;

	for (int64 row; (row = findings_next(rejects->findings, assembly->hold, &findings)) > 0;
	     MemoryContextReset(rejects->scratch))
		if (rowset_has(rejects->rejected, row))
			write_reject(assembly, row, findings);
		else
			writer_put_args(warnings, ARGS(arg_int(assembly->input->id), arg_int(row), findings));
	MemoryContextSwitchTo(caller);
	writer_close(warnings);
}

/* How many rejects an assembly will write. */
static int64
count_due(const Assembly *assembly)
{
	const Rejects *rejects = assembly->rejects;
	int64 due = rejects->rejected->count - rejects->written->count;

	return assembly->hold ? due - rejects->nheld : due;
}

/* Writes rejects and warnings. Types' output functions are never users' code. */
static void
write_rows(Assembly assembly)
{
	Rejects *rejects = assembly.rejects;
	int64 due = count_due(&assembly);
	int64 written = rejects->written->count;
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow assembly", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	Persona persona = store_enter();

	assembly.target = arg_text(assembly.input->target);
	assembly.source = arg_text(assembly.input->source);
	assembly.next_id = take_ids(due);
	assembly.renderer = renderer_create(rejects->as_read->desc, rejects->as_read->desc->natts - 1);
	assembly.writer = ledger_writer("winnow._reject");
	spool_rewind(rejects->as_read);
	spool_rewind(rejects->as_pushed);
	spool_rewind(rejects->carried);
	spool_rewind(rejects->malformed);
	assemble(&assembly);
	if (rejects->written->count != written + due)
		elog(ERROR, "the rejects that were written are not those that were counted");
	writer_close(assembly.writer);
	if (assembly.hold == NULL)
		findings_write_reasons(rejects->findings, assembly.input->id);
	persona_leave(persona);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(memory);
}

/* Writes all that is left, and the tally. */
void
rejects_write(Rejects *rejects, const RunRecord *run, const InputRecord *input, const char *state)
{
	if (rejects->findings != NULL)
		write_rows((Assembly){rejects, run, input, .state = arg_text(state),
		                      .is_provisional = !input->saved});
	if (rejects->key_digests->count > 1)
		supersession_flag_shared_keys(input, rejects->key_digests);
}

/* Notes a row that waits. */
void
rejects_note_waiting(Rejects *rejects, int64 row)
{
	rowset_add(rejects->waiting, row);
	rejects->nheld += rowset_has(rejects->rejected, row);
}

/* Writes an instalment. */
void
rejects_write_settled(Rejects *rejects, const RunRecord *run, const InputRecord *input)
{
	MemoryContext caller;

	write_rows(
		(Assembly){rejects, run, input, .state = arg_text("open"), .hold = rejects->waiting});
	spool_clear(rejects->as_read);
	pfree(rejects->kept->words);
	pfree(rejects->kept);
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(rejects));
	rejects->kept = rowset_create();
	MemoryContextSwitchTo(caller);
	spool_clear(rejects->as_pushed);
}

/* Frees the files. */
void
rejects_free(Rejects *rejects)
{
	if (rejects->findings != NULL)
		findings_free(rejects->findings);
	spool_free(rejects->as_read);
	spool_free(rejects->as_pushed);
	spool_free(rejects->carried);
	spool_free(rejects->malformed);
	spool_free(rejects->key_digests);
}
