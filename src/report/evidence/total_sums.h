/* The sums of one control total by fate: one set of them, or one for each value of a column. */
#ifndef WINNOW_TOTAL_SUMS_H
#define WINNOW_TOTAL_SUMS_H

#include "pipeline/input.h"
#include "report/amount.h"

/* Those up to FATE_MOVED are measured on stage rows, and the rest on pushed ones. */
typedef enum Fate
{
	FATE_READ,
	FATE_ADDED,
	FATE_DELETED,
	FATE_MOVED,
	FATE_MERGED,
	FATE_REJECTED,
	FATE_UNCHANGED,
	FATE_LOADED,
	FATE_COUNT,

	/* No fates: the rows that standing fixes changed, before and after. */
	BEFORE_FIX = FATE_COUNT,
	AFTER_FIX,
	SUM_COUNT
} Fate;

typedef struct Sums
{
	const char *name;
	Sum of[SUM_COUNT];
} Sums;

typedef struct TotalSums TotalSums;

/* group_type is that of the values to group by, or InvalidOid. */
extern TotalSums *total_sums_create(const char *name, Oid group_type);

/* The sums of a value's group. Without groups, any value gives the only ones. */
extern Sums *total_sums_find(TotalSums *sums, Datum value, bool isnull);

/* Adds their lines to an input's evidence. Unless it saw the stage, some are not measured. */
extern void total_sums_report(const TotalSums *sums, const Input *input, bool sees_stage);

#endif
