/* Questions about a user's table. */
#ifndef WINNOW_PG_TABLE_H
#define WINNOW_PG_TABLE_H

#include "nodes/pg_list.h"

/* Columns are counted from 0, dropped ones too. With NIL, any column will do. */
extern bool table_is_readable(Oid relid, const List *columns);
extern bool table_shows_all_rows(Oid relid, const List *columns);
extern bool table_shows_places(Oid relid);
extern bool table_has_versions(Oid relid);
extern bool table_is_empty(Oid relid);
extern bool table_has_triggers_or_rules(Oid relid);
extern bool table_has_insert_triggers_or_rules(Oid relid);
extern bool table_has_delete_triggers_or_rules(Oid relid);
extern bool table_has_constraints(Oid relid);

#endif
