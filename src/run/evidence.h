/* Calling all that gathers a unit's evidence, at each step of its inputs. */
#ifndef WINNOW_RUN_EVIDENCE_H
#define WINNOW_RUN_EVIDENCE_H

#include "report/evidence/evidence.h"

extern void evidence_begin_unit(const InputContext *context);

/* Before a load's first input, and after its target's rules. */
extern void evidence_begin_load(InputContext *context);
extern void evidence_end_load(InputContext *context);

/* Once an input is planned. */
extern void evidence_begin(Input *input, const Stage *stage, const RulePlan *plan);

/* With each chunk as it is pushed. */
extern void evidence_pushed(Input *input, const RoutedRows *rows);

/* Runs a barrier under the eyes of whatever observes or audits it. */
extern void evidence_run_barrier(Input *input, PlannedRule *planned, Stage *stage);

/* Once the input's rows have their fates. */
extern void evidence_end(Input *input);

/* The input has been recorded. Amounts count only if its rows kept their fates. */
extern void evidence_record(Input *input, bool keeps_amounts);
extern void evidence_free(const Input *input);

#endif
