/* Reading ahead, on the side of the run. */
#include "postgres.h"

#include "access/xact.h"
#include "optimizer/cost.h"
#include "optimizer/paths.h"

#include "intake/fault.h"
#include "ledger/place.h"
#include "pg/parcel.h"
#include "pg/partner.h"
#include "pg/query.h"
#include "run/pass/ahead.h"
#include "run/pass/news.h"
#include "run/evidence/observer.h"

/* Raises the partner's error, at its place. */
static void
raise_error(const Ahead *ahead, const News *news)
{
	const char *cursor = (const char *) (news + 1);
	const char *kind = parcel_get_string(&cursor);
	const char *name = parcel_get_string(&cursor);
	ErrorData error = {.elevel = ERROR, .sqlerrcode = news->code};
	MemoryContext lasting = ahead->input->unit->memory;
	const char *fault;

	error.message = parcel_get_string(&cursor);
	error.detail = parcel_get_string(&cursor);
	error.hint = parcel_get_string(&cursor);
	fault = parcel_get_string(&cursor);
	if (fault != NULL)
		fault_raise((Fault){fault, news->number, error.message, error.hint});
	if (kind != NULL && name != NULL)
		current_place = (Place){MemoryContextStrdup(lasting, kind),
		                        MemoryContextStrdup(lasting, name), news->number};
	ThrowErrorData(&error);
}

/* Passes on the partner's findings. */
static void
take_findings(const Ahead *ahead, const News *news)
{
	FindingSink *sink = ahead->input->fates.sink;
	const char *cursor = (const char *) (news + 1);

	for (const char *end = cursor + news->number; cursor < end;)
	{
		Finding finding = news_get_finding(&cursor);

		sink->add(sink, &finding);
	}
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
		if (news->kind != NEWS_FINDINGS)
			return news;
		take_findings(ahead, news);
	}
}

/* Takes the counts and times of the first reading. */
static void
take_outcomes(const Ahead *ahead, const News *news)
{
	const Outcome *outcomes = (const Outcome *) (news + 1);

	ahead->input->record.counts.read += news->number;
	ahead->input->intake->headers = news->code;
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

/* Takes some rows in each form that the partner gave them. */
static void
take_rows(Ahead *ahead, const News *news, Chunk *staged)
{
	const Outlet *outlet = ahead->outlet;
	Chunk *forms[ROW_FORMS] = {ahead->as_read, staged, outlet ? outlet->pushed : NULL,
	                           outlet ? outlet->typed : NULL};

	ahead->is_judged = parcel_unpack((const char *) (news + 1), forms) == ROW_FORMS;
	ahead->checksums = news->checksums;
	if (ahead->nrules < list_length(ahead->rules))
		staged->formed_width = 0; /* they have yet to change */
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
		take_rows(ahead, news, chunk);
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
		parcel_unpack((const char *) (news + 1), &chunk);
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
	       input->intake->shared_bytes >= (double) min_parallel_table_scan_size * BLCKSZ &&
	       (!input->intake->is_origin ||
	        query_suits_any_session(psprintf("TABLE %s", input->source->origin)));
}

/* Can a rule run in another session? It must depend on its row alone. */
static bool
is_portable(const PlannedRule *planned)
{
	return planned->rule->type != RULE_MOVE && planned->rule->time_limit == 0 &&
	       planned->local->view->is_portable;
}

/* Can the partner take the rows on through the push and the judge? */
static bool
can_judge(const Ahead *ahead)
{
	const Input *input = ahead->input;

	return ahead->outlet != NULL && ahead->nrules == list_length(ahead->rules) &&
	       input->plan->push_view->is_portable &&
	       judge_is_portable(input->judge, input->checks->typed);
}

/* The partner's orders; see news.h. */
static StringInfo
write_orders(const Ahead *ahead, bool judges)
{
	const Input *input = ahead->input;
	StringInfo orders = makeStringInfo();
	ListCell *cell;

	parcel_put_string(orders, input->source->scope);
	parcel_put_string(orders, psprintf(INT64_FORMAT, input->intake->batch_id));
	for (int i = 0; i < ahead->nrules; i++)
	{
		const PlannedRule *planned = list_nth(ahead->rules, i);

		parcel_put_string(orders, planned->rule->name);
		parcel_put_string(orders, planned->observer ? "observed" : NULL);
	}
	parcel_put_string(orders, NULL);
	parcel_put_string(orders, judges ? "judge" : NULL);
	if (!judges)
		return orders;
	foreach (cell, input->unit->run->options.skip_rules)
		parcel_put_string(orders, lfirst(cell));
	parcel_put_string(orders, NULL);
	judge_pack_defaults(input->judge, orders);
	return orders;
}

/*
 * Starts a partner, and waits until it has found the same columns. If not, the run goes on alone.
 */
Ahead *
ahead_start(Input *input, const List *rules, Outlet *outlet)
{
	Ahead ahead = {{rows_next, rows_close},
	               .again = {again_next, again_close},
	               .input = input,
	               .rules = rules,
	               .outlet = outlet};
	const News *news;
	bool judges;

	if (!is_worth_a_partner(input))
		return NULL;
	while (ahead.nrules < list_length(rules) && is_portable(list_nth(rules, ahead.nrules)))
		ahead.nrules++;
	judges = can_judge(&ahead);
	if (ahead.nrules == 0 && input->intake->is_origin && !judges)
		return NULL;

	ahead.partner = partner_start("winnow_ahead_main", write_orders(&ahead, judges));
	if (ahead.partner == NULL)
		return NULL;
	news = (const News *) partner_receive(ahead.partner);
	if (news == NULL || news->kind != NEWS_READY ||
	    strcmp((const char *) (news + 1), news_signature(input, judges)) != 0)
	{
		partner_stop(ahead.partner);
		return NULL;
	}
	ahead.as_read = chunk_create(input->bench->columns);
	ahead.single = chunk_create(input->bench->columns);
	ahead.changes = makeStringInfo();
	return memcpy(palloc(sizeof(Ahead)), &ahead, sizeof(Ahead));
}
