/* A worker's part: one shard as a unit of the engine, on lent definitions and with no ledger. */
#include "postgres.h"

#include "access/table.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/ruleutils.h"

#include "pg/args.h"
#include "pg/citus.h"
#include "pg/relation.h"
#include "pg/render.h"
#include "pg/text.h"
#include "run/cluster/cluster.h"
#include "run/evidence/evidence.h"

#define NOTHING_SAVED "Nothing was saved."

/* The tables of the catalog that a loan stands in for. One that it lacks is empty. */
static const char *const lent_tables[] = {"_scope",   "_target", "_source",     "_rule",
                                          "_mapping", "_check",  "_validation", "_audit"};

typedef struct Shard
{
	Intake intake;
	Intake *origin;
	int64 before; /* the rows of the shards before it */
	int64 size;
	SqlResult *names; /* of its tables and their constraints, with those that users know */

	/* It listens to the unit's findings. */
	void (*add)(FindingSink *sink, const Finding *finding);
	Spool *findings;
	Spool *unchanged;
} Shard;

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

/* A text with the names that users know in place of the shard's. */
static SqlArg
arg_renamed(const Shard *shard, const char *text)
{
	for (int i = 0; text != NULL && i < shard->names->nrows; i++)
		text = text_replace(text, sql_text(shard->names, i, "ours"),
		                    sql_text(shard->names, i, "known"));
	return arg_text(text);
}

/* Adds a row to a spool. */
static void
put_args(Spool *spool, const SqlArg *row)
{
	Datum values[MaxTupleAttributeNumber];
	bool nulls[MaxTupleAttributeNumber];

	args_to_arrays(row, values, nulls);
	spool_put(spool, values, nulls);
}

/* Keeps a finding for the coordinator, and passes it on. */
static void
overhear(FindingSink *sink, const Finding *finding)
{
	const Rejects *rejects = (Rejects *) sink;
	const Shard *shard = (Shard *) unit_current()->current->intake;
	MemoryContext caller = MemoryContextSwitchTo(rejects->scratch);

	put_args(shard->findings, ARGS(arg_int(finding->row_number), arg_int(finding->severity),
	                               arg_renamed(shard, finding->check), arg_text(finding->path),
	                               arg_text(finding->kind), arg_text(finding->code),
	                               arg_text(finding->value), arg_renamed(shard, finding->message)));
	MemoryContextSwitchTo(caller);
	shard->add(sink, finding);
}

/* Keeps the set of unchanged rows, which would end with the unit's try. */
void
cluster_keep_unchanged(const Input *input)
{
	const RowSet *rows = input->fates.unchanged;

	for (int64 i = 0; i < rows->nwords; i++)
		if (rows->words[i] != 0)
			put_args(((Shard *) input->intake)->unchanged,
			         ARGS(arg_int(rows->first + i), arg_int((int64) rows->words[i])));
}

/* Starts a try: reads the origin's shard, and forgets what an earlier try found. */
static RowStream *
shard_open(Intake *intake, InputRecord *record, Rejects *rejects)
{
	Shard *shard = (Shard *) intake;
	RowStream *rows = shard->origin->open(shard->origin, record, rejects);

	spool_clear(shard->findings);
	spool_clear(shard->unchanged);
	spool_clear(unit_current()->run->record.sightings);
	shard->add = rejects->sink.add;
	rejects->sink.add = overhear;
	intake->again = numbered_later(shard, shard->origin->again);
	return numbered_later(shard, rows);
}

/* A query's rows under a name. */
static Spool *
spool_with(const char *name, const char *sql, const SqlArg *args)
{
	Spool *spool = spool_create(name, sql_run(psprintf("%s LIMIT 0", sql), args)->desc);

	sql_into_with(spool, sql, args);
	return spool;
}

/*
 * A table's rows in a loan. Anyone may call us, so they must have what the table would ask of them.
 */
static Spool *
lent_rows(const char *table, SqlArg loan)
{
	Relation model =
		table_open(relation_find(psprintf("winnow.%s", table), AccessShareLock), NoLock);
	Spool *rows = spool_with(
		table, psprintf("SELECT * FROM jsonb_populate_recordset(NULL::winnow.%s, $1 -> $2)", table),
		ARGS(loan, arg_text(table)));

	while (spool_next(rows) != NULL)
		for (int i = 0; i < rows->desc->natts; i++)
			if (rows->slot->tts_isnull[i] && TupleDescAttr(RelationGetDescr(model), i)->attnotnull)
				ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				        errmsg("only a run calls this"));
	table_close(model, NoLock);
	return rows;
}

/* The spools that stand in for our tables. Of the open rejects, only the digests are known. */
static pg_noinline List *
borrow(FunctionCallInfo fcinfo)
{
	SqlArg loan = arg_passed(fcinfo, 0, JSONBOID);
	List *spools = list_make1(spool_with(
		"_reject",
		"SELECT split_part($1 ->> 'scope', '.', 1) AS target, split_part($1 ->> 'scope', '.', 2) AS source, "
		"$4 AS owner, text 'open' AS state, false AS provisional, row_digest, key_digest "
		"FROM unnest($2, $3) AS d (row_digest, key_digest)",
		ARGS(loan, arg_passed(fcinfo, 1, INT8ARRAYOID), arg_passed(fcinfo, 2, INT8ARRAYOID),
	         arg_role(GetUserId()))));

	for (size_t i = 0; i < lengthof(lent_tables); i++)
		spools = lappend(spools, lent_rows(lent_tables[i], loan));
	return spools;
}

/* The number of a shard, which ends its table's name. */
static int64
shard_id(Oid relid)
{
	const char *name = get_rel_name(relid);
	const char *suffix = name ? strrchr(name, '_') : NULL;

	if (suffix == NULL)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
		        errmsg("relation %u is not a shard", relid));
	return pg_strtoint64(suffix + 1);
}

/* winnow._shard_id(tableoid), which is called for each row. */
SQL_FUNCTION(winnow_shard_id)
{
	int64 *known = fcinfo->flinfo->fn_extra;

	if (known == NULL)
		known = fcinfo->flinfo->fn_extra =
			MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, 2 * sizeof(int64));
	if (known[0] != PG_GETARG_OID(0))
	{
		known[1] = shard_id(PG_GETARG_OID(0));
		known[0] = PG_GETARG_OID(0);
	}
	PG_RETURN_INT64(known[1]);
}

/* The shards, s, that lie beside the shard $2. A reference table's lies beside all. */
#define BESIDE                                                                                     \
	"FROM pg_dist_shard AS s, pg_dist_shard AS ours WHERE ours.shardid = $2 "                      \
	"AND coalesce(s.shardminvalue, ours.shardminvalue) = ours.shardminvalue "

/* The shard of a table that lies beside the stage's. */
static Oid
shard_beside(const char *table, Oid stage)
{
	SqlResult *found =
		store_run("SELECT shard_name(s.logicalrelid, s.shardid, false) AS name " BESIDE
	              "AND s.logicalrelid = $1::regclass",
	              ARGS(arg_text(table), arg_int(shard_id(stage))));

	if (found->nrows != 1)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
		        errmsg("this node knows of no shard of %s beside %s", table ? table : "the table",
		               get_rel_name(stage)));
	return relation_require(sql_text(found, 0, "name"), AccessShareLock, "a shard");
}

/*
 * The names that messages may use: of the stage, the target, its partitions, parents and
 * constraints.
 */
static SqlResult *
shard_names(const Source *source, Oid stage)
{
	return store_run(
		"SELECT known || '_' || shardid AS ours, known FROM (SELECT s.logicalrelid AS rel, s.shardid " BESIDE
		"AND s.logicalrelid IN (SELECT unnest(ARRAY[$1, $3]::regclass[]) "
		"  UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = $1::regclass "
		"  UNION SELECT confrelid FROM pg_constraint WHERE conrelid = $1::regclass)) AS shards, LATERAL ("
		"  SELECT relname::text FROM pg_class WHERE oid = rel "
		"  UNION SELECT conname FROM pg_constraint WHERE conrelid = rel "
		"  UNION SELECT relname FROM pg_index JOIN pg_class ON oid = indexrelid WHERE indrelid = rel) AS n (known)",
		ARGS(arg_text(source->target->relation), arg_int(shard_id(stage)),
	         arg_text(source->stage)));
}

/* The push view as a subquery on the stage's shard. */
static char *
push_of_shard(const Source *source, Oid stage)
{
	Relation view = table_open(
		relation_require(source_push_view(source), AccessShareLock, "the push view"), NoLock);
	Query *query = copyObjectImpl(get_view_query(view));
	ListCell *cell;

	table_close(view, NoLock);
	foreach (cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->relid == source->whole_stage)
			lfirst_node(RangeTblEntry, cell)->relid = stage;
	return psprintf("(%s) AS pushed", pg_get_querydef(query, false));
}

/* Refuses definitions that no coordinator would send. */
static void
require_fit(const Source *source)
{
	bool fit = source->target->scope->owner == GetUserId() && source->origin != NULL &&
	           source->stage != NULL && rules_get(source->target, NULL) == NIL;
	ListCell *cell;

	foreach (cell, rules_get(source->target, source))
		fit = fit && (((Rule *) lfirst(cell))->view != NULL ||
		              ((Rule *) lfirst(cell))->type == RULE_MANUAL);
	if (!fit)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("only a run calls this"));
}

/* The views name columns by their numbers in the whole table. */
static void
require_same_positions(Oid whole, Oid shard)
{
	ListCell *cell;

	foreach (cell, desc_names(relation_columns(shard)))
		if (get_attnum(whole, lfirst(cell)) != get_attnum(shard, lfirst(cell)))
			elog(ERROR, "the columns of %s differ from its table's", get_rel_name(shard));
}

/*
 * Turns a source and its target to their shards. The views go on naming the whole stage table. No
 * whole table may be locked here: another connection of this transaction may have truncated it.
 */
static void
turn_to_shards(Shard *shard, Source *source, Oid stage)
{
	Target *target = unconstify(Target *, source->target);
	Persona persona = unit_enter_source(target, source);

	shard->names = shard_names(source, stage);
	source->whole_stage = relation_require(source->stage, NoLock, "the stage table");
	source->stage = relation_qualified(shard_beside(source->stage, stage));
	require_same_positions(source->whole_stage, stage);
	source->shard_push = push_of_shard(source, stage);
	source->origin = relation_qualified(shard_beside(source->origin, stage));
	target->relation = relation_qualified(shard_beside(target->relation, stage));
	/* The limit is on the sum. */
	target->max_rejects = NULL;
	persona_leave(persona);
}

/* Executes the shard's unit. The run is enclosed, so it neither records nor commits anything. */
static Unit *
execute_shard(Shard *shard, SqlArg loan, Oid stage)
{
	SqlResult *request =
		sql_run("SELECT $1 ->> 'scope' AS scope, $1 -> 'digests' = 'true' AS digests, "
	            "ARRAY(SELECT jsonb_array_elements_text(nullif($1 -> 'skip', 'null'))) AS skip",
	            ARGS(loan));
	Source *source =
		source_get(sql_is_null(request, 0, "scope") ? "" : sql_text(request, 0, "scope"));
	Run *run = palloc0(sizeof(Run));
	Unit *unit;

	require_fit(source);
	turn_to_shards(shard, source, stage);
	shard->size =
		sql_int(sql_run("SELECT ($1 -> 'sizes' ->> $2::text)::bigint AS size",
	                    ARGS(loan, arg_int(shard_id(relation_find(source->origin, NoLock))))),
	            0, "size");
	shard->origin = intake_of_origin(source);
	shard->intake = (Intake){.source = source, .is_origin = true, .open = shard_open};
	shard->findings = spool_create("winnow_found", parcel_columns(PARCEL_FINDINGS, NULL));
	shard->unchanged = spool_create("winnow_unchanged", parcel_columns(PARCEL_UNCHANGED, NULL));
	*run = (Run){.record = {.owner = GetUserId(),
	                        .status = RUN_RUNNING,
	                        .sightings = spool_create("winnow_sightings",
	                                                  parcel_columns(PARCEL_SIGHTINGS, NULL))},
	             .options = {.skip_rules = sql_list(request, 0, "skip"),
	                         .continue_on_error = true,
	                         .digests = sql_bool(request, 0, "digests")},
	             .scope = source->target->scope,
	             .enclosure = palloc0(sizeof(Enclosure)),
	             .memory = CurrentMemoryContext,
	             .noticed = list_make1(unconstify(char *, source->scope))};
	run->enclosure->keeper = CurrentResourceOwner;
	unit = unit_create(run, source->target, list_make1(&shard->intake));
	unit_execute(unit);
	return unit;
}

/* Executes it with the loan in our tables' place. */
static Unit *
execute_on_loan(Shard *shard, FunctionCallInfo fcinfo)
{
	const List *loan = borrow(fcinfo);
	const List *outer = store_borrow(loan);
	Unit *volatile unit = NULL;
	ListCell *cell;

	PG_TRY();
	{
		unit = execute_shard(shard, arg_passed(fcinfo, 0, JSONBOID), call_oid(fcinfo, 3));
	}
	PG_CATCH();
	{
		store_borrow(outer);
		PG_RE_THROW();
	}
	PG_END_TRY();
	store_borrow(outer);
	foreach (cell, loan)
		spool_free(lfirst(cell));
	return unit;
}

/* The unit's error as a parcel's row. A cancel is raised: it may be Citus's, to end a deadlock. */
static void
pack_failure(const Shard *shard, const Unit *unit, Spool *failure)
{
	const ErrorData *error = unit->error;
	const char *step = error->detail ? unit->place.step : NULL;
	const char *hint = error->hint ? text_replace(error->hint, NOTHING_SAVED, "") : "";

	if (error->sqlerrcode == ERRCODE_QUERY_CANCELED)
		ereport(ERROR, errcode(error->sqlerrcode), errmsg_internal("%s", error->message));
	/* With a place, the message only names that, and the detail is the cause. */
	put_args(failure, ARGS(arg_int(error->sqlerrcode), arg_renamed(shard, step),
	                       arg_renamed(shard, step ? error->detail : error->message),
	                       arg_renamed(shard, step ? NULL : error->detail),
	                       arg_text(*hint ? hint + 1 : NULL), arg_int(unit->place.row),
	                       arg_text(pnstrdup(error->message, strcspn(error->message, " ")))));
}

/* Fills the parcels of a unit that ended well. */
static void
pack_result(const Shard *shard, const Input *input, Spool **parcels)
{
	const Counts *counts = &input->record.counts;
	Spool *read = input->rejects->as_read;
	int64 n = 0;
	ListCell *cell;

	put_args(parcels[PARCEL_COUNTS],
	         ARGS(arg_int(counts->read), arg_int(counts->deleted), arg_int(counts->unchanged),
	              arg_int(counts->loaded), arg_int(shard->size),
	              arg_int((int64) input->evidence->checksum), arg_int((int64) input->digest)));
	parcels[PARCEL_UNCHANGED] = shard->unchanged;
	foreach (cell, input->record.steps)
	{
		const Step *step = lfirst(cell);

		if (step != llast(input->record.steps) && strcmp(step->status, "skipped") != 0)
			put_args(parcels[PARCEL_STEPS],
			         ARGS(arg_int(n++), arg_int(step->rows), arg_int(step->change),
			              arg_datum(FLOAT8OID, Float8GetDatum(step->seconds))));
	}
	parcels[PARCEL_READ] = spool_create(read->name, read->desc);
	for (spool_rewind(read); spool_next(read) != NULL;)
		if (rowset_has(input->rejects->rejected,
		               DatumGetInt64(read->slot->tts_values[read->desc->natts - 1])))
			spool_put(parcels[PARCEL_READ], read->slot->tts_values, read->slot->tts_isnull);
	parcels[PARCEL_PUSHED] = input->rejects->as_pushed;
	parcels[PARCEL_FINDINGS] = shard->findings;
	parcels[PARCEL_SIGHTINGS] = input->unit->run->record.sightings;
}

/* Returns a parcel, which may be missing, and frees it. */
static void
send_parcel(FunctionCallInfo fcinfo, Spool *parcel)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "winnow parcel", ALLOCSET_DEFAULT_SIZES);
	const Renderer *renderer;
	MemoryContext caller;

	call_return_row(fcinfo,
	                ARGS(arg_list(list_make1(psprintf(INT64_FORMAT, parcel ? parcel->count : 0)))));
	if (parcel == NULL)
		return;
	renderer = renderer_create(parcel->desc, parcel->desc->natts);
	caller = MemoryContextSwitchTo(scratch);
	for (spool_rewind(parcel); spool_next(parcel) != NULL; MemoryContextReset(scratch))
		call_return_row(
			fcinfo, ARGS(arg_datum(TEXTARRAYOID, render_array(renderer, parcel->slot->tts_values,
		                                                      parcel->slot->tts_isnull))));
	MemoryContextSwitchTo(caller);
	spool_free(parcel);
}

/*
 * winnow._run_shard(loan, row_digests, key_digests, stage, before). It gives its caller no right.
 */
SQL_FUNCTION(winnow_run_shard)
{
	Persona persona = persona_enter_path("pg_catalog, pg_temp");
	Shard shard = {.before = PG_ARGISNULL(4) ? 0 : PG_GETARG_INT64(4)};
	Spool *parcels[PARCELS] = {0};
	Unit *unit;

	if (!citus_is_present())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("only a run calls this"));
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	setting_pin("winnow.fuse", "on");
	unit = execute_on_loan(&shard, fcinfo);
	for (Parcel parcel = 0; parcel <= PARCEL_STEPS; parcel++)
		parcels[parcel] = spool_create("winnow_parcel", parcel_columns(parcel, NULL));
	if (unit->error != NULL)
		pack_failure(&shard, unit, parcels[PARCEL_FAILURE]);
	else
		pack_result(&shard, linitial(unit->inputs), parcels);
	/* Leaving the outer persona leaves this one too. */
	rendering_enter(shard.intake.source);
	for (Parcel parcel = 0; parcel < PARCELS; parcel++)
		send_parcel(fcinfo, parcels[parcel]);
	spool_free(shard.findings);
	spool_free(shard.unchanged);
	spool_free(unit->run->record.sightings);
	unit_forget_try(unit);
	persona_leave(persona);
	return 0;
}
