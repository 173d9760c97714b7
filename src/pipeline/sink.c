/* The end of the rows' way: once checked, they are routed to the target or to the set checks. */
#include "postgres.h"

#include "check/self_reference.h"
#include "ledger/place.h"
#include "pipeline/capture/capture.h"
#include "pipeline/delivery.h"
#include "pipeline/keys/record.h"
#include "pipeline/sink.h"

Sink
sink_open(Input *input, RoutedFunction observe)
{
	return (Sink){input,
	              observe,
	              chunk_create(input->binding->fields),
	              chunk_create(input->push->checks->typed),
	              0,
	              NULL};
}

static void
begin_routing(Sink *sink)
{
	Input *input = sink->input;
	LoadStrategy strategy = input->state.load.strategy;

	sink->router = router_begin(input->push->checks, strategy, input->state.expected_rows);
	if (strategy.why_deferred == NULL)
		load_direct_begin(&input->state.load);
}

/* A target that is replaced must know the keys of the rejected rows. */
static void
defer_rejected(const Input *input, const Chunk *typed, bool *deferred)
{
	for (int row = 0; row < typed->nrows; row++)
		deferred[row] |= rowset_has(input->state.fates.rejected, chunk_row_number(typed, row));
}

/* Sends each typed row into the target, or to the spool, or nowhere if its fate is sealed. */
static void
send_on(Input *input, const Chunk *typed, const bool *deferred)
{
	MemoryContext caller = MemoryContextSwitchTo(typed->memory);

	input->context->state.writes_direct = input->state.load.stream != NULL;
	for (int row = 0; row < typed->nrows; row++)
	{
		int64 number = chunk_row_number(typed, row);

		if (deferred[row])
		{
			rejects_note_waiting(input->result.rejects, number);
			spool_put(input->state.typed, chunk_values(typed, row), chunk_nulls(typed, row));
		}
		else if (fate_is_load(&input->state.fates, number))
			load_direct_put(&input->state.load, typed, row);
	}
	input->context->state.writes_direct = false;
	MemoryContextSwitchTo(caller);
}

/* Takes the checked rows. */
void
sink_send(Sink *sink, const Chunk *as_read, const Chunk *staged)
{
	Input *input = sink->input;
	const Chunk *pushed = sink->pushed;
	RoutedRows rows = {as_read, staged, pushed, sink->typed, {0}};

	place_enter("rule", "push");
	if (sink->router == NULL)
		begin_routing(sink);
	sink->last_row = chunk_row_number(pushed, pushed->nrows - 1);
	if (input->push->checks->source_keys != NULL)
		source_keys_fill(input->push->checks->source_keys, pushed, sink->typed);
	self_references_fill(input->push->checks, pushed, sink->typed);
	router_route(sink->router, sink->typed, rows.waits);
	if (input->context->state.emptied != NULL && input->context->state.emptied->keys != NULL)
		defer_rejected(input, sink->typed, rows.waits);
	delivery_take(input->state.load.delivery, pushed, sink->typed);
	key_record_routed(input->state.keys, sink->typed, rows.waits);
	capture_pushed(input->state.capture, pushed, as_read);
	sink->observe(input, &rows);
	send_on(input, sink->typed, rows.waits);
	place_leave();
}

/* Writes the last of the rows that go direct. */
void
sink_end_stream(Sink *sink)
{
	Input *input = sink->input;

	delivery_end_rows(input->state.load.delivery, sink->router);
	if (sink->router != NULL)
		router_end(sink->router);
	sink->router = NULL;
	if (input->state.load.stream == NULL)
		return;
	place_enter("rule", "push");
	input->context->state.writes_direct = true;
	load_direct_end(&input->state.load);
	input->context->state.writes_direct = false;
	place_leave();
}
