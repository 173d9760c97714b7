/* What is kept of matching: the pairs, the filled values, and the rows that are kept apart. */
#ifndef WINNOW_MATCHES_H
#define WINNOW_MATCHES_H

#include "pg/sql.h"

/* An input's pairs: the match's name, the source key, and the survivor's source and key. */
extern Spool *matches_create(ResourceOwner keeper);
extern void matches_write(int64 input_id, Spool *pairs);

/* Notes that a target has merged rows, which stay merged when its matches have been dropped. */
extern void merging_note(const char *target);

/*
 * For some keys of the table, as _home: the target_key, source and source_key of their loaded rows.
 */
extern Spool *homes_origins(const char *target, Spool *homes);

/* The rows in which a merged row has filled a column, by their keys. NULL if there are none. */
extern Spool *filled_homes(const char *target, const char *column);
extern void filled_write(const char *target, const char *column, Spool *entries, int64 run_id);

/*
 * The standing keys of a source, in strcmp's order; and those of their rows in the table, as _home.
 */
extern List *apart_keys(const char *target, const char *source);
extern Spool *apart_homes(const char *target);

/* Keeps a row apart, and ends the merges that it is in. Returns how many those were. */
extern int64 apart_add(const char *target, const char *source, const char *key, const char *why);

/* False if no such correction stands. */
extern bool apart_withdraw(int64 correction_id, const char *why);

#endif
