/* Reading ahead, on the side of the partner process. */
#include "postgres.h"

#include "intake/batch_intake.h"
#include "intake/fault.h"
#include "ledger/place.h"
#include "pg/attempt.h"
#include "pg/parcel.h"
#include "pg/partner.h"
#include "run/pass/ahead.h"
#include "run/evidence/observer.h"

PGDLLEXPORT void winnow_ahead_main(Datum arg);

typedef struct Reader
{
	Workbench *bench;
	Intake *intake;
	List *rules;     /* of RowRule */
	List *observers; /* for each of them, or NULL */
	StringInfo changes;
	int64 current; /* the rule that is being applied */
	Outcome *outcomes;
	InputRecord record;
	Rejects rejects; /* only its sink */
} Reader;

static StringInfoData message;

/* Starts a message. */
static void
begin_news(NewsKind kind, int code, int64 number)
{
	resetStringInfo(&message);
	appendBinaryStringInfo(&message, (const char *) &(News){kind, code, number}, sizeof(News));
}

/* Sends a finding. */
static void
send_finding(FindingSink *sink pg_attribute_unused(), const Finding *finding)
{
	begin_news(NEWS_FINDING, finding->severity, finding->row_number);
	parcel_put_string(&message, finding->check);
	parcel_put_string(&message, finding->path);
	parcel_put_string(&message, finding->kind);
	parcel_put_string(&message, finding->code);
	parcel_put_string(&message, finding->value);
	parcel_put_string(&message, finding->message);
	partner_send(&message);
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

/* Sends the changes of a chunk, if there were any. */
static void
send_changes(const Reader *reader)
{
	if (reader->changes->len == 0)
		return;
	begin_news(NEWS_CHANGES, 0, reader->changes->len);
	appendBinaryStringInfo(&message, reader->changes->data, reader->changes->len);
	partner_send(&message);
	resetStringInfo(reader->changes);
}

/* Becomes the owner, and compiles what the orders name. The run's locks keep all of it as it is. */
static void
prepare(Reader *reader, const char *orders)
{
	const Source *source = source_get(parcel_get_string(&orders));
	int64 batch_id = strtoi64(parcel_get_string(&orders), NULL, 10);

	source = batch_source(source, batch_id);
	unit_enter_source(source->target, source);
	reader->bench = workbench_for_source(source, AccessShareLock);
	reader->intake = batch_id != 0 ? &intake_of_batch(source, batch_get(batch_id))->intake
	                               : intake_of_origin(source);
	for (const char *name; (name = parcel_get_string(&orders)) != NULL;)
	{
		const Rule *rule = rule_get(source->target, source, name);
		Persona persona = persona_enter_path(rule->search_path);
		Observer *observer = NULL;
		const char *barrier;

		if (parcel_get_string(&orders) != NULL)
			observer_add(&observer, reader->bench, NULL, note_change, reader);
		reader->observers = lappend(reader->observers, observer);
		reader->rules = lappend(reader->rules, row_rule_compile(reader->bench, rule, &barrier));
		if (barrier != NULL)
			elog(ERROR, "%s is a barrier here: %s", rule_label(rule), barrier);
		persona_leave(persona);
	}
	reader->changes = makeStringInfo();
	reader->outcomes = palloc0(sizeof(Outcome) * list_length(reader->rules));
	reader->record.columns = reader->bench->columns;
	reader->rejects.sink.add = send_finding;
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
		row_rule_apply(rule, reader->bench, chunk);
		if (observer != NULL)
			observer_chunk_end(observer, chunk);
		reader->outcomes[i] =
			(Outcome){rule->effect, reader->outcomes[i].seconds + clock_seconds() - started};
	}
	place_leave();
	send_changes(reader);
}

/* Sends a reading's rows: as read and, for the first one, as the rules leave them. */
static void
send_reading(Reader *reader, RowStream *rows, bool is_first)
{
	Chunk *as_read = chunk_create(reader->bench->columns);
	Chunk *staged = is_first ? chunk_create(reader->bench->columns) : NULL;

	while (rows->next(rows, as_read))
	{
		if (is_first)
		{
			chunk_reset(staged);
			chunk_share(staged, as_read);
			apply_rules(reader, staged);
		}
		begin_news(NEWS_ROWS, 0, 0);
		parcel_pack(&message, as_read, staged);
		partner_send(&message);
	}
	rows->close(rows);
	begin_news(NEWS_END, 0, reader->record.counts.read);
	appendBinaryStringInfo(&message, (const char *) reader->outcomes,
	                       (int) sizeof(Outcome) * list_length(reader->rules));
	partner_send(&message);
}

/* Reads the input twice. The second reading stops at a full queue, unless the run wants it. */
static bool
read_ahead(void *orders)
{
	Reader reader = {0};
	RowStream *rows;

	prepare(&reader, orders);
	rows = reader.intake->open(reader.intake, &reader.record, &reader.rejects);
	if (reader.intake->shared_bytes == 0)
		elog(ERROR, "the input cannot be read twice here");
	begin_news(NEWS_READY, 0, 0);
	appendStringInfoString(&message, ahead_signature(reader.bench->columns));
	message.len++;
	partner_send(&message);
	send_reading(&reader, rows, true);
	send_reading(&reader, reader.intake->again, false);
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
	begin_news(NEWS_ERROR, error->sqlerrcode, fault ? fault->line : current_place.row);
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
