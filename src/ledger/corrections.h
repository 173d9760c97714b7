/* Recording fixes and write-offs, with their effect on the rejects. */
#ifndef WINNOW_CORRECTIONS_H
#define WINNOW_CORRECTIONS_H

#include "pg/sql.h"

/*
 * Of a reject, j: it has yet to be loaded or given up. Put so, it leaves a look-up by id to the
 * key.
 */
#define REJECT_IS_OPEN "j.state NOT IN ('reprocessed', 'written_off', 'superseded', 'undone')"

/* Of a finding, f: an earlier row of the same input has its values. */
#define FINDING_IS_REPEAT                                                                          \
	"(f.kind = 'unique' AND f.message ~ 'is also in (row [0-9]+|another row)$')"

/* Of an input, n: it brought rows from a source into the target. */
#define INPUT_IS_DELIVERY                                                                          \
	"n.saved AND n.source <> '' AND n.rows_loaded + n.rows_unchanged > 0 AND "                     \
	"EXISTS (SELECT FROM winnow._run AS r WHERE r.run_id = n.run_id AND r.kind NOT IN ('reprocess', 'undo') AND r.undone_by IS NULL)"

/*
 * These take a bigint[] of open rejects, whose target the caller has locked, and return how many
 * they changed. A fix takes rejects with the same columns, and a value, or NULL, for each name.
 * Those are fields, if a rule added the rejects.
 */
extern int64 corrections_fix(SqlArg rejects, bool added, const List *names, const List *values,
                             const char *why);
extern int64 corrections_write_off(SqlArg rejects, const char *why);

/* Ends a correction, and undoes it in its reject where that is still safe. */
extern void correction_withdraw(int64 correction_id, const char *why, bool target_merges);

/* Ends the corrections in a spool of correction_id, whose source now has other values. */
extern void corrections_lapse(Spool *lapsed);

#endif
