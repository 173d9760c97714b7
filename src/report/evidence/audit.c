/* Taking audits: of a view, of the stage or the target, or of what one rule did. */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "exec/checksum.h"
#include "ledger/place.h"
#include "pg/relation.h"
#include "pg/text.h"
#include "report/evidence/evidence.h"
#include "report/evidence/tap.h"

#define NEW_SUFFIX "_new"

/* An audit in the course of one input. */
typedef struct Auditing
{
	const Audit *audit;
	Input *input;
	const PlannedRule *planned; /* its rule, if that runs */
	Sample *sample;
	RowSet *chosen; /* the stage rows that its view named before its rule ran */
	int64 last_row;
	const Tap *tap; /* if its rows are taken as they are written */

	/* While a relation is read. */
	Oid relid;
	const char *items; /* what to select of it */
	TupleDesc columns;
	int number;     /* the position of _row, or -1 */
	List *identity; /* without it, the columns that tell rows apart */
	List *shown;    /* the sample's columns */
	List *newer;    /* for a target's update rule: where each of those has its new value */
} Auditing;

/* Starts an audit's sample, in the unit's memory. */
static void
begin_sample(Auditing *auditing, TupleDesc desc, int ncolumns)
{
	const InputContext *context = auditing->input->context;
	Evidence *evidence = auditing->input->result.evidence;
	MemoryContext caller = MemoryContextSwitchTo(context->memory);

	auditing->sample =
		sample_create(auditing->audit, desc, ncolumns, context->memory, context->keeper);
	evidence->samples = lappend(evidence->samples, auditing->sample);
	MemoryContextSwitchTo(caller);
}

/* Some columns of a row, in the sample's scratch memory. */
static RowImage
project(const Auditing *auditing, const TupleTableSlot *row, const List *columns)
{
	Datum *values =
		MemoryContextAlloc(auditing->sample->scratch, sizeof(Datum) * list_length(columns));
	bool *nulls = MemoryContextAlloc(auditing->sample->scratch, list_length(columns));

	for (int i = 0; i < list_length(columns); i++)
	{
		values[i] = row->tts_values[list_nth_int(columns, i)];
		nulls[i] = row->tts_isnull[list_nth_int(columns, i)];
	}
	return (RowImage){values, nulls};
}

/* Offers a relation's row to the sample. */
static void
offer_row(TupleTableSlot *row, void *arg)
{
	const Auditing *auditing = arg;
	bool numbered = auditing->number >= 0 && !row->tts_isnull[auditing->number];
	int64 number = numbered ? DatumGetInt64(row->tts_values[auditing->number]) : 0;
	MemoryContext caller = MemoryContextSwitchTo(auditing->sample->scratch);
	uint64 identity = numbered ? (uint64) number
	                           : checksum_columns(row->tts_tupleDescriptor, auditing->identity,
	                                              row->tts_values, row->tts_isnull);
	int64 ticket;

	MemoryContextSwitchTo(caller);
	if (sample_offer(auditing->sample, identity, &ticket))
		sample_keep(auditing->sample, ticket, number, project(auditing, row, auditing->shown),
		            auditing->newer ? project(auditing, row, auditing->newer) : (RowImage){0});
	if (!numbered)
		MemoryContextReset(auditing->sample->scratch);
}

/* The position of _row among a relation's columns, or -1. */
static int
find_row_number(TupleDesc columns)
{
	int number = desc_find(columns, ROW_NUMBER);

	return number >= 0 && TupleDescAttr(columns, number)->atttypid == INT8OID ? number : -1;
}

/* The target's key, where a relation has all of it; else all of its columns. */
static List *
identity_columns(const Target *target, TupleDesc columns)
{
	TupleDesc table = relation_columns(target_relation(target, AccessShareLock));
	List *identity = NIL;
	ListCell *cell;

	foreach (cell, rule_target_has_key(target) ? rule_target_key(target) : NIL)
		identity = lappend_int(identity, desc_find(columns, desc_name(table, lfirst_int(cell))));
	return identity == NIL || list_member_int(identity, -1) ? desc_all(columns) : identity;
}

/* Shows an update's view as rows before and after, where it has a column's old and new value. */
static void
pair_new_values(Auditing *auditing)
{
	List *shown = list_copy(auditing->shown);
	ListCell *cell;

	foreach (cell, shown)
		auditing->shown = list_delete_int(
			auditing->shown,
			desc_find(auditing->columns,
		              psprintf("%s" NEW_SUFFIX, desc_name(auditing->columns, lfirst_int(cell)))));
	foreach (cell, auditing->shown)
	{
		int old = lfirst_int(cell);
		int newer = desc_find(auditing->columns,
		                      psprintf("%s" NEW_SUFFIX, desc_name(auditing->columns, old)));

		auditing->newer = lappend_int(auditing->newer, newer >= 0 ? newer : old);
	}
}

/* Reads some columns of a relation as an audit's step. */
static void
read_rows(const Auditing *auditing, const char *columns, Oid relid, SqlRowFunction function,
          void *arg)
{
	SavedUserContext saved_user = user_context_enter_path(auditing->audit->search_path);
	double started = clock_seconds();

	/* At the usual cost of handing a row over, a view that keeps a tenth is read on one core. */
	setting_pin("parallel_tuple_cost", "0.01");
	place_enter("audit", auditing->sample->audit.name);
	sql_each(psprintf("SELECT %s FROM %s", columns, relation_qualified(relid)), NIL, function, arg);
	place_leave();
	auditing->sample->seconds += clock_seconds() - started;
	user_context_leave(saved_user);
}

/* Starts the sample of a relation. One that previews an update is shown before and after. */
static void
begin_relation(Auditing *auditing, Oid relid, bool is_preview)
{
	TupleDesc columns = relation_columns(relid);
	List *items = NIL;

	auditing->columns = columns;
	auditing->number = find_row_number(columns);
	auditing->shown = list_delete_int(desc_all(columns), auditing->number);
	auditing->identity = identity_columns(auditing->audit->target, columns);
	if (is_preview)
		pair_new_values(auditing);
	/* An old and a new value may differ in type, and one renderer writes both. */
	for (int i = 0; i < columns->natts; i++)
	{
		bool is_paired = is_preview &&
		                 list_member_int(auditing->shown, i) != list_member_int(auditing->newer, i);

		items = lappend(items, psprintf("%s%s", quote_identifier(desc_name(columns, i)),
		                                is_paired ? "::pg_catalog.text" : ""));
		if (is_paired)
			TupleDescInitEntry(columns, (AttrNumber) (i + 1), pstrdup(desc_name(columns, i)),
			                   TEXTOID, -1, 0);
	}
	begin_sample(auditing, desc_select(columns, auditing->shown), list_length(auditing->shown));
	auditing->relid = relid;
	auditing->items = strings_join(items, ", ");
}

/* Completes the sample of a relation whose rows have been offered. */
static void
end_relation(Auditing *auditing)
{
	if (!sample_is_sure(auditing->sample))
	{
		sample_restart(auditing->sample);
		read_rows(auditing, auditing->items, auditing->relid, offer_row, auditing);
	}
	auditing->sample->taken_at = GetCurrentTimestamp();
}

/* Counts and samples a relation. */
static void
audit_relation(Auditing *auditing, Oid relid, bool is_preview)
{
	begin_relation(auditing, relid, is_preview);
	read_rows(auditing, auditing->items, relid, offer_row, auditing);
	end_relation(auditing);
}

/* Offers a row that a rule changed, or else one that the audit's view chose. */
static void
offer_change(const Change *change, void *arg)
{
	const Auditing *auditing = arg;
	int64 ticket;

	if ((auditing->chosen ? rowset_has(auditing->chosen, change->row) : !change->is_same) &&
	    sample_offer(auditing->sample, (uint64) change->row, &ticket))
		sample_keep(auditing->sample, ticket, change->row, change->before, change->after);
}

/* Has an audit observe its rule. A view must find the stage table as the rule does. */
static void
observe_rule(Auditing *auditing, PlannedRule *planned, const Stage *stage)
{
	const Audit *audit = auditing->audit;

	auditing->planned = planned;
	if (audit->source == NULL)
		return;
	if (audit->view != NULL && find_row_number(relation_columns(audit_view(audit))) < 0)
		return;
	begin_sample(auditing, stage->columns, stage->columns->natts - 1);
	observer_add(&planned->observer, stage, NULL, offer_change, auditing);
	if (audit->view == NULL)
		return;
	auditing->chosen = rowset_create();
	planned->observer->sees_all = true;
}

/* Prepares an input's audits. */
void
audits_begin(Input *input, const Stage *stage, const RulePlan *plan)
{
	ListCell *cell;
	ListCell *rule;

	foreach (cell, plan->audits)
	{
		Auditing *auditing = palloc0(sizeof(Auditing));

		*auditing = (Auditing){.audit = lfirst(cell), .input = input};
		input->result.evidence->audits = lappend(input->result.evidence->audits, auditing);
		foreach (rule, auditing->audit->rule ? plan->rules : NIL)
			if (strcmp(((PlannedRule *) lfirst(rule))->rule->name, auditing->audit->rule) == 0)
				observe_rule(auditing, lfirst(rule), stage);
	}
}

/* Notes a row that an audit's view names. */
static void
choose_row(TupleTableSlot *row, void *arg)
{
	const Auditing *auditing = arg;
	int64 number = row->tts_isnull[0] ? 0 : DatumGetInt64(row->tts_values[0]);

	if (number > 0 && number <= auditing->last_row)
		rowset_add(auditing->chosen, number);
}

/* Before a barrier: reads the views that choose its rows, or a target rule's own. */
void
audits_before_rule(Input *input, PlannedRule *planned, Stage *stage)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->audits)
	{
		Auditing *auditing = lfirst(cell);
		const Audit *audit = auditing->audit;

		if (auditing->planned != planned)
			continue;
		auditing->last_row = stage->last_row;
		if (auditing->chosen != NULL)
		{
			stage_analyze(stage);
			read_rows(auditing, ROW_NUMBER, audit_view(audit), choose_row, auditing);
		}
		else if (audit->source == NULL && audit->view == NULL && planned->rule->view != NULL)
			audit_relation(auditing, rule_view(planned->rule), planned->rule->type == RULE_UPDATE);
	}
}

/* Completes the audit of a rule that was observed. */
static void
complete_observed(const Auditing *auditing)
{
	if (auditing->sample == NULL || auditing->sample->taken_at != 0)
		return;
	auditing->sample->seconds += auditing->planned->observer->seconds;
	auditing->sample->taken_at = GetCurrentTimestamp();
}

/* After a barrier: completes its audits, and reads the views that report on it. */
void
audits_after_rule(Input *input, const PlannedRule *planned, Stage *stage)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->audits)
	{
		Auditing *auditing = lfirst(cell);

		if (auditing->planned != planned)
			continue;
		if (auditing->sample == NULL && auditing->audit->view != NULL)
		{
			stage_analyze(stage);
			audit_relation(auditing, audit_view(auditing->audit), false);
		}
		complete_observed(auditing);
	}
}

/* Has an audit of a whole table take its rows from the pass, if they can be had there. */
static bool
try_tap(Auditing *auditing, Tap *(*tap_on)(const Input *input, Oid relid), Oid table)
{
	const Audit *audit = auditing->audit;
	SavedUserContext saved_user;
	Oid relid;

	if (audit->rule != NULL)
		return false;
	relid = audit->view ? audit_view(audit) : table;
	saved_user = user_context_enter_path(audit->search_path);
	auditing->tap = tap_on(auditing->input, relid);
	user_context_leave(saved_user);
	if (auditing->tap != NULL)
		begin_relation(auditing, relid, false);
	return auditing->tap != NULL;
}

/* With an input's first pushed rows: taps the tables that the pass is writing. */
static void
begin_taps(Input *input, const RoutedRows *rows)
{
	Evidence *evidence = input->result.evidence;
	ListCell *cell;

	foreach (cell, rows->staged ? evidence->audits : NIL)
		try_tap(lfirst(cell), tap_on_stage, input->stage->relid);
	foreach (cell, input->state.load.stream ? input->context->state.target_audits : NIL)
	{
		Auditing *auditing = palloc(sizeof(Auditing));

		*auditing = (Auditing){.audit = lfirst(cell), .input = input};
		if (try_tap(auditing, tap_on_target, input->binding->relid))
			evidence->target_audits = lappend(evidence->target_audits, auditing);
	}
}

/* Offers some of a chunk's rows, or all, to the audits that have a tap. */
static void
offer_tapped(const List *audits, const Chunk *chunk, const bool *chosen)
{
	ListCell *cell;

	foreach (cell, audits)
	{
		Auditing *auditing = lfirst(cell);
		double started = clock_seconds();

		if (auditing->tap == NULL)
			continue;
		place_enter("audit", auditing->sample->audit.name);
		for (int row = 0; row < chunk->nrows; row++)
			if (chosen == NULL || chosen[row])
				tap_row(auditing->tap, chunk, row, offer_row, auditing);
		auditing->sample->seconds += clock_seconds() - started;
	}
}

/* Sees rows that have gone to the stage table, and those that now go straight to the target. */
void
audits_pushed(Input *input, const RoutedRows *rows)
{
	Evidence *evidence = input->result.evidence;
	Place place = current_place;
	bool streams[CHUNK_ROWS];

	if (!evidence->has_pushed)
		begin_taps(input, rows);
	evidence->has_pushed = true;
	if (rows->staged != NULL)
		offer_tapped(evidence->audits, rows->staged, NULL);
	for (int row = 0; evidence->target_audits != NIL && row < rows->typed->nrows; row++)
	{
		streams[row] = !rows->waits[row] &&
		               !rowset_has(input->state.fates.rejected, chunk_row_number(rows->typed, row));
		evidence->direct_rows += streams[row];
	}
	offer_tapped(evidence->target_audits, rows->typed, streams);
	current_place = place;
}

/* Completes an audit that had a tap. It is listed where a scan would have put it. */
static void
complete_tapped(Auditing *auditing)
{
	Evidence *evidence = auditing->input->result.evidence;
	MemoryContext caller;

	end_relation(auditing);
	caller = MemoryContextSwitchTo(auditing->input->context->memory);
	evidence->samples =
		lappend(list_delete_ptr(evidence->samples, auditing->sample), auditing->sample);
	MemoryContextSwitchTo(caller);
}

/* Does a view read more than one table? Then its plan needs the stage's statistics. */
static bool
may_join(const Input *input, Oid view)
{
	return find_row_number(relation_columns(view)) < 0 ||
	       row_view_compile(input->stage, view, NIL)->barrier != NULL;
}

/* Completes the audits of the passes, and takes those of the stage as the rules left it. */
void
audits_end(Input *input)
{
	ListCell *cell;

	foreach (cell, input->result.evidence->audits)
	{
		Auditing *auditing = lfirst(cell);
		const Audit *audit = auditing->audit;

		if (audit->rule != NULL)
			complete_observed(auditing);
		else if (auditing->tap != NULL)
			complete_tapped(auditing);
		else
		{
			if (audit->view != NULL && may_join(input, audit_view(audit)))
				stage_analyze(input->stage);
			audit_relation(auditing, audit->view ? audit_view(audit) : input->stage->relid, false);
		}
	}
}

/* A target's audit, if its tap has seen every row that the target now has; else NULL. */
static Auditing *
tapped_whole(const Input *input, const Audit *audit)
{
	const Evidence *evidence = input->result.evidence;
	ListCell *cell;

	foreach (cell,
	         evidence->direct_rows == input->record.counts.loaded ? evidence->target_audits : NIL)
		if (((Auditing *) lfirst(cell))->audit == audit)
			return lfirst(cell);
	return NULL;
}

/* Takes the audits of a target that has been loaded. */
void
audits_of_target(InputContext *context)
{
	ListCell *cell;

	foreach (cell, context->state.target_audits)
	{
		const Audit *audit = lfirst(cell);
		Auditing *tapped = tapped_whole(llast(context->inputs), audit);

		if (tapped != NULL)
			complete_tapped(tapped);
		else if (audit->rule == NULL)
			audit_relation(&(Auditing){.audit = audit, .input = llast(context->inputs)},
			               audit->view ? audit_view(audit)
			                           : target_relation(context->target, AccessShareLock),
			               false);
	}
}
