/* Saying what is wrong with a delivery as a whole. */
#include "postgres.h"

#include "source/fault.h"
#include "pipeline/delivery_fault.h"

/* A file is cancelled, so that it does not hold up the next. Anything else stops the run. */
void
delivery_refuse(const Input *input, Fault fault)
{
	if (!input->reader->is_origin && !input->is_of_rejects)
		fault_raise(fault);
	ereport(ERROR, errcode(ERRCODE_RUN_STOPPED), errmsg("%s", fault.message),
	        errhint("%s", fault.hint));
}

void
delivery_warn(const Input *input, const char *message, const char *hint)
{
	ErrorData *warning = message_create(ERRCODE_WARNING, "%s", message);

	warning->hint = pstrdup(hint);
	context_log(input->context, "warning",
	            &(LogPlace){.target = input->record.target,
	                        .source = input->record.source,
	                        .batch_id = input->record.batch_id},
	            warning);
}
