/* Reading ahead, on the side of the partner process. */
#include "postgres.h"

#include "intake/batch_intake.h"
#include "intake/fault.h"
#include "ledger/place.h"
#include "pg/attempt.h"
#include "pg/parcel.h"
#include "pg/partner.h"
#include "pg/relation.h"
#include "run/pass/news.h"
#include "run/pass/outlet.h"
#include "run/evidence/observer.h"

PGDLLEXPORT void winnow_ahead_main(Datum arg);

/* With this many messages waiting for the run, the partner has time to do more than it must. */
#define SAFE_LEAD 3

/* Findings are sent when they fill this, and before their rows. */
#define FINDINGS_BYTES (64 * 1024)

typedef struct Reader
{
	Rejects rejects; /* only its sink */
	Input input;     /* only what an outlet needs to judge */
	List *rules;     /* of RowRule */
	List *observers; /* for each of them, or NULL */
	int64 current;   /* the rule that is being applied */
	Outcome *outcomes;
	StringInfo changes;
	StringInfo findings;
	Outlet outlet;     /* if it may judge */
	TupleDesc columns; /* the typed row's that are the target's */
} Reader;

static StringInfoData message;

/* Starts a message. */
static void
begin_news(News news)
{
	resetStringInfo(&message);
	appendBinaryStringInfo(&message, (const char *) &news, sizeof(News));
}

/* Sends what has gathered, if anything has. */
static void
send_gathered(NewsKind kind, StringInfo gathered)
{
	if (gathered->len == 0)
		return;
	begin_news((News){kind, .number = gathered->len});
	appendBinaryStringInfo(&message, gathered->data, gathered->len);
	partner_send(&message);
	resetStringInfo(gathered);
}

/* Takes a finding. */
static void
note_finding(FindingSink *sink, const Finding *finding)
{
	const Reader *reader = (const Reader *) sink;

	news_put_finding(reader->findings, finding);
	if (reader->findings->len >= FINDINGS_BYTES)
		send_gathered(NEWS_FINDINGS, reader->findings);
}

/* Notes a row that an observed rule changed. */
static void
note_change(const Change *change, void *arg)
{
	const Reader *reader = arg;

	appendBinaryStringInfo(reader->changes,
	                       (const char *) &(RowChange){reader->current, change->row},
	                       sizeof(RowChange));
}

/* Compiles the rules that the orders name. */
static void
prepare_rules(Reader *reader, const char **orders)
{
	const Source *source = reader->input.source;

	for (const char *name; (name = parcel_get_string(orders)) != NULL;)
	{
		const Rule *rule = rule_get(source->target, source, name);
		Persona persona = persona_enter_path(rule->search_path);
		Observer *observer = NULL;
		const char *barrier;

		if (parcel_get_string(orders) != NULL)
			observer_add(&observer, reader->input.bench, NULL, note_change, reader);
		reader->observers = lappend(reader->observers, observer);
		reader->rules =
			lappend(reader->rules, row_rule_compile(reader->input.bench, rule, &barrier));
		if (barrier != NULL)
			elog(ERROR, "%s is a barrier here: %s", rule_label(rule), barrier);
		persona_leave(persona);
	}
	reader->outcomes = palloc0(sizeof(Outcome) * list_length(reader->rules));
}

/* Compiles the push and the checks. */
static void
prepare_judge(Reader *reader, const char *orders)
{
	Input *input = &reader->input;
	List *skip = NIL;

	for (char *name; (name = parcel_get_string(&orders)) != NULL;)
		skip = lappend(skip, name);
	input->plan = palloc0(sizeof(RulePlan));
	input_compile_push(input, skip, CurrentMemoryContext);
	if (input->plan->push_view == NULL)
		elog(ERROR, "the push is a barrier here: %s", input->plan->push.barrier);
	judge_unpack_defaults(input->judge, orders);
	reader->outlet = outlet_open(input);
	reader->columns =
		desc_select(input->checks->typed,
	                list_truncate(desc_all(input->checks->typed), input->binding->columns->natts));
}

/* Becomes the owner, and compiles what the orders name. The run's locks keep all of it as it is. */
static void
prepare(Reader *reader, const char *orders)
{
	Input *input = &reader->input;
	const Source *source = source_get(parcel_get_string(&orders));
	int64 batch_id = strtoi64(parcel_get_string(&orders), NULL, 10);

	input->source = source = batch_source(source, batch_id);
	unit_enter_source(source->target, source);
	input->bench = workbench_for_source(source, AccessShareLock);
	input->intake = batch_id != 0 ? &intake_of_batch(source, batch_get(batch_id))->intake
	                              : intake_of_origin(source);
	input->record.columns = input->bench->columns;
	input->fates.sink = &reader->rejects.sink;
	reader->rejects.sink.add = note_finding;
	reader->changes = makeStringInfo();
	reader->findings = makeStringInfo();
	prepare_rules(reader, &orders);
	if (parcel_get_string(&orders) != NULL)
		prepare_judge(reader, orders);
}

/* Takes a chunk through the rules. */
static void
apply_rules(Reader *reader, Chunk *chunk)
{
	for (int i = 0; i < list_length(reader->rules); i++)
	{
		RowRule *rule = list_nth(reader->rules, i);
		Observer *observer = list_nth(reader->observers, i);
		double started = clock_seconds();

		place_enter("rule", rule->rule->name);
		reader->current = i;
		if (observer != NULL)
			observer_chunk_begin(observer, chunk);
		row_rule_apply(rule, reader->input.bench, chunk);
		if (observer != NULL)
			observer_chunk_end(observer, chunk);
		reader->outcomes[i] =
			(Outcome){rule->effect, reader->outcomes[i].seconds + clock_seconds() - started};
	}
	place_leave();
}

/* Is there time to do more with some rows, and room in a parcel, which has a limit? */
static bool
can_do_more(const Chunk *as_read)
{
	return (chunk_row_number(as_read, 0) <= CHUNK_ROWS || partner_lead() >= SAFE_LEAD) &&
	       as_read->memory->mem_allocated < CHUNK_BYTES;
}

/*
 * Takes some rows as far as there is time for, and returns the number of their forms. One process
 * makes all the look-ups, so that a value map which is being edited gives one answer.
 */
static int
carry_on(Reader *reader, Chunk *const *forms)
{
	bool judges = forms[ROWS_PUSHED] != NULL && forms[ROWS_STAGED]->nrows > 0 &&
	              (can_do_more(forms[ROWS_READ]) || reader->input.plan->push_view->looks_up);

	if (judges)
		outlet_push(&reader->outlet, forms[ROWS_STAGED]);
	place_leave();
	if (can_do_more(forms[ROWS_READ]))
	{
		chunk_form(forms[ROWS_STAGED], forms[ROWS_STAGED]->desc);
		if (judges)
			chunk_form(forms[ROWS_TYPED], reader->columns);
	}
	return judges ? ROW_FORMS : ROWS_STAGED + 1;
}

/* Sends some rows in some forms, after what is to be said of them. */
static void
send_rows(const Reader *reader, Chunk *const *forms, int count)
{
	send_gathered(NEWS_FINDINGS, reader->findings);
	send_gathered(NEWS_CHANGES, reader->changes);
	begin_news((News){NEWS_ROWS,
	                  .checksums = count > 1 ? checksum_chunk(forms[ROWS_READ]) : (Checksums){0}});
	parcel_pack(&message, forms, count);
	partner_send(&message);
}

/* Ends a reading. */
static void
send_end(const Reader *reader, RowStream *rows)
{
	rows->close(rows);
	send_gathered(NEWS_FINDINGS, reader->findings);
	begin_news((News){NEWS_END, .code = reader->input.intake->headers,
	                  .number = reader->input.record.counts.read});
	appendBinaryStringInfo(&message, (const char *) reader->outcomes,
	                       (int) sizeof(Outcome) * list_length(reader->rules));
	partner_send(&message);
}

/* Sends the rows with what the rules make of them; then, until the queue is full, as read again. */
static void
send_readings(Reader *reader, RowStream *rows)
{
	Chunk *as_read = chunk_create(reader->input.bench->columns);
	Chunk *staged = chunk_create(as_read->desc);
	Chunk *forms[ROW_FORMS] = {as_read, staged, reader->outlet.pushed, reader->outlet.typed};

	while (rows->next(rows, as_read))
	{
		chunk_reset(staged);
		chunk_share(staged, as_read);
		apply_rules(reader, staged);
		send_rows(reader, forms, carry_on(reader, forms));
	}
	send_end(reader, rows);
	for (rows = reader->input.intake->again; rows->next(rows, as_read);)
		send_rows(reader, forms, 1);
	send_end(reader, rows);
}

/* Follows the orders. */
static bool
read_ahead(void *orders)
{
	Reader reader = {0};
	Input *input = &reader.input;
	RowStream *rows;

	prepare(&reader, orders);
	rows = input->intake->open(input->intake, &input->record, &reader.rejects);
	if (input->intake->shared_bytes == 0)
		elog(ERROR, "the input cannot be read twice here");
	begin_news((News){.kind = NEWS_READY});
	appendStringInfoString(&message, news_signature(input, input->judge != NULL));
	message.len++;
	partner_send(&message);
	send_readings(&reader, rows);
	return false;
}

/* Does the work, and sends the error that ends it, if one does. */
static void
serve(const char *orders)
{
	const ErrorData *error;
	const Fault *fault;

	initStringInfo(&message);
	error = attempt(read_ahead, unconstify(char *, orders));
	if (error == NULL)
		return;
	fault = fault_of_error(error);
	begin_news(
		(News){NEWS_ERROR, error->sqlerrcode, .number = fault ? fault->line : current_place.row});
	parcel_put_string(&message, current_place.kind);
	parcel_put_string(&message, current_place.name);
	parcel_put_string(&message, error->message);
	parcel_put_string(&message, error->detail);
	parcel_put_string(&message, error->hint);
	parcel_put_string(&message, fault ? fault->code : NULL);
	partner_send(&message);
}

/* The partner's entry point. */
void
winnow_ahead_main(Datum arg)
{
	partner_main(arg, serve);
}
