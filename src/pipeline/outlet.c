/* The end of the rows' way: they are judged, and routed to the target or to the set checks. */
#include "postgres.h"

#include "check/self_reference.h"
#include "ledger/place.h"
#include "pipeline/capture/capture.h"
#include "pipeline/delivery.h"
#include "pipeline/keys/record.h"
#include "pipeline/outlet.h"
#include "report/evidence/evidence.h"

Outlet
outlet_open(Input *input)
{
	return (Outlet){input, chunk_create(input->binding->fields), chunk_create(input->checks->typed),
	                0, NULL};
}

static void
begin_routing(Outlet *outlet)
{
	Input *input = outlet->input;
	bool is_direct = input->load.strategy.why_deferred == NULL;

	outlet->router = router_begin(input->checks, is_direct, input->expected_rows);
	if (is_direct)
		load_direct_begin(&input->load);
}

/* A target that is replaced must know the keys of the rejected rows. */
static void
defer_rejected(const Input *input, const Chunk *typed, bool *deferred)
{
	for (int row = 0; row < typed->nrows; row++)
		deferred[row] |= rowset_has(input->fates.rejected, chunk_row_number(typed, row));
}

/* Sends each typed row into the target, or to the spool, or nowhere if its fate is sealed. */
static void
send_on(Input *input, const Chunk *typed, const bool *deferred)
{
	MemoryContext caller = MemoryContextSwitchTo(typed->memory);

	input->unit->is_streaming = input->load.stream != NULL;
	for (int row = 0; row < typed->nrows; row++)
	{
		int64 number = chunk_row_number(typed, row);

		if (deferred[row])
		{
			rejects_note_waiting(input->rejects, number);
			spool_put(input->typed, chunk_values(typed, row), chunk_nulls(typed, row));
		}
		else if (fate_is_load(&input->fates, number))
			load_direct_put(&input->load, typed, row);
	}
	input->unit->is_streaming = false;
	MemoryContextSwitchTo(caller);
}

/* Takes the judged rows. */
void
outlet_send(Outlet *outlet, const Chunk *as_read, const Chunk *staged)
{
	Input *input = outlet->input;
	const Chunk *pushed = outlet->pushed;
	Sifted rows = {as_read, staged, pushed, outlet->typed, {0}};

	place_enter("rule", "push");
	if (outlet->router == NULL)
		begin_routing(outlet);
	outlet->last_row = chunk_row_number(pushed, pushed->nrows - 1);
	if (input->checks->source_keys != NULL)
		source_keys_fill(input->checks->source_keys, pushed, outlet->typed);
	self_references_fill(input->checks, pushed, outlet->typed);
	router_route(outlet->router, outlet->typed, rows.waits);
	if (input->unit->emptied != NULL && input->unit->emptied->keys != NULL)
		defer_rejected(input, outlet->typed, rows.waits);
	delivery_take(input->load.delivery, pushed, outlet->typed);
	key_record_routed(input->keys, outlet->typed, rows.waits);
	capture_pushed(input->recall, pushed, as_read);
	evidence_pushed(input, &rows);
	send_on(input, outlet->typed, rows.waits);
	place_leave();
}

/* Writes the last of the rows that go direct. */
void
outlet_end_stream(Outlet *outlet)
{
	Input *input = outlet->input;

	delivery_end_rows(input->load.delivery, outlet->router);
	if (outlet->router != NULL)
		router_end(outlet->router);
	outlet->router = NULL;
	if (input->load.stream == NULL)
		return;
	place_enter("rule", "push");
	input->unit->is_streaming = true;
	load_direct_end(&input->load);
	input->unit->is_streaming = false;
	place_leave();
}
