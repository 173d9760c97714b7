/* Targets and their sources, as registered. */
#ifndef WINNOW_CATALOG_TARGET_H
#define WINNOW_CATALOG_TARGET_H

#include "access/tupdesc.h"
#include "storage/lockdefs.h"
#include "utils/jsonb.h"

#include "catalog/scope.h"
#include "pg/user_context.h"

typedef enum TargetMode
{
	MODE_INSERT,
	MODE_APPEND,
	MODE_MERGE,
	MODE_REPLACE,
	MODE_SYNC
} TargetMode;

/* What a data error in a rule or a mapped field does. */
typedef enum OnError
{
	ON_ERROR_FAIL,
	ON_ERROR_REJECT
} OnError;

typedef enum OnCancel
{
	ON_CANCEL_ABORT,
	ON_CANCEL_ABORT_AFTER,
	ON_CANCEL_CONTINUE
} OnCancel;

extern const char *const mode_names[];
extern const char *const on_cancel_names[];
extern const char *const on_error_names[];

typedef struct Target
{
	const char *name;
	const Scope *scope; /* has the owner and the status */
	const char *relation;
	const char *schema; /* of the generated objects; not quoted */
	TargetMode mode;
	List *key;
	const char *max_rejects;
	bool allow_empty;
	bool exclusive; /* a run may lock readers out */
	List *totals;
	List *reject_together;
	const char *prefer; /* an ORDER BY list */
	int keep_undo;
	const char *max_missing; /* as registered; see target_max_missing */
	const char *on_remove;   /* a SET list; see target_options.h */
	List *history;           /* the names of the columns for a version's start and end, or NIL */
	Settings settings;
} Target;

typedef struct Source
{
	const Target *target;
	const char *name;
	const char *scope; /* target.source */
	const char *origin;
	List *columns;
	Jsonb *options;
	Status status;
	OnCancel on_cancel;
	int max_cancels;
	const char *error_profile;
	const char *stage;   /* NULL for a placeholder */
	List *loaded_fields; /* those that it last loaded, or is to, and the column of each */
	List *loaded_columns;
	bool has_loaded_fields;
	List *known_unused;      /* the columns that nothing uses, as far as notice has been given */
	List *key;               /* the fields that name a row in its own system */
	const char *from_source; /* target.source */
	const char *latest_by;
	const char *delete_when;
	const char *watermark; /* a column of the origin */
	const char *overlap;
	Settings settings;

	/*
	 * Where the stage and the origin are shards: the table that the views read, and the push's
	 * rows.
	 */
	Oid whole_stage;
	const char *shard_push;
} Source;

/* These raise for a name that is unknown, or another's. */
extern Target *target_get(const char *name);
extern Source *source_get(const char *scope);
extern Source *source_get_for_edit(const char *scope);
extern Source *target_source(const Target *target, const char *name);
extern Source *target_find_source(const Target *target, const char *name);

/* Sets *source to the one that the scope names, or to NULL. Given no place for it, refuses one. */
extern Target *target_of_scope(const char *text, bool for_edit, Source **source);

extern List *target_sources(const Target *target); /* all of them, in running order */
extern List *area_targets(const Scope *area);      /* in running order */
extern Oid target_relation(const Target *target, LOCKMODE lock);
extern Oid target_find_relation(const Target *target);
extern bool table_references(Oid child, Oid parent);
extern bool target_rejects_too_many(const Target *target, int64 rejected, int64 rows);

/* Does a source of one target read a source of another, or its keys? */
extern bool target_reads_from(const Target *child, const Target *parent);

/* The limit that holds in the target's mode, or NULL. */
extern const char *target_max_missing(const Target *target);

/* Is a count past a limit such as '100' or '5%' of some rows? A NULL limit allows any. */
extern bool limit_is_exceeded(const char *limit, int64 count, int64 rows);

/* Does a mode update the rows whose keys the table has? */
static inline bool
mode_merges(TargetMode mode)
{
	return mode == MODE_MERGE || mode == MODE_SYNC;
}

/* Is a delivery in this mode all that the table should hold? */
static inline bool
mode_takes_snapshots(TargetMode mode)
{
	return mode == MODE_REPLACE || mode == MODE_SYNC;
}

static inline bool
source_is_shard(const Source *source)
{
	return source != NULL && OidIsValid(source->whole_stage);
}

/* May a run read rows of the origin that an earlier one has read? */
static inline bool
source_reads_again(const Source *source)
{
	return source->watermark == NULL || source->overlap != NULL;
}

static inline bool
source_runs(const Source *source)
{
	return source->stage != NULL && status_runs(source->status);
}

/* The columns of the source's stage table, and of its push view, each with _row last. */
extern TupleDesc source_stage_columns(const Source *source);
extern TupleDesc source_push_columns(const Source *source);
extern char *source_push_view(const Source *source);

/* Gives a placeholder its columns, all text, and so a stage table. */
extern void source_set_columns(Source *source, const List *columns);
extern void source_drop(const Source *source);

/* The targets of an area, or the one of a target or a source. */
extern List *scope_targets(const Scope *scope);

#endif
