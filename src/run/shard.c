/* A worker's part: one shard as a unit of the engine, on lent definitions and with no ledger. */
#include "postgres.h"

#include "funcapi.h"
#include "miscadmin.h"

#include "cluster/shard.h"
#include "pg/args.h"
#include "pg/citus.h"
#include "pg/citus_shard.h"
#include "pg/relation.h"
#include "run/unit.h"

/* A stream whose rows are numbered on from those of other shards. */
typedef struct LaterStream
{
	RowStream stream;
	RowStream *rows;
	int64 before;
} LaterStream;

/* Reads a chunk, and raises its numbers. */
static bool
later_next(RowStream *self, Chunk *chunk)
{
	const LaterStream *later = (LaterStream *) self;
	bool found = later->rows->next(later->rows, chunk);

	for (int row = 0; row < chunk->nrows; row++)
		chunk_values(chunk, row)[chunk->width - 1] =
			Int64GetDatum(chunk_row_number(chunk, row) + later->before);
	return found;
}

/* Ends the stream. */
static void
later_close(RowStream *self)
{
	RowStream *rows = ((LaterStream *) self)->rows;

	rows->close(rows);
}

/* A stream with the shard's numbers; NULL for none. */
static RowStream *
numbered_later(const Shard *shard, RowStream *rows)
{
	LaterStream *later = palloc(sizeof(LaterStream));

	*later = (LaterStream){{later_next, later_close}, rows, shard->before};
	return rows ? &later->stream : NULL;
}

/* Starts a try: reads the origin's shard, and forgets what an earlier try found. */
static RowStream *
shard_open(SourceReader *reader, InputRecord *record, Rejects *rejects)
{
	Shard *shard = (Shard *) reader;
	RowStream *rows = shard->origin->open(shard->origin, record, rejects);

	spool_clear(shard->findings);
	spool_clear(shard->unchanged);
	spool_clear(shard->lapsed);
	spool_clear(context_current()->run.record->seen_rows);
	shard->add = rejects->sink.add;
	rejects->sink.add = shard_overhear;
	reader->again = numbered_later(shard, shard->origin->again);
	return numbered_later(shard, rows);
}

/* Refuses definitions that no coordinator would send. */
static void
require_fit(const Source *source)
{
	ListCell *cell;

	shard_require(source->target->scope->owner == GetUserId() && source->origin != NULL &&
	              source->stage != NULL && rules_get(source->target, NULL) == NIL);
	foreach (cell, rules_get(source->target, source))
		shard_require(((Rule *) lfirst(cell))->view != NULL ||
		              ((Rule *) lfirst(cell))->type == RULE_MANUAL);
}

/*
 * Executes the shard's unit. The run is in an atomic group, so it neither records nor commits
 * anything.
 */
static Unit *
execute_shard(Shard *shard, SqlArg loan, Oid stage)
{
	SqlResult *request =
		sql_run("SELECT $1 ->> 'scope' AS scope, "
	            "ARRAY(SELECT jsonb_array_elements_text(nullif($1 -> 'skip', 'null'))) AS skip",
	            ARGS(loan));
	Source *source =
		source_get(sql_is_null(request, 0, "scope") ? "" : sql_text(request, 0, "scope"));
	Run *run = palloc0(sizeof(Run));
	Unit *unit;

	require_fit(source);
	shard_turn(shard, source, stage);
	shard->size =
		sql_int(sql_run("SELECT ($1 -> 'sizes' ->> $2::text)::bigint AS size",
	                    ARGS(loan, arg_int(shard_id(relation_find(source->origin, NoLock))))),
	            0, "size");
	shard->origin = source_reader_of_origin(source);
	shard->reader = (SourceReader){.source = source, .is_origin = true, .open = shard_open};
	shard->findings = spool_create("winnow_found", reply_columns(REPLY_FINDINGS, NULL));
	shard->unchanged = spool_create("winnow_unchanged", reply_columns(REPLY_UNCHANGED, NULL));
	shard->lapsed = spool_create("winnow_lapsed", reply_columns(REPLY_LAPSED, NULL));
	*run = (Run){.record = {.owner = GetUserId(),
	                        .status = RUN_RUNNING,
	                        .seen_rows = spool_create("winnow_seen_rows",
	                                                  reply_columns(REPLY_SEEN_ROWS, NULL))},
	             .options = {.skip_rules = sql_list(request, 0, "skip"), .continue_on_error = true},
	             .scope = source->target->scope,
	             .group = palloc0(sizeof(AtomicGroup)),
	             .memory = CurrentMemoryContext,
	             .notes.noticed = list_make1(unconstify(char *, source->scope))};
	run->group->keeper = CurrentResourceOwner;
	unit = unit_create(run, source->target, list_make1(&shard->reader));
	unit->context.lapsed = shard->lapsed;
	unit_execute(unit);
	return unit;
}

/* Executes it with the loan in our tables' place. */
static Unit *
execute_on_loan(Shard *shard, FunctionCallInfo fcinfo)
{
	const List *outer = store_borrow(NIL);
	bool was_on_shard = citus_work_on_shard(true);
	const List *volatile loan = NIL;
	Unit *volatile unit = NULL;
	ListCell *cell;

	PG_TRY();
	{
		loan = shard_borrow(fcinfo);
		store_borrow(loan);
		unit = execute_shard(shard, arg_passed(fcinfo, 0, JSONBOID), call_oid(fcinfo, 3));
	}
	PG_FINALLY();
	{
		store_borrow(outer);
		citus_work_on_shard(was_on_shard);
	}
	PG_END_TRY();
	foreach (cell, loan)
		spool_free(lfirst(cell));
	return unit;
}

/*
 * winnow._run_shard(loan, row_digests, key_digests, stage, before). It gives its caller no right.
 */
SQL_FUNCTION(winnow_run_shard)
{
	SavedUserContext saved_user = user_context_enter_path("pg_catalog, pg_temp");
	Shard shard = {.before = PG_ARGISNULL(4) ? 0 : PG_GETARG_INT64(4)};
	Unit *unit;

	shard_require(citus_is_present());
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	setting_pin("winnow.fuse", "on");
	unit = execute_on_loan(&shard, fcinfo);
	/* Leaving the outer user context leaves the reply's too. */
	shard_reply(fcinfo, &shard, &unit->context, unit->result.error, &unit->result.place);
	spool_free(shard.findings);
	spool_free(shard.unchanged);
	spool_free(shard.lapsed);
	spool_free(unit->run->record.seen_rows);
	unit_forget_try(unit);
	user_context_leave(saved_user);
	return 0;
}
