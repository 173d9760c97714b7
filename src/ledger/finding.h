/* A finding: one failed check on one row. */
#ifndef WINNOW_FINDING_H
#define WINNOW_FINDING_H

typedef enum Severity
{
	SEVERITY_ERROR,
	SEVERITY_WARNING
} Severity;

extern const char *const severity_names[];

typedef struct Finding
{
	int64 row_number;
	Severity severity;
	const char *check; /* the check's name, or the constraint's */
	const char *path;  /* the check's path, the same for every row; NULL for the whole row */
	const char *kind;
	const char *code;    /* may be NULL */
	const char *value;   /* may be NULL */
	const char *message; /* whole, for someone who reads no SQL: "name: 52 characters, but ..." */
} Finding;

/* The parts of a winnow._finding: all but the row. The last is the message. */
#define FINDING_PARTS 7

/* Where findings go, for rows in any order. It copies what it is given. */
typedef struct FindingSink
{
	void (*add)(struct FindingSink *sink, const Finding *finding);
} FindingSink;

#endif
