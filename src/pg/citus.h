/*
 * Citus, where it is installed. Its tables look like plain ones, but their rows are on other nodes,
 * which can read neither our spools nor our settings.
 */
#ifndef WINNOW_CITUS_H
#define WINNOW_CITUS_H

#include "nodes/params.h"
#include "nodes/parsenodes.h"

#include "pg/spool.h"

extern bool citus_is_present(void);

/* Is a table a distributed or a reference one, or otherwise in Citus's care? */
extern bool citus_has_table(Oid relid);
extern bool citus_plans_query(Query *query);

/*
 * A statement that reads spools, in a form that Citus can run; NULL if Citus has no part in it. The
 * spools must be offered while it runs. citus_offer_spools returns those that it replaces.
 */
extern char *citus_statement(const char *sql, ParamListInfo parameters, const List *spools);
extern const List *citus_offer_spools(const List *spools);

/* A relation for a query that Citus could not run on its shards. It needs an alias. */
extern const char *citus_fetched(Oid relid);

/*
 * A table for a subquery that looks up each row of a spool. Citus cannot run such a subquery on its
 * own tables, so the rows that match are fetched first. Both are given with their aliases apart.
 */
extern const char *citus_lookup(Oid relid, const char *table, const char *alias, const char *spool,
                                const char *condition);

/*
 * Gives the other nodes those of our settings that change values, for the rest of the transaction.
 */
extern void citus_share_settings(void);

extern void citus_hush(void);

/* Has Citus had to keep to one connection a node, for the rest of the transaction? */
extern bool citus_is_sequential(void);
extern void citus_stay_sequential(void);

#endif
