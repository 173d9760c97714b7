/* What this transaction has done to a table and its children, by its own statistics. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "pgstat.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/citus.h"
#include "pg/foreign.h"
#include "pg/row_counts.h"

typedef struct PartCounts
{
	Oid relid;
	Oid file; /* which TRUNCATE changes, as it resets the statistics */
	RowCounts counts;
} PartCounts;

/*
 * The server keeps counts for each open subtransaction, and drops those of one that aborts.
 * TRUNCATE resets only the innermost, which replaces the others as it commits.
 */
static PartCounts *
read_part(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	PartCounts *part = palloc(sizeof(PartCounts));

	*part = (PartCounts){relid, table->rd_rel->relfilenode, {0}};
	if (pgstat_should_count_relation(table))
		for (const PgStat_TableXactStatus *level = table->pgstat_info->trans; level != NULL;
		     level = level->truncdropped ? NULL : level->upper)
		{
			part->counts.inserted += level->tuples_inserted;
			part->counts.updated += level->tuples_updated;
			part->counts.deleted += level->tuples_deleted;
		}
	table_close(table, NoLock);
	return part;
}

static List *
read_parts(Oid relid)
{
	List *parts = NIL;
	ListCell *cell;

	foreach (cell, find_all_inheritors(relid, AccessShareLock, NULL))
		parts = lappend(parts, read_part(lfirst_oid(cell)));
	return parts;
}

/* Finds a part in a list, where it is usually at the same position. */
static const PartCounts *
find_part(const List *parts, const PartCounts *wanted, int position)
{
	for (int i = 0; i < list_length(parts); i++)
	{
		const PartCounts *part = list_nth(parts, (position + i) % list_length(parts));

		if (part->relid == wanted->relid)
			return part->file == wanted->file ? part : NULL;
	}
	return NULL;
}

RowCounter
row_counter_start(Oid relid)
{
	bool is_local = !citus_has_table(relid) && foreign_parts(relid) == NIL;

	return (RowCounter){relid, is_local, is_local ? read_parts(relid) : NIL};
}

RowCounts
row_counter_read(const RowCounter *counter)
{
	List *parts = counter->is_local ? read_parts(counter->relid) : NIL;
	RowCounts sum = {0};
	ListCell *cell;

	foreach (cell, parts)
	{
		const PartCounts *now = lfirst(cell);
		const PartCounts *then = find_part(counter->parts, now, foreach_current_index(cell));
		RowCounts start = then ? then->counts : (RowCounts){0};

		sum.inserted += now->counts.inserted - start.inserted;
		sum.updated += now->counts.updated - start.updated;
		sum.deleted += now->counts.deleted - start.deleted;
	}
	list_free_deep(parts);
	return sum;
}

bool
row_counter_lost_part(const RowCounter *counter)
{
	List *parts = counter->is_local ? read_parts(counter->relid) : NIL;
	bool lost = false;
	ListCell *cell;

	foreach (cell, counter->parts)
		lost = lost || find_part(parts, lfirst(cell), foreach_current_index(cell)) == NULL;
	list_free_deep(parts);
	return lost;
}

static bool
is_partitioned(const RowCounter *counter)
{
	return get_rel_relkind(counter->relid) == RELKIND_PARTITIONED_TABLE;
}

int64
row_counter_surplus(const RowCounter *counter, int64 inserted, int64 deleted, bool has_updated)
{
	RowCounts counts = row_counter_read(counter);

	if (!counter->is_local)
		return 0;
	if (counts.deleted > deleted && !(has_updated && is_partitioned(counter)))
		return deleted - counts.deleted;
	return (counts.inserted - counts.deleted) - (inserted - deleted);
}

/* An INSERT does not report a row that a trigger sends to an inheritance child. */
int64
row_counter_arrived(const RowCounter *counter, int64 sent, int64 reported, bool has_updated)
{
	if (!counter->is_local ||
	    (reported < sent && (is_partitioned(counter) || !has_subclass(counter->relid))))
		return reported;
	return sent + row_counter_surplus(counter, sent, 0, has_updated);
}

int64
table_updates(Oid relid)
{
	return row_counter_read(&(RowCounter){.relid = relid, .is_local = true}).updated;
}
