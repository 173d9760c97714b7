/* An .xlsx workbook: its sheets, and what their cells refer to. */
#ifndef WINNOW_WORKBOOK_H
#define WINNOW_WORKBOOK_H

#include "nodes/pg_list.h"

#include "source/content.h"
#include "source/xlsx/number_format.h"
#include "source/xlsx/shared_strings.h"

typedef struct Workbook
{
	Content content;
	List *sheets; /* those with cells; not the charts */
	bool from_1904;
	const char *strings_path; /* or NULL */
	const char *styles_path;

	/* Once workbook_load has been called. */
	SharedStrings *strings;
	List *styles; /* the NumberFormat of each */
} Workbook;

typedef struct Sheet
{
	Workbook *workbook;
	int number; /* from 1, as the tabs stand */
	const char *name;
	bool is_hidden;
	const char *path;
} Sheet;

/* For a zip that is a document. These raise a Fault if it is no .xlsx workbook, or is damaged. */
extern Workbook *workbook_open(Content content);
extern void workbook_load(Workbook *workbook);
extern ByteStream *workbook_open_part(const Workbook *workbook, const char *path);

#endif
