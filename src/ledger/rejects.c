/* An input's rejects: gathering its findings, and the rows that they are about. */
#include "postgres.h"

#include "common/hashfn.h"
#include "utils/memutils.h"

#include "ledger/rejects.h"
#include "pg/text.h"
#include "value/marking.h"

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
	MemoryContext caller = MemoryContextSwitchTo(rejects->memory);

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
	MemoryContext caller;

	rejects->sink.add = add_finding;
	rejects->rejected = rowset_create();
	rejects->waiting = rowset_create();
	rejects->written = rowset_create();
	rejects->kept = rowset_create();
	rejects->unreadable = rowset_create();
	rejects->faulty_key = rowset_create();
	rejects->keeper = keeper;
	rejects->memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow rejects", ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(rejects->memory);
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
	MemoryContextSwitchTo(caller);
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

/* Notes a row that waits. */
void
rejects_note_waiting(Rejects *rejects, int64 row)
{
	rowset_add(rejects->waiting, row);
	rejects->nheld += rowset_has(rejects->rejected, row);
}

void
rejects_free(Rejects *rejects)
{
	if (rejects->memory == NULL)
		return;
	if (rejects->findings != NULL)
		findings_free(rejects->findings);
	spool_free(rejects->as_read);
	spool_free(rejects->as_pushed);
	spool_free(rejects->carried);
	spool_free(rejects->malformed);
	spool_free(rejects->key_digests);
	MemoryContextDelete(rejects->memory);
	*rejects = (Rejects){.rejected = rejects->rejected, .shelved = rejects->shelved};
}
