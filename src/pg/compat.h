/* Every difference between the supported server versions, 15 to 18. */
#ifndef WINNOW_PG_COMPAT_H
#define WINNOW_PG_COMPAT_H

#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "utils/acl.h"

#if PG_VERSION_NUM < 150000
#error "pg_winnow needs PostgreSQL 15 or later"
#endif

#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#define sort_next_datum(sort, value, isnull)                                                       \
	tuplesort_getdatum(sort, true, false, value, isnull, NULL)
#define insert_index_tuples(info, slot, estate)                                                    \
	ExecInsertIndexTuples(info, slot, estate, false, false, NULL, NIL, false)
#else
#define sort_next_datum(sort, value, isnull) tuplesort_getdatum(sort, true, value, isnull, NULL)
#define insert_index_tuples(info, slot, estate)                                                    \
	ExecInsertIndexTuples(info, slot, estate, false, false, NULL, NIL)
#endif

#if PG_VERSION_NUM >= 170000
#define lock_held_by_me(tag, mode) LockHeldByMe(tag, mode, false)
#define node_queries_json(node) IsA(node, JsonExpr)
#else
#define lock_held_by_me(tag, mode) LockHeldByMe(tag, mode)
#define node_queries_json(node) false
#endif

#if PG_VERSION_NUM >= 180000
#define step_is_strict_call(op) ((op) >= EEOP_FUNCEXPR_STRICT && (op) <= EEOP_FUNCEXPR_STRICT_2)
#define begin_index_scan(table, index, snapshot, nkeys)                                            \
	index_beginscan(table, index, snapshot, NULL, nkeys, 0)
#define foreign_key_is_plain(form) ((form)->conenforced && !(form)->conperiod)
#define executor_run(query) ExecutorRun(query, ForwardScanDirection, 0)
#define update_has_returning(update) ((update)->returningClause != NULL)
#else
#define step_is_strict_call(op) ((op) == EEOP_FUNCEXPR_STRICT)
#define begin_index_scan(table, index, snapshot, nkeys)                                            \
	index_beginscan(table, index, snapshot, nkeys, 0)
#define foreign_key_is_plain(form) true
#define executor_run(query) ExecutorRun(query, ForwardScanDirection, 0, false)
#define update_has_returning(update) ((update)->returningList != NIL)
#endif

#endif
