/* Writing an input's rejects in instalments. */
#include "postgres.h"

#include "catalog/validation.h"
#include "pipeline/capture/instalment.h"
#include "pipeline/rendering.h"

/* As many rejects as work_mem usually holds. */
#define INSTALMENT 2000

/*
 * Is the unit's record sure to be that of one saved input, unless it fails or is stopped for no
 * rows? Several inputs take their ids in order, at the unit's end.
 */
static bool
will_be_saved(const InputContext *context)
{
	return !context->run.is_in_group && !context->run.dry_run &&
	       list_length(context->readers) == 1 &&
	       validations_get(context->target->scope, TIMING_POST) == NIL;
}

/* Writes the rejects that have gathered, if they are enough. */
void
instalment_write(Input *input)
{
	InputContext *context = input->context;
	Rejects *rejects = input->result.rejects;
	SavedUserContext saved_user;

	/* Each instalment looks through all the malformed records. */
	if (input->state.load.stream == NULL || rejects->as_pushed->count < INSTALMENT ||
	    rejects->malformed->count > INSTALMENT || input->state.writes_late)
		return;
	input->state.writes_late = !context->state.wrote_rejects &&
	                           (source_is_shard(input->source) || !will_be_saved(context));
	if (input->state.writes_late)
		return;
	if (!context->state.wrote_rejects)
		record_input_reserve(&input->record);
	context->state.wrote_rejects = true;
	saved_user = rendering_enter(input->source);
	rejects_write_settled(rejects, context->run.record, &input->record);
	user_context_leave(saved_user);
}
