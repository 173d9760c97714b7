/* An input's findings and rejects. Findings come in any order, and are sorted by row on the way. */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_operator.h"
#include "commands/sequence.h"
#include "common/hashfn.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/typcache.h"

#include "ledger/reasons.h"
#include "ledger/rejects.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pg/text.h"

/* The columns of the sorted findings: these two, then those of winnow._finding. */
enum
{
	SORTED_ROW,
	SORTED_ORDER,
	SORTED_SEVERITY,
	SORTED_CHECK,
	SORTED_PATH,
	SORTED_KIND,
	SORTED_CODE,
	SORTED_VALUE,
	SORTED_MESSAGE
};

/* The columns of as_pushed. */
enum
{
	PUSHED_ROW,
	PUSHED_KEY_DIGEST,
	PUSHED_DIGEST,
	PUSHED_VALUES
};

/* Merges the findings with the rows that they are about. */
typedef struct Assembly
{
	Rejects *rejects;
	const RunRecord *run;
	const InputRecord *input;
	const char *state;
	Oid sequence;
	Renderer *renderer;
	HTAB *reasons;
	Writer *reject_writer;
	Writer *warning_writer;
	bool more; /* rejects->slot holds a finding */
} Assembly;

/* Starts the sort, with the first finding. */
static void
begin_sort(Rejects *rejects)
{
	AttrNumber columns[] = {SORTED_ROW + 1, SORTED_ORDER + 1};
	Oid operators[] = {Int8LessOperator, Int8LessOperator};
	Oid collations[] = {InvalidOid, InvalidOid};
	bool nulls_first[] = {false, false};
	Oid type = get_rel_type_id(get_relname_relid("_finding", get_namespace_oid("winnow", false)));
	TupleDesc sorted = desc_of("row", INT8OID, "order", INT8OID, NULL);

	rejects->finding_desc = lookup_rowtype_tupdesc_copy(type, -1);
	for (int i = 0; i < rejects->finding_desc->natts; i++)
		sorted = desc_append(sorted, desc_name(rejects->finding_desc, i), TEXTOID);
	rejects->slot = MakeSingleTupleTableSlot(sorted, &TTSOpsMinimalTuple);
	rejects->findings = tuplesort_begin_heap(sorted, 2, columns, operators, collations, nulls_first,
	                                         work_mem, NULL, TUPLESORT_NONE);
}

/* Notes a malformed record, so that it supersedes, and is superseded by, one with the same text. */
void
rejects_note_malformed(Rejects *rejects, int64 row, const char *record)
{
	uint64 digest = hash_bytes_extended((const unsigned char *) record, (int) strlen(record), 0);

	spool_put(rejects->malformed, (Datum[]){Int64GetDatum(row), UInt64GetDatum(digest)},
	          (bool[]){false, false});
}

/* Takes a finding. The sort may spill now, and its file must be the keeper's. */
static void
add_finding(FindingSink *sink, const Finding *finding)
{
	Rejects *rejects = (Rejects *) sink;
	MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(rejects));
	ResourceOwner owner = CurrentResourceOwner;

	if (rejects->findings == NULL)
		begin_sort(rejects);
	if (finding->severity == SEVERITY_ERROR)
		rowset_add(rejects->rejected, finding->row_number);
	if (finding_is_malformed(finding))
		rejects_note_malformed(rejects, finding->row_number, finding->value);

	MemoryContextSwitchTo(rejects->scratch);
	ExecClearTuple(rejects->slot);
	args_to_arrays(ARGS(arg_int(finding->row_number), arg_int(rejects->nfindings++),
	                    arg_text(severity_names[finding->severity]), arg_text(finding->check),
	                    arg_text(finding->path), arg_text(finding->kind), arg_text(finding->code),
	                    arg_text(finding->value), arg_text(finding->message)),
	               rejects->slot->tts_values, rejects->slot->tts_isnull);
	CurrentResourceOwner = rejects->keeper;
	tuplesort_puttupleslot(rejects->findings, ExecStoreVirtualTuple(rejects->slot));
	CurrentResourceOwner = owner;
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
	rejects->keeper = keeper;
	rejects->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow reject", ALLOCSET_DEFAULT_SIZES);
	rejects->as_read = spool_create_for(keeper, "winnow_read", read);
	rejects->as_pushed = spool_create_for(keeper, "winnow_rejected",
	                                      desc_of("row_number", INT8OID, "key_digest", INT8OID,
	                                              "digest", INT8OID, "fields", TEXTARRAYOID, NULL));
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
rejects_add_pushed(Rejects *rejects, int64 row, SqlArg key_digest, uint64 digest, Datum values)
{
	spool_put(rejects->as_pushed,
	          (Datum[]){Int64GetDatum(row), key_digest.value, UInt64GetDatum(digest), values},
	          (bool[]){false, key_digest.isnull, false, false});
}

/* Moves to the next finding. */
static void
next_finding(Assembly *assembly)
{
	Rejects *rejects = assembly->rejects;

	assembly->more = tuplesort_gettupleslot(rejects->findings, true, false, rejects->slot, NULL);
	if (assembly->more)
		slot_getallattrs(rejects->slot);
}

/* A text column of a slot, or NULL. */
static const char *
slot_text(const TupleTableSlot *slot, int column)
{
	return slot->tts_isnull[column] ? NULL : TextDatumGetCString(slot->tts_values[column]);
}

/* Takes all the findings of a row, and returns them as an array. */
static SqlArg
take_findings(Assembly *assembly, int64 row)
{
	TupleTableSlot *slot = assembly->rejects->slot;
	TupleDesc desc = assembly->rejects->finding_desc;
	List *tuples = NIL;
	bool had_error = false;
	Datum *elements;

	for (; assembly->more && DatumGetInt64(slot->tts_values[SORTED_ROW]) == row;
	     next_finding(assembly))
	{
		Finding finding = {row,
		                   choice_find(slot_text(slot, SORTED_SEVERITY), severity_names),
		                   slot_text(slot, SORTED_CHECK),
		                   slot_text(slot, SORTED_PATH),
		                   slot_text(slot, SORTED_KIND),
		                   slot_text(slot, SORTED_CODE),
		                   NULL,
		                   slot_text(slot, SORTED_MESSAGE)};

		reasons_count(assembly->reasons, &finding,
		              finding.severity == SEVERITY_ERROR && !had_error);
		had_error = had_error || finding.severity == SEVERITY_ERROR;
		tuples = lappend(tuples, heap_form_tuple(desc, slot->tts_values + SORTED_SEVERITY,
		                                         slot->tts_isnull + SORTED_SEVERITY));
	}
	elements = palloc(sizeof(Datum) * list_length(tuples));
	for (int i = 0; i < list_length(tuples); i++)
		elements[i] = HeapTupleGetDatum((HeapTuple) list_nth(tuples, i));
	return arg_datum(RECORDARRAYOID,
	                 PointerGetDatum(construct_array(elements, list_length(tuples), desc->tdtypeid,
	                                                 -1, false, TYPALIGN_DOUBLE)));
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
	SqlArg original = {TEXTARRAYOID, 0, true};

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
	writer_put_args(assembly->reject_writer,
	                ARGS(arg_int(nextval_internal(assembly->sequence, false)),
	                     arg_int(assembly->input->id), arg_int(row), arg_role(assembly->run->owner),
	                     digest, arg_column(pushed, PUSHED_KEY_DIGEST, INT8OID),
	                     arg_text(assembly->input->target), arg_text(assembly->input->source),
	                     arg_text(assembly->state), original,
	                     arg_column(pushed, PUSHED_VALUES, TEXTARRAYOID), findings,
	                     arg_bool(!assembly->input->saved),
	                     arg_column(carried, CARRIED_DELIVERED, TEXTARRAYOID),
	                     arg_column(carried, CARRIED_FIRST_REJECT, INT8OID),
	                     arg_column(carried, CARRIED_DELIVERY, INT8OID)));
}

/* Writes every row that has findings. */
static void
assemble(Assembly *assembly)
{
	Rejects *rejects = assembly->rejects;
	MemoryContext caller = MemoryContextSwitchTo(rejects->scratch);

	for (next_finding(assembly); assembly->more; MemoryContextReset(rejects->scratch))
	{
		int64 row = DatumGetInt64(rejects->slot->tts_values[SORTED_ROW]);
		SqlArg findings = take_findings(assembly, row);

		if (rowset_has(rejects->rejected, row))
			write_reject(assembly, row, findings);
		else
			writer_put_args(assembly->warning_writer,
			                ARGS(arg_int(assembly->input->id), arg_int(row), findings));
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Writes the rejects, the warnings and their tally. Types' output functions are never users' code.
 */
void
rejects_write(Rejects *rejects, const RunRecord *run, const InputRecord *input, const char *state)
{
	Assembly assembly = {.rejects = rejects, .run = run, .input = input, .state = state};
	Persona persona;

	if (rejects->findings == NULL)
		return;
	persona = store_enter();
	assembly.sequence = relation_find("winnow._reject_reject_id_seq", NoLock);
	assembly.renderer = renderer_create(rejects->as_read->desc, rejects->as_read->desc->natts - 1);
	assembly.reasons = reasons_create();
	assembly.reject_writer = ledger_writer("winnow._reject");
	assembly.warning_writer = ledger_writer("winnow._warning");
	spool_rewind(rejects->as_read);
	spool_rewind(rejects->as_pushed);
	spool_rewind(rejects->carried);
	spool_rewind(rejects->malformed);
	tuplesort_performsort(rejects->findings);
	assemble(&assembly);
	writer_close(assembly.warning_writer);
	writer_close(assembly.reject_writer);
	reasons_write(assembly.reasons, input->id);
	persona_leave(persona);
}

/* Frees the files. */
void
rejects_free(Rejects *rejects)
{
	if (rejects->findings != NULL)
	{
		ExecClearTuple(rejects->slot);
		tuplesort_end(rejects->findings);
	}
	spool_free(rejects->as_read);
	spool_free(rejects->as_pushed);
	spool_free(rejects->carried);
	spool_free(rejects->malformed);
}
