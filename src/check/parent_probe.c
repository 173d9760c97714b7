/* Looking up a reference's parents a chunk at a time, through a cache. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "optimizer/plancat.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "check/parent_probe.h"
#include "check/set_reference.h"
#include "ledger/place.h"
#include "pg/relation.h"

/*
 * Once this many parents have been asked for, and this share of all, the rest are read in one scan.
 * The probes have by then cost about as much as that will.
 */
#define SWEEP_AFTER 20000
#define SWEEP_SHARE 16

/* A scan keeps a bit for each integer from 0 to this. */
#define LARGEST_SWEPT 250000000

/* A reference's values as bytes. Equal values that are spelt differently are each looked up. */
typedef struct Spelling
{
	const char *bytes;
	int length;
} Spelling;

typedef struct Parent
{
	Spelling spelling;
	uint32 hash;
	char status;
	bool *is_missing; /* outside the table, whose entries move */
} Parent;

#define SH_PREFIX parents
#define SH_ELEMENT_TYPE Parent
#define SH_KEY_TYPE Spelling
#define SH_KEY spelling
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *) (key).bytes, (key).length)
#define SH_EQUAL(table, a, b)                                                                      \
	((a).length == (b).length && memcmp((a).bytes, (b).bytes, (a).length) == 0)
#define SH_STORE_HASH
#define SH_GET_HASH(table, entry) (entry)->hash
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

struct ParentProbe
{
	const SetChecks *checks;
	const Reference *reference;
	const char *sql;
	Oid role;
	TupleDesc asked_desc;
	Spool *asked; /* values that the cache lacks, and the place in the chunk of a row with them */
	StringInfoData buffer;
	MemoryContext cache_memory;
	parents_hash *cache;
	double until_sweep; /* how many more values are to be asked for; negative if none will be */
	RowSet *swept;      /* the parents that it found */
	bool *is_missing[CHUNK_ROWS]; /* for each row of the chunk; NULL if it refers to nothing */
};

static bool
is_integer(TupleDesc desc, int column)
{
	Oid type = getBaseType(TupleDescAttr(desc, column)->atttypid);

	return type == INT4OID || type == INT8OID;
}

/* A scan is far cheaper for each row than a probe, but only integers fit in little memory. */
static double
probes_before_sweep(const SetChecks *checks, const Reference *reference)
{
	double rows = 0;
	ListCell *cell;

	if (list_length(reference->values) > 1 ||
	    !is_integer(checks->typed, linitial_int(reference->values)) ||
	    !is_integer(reference->parent_desc, linitial_int(reference->parent_columns)))
		return -1;
	foreach (cell, find_all_inheritors(reference->parent, AccessShareLock, NULL))
	{
		Relation part = table_open(lfirst_oid(cell), NoLock);
		BlockNumber pages;
		double tuples;
		double visible;

		estimate_rel_size(part, NULL, &pages, &tuples, &visible);
		table_close(part, NoLock);
		rows += Max(tuples, 0);
	}
	return Max(rows / SWEEP_SHARE, SWEEP_AFTER);
}

/*
 * The subquery is run for each value, by the parent's index. To lock rows takes the right to update
 * them, so a foreign key is probed as the parent's owner, as the server checks it.
 */
ParentProbe *
parent_probe_create(const SetChecks *checks, const Reference *reference)
{
	ParentProbe *probe = palloc0(sizeof(ParentProbe));
	bool locks = OidIsValid(reference->constraint);

	probe->checks = checks;
	probe->reference = reference;
	probe->sql = psprintf("SELECT r.place FROM winnow_asked AS r WHERE NOT EXISTS "
	                      "(SELECT FROM %s AS p WHERE %s OFFSET 0%s)",
	                      reference->table, set_reference_equal(checks, reference),
	                      locks ? " FOR KEY SHARE OF p" : "");
	probe->role = locks ? relation_owner(reference->parent) : InvalidOid;
	probe->asked_desc =
		desc_append(desc_select(checks->typed, reference->values), "place", INT4OID);
	initStringInfo(&probe->buffer);
	probe->until_sweep = probes_before_sweep(checks, reference);
	probe->swept = rowset_create();
	probe->cache_memory =
		AllocSetContextCreate(CurrentMemoryContext, "winnow parents", ALLOCSET_DEFAULT_SIZES);
	probe->cache = parents_create(probe->cache_memory, CHUNK_ROWS, NULL);
	return probe;
}

void
parent_probe_free(ParentProbe *probe)
{
	MemoryContextDelete(probe->cache_memory);
}

static Spelling
spell(ParentProbe *probe, const Datum *values)
{
	StringInfo buffer = &probe->buffer;
	ListCell *cell;

	resetStringInfo(buffer);
	foreach (cell, probe->reference->values)
	{
		Form_pg_attribute attr = TupleDescAttr(probe->checks->typed, lfirst_int(cell));
		Datum value = values[lfirst_int(cell)];
		Size size = datumEstimateSpace(value, false, attr->attbyval, attr->attlen);
		char *end;

		enlargeStringInfo(buffer, (int) size);
		end = buffer->data + buffer->len;
		datumSerialize(value, false, attr->attbyval, attr->attlen, &end);
		buffer->len += (int) size;
	}
	return (Spelling){buffer->data, buffer->len};
}

static void
ask(const ParentProbe *probe, const Datum *values, int row)
{
	const List *columns = probe->reference->values;
	Datum asked[INDEX_MAX_KEYS + 1];

	for (int i = 0; i < list_length(columns); i++)
		asked[i] = values[list_nth_int(columns, i)];
	asked[list_length(columns)] = Int32GetDatum(row);
	spool_put(probe->asked, asked, (bool[INDEX_MAX_KEYS + 1]){false});
}

/* The cached answer for a row's values. If there is none yet, they are added to the next query. */
static bool *
find_answer(ParentProbe *probe, const Datum *values, int row)
{
	Spelling spelling = spell(probe, values);
	bool found;
	Parent *parent = parents_insert(probe->cache, spelling, &found);

	if (found)
		return parent->is_missing;
	parent->is_missing =
		MemoryContextAllocZero(probe->cache_memory, sizeof(bool) + spelling.length);
	parent->spelling.bytes = memcpy(parent->is_missing + 1, spelling.bytes, spelling.length);
	ask(probe, values, row);
	return parent->is_missing;
}

static void
note_missing(TupleTableSlot *row, void *probe)
{
	*((ParentProbe *) probe)->is_missing[DatumGetInt32(row->tts_values[0])] = true;
}

static void
run_query(ParentProbe *probe, const char *sql, SqlRowFunction function, void *arg)
{
	Place place = current_place;
	SavedUserContext saved_user =
		user_context_enter(probe->role, &(Settings){.search_path = "pg_catalog, pg_temp"});

	place_enter("check", probe->reference->label.name);
	sql_each(sql, list_make1(probe->asked), function, arg);
	current_place = place;
	user_context_leave(saved_user);
}

/* It waits for no row, as the input may not need it. One that it skips is probed if it does. */
static void
sweep(ParentProbe *probe)
{
	const Reference *reference = probe->reference;

	run_query(probe,
	          psprintf("SELECT %1$s::bigint FROM %2$s AS p WHERE %1$s BETWEEN 0 AND %3$d%4$s",
	                   quote_identifier(desc_name(reference->parent_desc,
	                                              linitial_int(reference->parent_columns))),
	                   reference->table, LARGEST_SWEPT,
	                   OidIsValid(reference->constraint) ? " FOR KEY SHARE SKIP LOCKED" : ""),
	          sql_collect_row_number, probe->swept);
}

static void
ask_parent(ParentProbe *probe)
{
	bool sweeps =
		probe->until_sweep >= 0 && (probe->until_sweep -= (double) probe->asked->count) < 0;

	run_query(probe, probe->sql, note_missing, probe);
	if (sweeps)
		sweep(probe);
}

static inline bool
was_swept(const ParentProbe *probe, const Datum *values)
{
	int position = linitial_int(probe->reference->values);

	return probe->swept->count > 0 &&
	       rowset_has(probe->swept,
	                  TupleDescAttr(probe->checks->typed, position)->attlen == sizeof(int64)
	                      ? DatumGetInt64(values[position])
	                      : DatumGetInt32(values[position]));
}

/* MATCH FULL. In a rejected row, a null may stand for a value that did not convert. */
static void
require_whole(const ParentProbe *probe, const Chunk *typed, int row)
{
	const Reference *reference = probe->reference;
	int64 number = chunk_row_number(typed, row);
	int nulls = 0;
	ListCell *cell;

	foreach (cell, reference->values)
		nulls += chunk_nulls(typed, row)[lfirst_int(cell)];
	if (nulls > 0 && nulls < list_length(reference->values) &&
	    !rowset_has(probe->checks->fates->rejected, number))
		set_report(probe->checks, &reference->label, number,
		           set_values_as_text(probe->checks, reference->values, chunk_image(typed, row)),
		           "is only a part of a key of %s, and MATCH FULL takes all or none",
		           get_rel_name(reference->parent));
}

void
parent_probe_check(ParentProbe *probe, const Chunk *typed)
{
	const Reference *reference = probe->reference;

	if (MemoryContextMemAllocated(probe->cache_memory, false) >
	    (Size) maintenance_work_mem * 1024 / 4)
	{
		MemoryContextReset(probe->cache_memory);
		probe->cache = parents_create(probe->cache_memory, CHUNK_ROWS, NULL);
	}
	probe->asked = spool_create("winnow_asked", probe->asked_desc);
	for (int row = 0; row < typed->nrows; row++)
	{
		const Datum *values = chunk_values(typed, row);
		const bool *nulls = chunk_nulls(typed, row);

		probe->is_missing[row] = !key_has_null(reference->values, nulls) &&
		                                 set_filter_passes(reference->filter, values, nulls) &&
		                                 !was_swept(probe, values)
		                             ? find_answer(probe, values, row)
		                             : NULL;
	}
	if (probe->asked->count > 0)
		ask_parent(probe);
	spool_free(probe->asked);
	for (int row = 0; row < typed->nrows; row++)
		if (probe->is_missing[row] != NULL && *probe->is_missing[row])
			set_report_orphan(
				probe->checks, reference, chunk_row_number(typed, row),
				set_values_as_text(probe->checks, reference->values, chunk_image(typed, row)));
	for (int row = 0; reference->matches_full && row < typed->nrows; row++)
		require_whole(probe, typed, row);
}
