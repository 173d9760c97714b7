/* Telling an interface's roles about a run: by the outbox and by NOTIFY. */
#ifndef WINNOW_NOTIFY_H
#define WINNOW_NOTIFY_H

typedef enum NoticeKind
{
	NOTICE_ABORT,   /* to both roles */
	NOTICE_FAILURE, /* to the technical role, or failing that the business role */
	NOTICE_REVIEW,  /* the other way round */
	NOTICE_LAYOUT   /* as a failure */
} NoticeKind;

/* These do nothing for a dry run, or one that is not an interface's. */
extern void notify(int64 run_id, NoticeKind kind, const char *what);

/* A failure that only repeats that of the run before is not told again. */
extern void notify_failure(int64 run_id, const char *error);

/* Tells of the changes of layout that a run, or any run under it, has logged. */
extern void notify_layout_changes(int64 run_id);

#endif
