/* The key map: which row of a target's table came from which row of a source. */
#ifndef WINNOW_KEY_MAP_H
#define WINNOW_KEY_MAP_H

#include "pg/sql.h"

/* An index entry must fit a third of a page. */
#define SOURCE_KEY_BYTES 2000

/* What the source_key, target_key, pushed and stored of a map's entries hold; see key_hashes.h. */
typedef enum KeyKind
{
	KEYS_OF_SOURCE, /* the source's key; the table's */
	KEYS_REKEYED,   /* the identity as pushed; the key as stored; -; the hash of that */
	KEYS_UNKEYED, /* the hash of all values as pushed; -; -; that as stored, with a null in the key
	               */
	KEYS_ALTERED, /* the hash of the stored key; -; that of the other values as pushed; as stored */
	KEYS_LOST,    /* the identity that a row had before something changed it unseen */
	KEYS_ADDED,   /* the identity of a row that a target's rule added; the key that it was given */
	KEYS_FILLED,  /* for a column, named as the source: the key of each row in which a merged row
	                 filled it; the same */
	KEYS_PLACED,  /* for a latest_by: a key; the place of its last change that has loaded */
	KEYS_AWAITED  /* the same, of its last change that was rejected */
} KeyKind;

extern const char *const key_kind_names[];

/* The values are stored. Of two entries with one key, the one with the lower value counts. */
typedef enum KeyState
{
	KEY_PLACE_ONLY = '0', /* of a change that left no row: a delete or a reject */
	KEY_LOADED = '1',
	KEY_MERGED = '2', /* into another source key's row, which it leads to as well */
	KEY_REJECTED = '3',
	KEY_LEFT_OUT = '4', /* by a rule or a write-off */
	KEY_UNKNOWN = '5'   /* there is no entry */
} KeyState;

static inline bool
key_has_row(KeyState state)
{
	return state <= KEY_MERGED;
}

/* The columns of winnow._key. */
enum
{
	KEY_MAP_ID,
	KEY_STATE,
	KEY_RUN_ID,
	KEY_SOURCE_KEY,
	KEY_TARGET_KEY,
	KEY_PUSHED,
	KEY_STORED,
	KEY_COLUMNS
};

/* The id of a source's map, or 0 if it has no entries. It writes nothing. */
extern int32 key_map_find(const char *target, const char *source);

extern bool key_map_has_entries(const char *target);
extern bool key_map_has_sources(const char *target); /* entries of that kind */

/* A spool of new entries. The target key is NULL unless the state has a row; see pg/key_text.h. */
extern Spool *key_entries_create(void);
extern void key_entries_put(Spool *entries, const text *source_key, const text *target_key,
                            KeyState state);

/*
 * Stores entries in place of those with their source keys, but one with no row never replaces one
 * that has a row. Of new entries with one key, only one is stored. It empties the spool.
 */
extern void key_map_write(const char *target, const char *source, Spool *entries, int64 run_id);

/* Removes the entries, k, that meet a condition. An undo brings them back. */
extern void key_map_delete(const char *condition, const SqlArg *args, const List *spools);

/*
 * Removes the sources' entries that lead to some rows. The spool has one column, their keys as
 * text.
 */
extern void key_map_forget_rows(const char *target, Spool *target_keys);

/* Removes the places that a source has in other maps than those of one name. */
extern void key_map_forget_other_places(const char *target, const char *source, const char *map);

/*
 * Removes all that a target knows of its rows, as it has none. The places of deletes stay if it was
 * those that emptied it.
 */
extern void key_map_forget_all(const char *target);

/*
 * Removes the entries that the runs of some journals made, and brings back those that they removed.
 */
extern void key_map_undo(const List *journals);

#endif
