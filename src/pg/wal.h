/* Writing the WAL of a bulk change in the background. */
#ifndef WINNOW_WAL_H
#define WINNOW_WAL_H

/*
 * Has the WAL writer flush what this transaction has logged, once that is enough for a flush. A
 * process that logs much and never calls this waits for the disk at each segment's end.
 */
extern void wal_wake_writer(void);

#endif
