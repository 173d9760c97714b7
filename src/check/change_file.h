/*
 * A source with latest_by or delete_when. Only the whole delivery shows which rows are to be
 * checked, so all are deferred, and their findings are held back until the last has been read.
 */
#ifndef WINNOW_CHANGE_FILE_H
#define WINNOW_CHANGE_FILE_H

#include "check/change_order.h"
#include "check/set_check.h"

typedef struct ChangeFile ChangeFile;

/* The rows that are not simply loaded. */
typedef struct ChangeRows
{
	RowSet *merged;     /* another row of their key is later */
	RowSet *deletes;    /* valid or not */
	RowSet *late;       /* a later change of their key is known, valid or not */
	int64 stale;        /* how many keys have a later change that has loaded before */
	Spool *stale_rows;  /* with history, the latest row of each of those, if there are any */
	ChangeOrder *order; /* if places are remembered */
} ChangeRows;

/* The fields that the two options read. */
extern Bitmapset *change_file_fields(const Binding *binding);

/* It takes the place of the sink in checks->fates. */
extern ChangeFile *change_file_begin(SetChecks *checks);
extern void change_file_add(ChangeFile *file, const Chunk *pushed);

/*
 * Takes the merged rows out of the deferred ones, and leaves of a delete only its key. The findings
 * about what is left are let through.
 */
extern ChangeRows change_file_end(ChangeFile *file, Spool *typed);

#endif
