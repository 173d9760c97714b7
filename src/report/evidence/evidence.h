/*
 * What a sign-off needs to know of a unit: its definitions, its inputs' checksums, control totals
 * and audits. It is gathered in memory while the unit runs, and written when its fate is known.
 */
#ifndef WINNOW_EVIDENCE_EVIDENCE_H
#define WINNOW_EVIDENCE_EVIDENCE_H

#include "pipeline/input.h"
#include "pipeline/observer.h"
#include "pipeline/sink.h"
#include "report/sample.h"

/* A line of winnow._total. */
typedef struct TotalLine
{
	const char *name;
	const char *fate;
	SqlArg amount;
	int64 unreadable;
} TotalLine;

typedef struct Evidence
{
	uint64 checksum;
	bool is_whole; /* the input was read to its end */
	List *total_lines;
	List *samples;           /* of Sample */
	Datum unchanged;         /* the set of those rows, if some were loaded too */
	Datum merged;            /* that of the merged rows, if there are any */
	Datum deletes;           /* and of those that meet delete_when */
	Spool *cross_row_values; /* see cross_row_values.h */

	/* These last only as long as the unit's try. */
	List *audits;
	List *target_audits; /* those that are taken as the rows go direct */
	bool has_pushed;
	int64 direct_rows;
	List *totals;
	Observer *corrections; /* sees standing fixes and write-offs applied */
} Evidence;

/* audit.c */
extern void audits_begin(Input *input, const Stage *stage, const RulePlan *plan);
extern void audits_before_rule(Input *input, PlannedRule *planned, Stage *stage);
extern void audits_after_rule(Input *input, const PlannedRule *planned, Stage *stage);
extern void audits_pushed(Input *input, const RoutedRows *rows);
extern void audits_end(Input *input);
extern void audits_of_target(InputContext *context);

/* totals.c */
extern void totals_begin(Input *input);
extern void totals_read(const Input *input, const Chunk *chunk);
extern void totals_pushed(const Input *input, const RoutedRows *rows);
extern void totals_read_pushed(const Input *input, const Chunk *pushed);

/* The sum of a column over all that an input loaded, if every row went direct; else 0. */
extern Datum totals_of_direct(const Input *input, const char *name);
extern void totals_fixed(const Input *input, RowImage before, RowImage after);
extern void totals_end(const Input *input);

/* total_lines.c */
extern void totals_add_line(const Input *input, const char *name, const char *fate, Datum amount,
                            int64 unreadable);
extern void totals_record(const Input *input);

/* totals_target.c */
extern void totals_of_target(InputContext *context);

#endif
