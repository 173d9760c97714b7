/* What compiling a view has found out about where it can run. */
#ifndef WINNOW_LOOKUP_VERDICT_H
#define WINNOW_LOOKUP_VERDICT_H

#include "nodes/pg_list.h"

typedef struct Verdict
{
	bool needs_no_proof; /* it is to run alone, while nothing else writes */
	const char *barrier; /* why it cannot run in a pass, or NULL */
	bool is_portable;    /* another session with the same role and settings could run it */
	bool calls_user_code;
	List *tables; /* the OIDs of those that it looks up */
} Verdict;

extern void verdict_add_table(Verdict *verdict, Oid relid);

/* Notes the functions of an expression or a query, which must not have been planned. */
extern void verdict_add_calls(Verdict *verdict, Node *tree);

#endif
