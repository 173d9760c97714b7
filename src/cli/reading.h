/* The options that say how to read a file. */
#ifndef WINNOW_CLI_READING_H
#define WINNOW_CLI_READING_H

#include "cli/cli.h"

typedef struct Reading
{
	const char *format;
	const char *delimiter;
	const char *encoding;
	const char *no_header;
	const char *records;
	const char *document;
	const char *decimal_mark;
	const char *group_mark;
	const char *date_order;
	const char *time_zone;
	const char *options;
} Reading;

extern Reading reading;

#define OPTION_DELIMITER                                                                           \
	{                                                                                              \
		"delimiter", 0, "CHAR", "the separator, if not a comma, semicolon, tab or bar",            \
			&reading.delimiter, NULL                                                               \
	}
#define OPTION_ENCODING                                                                            \
	{                                                                                              \
		"encoding", 0, "NAME", "if not UTF-8: WIN1252, LATIN1, SJIS, ...", &reading.encoding, NULL \
	}

#define OPTIONS_OF_VALUES                                                                          \
	{"decimal-mark", 0, "CHAR", "\",\" for 7,25", &reading.decimal_mark, NULL},                    \
		{"group-mark", 0, "CHAR", "\",\" for 1,234.5", &reading.group_mark, NULL},                 \
		{"date-order", 0, "ORDER", "dmy or mdy, for 03/04/2031", &reading.date_order, NULL},       \
	{                                                                                              \
		"time-zone", 0, "ZONE", "of timestamps that name none", &reading.time_zone, NULL           \
	}

extern void reading_add_null(const char *word);
extern void require_json(const char *option, const char *value);

/* What was given, as a source's options. It asks the server. */
extern char *reading_json(void);

#endif
