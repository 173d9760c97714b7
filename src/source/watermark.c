/*
 * Reading only those rows of an origin that no saved run has read. A transaction may commit a low
 * value after a higher one is visible. So a run takes the highest value, waits for every
 * transaction that is writing the origin, as CREATE INDEX CONCURRENTLY does, and only then reads up
 * to that value.
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "catalog/watermark.h"
#include "ledger/progress.h"
#include "pg/args.h"
#include "pg/subtransaction.h"
#include "source/watermark.h"

/* Values are kept as text, in the form that JSON gives them, which no setting changes. */
#define AS_TEXT(value) "pg_catalog.to_jsonb(" value ") OPERATOR(pg_catalog.#>>) '{}'"

typedef struct Watermark
{
	const Source *source;
	WatermarkColumn column;
	const char *name;  /* of the column, quoted */
	const char *type;  /* that the values are compared as */
	const char *saved; /* NULL before the first row */
} Watermark;

static Watermark
watermark_of(const Source *source)
{
	Watermark mark = {.source = source,
	                  .column = watermark_column(source),
	                  .name = quote_identifier(source->watermark)};

	mark.type = format_type_be(
		mark.column.is_time || mark.column.type == NUMERICOID ? mark.column.type : INT8OID);
	return mark;
}

static Watermark
watermark_saved(const Source *source)
{
	Watermark mark = watermark_of(source);
	SqlResult *row = store_run(
		"SELECT column_name, value FROM winnow._watermark WHERE target = $1 AND source = $2",
		ARGS(arg_text(source->target->name), arg_text(source->name)));

	mark.saved = row->nrows > 0 ? sql_text(row, 0, "value") : NULL;
	if (mark.saved != NULL && strcmp(sql_text(row, 0, "column_name"), source->watermark) != 0)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"source \"%s\" has been read up to %s in \"%s\", but its watermark is now \"%s\"",
				source->scope, mark.saved, sql_text(row, 0, "column_name"), source->watermark),
			errhint("Say where to go on, with winnow.set_watermark."));
	return mark;
}

static char *
constant(const Watermark *mark, const char *value)
{
	return psprintf("%s::%s", value ? quote_literal_cstr(value) : "NULL", mark->type);
}

/* Works out an expression on constants, under the caller's time zone. */
static char *
evaluate(const char *expression)
{
	SavedUserContext saved_user = user_context_enter_path("pg_catalog, pg_temp");
	char *value = sql_text(sql_run(psprintf("SELECT " AS_TEXT("%s") " AS value", expression), NULL),
	                       0, "value");

	user_context_leave(saved_user);
	return value;
}

/*
 * The condition for rows past the saved value. It has only constants, which an index and another
 * server can use.
 */
static char *
is_new(const Watermark *mark)
{
	const char *overlap = mark->source->overlap;
	const char *start;

	if (mark->saved == NULL)
		return "true";
	if (overlap == NULL)
		return psprintf("%s OPERATOR(pg_catalog.>) %s", mark->name, constant(mark, mark->saved));
	start = evaluate(psprintf("(%s - %s::%s)::%s", constant(mark, mark->saved),
	                          quote_literal_cstr(overlap),
	                          mark->column.is_time ? "interval" : "numeric", mark->type));
	return psprintf("%s OPERATOR(pg_catalog.>=) %s", mark->name, constant(mark, start));
}

/* The highest value that a run would read; NULL if there is none. */
static char *
highest_new(const Watermark *mark)
{
	return sql_text(
		sql_run(
			psprintf(
				"SELECT " AS_TEXT(
					"highest") " AS value FROM (SELECT pg_catalog.max(%s) FROM %s WHERE %s OFFSET 0) AS t (highest)",
				mark->name, mark->source->origin, is_new(mark)),
			NULL),
		0, "value");
}

static bool
has_null(const Watermark *mark)
{
	return sql_run(psprintf("SELECT FROM %s WHERE %s IS NULL LIMIT 1", mark->source->origin,
	                        mark->name),
	               NULL)
	           ->nrows > 0;
}

static void
wait_for_writers(const Watermark *mark)
{
	List *locks = NIL;
	ListCell *cell;

	foreach (cell, mark->column.tables)
	{
		LOCKTAG *lock = palloc(sizeof(LOCKTAG));

		SET_LOCKTAG_RELATION(*lock, MyDatabaseId, lfirst_oid(cell));
		locks = lappend(locks, lock);
	}
	progress_step(0, "waiting for the writers of %s", mark->source->origin);
	WaitForLockersMultiple(locks, ShareLock, false);
}

/*
 * A time in the future is read, but the watermark stops at the present, so that it hides no later
 * row.
 */
static const char *
value_reached(const Watermark *mark, const char *highest)
{
	const char *reached = constant(mark, highest);

	if (highest == NULL)
		return mark->saved;
	if (mark->column.is_time)
		reached = psprintf("least(%s, clock_timestamp()::%s)", reached, mark->type);
	else if (strcmp(highest, "NaN") == 0 || strcmp(highest, "Infinity") == 0)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"the watermark \"%s\" of source \"%s\" has the value %s, which no later row could pass",
				mark->source->watermark, mark->source->scope, highest));
	return evaluate(psprintf("greatest(%s, %s)", reached, constant(mark, mark->saved)));
}

static void
save(const Source *source, const char *value)
{
	store_run(
		"INSERT INTO winnow._watermark VALUES ($1, $2, $3, $4) ON CONFLICT (target, source) DO UPDATE SET (column_name, value) = ($3, $4)",
		ARGS(arg_text(source->target->name), arg_text(source->name), arg_text(source->watermark),
	         arg_text(value)));
}

const char *
watermark_advance(const Source *source, int64 run_id)
{
	Watermark mark;
	const char *highest;
	const char *condition;

	if (source->watermark == NULL)
		return NULL;
	mark = watermark_saved(source);
	if (IsolationUsesXactSnapshot() && source->overlap == NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"source \"%s\" has a watermark, and this transaction's snapshot could miss rows below it",
				source->scope),
			errhint("Run it at the isolation level READ COMMITTED, or give it an overlap."));
	highest = highest_new(&mark);
	if (highest != NULL)
		wait_for_writers(&mark);
	if (has_null(&mark))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
		        errmsg("the watermark \"%s\" of source \"%s\" is NULL in a row of %s",
		               source->watermark, source->scope, source->origin),
		        errhint("No run would read that row. Give it a value above the watermark."));
	condition = highest ? psprintf("%s AND %s OPERATOR(pg_catalog.<=) %s", is_new(&mark), mark.name,
	                               constant(&mark, highest))
	                    : "false";
	save(source, value_reached(&mark, highest));
	store_run(
		"INSERT INTO winnow._watermark_move (run_id, target, source, previous, condition) VALUES ($1, $2, $3, $4, $5)",
		ARGS(arg_int(run_id), arg_text(source->target->name), arg_text(source->name),
	         arg_text(mark.saved), arg_text(condition)));
	return condition;
}

SourceReader *
watermark_reader(const Source *source, int64 run_id)
{
	SourceReader *reader = source_reader_of_origin(source);
	SqlResult *move = store_run(
		"SELECT condition FROM winnow._watermark_move WHERE target = $1 AND source = $2 AND run_id = coalesce($3, run_id) "
		"ORDER BY move_id DESC LIMIT 1",
		ARGS(arg_text(source->target->name), arg_text(source->name), arg_id(run_id)));

	if (source->watermark != NULL && move->nrows > 0)
		reader->condition = sql_text(move, 0, "condition");
	return reader;
}

typedef struct Poll
{
	const Source *source;
	bool is_idle;
} Poll;

static bool
look_for_rows(void *arg)
{
	Poll *poll = arg;
	Watermark mark = watermark_saved(poll->source);

	poll->is_idle = highest_new(&mark) == NULL && !has_null(&mark);
	return true;
}

bool
watermark_is_idle(const Source *source)
{
	Poll poll = {source, false};
	ErrorData *error = subtransaction_try(look_for_rows, &poll);

	if (error != NULL && error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ReThrowError(error);
	return poll.is_idle;
}

/*
 * Going back reads the rows of later runs again too, which is safe only if those loaded and
 * rejected none. Their moves are then undone with this one.
 */
void
watermark_undo(const char *target, int64 run_id)
{
	const SqlArg *args = ARGS(arg_text(target), arg_int(run_id));
	SqlResult *later = store_run(
		"SELECT later.run_id, later.source FROM winnow._watermark_move AS own JOIN winnow._watermark_move AS later USING (target, source) "
		"WHERE target = $1 AND own.run_id = $2 AND later.move_id > own.move_id AND NOT later.is_undone "
		"AND EXISTS (SELECT FROM winnow._input AS i WHERE (i.run_id, i.target, i.source) = (later.run_id, $1, later.source) AND rows_loaded + rows_rejected > 0) "
		"ORDER BY later.move_id DESC LIMIT 1",
		args);

	if (later->nrows > 0)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("run " INT64_FORMAT " has since moved the watermark of source \"%s.%s\"",
		               sql_int(later, 0, "run_id"), target, sql_text(later, 0, "source")),
		        errhint("Undo that run first."));
	store_run(
		"WITH own AS (SELECT source, move_id, previous FROM winnow._watermark_move WHERE target = $1 AND run_id = $2 AND NOT is_undone), "
		"undone AS (UPDATE winnow._watermark_move AS m SET is_undone = true FROM own "
		"  WHERE m.target = $1 AND m.source = own.source AND m.move_id >= own.move_id) "
		"UPDATE winnow._watermark AS w SET value = previous FROM own WHERE w.target = $1 AND w.source = own.source",
		args);
}

/* winnow.set_watermark(scope, value) */
SQL_FUNCTION(winnow_set_watermark)
{
	const Source *source = source_get_for_edit(call_required_text(fcinfo, 0));
	Watermark mark;

	if (source->watermark == NULL)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		        errmsg("source \"%s\" has no watermark", source->scope));
	mark = watermark_of(source);
	save(source, evaluate(constant(&mark, call_text(fcinfo, 1))));
	PG_RETURN_VOID();
}
