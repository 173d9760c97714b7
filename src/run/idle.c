/*
 * Telling when reading a target's origins would do nothing, so that polling them records nothing.
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "pg/relation.h"
#include "pg/row_counts.h"
#include "pg/table.h"
#include "pipeline/handover/handover.h"
#include "run/idle.h"
#include "run/unit.h"
#include "source/watermark.h"

/* Was a source's origin empty last time, and is nothing registered that acts without rows? */
static bool
was_idle(const Source *source)
{
	return store_run(
			   "SELECT FROM (SELECT * FROM winnow._input WHERE target = $1 AND source = $2 "
			   "             ORDER BY input_id DESC LIMIT 1) AS last WHERE saved AND rows_read = 0 "
			   "AND NOT EXISTS (SELECT FROM winnow._validation WHERE scope = $1) "
			   "AND NOT EXISTS (SELECT FROM winnow._rule WHERE target = $1 "
			   "                AND (source = '' OR source = $2 AND type IN ('insert', 'manual')))",
			   ARGS(arg_text(source->target->name), arg_text(source->name)))
	           ->nrows > 0;
}

/*
 * Is a source's origin a table in which its owner finds no row? Any doubt is for the run to report.
 */
static bool
origin_is_empty(const Source *source)
{
	Oid origin = (Oid) (sql_int(
		store_run("SELECT winnow._relation($1) AS relid", ARGS(arg_text(source->origin))), 0,
		"relid"));
	SavedUserContext saved_user;
	bool empty;

	if ((source->watermark == NULL && get_rel_relkind(origin) != RELKIND_RELATION) ||
	    !OidIsValid(origin) || !ConditionalLockRelationOid(origin, AccessShareLock))
		return false;
	saved_user = unit_enter_source(source->target, source);
	empty = source->watermark ? watermark_is_idle(source) : table_is_empty(origin);
	user_context_leave(saved_user);
	return empty;
}

/* Are all these origins empty, as they were at their last reading? */
bool
origins_are_idle(const Target *target, const List *readers)
{
	ListCell *cell;

	if (mode_takes_snapshots(target->mode))
		return false;
	foreach (cell, readers)
	{
		const Source *source = ((SourceReader *) lfirst(cell))->source;

		if (!was_idle(source) ||
		    !(source->from_source ? child_readers_unread(source) == NIL : origin_is_empty(source)))
			return false;
	}
	return true;
}
