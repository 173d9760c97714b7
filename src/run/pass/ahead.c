/* Reading ahead, on the side of the run. */
#include "postgres.h"

#include "access/xact.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"

#include "intake/fault.h"
#include "ledger/place.h"
#include "pg/parcel.h"
#include "pg/partner.h"
#include "pg/relation.h"
#include "run/pass/ahead.h"
#include "run/evidence/observer.h"

/* The names and types of some columns, by which the two sides know that they agree. */
char *
ahead_signature(TupleDesc columns)
{
	StringInfo signature = makeStringInfo();

	for (int i = 0; i < columns->natts; i++)
		appendStringInfo(signature, "%u %u %s,", TupleDescAttr(columns, i)->atttypid,
		                 TupleDescAttr(columns, i)->attcollation, desc_name(columns, i));
	return signature->data;
}

/* Raises the partner's error, at its rule and row. */
static void
raise_error(const Ahead *ahead, const News *news)
{
	const char *cursor = (const char *) (news + 1);
	const char *rule = parcel_get_string(&cursor);
	ErrorData error = {.elevel = ERROR, .sqlerrcode = news->code};
	const char *fault;
	ListCell *cell;

	error.message = parcel_get_string(&cursor);
	error.detail = parcel_get_string(&cursor);
	error.hint = parcel_get_string(&cursor);
	fault = parcel_get_string(&cursor);
	if (fault != NULL)
		fault_raise((Fault){fault, news->number, error.message, error.hint});
	foreach (cell, rule ? ahead->rules : NIL)
		if (strcmp(((PlannedRule *) lfirst(cell))->step->name, rule) == 0)
			current_place =
				(Place){"rule", ((PlannedRule *) lfirst(cell))->step->name, news->number};
	ThrowErrorData(&error);
}

/* Passes on a finding of the partner's. */
static void
take_finding(const Ahead *ahead, const News *news)
{
	const char *cursor = (const char *) (news + 1);
	Finding finding = {.row_number = news->number, .severity = news->code};

	finding.check = parcel_get_string(&cursor);
	finding.path = parcel_get_string(&cursor);
	finding.kind = parcel_get_string(&cursor);
	finding.code = parcel_get_string(&cursor);
	finding.value = parcel_get_string(&cursor);
	finding.message = parcel_get_string(&cursor);
	ahead->input->fates.sink->add(ahead->input->fates.sink, &finding);
}

/* The next rows, or the end of a reading. */
static const News *
next_news(const Ahead *ahead)
{
	for (;;)
	{
		const News *news = (const News *) partner_receive(ahead->partner);

		if (news == NULL)
			ereport(ERROR, errcode(ERRCODE_CONNECTION_FAILURE),
			        errmsg("the process that was reading source \"%s\" has gone",
			               ahead->input->source->scope));
		if (news->kind == NEWS_ERROR)
			raise_error(ahead, news);
		if (news->kind != NEWS_FINDING)
			return news;
		take_finding(ahead, news);
	}
}

/* Takes the counts and times of the first reading. */
static void
take_outcomes(const Ahead *ahead, const News *news)
{
	const Outcome *outcomes = (const Outcome *) (news + 1);

	ahead->input->record.counts.read += news->number;
	for (int i = 0; i < ahead->nrules; i++)
	{
		PlannedRule *planned = list_nth(ahead->rules, i);

		planned->local->effect = outcomes[i].effect;
		planned->deadline.spent = outcomes[i].seconds;
	}
}

/* Shows an observer a change, by taking that one row through the rules here too. */
static void
show_change(const Ahead *ahead, RowChange change)
{
	Observer *observer = ((PlannedRule *) list_nth(ahead->rules, (int) change.rule))->observer;
	Chunk *single = ahead->single;
	int row = 0;

	if (observer_skims(observer, change.row))
		return;
	while (chunk_row_number(ahead->as_read, row) != change.row)
		row++;
	chunk_reset(single);
	chunk_copy_row(single, single->nrows++, ahead->as_read, row);
	for (int i = 0; i <= change.rule; i++)
	{
		if (i == change.rule)
			observer_chunk_begin(observer, single);
		row_rule_apply(((PlannedRule *) list_nth(ahead->rules, i))->local, ahead->input->bench,
		               single);
	}
	observer_chunk_end(observer, single);
}

/* Fills a chunk, and as_read, from the first reading. */
static bool
rows_next(RowStream *stream, Chunk *chunk)
{
	Ahead *ahead = (Ahead *) stream;
	const News *news = next_news(ahead);

	resetStringInfo(ahead->changes);
	if (news->kind == NEWS_CHANGES)
	{
		appendBinaryStringInfo(ahead->changes, (const char *) (news + 1), (int) news->number);
		news = next_news(ahead);
	}
	if (news->kind == NEWS_ROWS)
		parcel_unpack((const char *) (news + 1), ahead->as_read, chunk);
	else
		take_outcomes(ahead, news);
	for (size_t i = 0; i < ahead->changes->len / sizeof(RowChange); i++)
		show_change(ahead, ((const RowChange *) ahead->changes->data)[i]);
	return news->kind == NEWS_ROWS;
}

/* The partner stays for the second reading. */
static void
rows_close(RowStream *stream pg_attribute_unused())
{
}

/* The Ahead that a second stream is part of. */
static Ahead *
ahead_of_again(RowStream *stream)
{
	return (Ahead *) ((char *) stream - offsetof(Ahead, again));
}

/* Fills a chunk from the second reading. */
static bool
again_next(RowStream *stream, Chunk *chunk)
{
	const News *news = next_news(ahead_of_again(stream));

	if (news->kind == NEWS_ROWS)
		parcel_unpack((const char *) (news + 1), chunk, NULL);
	return news->kind == NEWS_ROWS;
}

/* Lets the partner go. */
static void
again_close(RowStream *stream)
{
	partner_stop(ahead_of_again(stream)->partner);
}

/* Would another session read the same rows, and are they enough to pay for starting one? */
static bool
is_worth_a_partner(const Input *input)
{
	const Unit *unit = input->unit;

	return unit->is_pristine && input == linitial(unit->inputs) && !IsolationUsesXactSnapshot() &&
	       max_parallel_workers_per_gather > 0 && input->intake->shared_bytes > 0 &&
	       input->intake->shared_bytes >= (double) min_parallel_table_scan_size * BLCKSZ;
}

/* Can a rule run in another session? It must depend on its row alone. */
static bool
is_portable(const PlannedRule *planned)
{
	return planned->rule->type != RULE_MOVE && planned->rule->time_limit == 0 &&
	       planned->local->view->is_immutable;
}

/*
 * Starts a partner, and waits until it has found the same columns. If not, the run goes on alone.
 */
Ahead *
ahead_start(Input *input, const List *rules)
{
	Ahead ahead = {{rows_next, rows_close},
	               .again = {again_next, again_close},
	               .input = input,
	               .rules = rules};
	StringInfo orders = makeStringInfo();
	const News *news;

	if (!is_worth_a_partner(input))
		return NULL;
	parcel_put_string(orders, input->source->scope);
	parcel_put_string(orders, psprintf(INT64_FORMAT, input->intake->batch_id));
	while (ahead.nrules < list_length(rules) && is_portable(list_nth(rules, ahead.nrules)))
	{
		const PlannedRule *planned = list_nth(rules, ahead.nrules++);

		parcel_put_string(orders, planned->rule->name);
		parcel_put_string(orders, planned->observer ? "observed" : NULL);
	}
	parcel_put_string(orders, NULL);
	if (ahead.nrules == 0 && input->intake->is_origin)
		return NULL;

	ahead.partner = partner_start("winnow_ahead_main", orders);
	if (ahead.partner == NULL)
		return NULL;
	news = (const News *) partner_receive(ahead.partner);
	if (news == NULL || news->kind != NEWS_READY ||
	    strcmp((const char *) (news + 1), ahead_signature(input->bench->columns)) != 0)
	{
		partner_stop(ahead.partner);
		return NULL;
	}
	ahead.as_read = chunk_create(input->bench->columns);
	ahead.single = chunk_create(input->bench->columns);
	ahead.changes = makeStringInfo();
	return memcpy(palloc(sizeof(Ahead)), &ahead, sizeof(Ahead));
}
