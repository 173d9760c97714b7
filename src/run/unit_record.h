/* Recording a unit once its fate is known. */
#ifndef WINNOW_UNIT_RECORD_H
#define WINNOW_UNIT_RECORD_H

#include "run/unit.h"

typedef enum UnitFate
{
	UNIT_AS_IT_ENDED,
	UNIT_TAKEN_BACK, /* with its atomic group */
	UNIT_ABANDONED   /* the same by a cancel, which should not have to wait for its rejects */
} UnitFate;

/* Writes its inputs, rejects and gates, and adds its counts to its run's. */
extern void unit_write_record(Unit *unit, UnitFate fate);
extern void unit_free(Unit *unit);

#endif
