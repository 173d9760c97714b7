/* The sign-off page. */
#ifndef WINNOW_PAGE_H
#define WINNOW_PAGE_H

#include "report/html.h"

typedef struct Report
{
	StringInfo out;
	SqlArg run_id;
	SqlArg inputs;        /* bigint[]: those that it tells of */
	SqlArg runs;          /* bigint[]: the run, and the caller's runs inside it */
	const SqlResult *run; /* of winnow._page_run */
} Report;

/* The rows of one of the functions in page_*.sql. */
static inline SqlResult *
page_query(const Report *page, const char *function)
{
	return store_run(psprintf("SELECT * FROM winnow._page_%s($1, $2, $3)", function),
	                 ARGS(page->run_id, page->inputs, page->runs));
}

extern void page_verdict(const Report *page);
extern void page_waterfalls(const Report *page);
extern void page_feeds(const Report *page);

static inline int64
page_count(const Report *page, const char *column)
{
	return sql_int(page->run, 0, column);
}

#endif
