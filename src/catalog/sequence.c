/* Moving a table's sequences past the values that were loaded. */
#include "postgres.h"

#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "commands/sequence.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "catalog/sequence.h"
#include "pg/citus.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/table.h"

/*
 * Drawing this many values takes about a second. For more, the sequence's other users are awaited.
 */
#define MOST_DRAWS 5000000

/* A column's sequence. A partition's rows also come through its ancestors, with their defaults. */
static Oid
find_sequence(Oid relid, const char *column)
{
	Oid sequence = column_sequence(relid, column);

	if (OidIsValid(sequence) || !get_rel_relispartition(relid))
		return sequence;
	return find_sequence(get_partition_parent(relid, true), column);
}

/* The spans, as yet empty, of the supplied integer and numeric columns that have a sequence. */
List *
sequences_find(const Binding *binding)
{
	List *spans = NIL;
	ListCell *cell;

	foreach (cell, binding->supplied)
	{
		Form_pg_attribute attr = TupleDescAttr(binding->columns, lfirst_int(cell));
		Oid type = getBaseType(attr->atttypid);
		Extent *span;

		if (type != INT2OID && type != INT4OID && type != INT8OID && type != NUMERICOID)
			continue;
		span = palloc(sizeof(Extent));
		*span = (Extent){lfirst_int(cell), attr->attlen,
		                 find_sequence(binding->relid, NameStr(attr->attname)), PG_INT64_MAX,
		                 PG_INT64_MIN};
		if (OidIsValid(span->sequence))
			spans = lappend(spans, span);
	}
	return spans;
}

/* Widens a span to a value. */
static inline void
widen(Extent *span, Datum datum)
{
	int64 value;

	if (span->length < 0)
		return;
	if (span->length == sizeof(int16))
		value = DatumGetInt16(datum);
	else
		value = span->length == sizeof(int32) ? DatumGetInt32(datum) : DatumGetInt64(datum);
	span->low = Min(span->low, value);
	span->high = Max(span->high, value);
}

/* Widens the spans to a loaded row's values. */
void
sequences_note(const List *spans, const Datum *values, const bool *nulls)
{
	ListCell *cell;

	foreach (cell, spans)
	{
		Extent *span = lfirst(cell);

		if (!nulls[span->column])
			widen(span, values[span->column]);
	}
}

/* Where a sequence is, and where it must be for a span. */
typedef struct Position
{
	int64 goal;  /* the span's far end, or the sequence's last value if that is further */
	int64 draws; /* how many values lie between them, up to MOST_DRAWS */
	bool ascends;
	bool is_cached; /* sessions may hold values that it has passed */
} Position;

static Position
read_position(const Extent *span)
{
	SqlResult *state = store_run(
		psprintf("SELECT last_value, is_called FROM %s", relation_qualified(span->sequence)), NULL);
	SqlResult *found = store_run(
		"SELECT CASE WHEN draws > 0 THEN goal ELSE $4 END AS goal, "
		"least(greatest(draws, 0), $6)::bigint AS draws, seqincrement > 0 AS ascends, "
		"seqcache > 1 AND $5 AS is_cached FROM pg_sequence, LATERAL (SELECT CASE WHEN seqincrement > 0 "
		"THEN least($3, seqmax) ELSE greatest($2, seqmin) END) AS g (goal), LATERAL (SELECT "
		"ceil((goal::numeric - $4) / seqincrement) + (NOT $5)::int) AS d (draws) WHERE seqrelid = $1",
		ARGS(arg_datum(OIDOID, ObjectIdGetDatum(span->sequence)), arg_int(span->low),
	         arg_int(span->high), arg_stored(state, "last_value"), arg_stored(state, "is_called"),
	         arg_int(MOST_DRAWS)));

	return (Position){sql_int(found, 0, "goal"), sql_int(found, 0, "draws"),
	                  sql_bool(found, 0, "ascends"), sql_bool(found, 0, "is_cached")};
}

/* Whoever may draw from a sequence may move it on. An identity's comes with the right to insert. */
static bool
may_move(const Extent *span)
{
	Oid table;
	int32 column;

	return pg_class_aclmask(span->sequence, GetUserId(), ACL_USAGE | ACL_UPDATE, ACLMASK_ANY) !=
	           0 ||
	       sequenceIsOwned(span->sequence, DEPENDENCY_INTERNAL, &table, &column);
}

/* Moves a sequence that others are drawing from, by drawing too. That can never take it back. */
static void
draw_to_goal(Oid sequence, Position position)
{
	int64 value;

	do
	{
		CHECK_FOR_INTERRUPTS();
		value = nextval_internal(sequence, false);
	} while (position.ascends ? value < position.goal : value > position.goal);
}

/*
 * Moves a sequence on, never back: it is set only under a lock that keeps nextval out. Restarting
 * it first ties the move to the transaction, and empties every session's cache. Only its owner can
 * do that, and others then wait for the commit.
 */
static void
advance(const Binding *binding, const Extent *span, bool for_good)
{
	bool may_restart = has_privs_of_role(GetUserId(), relation_owner(span->sequence)) &&
	                   !citus_has_table(binding->relid);
	Position position = span->low <= span->high ? read_position(span) : (Position){0};

	if (position.draws == 0 && !(position.is_cached && may_move(span)))
		return;
	if (!may_move(span))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
		        errmsg("permission denied to move sequence %s past the loaded values",
		               relation_qualified(span->sequence)),
		        errhint("Grant USAGE on it to the target's owner."));
	if (position.draws == MOST_DRAWS || (position.draws > 0 && !for_good && may_restart))
		LockRelationOid(span->sequence, ShareRowExclusiveLock);
	else if (!ConditionalLockRelationOid(span->sequence, ShareRowExclusiveLock))
	{
		draw_to_goal(span->sequence, position);
		return;
	}
	position = read_position(span);
	if (may_restart && (!for_good || position.is_cached))
		sql_run(psprintf("ALTER SEQUENCE %s RESTART", relation_qualified(span->sequence)), NULL);
	store_run(
		"SELECT setval($1, $2)",
		ARGS(arg_datum(REGCLASSOID, ObjectIdGetDatum(span->sequence)), arg_int(position.goal)));
	UnlockRelationOid(span->sequence, ShareRowExclusiveLock);
}

/*
 * Sets a span to the table's values, if those can be read. Citus gives each worker a range of a
 * sequence, from 2^48 up; ours must stay below those.
 */
static void
measure(const Binding *binding, Extent *span)
{
	const char *column = quote_identifier(desc_name(binding->columns, span->column));
	const char *bounds = "";
	SqlResult *ends;

	if (!table_is_readable(binding->relid, list_make1_int(span->column)))
		return;
	/* Citus casts a bound to the distribution column's type, so a narrow one gets none. */
	if (span->length < 0 || span->length == sizeof(int64))
		bounds = psprintf(
			" WHERE %1$s OPERATOR(pg_catalog.<=) $1 AND %1$s OPERATOR(pg_catalog.>=) $2", column);
	ends = sql_run(
		psprintf(
			"SELECT pg_catalog.min(%1$s)::bigint AS low, pg_catalog.max(%1$s)::bigint AS high FROM %2$s%3$s",
			column, relation_qualified(binding->relid), bounds),
		ARGS(arg_int(citus_has_table(binding->relid) ? (INT64CONST(1) << 48) - 1 : PG_INT64_MAX),
	         arg_int(PG_INT64_MIN)));
	if (sql_is_null(ends, 0, "low"))
		return;
	span->low = sql_int(ends, 0, "low");
	span->high = sql_int(ends, 0, "high");
}

/* Moves a sequence past its span. */
void
sequence_pass(const Binding *binding, Extent *span, bool for_good)
{
	if (span->length < 0)
		measure(binding, span);
	advance(binding, span, for_good);
}

/* Moves the sequences past the table's values. */
static void
pass_table(const Binding *binding, bool for_good)
{
	ListCell *cell;

	foreach (cell, sequences_find(binding))
	{
		measure(binding, lfirst(cell));
		advance(binding, lfirst(cell), for_good);
	}
}

/* The same for good. */
void
sequences_pass_table(const Binding *binding)
{
	pass_table(binding, true);
}

/* A binding that says only which columns of a table were written. */
static Binding
bind_written(Oid relid, const List *names)
{
	Relation table = table_open(relid, NoLock);
	Binding written = {.relid = relid,
	                   .columns = CreateTupleDescCopyConstr(RelationGetDescr(table))};
	ListCell *cell;

	table_close(table, NoLock);
	foreach (cell, names)
		written.supplied = lappend_int(written.supplied, desc_find(written.columns, lfirst(cell)));
	return written;
}

/* The same for the columns that a rule has written. */
void
sequences_pass_columns(Oid relid, const List *names, bool for_good)
{
	Binding written = bind_written(relid, names);

	pass_table(&written, for_good);
}

/* Moves the sequences of some columns past the rows that were written to them. */
void
sequences_pass_rows(Oid relid, const List *names, Spool *rows)
{
	Binding written = bind_written(relid, names);
	ListCell *cell;

	foreach (cell, sequences_find(&written))
	{
		Extent *span = lfirst(cell);
		int column = desc_find(rows->desc, desc_name(written.columns, span->column));

		for (spool_rewind(rows); spool_next(rows) != NULL;)
			if (!rows->slot->tts_isnull[column])
				widen(span, rows->slot->tts_values[column]);
		sequence_pass(&written, span, false);
	}
}
