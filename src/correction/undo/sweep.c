/*
 * A join would delete the rows in the order of its hash table, and so visit each page many times.
 * Here a DELETE asks of each row whether its hash is wanted. Rows usually lie as they were loaded,
 * so only a window of the hashes is held, and moves on as they are found. Later scans find the
 * rest.
 */
#include "postgres.h"

#include "miscadmin.h"
#include "port/pg_bitutils.h"

#include "correction/undo/sweep.h"
#include "pg/args.h"

/* It fits a processor's cache. */
#define FIRST_WINDOW 16384

typedef struct Wanted
{
	int64 hash;
	uint32 copies;
	char status;
} Wanted;

#define SH_PREFIX window
#define SH_ELEMENT_TYPE Wanted
#define SH_KEY_TYPE int64
#define SH_KEY hash
#define SH_HASH_KEY(table, key) ((uint32) (key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct Sweep
{
	Spool *hashes;
	int64 unread;
	window_hash *window;
	int64 width;
} Sweep;

static Sweep *current_sweep;

static void
fill_window(Sweep *sweep)
{
	for (; sweep->unread > 0 && sweep->window->members < sweep->width; sweep->unread--)
	{
		int64 hash = DatumGetInt64(spool_next(sweep->hashes)->tts_values[0]);
		bool found;
		Wanted *wanted = window_insert(sweep->window, hash, &found);

		wanted->copies = found ? wanted->copies + 1 : 1;
	}
}

/* winnow._sweeps(hash) */
SQL_FUNCTION(winnow_sweeps)
{
	Wanted *wanted =
		current_sweep ? window_lookup(current_sweep->window, PG_GETARG_INT64(0)) : NULL;

	if (wanted != NULL && --wanted->copies == 0)
	{
		window_delete_item(current_sweep->window, wanted);
		fill_window(current_sweep);
	}
	PG_RETURN_BOOL(wanted != NULL);
}

static int64
scan(Sweep *sweep, const char *statement)
{
	Sweep *outer = current_sweep;
	volatile int64 deleted = 0;

	fill_window(sweep);
	current_sweep = sweep;
	PG_TRY();
	{
		deleted = sql_into(NULL, statement, NIL);
	}
	PG_FINALLY();
	{
		current_sweep = outer;
	}
	PG_END_TRY();
	return deleted;
}

int64
sweep_rows(const char *table, const char *hash, Spool *hashes)
{
	const char *statement = psprintf("DELETE FROM %s AS t WHERE winnow._sweeps(%s)", table, hash);
	int64 widest =
		Max(FIRST_WINDOW, (int64) maintenance_work_mem * 1024 / (2 * (int64) sizeof(Wanted)));
	Sweep sweep = {hashes, hashes->count,
	               window_create(CurrentMemoryContext, 2 * Min(hashes->count, FIRST_WINDOW), NULL),
	               FIRST_WINDOW};
	int64 deleted;

	spool_rewind(hashes);
	deleted = scan(&sweep, statement);
	sweep.width = widest;

	for (int64 more = 1; more > 0 && sweep.window->members > 0; deleted += more)
		more = scan(&sweep, statement);
	window_destroy(sweep.window);
	return deleted;
}
