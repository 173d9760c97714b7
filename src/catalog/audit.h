/* Audits, as registered: rows that each run counts and samples for people to inspect. */
#ifndef WINNOW_AUDIT_H
#define WINNOW_AUDIT_H

#include "catalog/define.h"
#include "catalog/target.h"

typedef enum SampleKind
{
	SAMPLE_SQRT,
	SAMPLE_FIXED,
	SAMPLE_SHARE
} SampleKind;

typedef struct SampleSize
{
	SampleKind kind;
	double amount; /* rows, or a percentage */
} SampleSize;

typedef struct Audit
{
	const Target *target;
	const Source *source; /* NULL for the target and its rules */
	const char *name;
	const char *view; /* NULL for the rows of the rule, the stage or the target */
	const char *rule;
	const char *sample;
	int32 seed;
	const char *description;
	const char *search_path;
} Audit;

extern List *audits_get(const Target *target, const Source *source);
extern Definition audit_register(Audit *audit);

/* Checks that its view exists and is the owner's, and locks it. */
extern Oid audit_view(const Audit *audit);

/* sv_<target>_<source>_ or tv_<target>_ */
extern char *audit_prefix(const Target *target, const Source *source);

/* The name in the middle of a conforming view's name, or NULL. */
extern char *audit_name_in(const char *view, const Target *target, const Source *source);

/* Raises for anything but sqrt, all, a number of rows or a percentage. */
extern SampleSize sample_parse(const char *sample);
extern int64 sample_rows(SampleSize size, int64 rows);

#endif
