/* Raising a batch's fault. An error has no field for its code or line, so they wait here. */
#include "postgres.h"

#include "utils/memutils.h"

#include "source/fault.h"

static MemoryContext fault_memory;
static Fault last_fault;

/* Raises a fault. */
void
fault_raise(Fault fault)
{
	if (fault_memory == NULL)
		fault_memory =
			AllocSetContextCreate(TopMemoryContext, "winnow fault", ALLOCSET_SMALL_SIZES);
	last_fault = (Fault){0};
	MemoryContextReset(fault_memory);
	last_fault = (Fault){MemoryContextStrdup(fault_memory, fault.code), fault.line,
	                     MemoryContextStrdup(fault_memory, fault.message),
	                     fault.hint ? MemoryContextStrdup(fault_memory, fault.hint) : NULL};
	ereport(ERROR, errcode(ERRCODE_BAD_BATCH), errmsg_internal("%s", fault.message),
	        fault.hint ? errhint("%s", fault.hint) : 0);
}

/* The fault behind an error, or NULL. */
const Fault *
fault_of_error(const ErrorData *error)
{
	return error->sqlerrcode == ERRCODE_BAD_BATCH && last_fault.code != NULL ? &last_fault : NULL;
}
