/* A roll call of a table that has children. */
#include "postgres.h"

#include "pg/digest.h"
#include "pg/muster.h"
#include "pg/relation.h"
#include "pg/sql.h"
#include "pg/versions.h"

struct Muster
{
	Versions *versions;
	Digester *of_sent;
	Digester *of_stored;
	Spool *roll; /* a digest, and 1 for a row that is expected or -1 for one that is there */
};

/* Starts a roll call. */
Muster *
muster_begin(const Census *census, TupleDesc rows, const List *columns)
{
	TupleDesc stored = desc_select(rows, columns);
	Muster *muster;

	if (census_is_childless(census) || !table_has_reactions(census->relid) ||
	    !table_has_versions(census->relid))
		return NULL;
	muster = palloc(sizeof(Muster));
	*muster = (Muster){versions_open(census->relid, stored, census->snapshot),
	                   digester_create(rows, columns), digester_create(stored, desc_all(stored)),
	                   spool_create("winnow_roll", desc_of("digest", UUIDOID, "n", INT4OID, NULL))};
	return muster;
}

/* Puts a row on the roll. */
static void
enrol(const Muster *muster, Digester *digester, const TupleTableSlot *row, int n)
{
	spool_put(muster->roll,
	          (Datum[]){digest_row(digester, row->tts_values, row->tts_isnull), Int32GetDatum(n)},
	          (bool[]){false, false});
}

/* Expects a row that was sent. */
void
muster_expect(Muster *muster, const TupleTableSlot *row)
{
	enrol(muster, muster->of_sent, row, 1);
}

/* Expects an older row: as it is now if it was updated, and otherwise as it was. */
static void
expect_older(const TupleTableSlot *row, void *arg)
{
	const Muster *muster = arg;
	const TupleTableSlot *newest =
		versions_newest(muster->versions, row->tts_tableOid, row->tts_tid);

	enrol(muster, muster->of_stored, newest ? newest : row, 1);
}

/* Ticks off a row that has been written. */
static void
tick_off(const TupleTableSlot *row, void *arg)
{
	const Muster *muster = arg;

	enrol(muster, muster->of_stored, row, -1);
}

/* Calls the roll. */
int64
muster_end(Muster *muster)
{
	SqlResult *missing;

	if (muster == NULL)
		return 0;
	versions_each_ended(muster->versions, expect_older, muster);
	if (muster->roll->count > 0)
		versions_each_begun(muster->versions, tick_off, muster);
	versions_close(muster->versions);
	missing = store_run_over("SELECT sum(n)::bigint AS n FROM (SELECT sum(n) AS n FROM winnow_roll "
	                         "GROUP BY digest) AS balance WHERE n > 0",
	                         NULL, list_make1(muster->roll));
	spool_free(muster->roll);
	return sql_int(missing, 0, "n");
}
