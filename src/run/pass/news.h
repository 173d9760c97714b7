/* What a run and its partner say to each other. */
#ifndef WINNOW_NEWS_H
#define WINNOW_NEWS_H

#include "report/checksum.h"
#include "run/unit.h"

/*
 * The orders are strings: the source, its batch, each rule with whether it is observed, and NULL.
 * If the partner may judge, the checks to skip and another NULL follow, and then the defaults.
 */

typedef enum NewsKind
{
	NEWS_READY,    /* then its signature */
	NEWS_ROWS,     /* then a parcel: the chunks of RowForm, as far as the partner took the rows */
	NEWS_FINDINGS, /* then each one's row, severity and strings */
	NEWS_CHANGES,  /* in the rows that follow; then a RowChange for each */
	NEWS_END,      /* of a reading; then, for the first, an Outcome for each rule */
	NEWS_ERROR     /* then its strings */
} NewsKind;

typedef struct News
{
	NewsKind kind;
	int code; /* an error's SQLSTATE; at the end, the intake's headers */

	/* An error's row or line; the bytes that follow; at the end, the records that were no rows. */
	int64 number;
	Checksums checksums; /* of the rows as read */
} News;

/* The forms that rows take on their way. */
typedef enum RowForm
{
	ROWS_READ,
	ROWS_STAGED,
	ROWS_PUSHED,
	ROWS_TYPED,
	ROW_FORMS
} RowForm;

/* A row that an observed rule changed or removed. */
typedef struct RowChange
{
	int64 rule; /* its place in the pass */
	int64 row;
} RowChange;

typedef struct Outcome
{
	Effect effect;
	double seconds;
} Outcome;

/* Some settings, and the columns of the rows in each form, by which the two sides know that they
 * agree. */
extern char *news_signature(const Input *input, bool judges);

extern void news_put_finding(StringInfo news, const Finding *finding);
extern Finding news_get_finding(const char **cursor);

#endif
