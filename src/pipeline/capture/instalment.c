/* Writing an input's rejects in instalments. */
#include "postgres.h"

#include "catalog/validation.h"
#include "pipeline/capture/instalment.h"

/* As many rejects as work_mem usually holds. */
#define INSTALMENT 2000

/*
 * Is the unit's record sure to be that of one saved input, unless it fails or is stopped for no
 * rows? Several inputs take their ids in order, at the unit's end.
 */
static bool
will_be_saved(const Unit *unit)
{
	return unit->run->enclosure == NULL && !unit->run->options.dry_run &&
	       list_length(unit->intakes) == 1 &&
	       validations_get(unit->target->scope, TIMING_POST) == NIL;
}

/* Writes the rejects that have gathered, if they are enough. */
void
instalment_write(Input *input)
{
	Unit *unit = input->unit;
	Rejects *rejects = input->rejects;
	Persona persona;

	/* Each instalment looks through all the malformed records. */
	if (input->load.stream == NULL || rejects->as_pushed->count < INSTALMENT ||
	    rejects->malformed->count > INSTALMENT || input->writes_late)
		return;
	input->writes_late =
		!unit->wrote_rejects && (source_is_shard(input->source) || !will_be_saved(unit));
	if (input->writes_late)
		return;
	if (!unit->wrote_rejects)
		record_input_reserve(&input->record);
	unit->wrote_rejects = true;
	persona = rendering_enter(input->source);
	rejects_write_settled(rejects, &unit->run->record, &input->record);
	persona_leave(persona);
}
